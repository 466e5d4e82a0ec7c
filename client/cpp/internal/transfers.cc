#include "client/cpp/internal/transfers.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "headrace/v1/service.pb.h"
#include "kernels/core/status.h"
#include "wire/codec.h"

namespace headrace::client {
namespace {

constexpr int64_t kChunkBytes = 2 << 20;
constexpr int64_t kLeastPartBytes = 1 << 20;

// The run of a tensor's bytes that one stream carries.
struct Part {
  int connection;
  Limits limits;
  int64_t begin;
  int64_t end;
  absl::FunctionRef<void(int64_t bytes)> moved;

  void Encode(v1::Range& range) const {
    range.set_offset_bytes(begin);
    range.set_size_bytes(end - begin);
  }
};

// Moves the parts side by side. The first failure ends them all.
absl::Status MoveParts(int64_t bytes, int connections, const Limits& limits,
                       const TransferProgress& progress,
                       absl::FunctionRef<absl::Status(const Part&)> move) {
  const auto count = static_cast<int>(std::clamp<int64_t>(bytes / kLeastPartBytes, 1, connections));
  std::stop_source stop;
  const std::stop_callback pass_on(limits.stop, [&] { stop.request_stop(); });
  absl::Mutex mutex;
  absl::Status first_failure;
  int64_t done = 0;
  const auto moved = [&](int64_t more) {
    const absl::MutexLock lock(&mutex);
    if (progress) progress(done += more, bytes);
  };
  const auto move_part = [&](int i) {
    const absl::Status status = move({i,
                                      {limits.deadline, stop.get_token()},
                                      bytes * i / count,
                                      bytes * (i + 1) / count,
                                      moved});
    const absl::MutexLock lock(&mutex);
    first_failure.Update(status);
    if (!status.ok()) stop.request_stop();
  };
  std::vector<std::jthread> others;
  for (int i = 1; i < count; ++i) others.emplace_back(move_part, i);
  move_part(0);
  others.clear();
  return first_failure;
}

// Falls back to one connection where a load balancer sends the others to other replicas.
absl::Status OnOneServer(Transport& transport, const Limits& limits, Route route,
                         absl::FunctionRef<absl::Status(const Target&, int connections)> attempt) {
  const auto with = [&](int connections) {
    return transport.Retry(limits, route,
                           [&](const Target& target) { return attempt(target, connections); });
  };
  const int connections = transport.connections();
  absl::Status status = with(connections);
  if (!absl::IsNotFound(status) || connections == 1) return status;
  RETURN_IF_ERROR(with(1));
  transport.UseOneConnection();
  return absl::OkStatus();
}

// Spares gRPC's receive buffers from being faulted in anew for every chunk. glibc returns freed
// memory to the system at once, until it has seen a larger block freed: see M_MMAP_THRESHOLD in
// mallopt(3). This block is never touched.
void PrimeAllocator() {
  void* volatile block = std::malloc(30 << 20);
  std::free(block);
}

std::string RandomKey() {
  std::random_device random;
  const std::array<uint32_t, 4> words = {random(), random(), random(), random()};
  return {reinterpret_cast<const char*>(words.data()), sizeof(words)};
}

// Only the part that completes the tensor gets its `id`.
absl::Status UploadPart(const Target& target, const Array& array, const std::string& key,
                        const Part& part, std::string& id) {
  v1::UploadRequest request;
  v1::UploadRequest::Header& header = *request.mutable_header();
  header.set_dtype(array.dtype);
  header.mutable_shape()->Assign(array.shape.begin(), array.shape.end());
  header.set_key(key);
  part.Encode(*header.mutable_part());
  int64_t at = part.begin;
  const auto next = [&]() -> std::optional<absl::Cord> {
    if (at == part.end && !request.has_header()) return std::nullopt;
    const int64_t size = std::min(kChunkBytes, part.end - at);
    wire::Payloads payloads;
    request.set_data(payloads.Add(array.bytes.Subcord(at, size)));
    absl::Cord message = wire::Encode(request, payloads);
    request.clear_header();
    at += size;
    part.moved(size);
    return message;
  };
  const auto take = [&](const absl::Cord& reply) {
    v1::Tensor tensor;
    wire::Payloads none;
    RETURN_IF_ERROR(wire::Decode(reply, tensor, none));
    if (!tensor.id().empty()) id = tensor.id();
    return absl::OkStatus();
  };
  return Rpc(target, "Upload", part.limits, part.connection).Stream(next, take);
}

absl::Status DownloadPart(const Target& target, const std::string& id, const Part& part,
                          std::span<std::byte> into) {
  v1::DownloadRequest request;
  request.set_id(id);
  part.Encode(*request.mutable_part());
  int64_t at = part.begin;
  const auto take = [&](const absl::Cord& reply) {
    v1::Chunk chunk;
    wire::Payloads payloads;
    RETURN_IF_ERROR(wire::Decode(reply, chunk, payloads));
    const absl::Cord data = payloads.Get(chunk.data());
    if (std::cmp_greater(data.size(), part.end - at)) {
      return absl::DataLossError("a download went on past its end");
    }
    for (const absl::string_view piece : data.Chunks()) {
      std::memcpy(into.data() + at, piece.data(), piece.size());
      at += std::ssize(piece);
    }
    part.moved(static_cast<int64_t>(data.size()));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      Rpc(target, "Download", part.limits, part.connection).Stream(wire::Encode(request), take));
  return at == part.end ? absl::OkStatus() : absl::DataLossError("a download ended early");
}

}  // namespace

absl::StatusOr<std::string> UploadInParts(Transport& transport, const Array& array,
                                          const Limits& limits, const TransferProgress& progress) {
  std::string id;
  RETURN_IF_ERROR(
      OnOneServer(transport, limits, Route::kStores, [&](const Target& target, int connections) {
        const std::string key = RandomKey();
        RETURN_IF_ERROR(
            MoveParts(static_cast<int64_t>(array.bytes.size()), connections, limits, progress,
                      [&](const Part& part) { return UploadPart(target, array, key, part, id); }));
        return id.empty() ? absl::NotFoundError("the parts of an upload did not meet on the server")
                          : absl::OkStatus();
      }));
  return id;
}

absl::Status DownloadInParts(Transport& transport, const std::string& id, std::span<std::byte> into,
                             const Limits& limits, const TransferProgress& progress) {
  if (std::ssize(into) > kLeastPartBytes) PrimeAllocator();
  return OnOneServer(
      transport, limits, Route::kUsesStored, [&](const Target& target, int connections) {
        return MoveParts(std::ssize(into), connections, limits, progress,
                         [&](const Part& part) { return DownloadPart(target, id, part, into); });
      });
}

}  // namespace headrace::client
