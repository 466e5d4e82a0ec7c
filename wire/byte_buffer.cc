#include "wire/byte_buffer.h"

#include <vector>

#include "wire/cords.h"

namespace headrace::wire {

absl::Cord TakeCord(grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  absl::Cord cord;
  if (!buffer.Dump(&slices).ok()) return cord;
  buffer.Clear();
  for (grpc::Slice& slice : slices) {
    const absl::string_view bytes(reinterpret_cast<const char*>(slice.begin()), slice.size());
    if (bytes.size() < kLeastSharedBytes) {
      cord.Append(bytes);
    } else {
      cord.Append(absl::MakeCordFromExternal(bytes, [slice = std::move(slice)] {}));
    }
  }
  return cord;
}

grpc::ByteBuffer ToByteBuffer(const absl::Cord& cord) {
  std::vector<grpc::Slice> slices;
  for (const absl::string_view chunk : cord.Chunks()) {
    if (chunk.size() < kLeastSharedBytes) {
      slices.emplace_back(chunk.data(), chunk.size());
    } else {
      slices.emplace_back(
          const_cast<char*>(chunk.data()), chunk.size(),
          [](void* owner) { delete static_cast<absl::Cord*>(owner); }, new absl::Cord(cord));
    }
  }
  return {slices.data(), slices.size()};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  constexpr size_t kLongestMessage = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kLongestMessage))};
}

absl::Status FromGrpcStatus(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace headrace::wire
