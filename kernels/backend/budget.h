// Counting memory before it is used.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace headrace {

class Reservation;

// A limit on the bytes that may be reserved at once. Must outlive its reservations. Thread-safe.
class Budget {
 public:
  // `name` says in messages what the limit is on: "host memory".
  Budget(std::string name, int64_t limit_bytes)
      : name_(std::move(name)), limit_bytes_(limit_bytes) {}

  // Or RESOURCE_EXHAUSTED, saying whether a retry can help. The last `headroom` bytes of the
  // budget are not to be had.
  absl::StatusOr<Reservation> Reserve(int64_t bytes, int64_t headroom = 0);

  const std::string& name() const { return name_; }
  int64_t limit_bytes() const { return limit_bytes_; }
  int64_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }
  int64_t free_bytes() const { return limit_bytes_ - used_bytes(); }

 private:
  friend class Reservation;

  const std::string name_;
  const int64_t limit_bytes_;
  std::atomic<int64_t> used_bytes_ = 0;
};

// Bytes of a budget, which go back when this does.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() {
    if (bytes_ > 0) budget_->used_bytes_.fetch_sub(bytes_, std::memory_order_relaxed);
  }

  // Moves up to `bytes` into a reservation of their own.
  Reservation Split(int64_t bytes) {
    bytes = std::min(bytes, bytes_);
    bytes_ -= bytes;
    return {budget_, bytes};
  }

 private:
  friend class Budget;
  Reservation(Budget* budget, int64_t bytes) : budget_(budget), bytes_(bytes) {}

  Budget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

// "512 B", "1.5 GiB".
std::string FormatBytes(int64_t bytes);

}  // namespace headrace
