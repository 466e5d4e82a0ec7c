if(NOT HEADRACE_CUDA)
  headrace_library(cuda SOURCES absent.cc device_files.cc LINKS headrace_backend)
  return()
endif()

headrace_embed(kernels/cuda/gather/prelude.h kGatherPrelude
  kernels/core/scalar.h kernels/gather/scalar_operations.h kernels/gather/accumulator.h
  kernels/gather/job.h kernels/cuda/gather/geometry.h kernels/cuda/gather/memory.cuh
  kernels/cuda/gather/kernel.cuh)
headrace_embed(kernels/cuda/gather/binning_prelude.h kBinningPrelude kernels/cuda/gather/binning.cuh)

headrace_library(cuda FOLDER ${CMAKE_CURRENT_SOURCE_DIR} LINKS ${operations} CUDA::cudart_static ${CMAKE_DL_LIBS})
set_source_files_properties(absent.cc PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(nvrtc.cc PROPERTIES
  COMPILE_DEFINITIONS HR_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
