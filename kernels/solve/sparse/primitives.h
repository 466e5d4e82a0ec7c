// The scans and the sort that a matrix's analysis is made of. Each back end supplies them.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/backend/portable.h"
#include "kernels/backend/stream.h"

namespace headrace {

// Replaces each value by the sum of those before it.
struct PrefixSums {
  int64_t count;
  int32_t* values;
};

// Replaces each value by the largest up to it.
struct RunningMaximum {
  int64_t count;
  int32_t* values;
};

// Sorts pairs by their keys, which lie in [0, key_limit). Equal keys keep their order.
struct SortPairs {
  int64_t count;
  int64_t key_limit;
  int32_t* keys;
  int32_t* values;
  int32_t* spare;  // Twice `count`.
};

// values[i] = i.
struct CountUp {
  Extent extent;
  int32_t* values;

  HR_PORTABLE void operator()(Cell cell) const { values[cell.x] = static_cast<int32_t>(cell.x); }
};

// values[i] = table[indices[i]].
struct LookUp {
  Extent extent;
  const int32_t* table;
  const int32_t* indices;
  int32_t* values;

  HR_PORTABLE void operator()(Cell cell) const { values[cell.x] = table[indices[cell.x]]; }
};

// The first position at which something holds, as a reduction's total.
class First {
 public:
  HR_PORTABLE static First If(bool holds, int64_t position) {
    First first;
    first.from_end_ = holds ? static_cast<int32_t>(INT32_MAX - position) : 0;
    return first;
  }

  HR_PORTABLE bool found() const { return from_end_ != 0; }
  HR_PORTABLE int64_t position() const { return INT32_MAX - from_end_; }

  HR_PORTABLE friend First operator+(First a, First b) { return a.from_end_ > b.from_end_ ? a : b; }

 private:
  int32_t from_end_;
};

// The first of sorted[begin..end) that is not below `wanted`, or `end`.
HR_PORTABLE inline int32_t LowerBound(const int32_t* sorted, int32_t begin, int32_t end,
                                      int32_t wanted) {
  while (begin < end) {
    const int32_t middle = begin + (end - begin) / 2;
    if (sorted[middle] < wanted) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// starts[k] = where the keys from k on begin, among `count` sorted ones.
struct FindStarts {
  Extent extent;
  const int32_t* keys;
  int32_t count;
  int32_t* starts;

  HR_PORTABLE void operator()(Cell cell) const {
    starts[cell.x] = LowerBound(keys, 0, count, static_cast<int32_t>(cell.x));
  }
};

// Device memory for several arrays, which goes when this does.
class Arrays {
 public:
  enum class Life : uint8_t { kOneCall, kAny };

  explicit Arrays(Life life = Life::kOneCall) : life_(life) {}

  // Not cleared.
  template <typename T>
  absl::StatusOr<T*> Add(Stream& stream, int64_t count) {
    const int64_t size = count * int64_t{sizeof(T)};
    ASSIGN_OR_RETURN(buffers_.emplace_back(),
                     life_ == Life::kAny ? stream.Allocate(size) : stream.AllocatePacked(size));
    bytes_ += size;
    return buffers_.back().as<T>();
  }

  int64_t bytes() const { return bytes_; }

 private:
  Life life_;
  std::vector<Buffer> buffers_;
  int64_t bytes_ = 0;
};

// Waits, and returns the `count` elements at `from` on the device.
template <typename T>
absl::StatusOr<std::vector<T>> ReadArray(Stream& stream, const T* from, int64_t count) {
  auto* const bytes = reinterpret_cast<std::byte*>(const_cast<T*>(from));
  const Buffer borrowed({bytes, [](std::byte*) {}}, count * int64_t{sizeof(T)});
  return stream.Read<T>(borrowed, count);
}

template <typename T>
absl::StatusOr<T> ReadOne(Stream& stream, const T* from) {
  ASSIGN_OR_RETURN(const std::vector<T> elements, ReadArray(stream, from, 1));
  return elements[0];
}

}  // namespace headrace
