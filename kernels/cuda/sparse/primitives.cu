// The scans and the sort of a matrix's analysis, by Thrust and CUB.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/system_error.h>

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cuda/functional>

#include "kernels/cuda/sparse/parts.h"
#include "kernels/solve/sparse/primitives.h"

namespace headrace::cuda {
namespace {

// Gives Thrust its temporary memory from the stream, which keeps it until the next Wait.
struct StreamAllocator {
  using value_type = std::byte;

  Stream& stream;

  std::byte* allocate(size_t bytes) {
    const absl::StatusOr<Buffer> buffer = stream.Allocate(static_cast<int64_t>(bytes));
    if (!buffer.ok()) throw std::bad_alloc();
    return buffer->data();
  }
  void deallocate(std::byte* /*data*/, size_t /*bytes*/) {}
};

// Calls `algorithm` with a policy that neither waits nor allocates behind the stream's back.
template <typename Algorithm>
absl::Status WithThrust(Stream& stream, Algorithm algorithm) {
  StreamAllocator allocator = {stream};
  try {
    algorithm(thrust::cuda::par_nosync(allocator).on(Handle(stream)));
  } catch (const thrust::system_error& error) {
    return ToStatus(static_cast<cudaError_t>(error.code().value()));
  } catch (const std::bad_alloc&) {
    return ToStatus(cudaErrorMemoryAllocation);
  }
  return absl::OkStatus();
}

absl::Status LaunchPrefixSums(Stream& stream, const PrefixSums& scan) {
  return WithThrust(stream, [&](const auto& policy) {
    thrust::exclusive_scan(policy, scan.values, scan.values + scan.count, scan.values);
  });
}

absl::Status LaunchRunningMaximum(Stream& stream, const RunningMaximum& scan) {
  return WithThrust(stream, [&](const auto& policy) {
    thrust::inclusive_scan(policy, scan.values, scan.values + scan.count, scan.values,
                           ::cuda::maximum<int32_t>());
  });
}

absl::Status LaunchSortPairs(Stream& stream, const SortPairs& sort) {
  const auto bits = static_cast<int>(std::bit_width<uint64_t>(sort.key_limit - 1));
  if (sort.count == 0 || bits == 0) return absl::OkStatus();
  cub::DoubleBuffer<uint32_t> keys(reinterpret_cast<uint32_t*>(sort.keys),
                                   reinterpret_cast<uint32_t*>(sort.spare));
  cub::DoubleBuffer<int32_t> values(sort.values, sort.spare + sort.count);
  size_t bytes = 0;
  const auto run = [&](void* scratch) {
    return ToStatus(cub::DeviceRadixSort::SortPairs(
        scratch, bytes, keys, values, static_cast<int>(sort.count), 0, bits, Handle(stream)));
  };
  RETURN_IF_ERROR(run(nullptr));
  ASSIGN_OR_RETURN(const Buffer scratch, stream.Scratch(static_cast<int64_t>(bytes)));
  RETURN_IF_ERROR(run(scratch.data()));
  if (values.Current() != sort.values) {
    stream.Copy(keys.Current(), sort.keys, sort.count * int64_t{sizeof(int32_t)});
    stream.Copy(values.Current(), sort.values, sort.count * int64_t{sizeof(int32_t)});
  }
  return absl::OkStatus();
}

}  // namespace

void AddScansAndSort(Registry& registry) {
  registry.AddKernel<PrefixSums>(LaunchPrefixSums);
  registry.AddKernel<RunningMaximum>(LaunchRunningMaximum);
  registry.AddKernel<SortPairs>(LaunchSortPairs);
}

}  // namespace headrace::cuda
