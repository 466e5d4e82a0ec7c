# Apart from headrace_proto, since a client's program may link gRPC's own copies of these.
set(out ${PROJECT_BINARY_DIR}/generated)
set(protos grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto)
list(TRANSFORM protos REPLACE "(.*)proto$" "${out}/\\1pb.cc" OUTPUT_VARIABLE generated)

add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${out} ${protos}
  DEPENDS ${protos})

headrace_library(standard_proto SOURCES ${generated} LINKS protobuf::libprotobuf)
