// Many arrays in one allocation.
#pragma once

#include "kernels/backend/buffer.h"
#include "kernels/core/tensor_type.h"

namespace headrace::grid {

// Hands out a buffer from front to back. Without a buffer it hands out nulls and only counts, so
// the code that lays arrays out also says how much memory they need.
class Carving {
 public:
  Carving() = default;
  explicit Carving(const Buffer& buffer) : base_(buffer.data()) {}

  template <typename T>
  T* Take(int64_t count) {
    T* const taken = base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + bytes_);
    bytes_ += RoundUp(count * int64_t{sizeof(T)}, kAlignmentBytes);
    return taken;
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::byte* base_ = nullptr;
  int64_t bytes_ = 0;
};

// The memory that `lay_out(carving)` takes.
template <typename LayOut>
int64_t BytesTakenBy(const LayOut& lay_out) {
  Carving counting;
  lay_out(counting);
  return counting.bytes();
}

}  // namespace headrace::grid
