#include "server/ops/methods.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "headrace/v1/service.pb.h"
#include "kernels/backend/compile_cache.h"
#include "kernels/gather/limits.h"
#include "server/ops/compute.h"
#include "server/ops/solve.h"
#include "server/ops/storage.h"
#include "server/ops/upload.h"

namespace headrace {
namespace {

std::string SnakeCase(absl::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (absl::ascii_isupper(c) && !snake.empty()) snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

absl::Status GetServerInfo(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& /*request*/) {
  v1::ServerInfo info;
  info.set_version(services.version);
  info.set_lease_seconds(absl::ToDoubleSeconds(services.store.lease()));
  for (Device* device : services.residency.devices()) {
    v1::ServerInfo::Device& entry = *info.add_devices();
    entry.set_name(device->name());
    entry.set_model(device->description().model);
    entry.set_memory_limit_bytes(device->memory().limit_bytes());
    entry.set_memory_used_bytes(device->memory().used_bytes());
  }
  auto& limits = *info.mutable_limits();
  for (const auto& [name, limit] : services.limits) limits[name] = limit;
  limits["caller_calls"] = LoadShedder::kMostCalls;
  limits["batch_items"] = kMaxBatchItems;
  limits["caller_assured_calls"] = LoadShedder::kAssuredCalls;
  limits["call_seconds"] = WholeSeconds(services.scheduler.time_limit());
  limits["compiles_queued"] = CompileCache::Limits().queued;
  limits["compile_seconds"] = gather::kMaxCompileSeconds;
  limits["expression_arguments"] = gather::kMaxArguments;
  limits["expression_checks"] = gather::kMaxChecks;
  limits["expression_elements"] = gather::kMaxValueElements;
  limits["expression_instructions"] = gather::kMaxInstructions;
  limits["expression_kernels"] = gather::kMaxStages;
  limits["expression_results"] = gather::kMaxResults;
  limits["expression_bytes"] = gather::kMaxTextBytes;
  limits["expression_depth"] = gather::kMaxDepth;
  limits["expression_nodes"] = gather::kMaxNodes;
  limits["host_memory_bytes"] = services.residency.host().limit_bytes();
  limits["message_bytes"] = kMaxMessageBytes;
  limits["message_fields"] = kRequestLimits.fields;
  limits["message_structure_bytes"] = kRequestLimits.bytes;
  limits["rank"] = kMaxRank;
  limits["steps"] = kMaxSteps;
  limits["upload_parts"] = IncomingTensors::kMostParts;
  call->Finish(wire::Encode(info));
  return absl::OkStatus();
}

}  // namespace

std::vector<RpcMethod> ComputeMethods() {
  // Every other method is the operation that has its name in v1::Step.
  const absl::flat_hash_map<std::string, Handler> handlers = {
      {"download", Download},
      {"free", Free},
      {"get_server_info", GetServerInfo},
      {"renew", Renew},
      {"run", Run},
      {"store_operator", StoreOperator},
      {"upload", Upload},
      {"watch_solve", WatchSolve},
  };
  const google::protobuf::ServiceDescriptor& service =
      *v1::Step::descriptor()->file()->FindServiceByName("Compute");
  std::vector<RpcMethod> methods;
  for (int i = 0; i < service.method_count(); ++i) {
    std::string label = SnakeCase(std::string(service.method(i)->name()));
    Handler handler = handlers.contains(label) ? handlers.at(label) : SingleStepHandler(label);
    const bool starts_work =
        label != "download" && label != "free" && label != "renew" && label != "get_server_info";
    methods.push_back({std::move(label), starts_work, std::move(handler)});
  }
  return methods;
}

std::vector<std::string> OperationLabels() {
  std::vector<std::string> labels;
  for (const RpcMethod& method : ComputeMethods()) labels.push_back(method.label);
  return labels;
}

}  // namespace headrace
