// Shared ownership of a run of bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace headrace {

// Every buffer that a stream hands out starts on a multiple of this.
inline constexpr int64_t kAlignmentBytes = 256;

// Bytes on a device, or in the host memory that feeds one. Copies and slices share the bytes,
// which are released with the last of them.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, int64_t size) : data_(std::move(data)), size_(size) {}

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  Buffer Slice(int64_t offset, int64_t size) const { return {{data_, data() + offset}, size}; }

  // The same bytes, which keep `attachment` alive for as long as they are.
  template <typename T>
  Buffer With(T attachment) const {
    auto both = std::make_shared<std::pair<T, Buffer>>(std::move(attachment), *this);
    return {{std::move(both), data()}, size_};
  }

  bool SharesOwnerWith(const Buffer& other) const {
    return !data_.owner_before(other.data_) && !other.data_.owner_before(data_);
  }

  bool HasOtherOwners() const { return data_.use_count() > 1; }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

// Ordinary host memory, aligned and not cleared. Empty if there is none to be had.
Buffer AllocateHostMemory(int64_t bytes);

}  // namespace headrace
