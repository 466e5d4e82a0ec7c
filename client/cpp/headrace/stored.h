// Handles to what a server stores.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/v1/tensor.pb.h"

namespace headrace::client {

class Lease;

// The data lives until it is freed, or the last copy of its handle goes. Thread-safe.
class Stored {
 public:
  explicit Stored(std::shared_ptr<Lease> lease) : lease_(std::move(lease)) {}

  // Its name in the protocol.
  const std::string& id() const;

  // Frees it now, for all copies and views. Calls that already use it finish first.
  void Free() const;

 private:
  std::shared_ptr<Lease> lease_;
};

// A grid or a matrix that keeps its set-up from one solve to the next.
class StoredOperator : public Stored {
 public:
  using Stored::Stored;
};

// An immutable array on the server.
class StoredTensor : public Stored {
 public:
  StoredTensor(std::shared_ptr<Lease> lease, v1::DType dtype, std::vector<int64_t> shape)
      : Stored(std::move(lease)), dtype_(dtype), shape_(std::move(shape)) {}

  v1::DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size_bytes() const;

  // A view of the same elements. One entry of `shape` may be -1.
  absl::StatusOr<StoredTensor> Reshape(const std::vector<int64_t>& shape) const;

 private:
  v1::DType dtype_;
  std::vector<int64_t> shape_;
};

}  // namespace headrace::client
