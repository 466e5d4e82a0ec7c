# Dependencies run one way: rpc -> ops -> scheduling -> store -> kernels.

headrace_library(store FOLDER store LINKS headrace_backend)
headrace_library(scheduling FOLDER scheduling LINKS headrace_store)
headrace_library(telemetry FOLDER telemetry LINKS headrace_scheduling PRIVATE prometheus-cpp::pull)
headrace_library(ops FOLDER ops
  LINKS headrace_gather headrace_im2col headrace_solve headrace_telemetry headrace_wire)
headrace_library(rpc FOLDER rpc LINKS headrace_ops spdlog::spdlog)

headrace_program(server
  SOURCES devices.cc flags.cc main.cc
  LINKS headrace_cpu headrace_cuda headrace_rpc CLI11::CLI11 gRPC::grpc++_reflection)
set_source_files_properties(flags.cc main.cc PROPERTIES
  COMPILE_DEFINITIONS HR_VERSION="${PROJECT_VERSION}")
