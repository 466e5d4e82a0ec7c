set(out ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${out})
set(protos "")
set(generated ${out}/headrace/v1/service.grpc.pb.cc)
foreach(name gather im2col service solve tensor)
  list(APPEND protos ${CMAKE_CURRENT_SOURCE_DIR}/headrace/v1/${name}.proto)
  list(APPEND generated ${out}/headrace/v1/${name}.pb.cc)
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${out} --grpc_out ${out}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos})

headrace_library(proto SOURCES ${generated} LINKS protobuf::libprotobuf gRPC::grpc++)
