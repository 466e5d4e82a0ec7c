#include "server/ops/storage.h"

#include "server/ops/step_inputs.h"

namespace headrace {
namespace {

constexpr int64_t kChunkBytes = BlockPool::kBlockBytes;

// Sends one chunk at a time, so a slow reader holds no more than that. The value may be freed or
// spilled meanwhile.
void SendChunks(Services& services, const std::shared_ptr<Call>& call, const Value& value,
                Part rest, bool first) {
  const int64_t size = std::min(kChunkBytes, rest.end - rest.begin);
  absl::StatusOr<absl::Cord> bytes = services.residency.Read(value.Locate(), rest.begin, size);
  if (!bytes.ok()) return call->Finish(bytes.status());
  v1::Chunk chunk;
  wire::Payloads payloads;
  if (first) EncodeType(value.type(), *chunk.mutable_header());
  chunk.set_data(payloads.Add(*std::move(bytes)));
  rest.begin += size;
  if (rest.begin == rest.end) return call->Finish(wire::Encode(chunk, payloads));
  call->Write(wire::Encode(chunk, payloads), [&services, call, value, rest](bool sent) {
    if (!sent) return call->Finish(absl::CancelledError("the client went away"));
    SendChunks(services, call, value, rest, /*first=*/false);
  });
}

// Replies with the ids for which `act` finds nothing.
absl::Status ForEachId(Call& call, const absl::Cord& request,
                       absl::FunctionRef<bool(const std::string&)> act) {
  v1::Ids ids;
  wire::Payloads none;
  RETURN_IF_ERROR(wire::Decode(request, ids, none, kRequestLimits));
  v1::UnknownIds unknown;
  for (const std::string& id : ids.ids()) {
    if (!act(id)) unknown.add_ids(id);
  }
  call.Finish(wire::Encode(unknown));
  return absl::OkStatus();
}

}  // namespace

absl::Status Download(Services& services, const std::shared_ptr<Call>& call,
                      const absl::Cord& request) {
  v1::DownloadRequest decoded;
  wire::Payloads none;
  RETURN_IF_ERROR(wire::Decode(request, decoded, none, kRequestLimits));
  ASSIGN_OR_RETURN(const Value value, services.store.FindTensor(call->caller().name, decoded.id()));
  ASSIGN_OR_RETURN(const Part part, DecodePart(decoded, value.type()));
  SendChunks(services, call, value, part, /*first=*/true);
  return absl::OkStatus();
}

absl::Status Free(Services& services, const std::shared_ptr<Call>& call,
                  const absl::Cord& request) {
  return ForEachId(*call, request, [&](const std::string& id) {
    return services.store.Free(call->caller().name, id);
  });
}

absl::Status Renew(Services& services, const std::shared_ptr<Call>& call,
                   const absl::Cord& request) {
  return ForEachId(*call, request, [&](const std::string& id) {
    return services.store.Find(call->caller().name, id).ok();
  });
}

}  // namespace headrace
