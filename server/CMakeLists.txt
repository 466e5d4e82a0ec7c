# Dependencies run one way: rpc -> ops -> scheduling -> store -> kernels.

add_subdirectory(proto)

headrace_library(store FOLDER store LINKS headrace_backend)
headrace_library(scheduling FOLDER scheduling LINKS headrace_store absl::random_random)
headrace_library(telemetry FOLDER telemetry
  LINKS headrace_scheduling
  PRIVATE civetweb::civetweb nlohmann_json::nlohmann_json prometheus-cpp::pull spdlog::spdlog)
headrace_library(ops FOLDER ops
  LINKS headrace_gather headrace_im2col headrace_solve headrace_telemetry headrace_wire)
headrace_library(rpc FOLDER rpc LINKS headrace_ops headrace_standard_proto PRIVATE OpenSSL::SSL)

headrace_library(application SOURCES application.cc host_memory.cc LINKS headrace_rpc)

headrace_program(server
  SOURCES devices.cc flags.cc main.cc probe.cc
          grpc_log/$<IF:$<VERSION_LESS:${gRPC_VERSION},1.65>,hook,no_hook>.cc
  LINKS headrace_application headrace_cpu headrace_cuda CLI11::CLI11)
set_source_files_properties(application.cc flags.cc PROPERTIES
  COMPILE_DEFINITIONS HR_VERSION="${PROJECT_VERSION}")

# A call's memory is allocated on one thread and freed on another, which glibc's malloc does slowly.
if(NOT HEADRACE_SANITIZE)
  target_link_libraries(headrace-server PRIVATE PkgConfig::jemalloc)
endif()
