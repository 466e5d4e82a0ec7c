# A plain library: no gRPC, Protobuf or Prometheus.

headrace_library(core FOLDER core
  LINKS absl::any_invocable absl::cord absl::inlined_vector absl::int128 absl::statusor absl::str_format
        absl::strings absl::synchronization Threads::Threads)
headrace_library(backend FOLDER backend
  LINKS headrace_core absl::flat_hash_map absl::flat_hash_set absl::node_hash_map
        absl::time)

headrace_library(gather FOLDER gather LINKS headrace_backend)
headrace_library(im2col FOLDER im2col LINKS headrace_backend)
headrace_library(solve FOLDER solve LINKS headrace_backend)
set(operations headrace_gather headrace_im2col headrace_solve)

headrace_library(cpu FOLDER cpu LINKS ${operations} TBB::tbb)

# Each file in cpu/gather/avx2 has a twin in cpu/gather/plain. glibc has all that the first needs
# from 2.35 on.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVdN8v_tanhf "" HEADRACE_HAS_VECTOR_MATH)
target_include_directories(headrace_cpu PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR}/cpu/gather/$<IF:$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>,avx2,plain>)
if(HEADRACE_HAS_VECTOR_MATH)
  set_source_files_properties(cpu/gather/plain/vector_math.cc PROPERTIES HEADER_FILE_ONLY ON)
else()
  set_source_files_properties(cpu/gather/avx2/vector_math.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()

add_subdirectory(cuda)
