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
add_subdirectory(cuda)
