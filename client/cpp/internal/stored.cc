#include "client/cpp/internal/stored.h"

#include <sys/mman.h>

#include <cstdlib>

#include "kernels/core/status.h"
#include "kernels/core/tensor_type.h"

namespace headrace::client {
namespace {

absl::StatusOr<TensorType> TypeOf(v1::DType dtype, const std::vector<int64_t>& shape) {
  if (dtype == v1::DTYPE_UNSPECIFIED || !v1::DType_IsValid(dtype)) {
    return Invalid("dtype is ", static_cast<int>(dtype), "; expected one of v1::DType");
  }
  return TensorType::Make(static_cast<DType>(dtype), Shape(shape.begin(), shape.end()));
}

// Faulting in small pages would take longer than the download.
std::shared_ptr<std::byte> AllocateForDownload(int64_t bytes) {
  constexpr int64_t kHugePageBytes = 2 << 20;
  const int64_t alignment = bytes < kHugePageBytes ? 64 : kHugePageBytes;
  void* memory = std::aligned_alloc(alignment, RoundUp(bytes + 1, alignment));
  if (memory != nullptr && alignment == kHugePageBytes) madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace

const std::string& Stored::id() const { return lease_->id(); }

void Stored::Free() const { lease_->Free(); }

int64_t StoredTensor::size_bytes() const { return TypeOf(dtype_, shape_).value().bytes(); }

absl::StatusOr<StoredTensor> StoredTensor::Reshape(const std::vector<int64_t>& shape) const {
  ASSIGN_OR_RETURN(const TensorType type, TypeOf(dtype_, shape_));
  ASSIGN_OR_RETURN(const TensorType reshaped, type.Reshaped(Shape(shape.begin(), shape.end())));
  StoredTensor view = *this;
  view.shape_.assign(reshaped.shape().begin(), reshaped.shape().end());
  return view;
}

StoredTensor Adopt(const std::shared_ptr<Session>& session, const std::string& id, v1::DType dtype,
                   const std::vector<int64_t>& shape) {
  const absl::StatusOr<TensorType> type = TypeOf(dtype, shape);
  return {std::make_shared<Lease>(session, id, type.ok() ? type->bytes() : 0), dtype, shape};
}

absl::StatusOr<StoredTensor> StoreArray(const std::shared_ptr<Session>& session, const Array& array,
                                        const Limits& limits, const TransferProgress& progress) {
  ASSIGN_OR_RETURN(const TensorType type, TypeOf(array.dtype, array.shape));
  if (std::cmp_not_equal(array.bytes.size(), type.bytes())) {
    return Invalid("the array has ", array.bytes.size(), " bytes; expected ", type.bytes(), " for ",
                   type.ToString());
  }
  session->MakeRoom();
  std::string id;
  RETURN_IF_ERROR(session->WithRoom([&] {
    ASSIGN_OR_RETURN(id, UploadInParts(session->transport(), array, limits, progress));
    return absl::OkStatus();
  }));
  return Adopt(session, id, array.dtype, array.shape);
}

absl::StatusOr<Array> FetchArray(Session& session, const StoredTensor& tensor, const Limits& limits,
                                 const TransferProgress& progress) {
  const size_t size = tensor.size_bytes();
  const std::shared_ptr<std::byte> memory = AllocateForDownload(tensor.size_bytes());
  if (memory == nullptr) return absl::ResourceExhaustedError("this process is out of memory");
  RETURN_IF_ERROR(
      DownloadInParts(session.transport(), tensor.id(), {memory.get(), size}, limits, progress));
  const absl::string_view bytes(reinterpret_cast<const char*>(memory.get()), size);
  return Array{tensor.dtype(), tensor.shape(), absl::MakeCordFromExternal(bytes, [memory] {})};
}

}  // namespace headrace::client
