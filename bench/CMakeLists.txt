if(HEADRACE_CUDA)
  headrace_program(bench-kernels FOLDER kernels LINKS headrace_cuda)
endif()
