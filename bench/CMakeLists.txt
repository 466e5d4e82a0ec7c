headrace_program(bench-client FOLDER clients LINKS headrace_client)

if(HEADRACE_CUDA)
  headrace_program(baseline FOLDER baselines LINKS headrace_proto absl::str_format absl::synchronization CUDA::cudart_static)

  headrace_program(bench-kernels FOLDER kernels LINKS headrace_cuda CUDA::cusparse nlohmann_json::nlohmann_json)
endif()
