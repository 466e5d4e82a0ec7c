// What a back end provides: a device, and streams on it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/backend/block_pool.h"
#include "kernels/backend/budget.h"
#include "kernels/backend/registry.h"

namespace headrace {

enum class Priority : uint8_t { kLow, kHigh };

// Totals since the device opened. Tables of launch arguments count as copied bytes.
struct DeviceCounters {
  std::atomic<int64_t> launches = 0;
  std::atomic<int64_t> copies_to_device = 0;
  std::atomic<int64_t> copies_to_host = 0;
  std::atomic<int64_t> bytes_to_device = 0;
  std::atomic<int64_t> bytes_to_host = 0;
  std::atomic<int64_t> compile_cache_hits = 0;
  std::atomic<int64_t> compile_cache_misses = 0;
  std::atomic<int64_t> compile_cache_entries = 0;
};

// Must outlive its streams and every buffer that they hand out. Thread-safe.
class Device {
 public:
  struct Description {
    std::string name;   // "cpu", "cuda:0".
    std::string model;  // "NVIDIA H100 80GB HBM3".
    // Whether the host can read and write the device's buffers, so that copies need no staging.
    bool shares_host_memory = false;
    // The memory traffic, in bytes, that keeps the device busy for a few milliseconds.
    int64_t slice_work = 0;
  };

  virtual ~Device() = default;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream(Priority priority) = 0;

  const Description& description() const { return description_; }
  const std::string& name() const { return description_.name; }

  // Streams allocate without asking: whoever gives them work reserves its memory here first.
  Budget& memory() { return *memory_; }

  BlockPool& staging() { return staging_; }
  DeviceCounters& counters() { return counters_; }
  Registry& registry() { return registry_; }

 protected:
  Device(Description description, std::shared_ptr<Budget> memory,
         std::function<Buffer(int64_t)> pin)
      : description_(std::move(description)),
        memory_(std::move(memory)),
        staging_(std::move(pin), kMaxPinnedBytes) {}

 private:
  static constexpr int64_t kMaxPinnedBytes = int64_t{1} << 30;

  const Description description_;
  const std::shared_ptr<Budget> memory_;
  BlockPool staging_;
  DeviceCounters counters_;
  Registry registry_;
};

}  // namespace headrace
