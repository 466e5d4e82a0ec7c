#include "server/ops/compute.h"

#include "server/ops/operations.h"
#include "server/ops/refusals.h"

namespace headrace {
namespace {

using Role = Slot::Role;

// Tensors' data may fill a reply but for this.
constexpr int64_t kReplyStructureBytes = 4 << 20;

using EncodeReply = std::function<absl::Cord(v1::RunResponse&, const wire::Payloads&)>;

// Builds a program step by step, and decides what becomes of each output.
class ProgramBuilder {
 public:
  ProgramBuilder(Program& program, const wire::Payloads& payloads, Store& store,
                 const Caller& caller)
      : program_(program), payloads_(payloads), store_(store), caller_(caller) {}

  absl::Status Add(const v1::Step& step) {
    const size_t number = program_.steps.size();
    const auto* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
    const absl::string_view operation =
        field == nullptr ? "none" : absl::string_view(field->name().data(), field->name().size());
    const absl::Status status = VisitRequest(step, [&](const auto& request) {
      StepInputs inputs(program_, payloads_, store_, caller_.name);
      ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, PlanStep(request, inputs));
      const auto first_output = static_cast<int>(program_.slots.size());
      RETURN_IF_ERROR(AddOutputs(*plan, request.delivery(), step.fetch()));
      program_.steps.push_back({operation, std::move(plan), inputs.slots(), first_output});
      return absl::OkStatus();
    });
    return program_.InStep(number, operation, status);
  }

  // The id that each kept slot will have, in order.
  std::vector<std::string> TakeIds() { return std::move(ids_); }

 private:
  absl::Status AddOutputs(const Plan& plan, const v1::Delivery& delivery, bool fetch) {
    const auto step = static_cast<int>(program_.steps.size());
    constexpr int64_t kRoom = kMaxMessageBytes - kReplyStructureBytes;
    for (const TensorType& type : plan.summary().outputs) {
      const int64_t reply_bytes = reply_bytes_ + type.bytes();
      const bool overflows = delivery.store_above_bytes() > 0 &&
                             reply_bytes > std::min(delivery.store_above_bytes(), kRoom);
      Role role = Role::kTemporary;
      if (delivery.keep() || (fetch && overflows)) {
        role = Role::kKept;
        ASSIGN_OR_RETURN(const std::string key, Store::KeyOrRandom(delivery.key()));
        ids_.push_back(store_.IdFor(key, absl::StrCat(program_.slots.size())));
      } else if (fetch) {
        role = Role::kFetched;
        reply_bytes_ = reply_bytes;
        if (reply_bytes > kRoom) return ReplyTooLarge();
      }
      program_.slots.push_back({.role = role, .bytes = type.bytes(), .producer = step});
    }
    return absl::OkStatus();
  }

  absl::Status ReplyTooLarge() const {
    return OverLimit("the reply would hold ", FormatBytes(reply_bytes_),
                     ", and a message's limit is ", FormatBytes(kMaxMessageBytes),
                     ", so set delivery.keep and fetch the output with Download");
  }

  Program& program_;
  const wire::Payloads& payloads_;
  Store& store_;
  const Caller& caller_;
  int64_t reply_bytes_ = 0;
  std::vector<std::string> ids_;
};

void EncodeExecution(const Program& program, const Step& step, v1::Result& result) {
  v1::Timing& timing = *result.mutable_timing();
  timing.set_queue(absl::ToDoubleSeconds(step.timing.queue));
  timing.set_upload(absl::ToDoubleSeconds(step.timing.upload));
  timing.set_compute(absl::ToDoubleSeconds(step.timing.compute));
  timing.set_download(absl::ToDoubleSeconds(step.timing.download));
  result.set_device(program.device->name());
  result.set_batch_size(step.batch_size);
  EncodeReport(step.report, result);
}

// Stores what the finished `program` keeps, and answers.
void Reply(Services& services, Call& call, Program& program, std::span<const std::string> ids,
           const EncodeReply& encode) {
  wire::Local<v1::RunResponse> response;
  wire::Payloads payloads;
  auto id = ids.begin();
  call.work = {program.device, std::ssize(program.steps)};
  for (const Step& step : program.steps) {
    services.metrics.ObservePhases(step.operation, step.timing);
    for (const auto phase :
         {&Timing::queue, &Timing::upload, &Timing::compute, &Timing::download}) {
      call.work.longest.*phase = std::max(call.work.longest.*phase, step.timing.*phase);
    }
    v1::Result& result = *response->add_results();
    EncodeExecution(program, step, result);
    for (Slot& slot : program.OutputsOf(step)) {
      const std::optional<Value> value = std::exchange(slot.value, std::nullopt);
      if (!value.has_value()) continue;
      v1::Tensor& tensor = *result.add_outputs();
      EncodeType(value->type(), tensor);
      if (slot.role == Role::kFetched) {
        tensor.set_data(payloads.Add(value->Locate().host));
      } else {
        tensor.set_id(*id++);
        services.residency.Track(*value);
        StoreForCaller(services, call, tensor.id(), {{*value}});
      }
    }
  }
  call.Finish(encode(*response, payloads), std::move(program.admission));
}

absl::Status Submit(Services& services, const std::shared_ptr<Call>& call,
                    const v1::RunRequest& request, const wire::Payloads& payloads, Program program,
                    EncodeReply encode) {
  program.caller = call->caller().turn;
  program.may_borrow_thread = call->has_thread_to_itself();
  program.steps.reserve(request.steps_size());
  program.slots.reserve(size_t{4} * request.steps_size());
  ProgramBuilder builder(program, payloads, services.store, call->caller());
  for (const v1::Step& step : request.steps()) RETURN_IF_ERROR(builder.Add(step));

  const std::weak_ptr<Job> job = services.scheduler.Submit(
      std::move(program), [&services, call, ids = builder.TakeIds(),
                           encode = std::move(encode)](absl::StatusOr<Program*> finished) {
        if (!finished.ok()) return call->Finish(WithHintIfBusy(services, finished.status()));
        Reply(services, *call, **finished, ids, encode);
      });
  call->OnCancel([job](const absl::Status& why) {
    if (const std::shared_ptr<Job> running = job.lock()) running->Fail(why);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSingleStep(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& request, SingleStep how) {
  wire::Local<v1::RunRequest> run;
  v1::Step& step = *run->add_steps();
  step.set_fetch(true);
  const auto* field = v1::Step::descriptor()->FindFieldByName(std::string(how.operation));
  wire::Payloads payloads;
  RETURN_IF_ERROR(wire::Decode(request, *v1::Step::GetReflection()->MutableMessage(&step, field),
                               payloads, kRequestLimits));
  return Submit(
      services, call, *run, payloads, {.observer = std::move(how.observer)},
      [encode = std::move(how.encode)](v1::RunResponse& response, const wire::Payloads& data) {
        v1::Result& result = *response.mutable_results(0);
        return encode ? encode(result, data) : wire::Encode(result, data);
      });
}

Handler SingleStepHandler(std::string operation) {
  return [operation = std::move(operation)](Services& services, const std::shared_ptr<Call>& call,
                                            const absl::Cord& request) {
    return RunSingleStep(services, call, request, {.operation = operation});
  };
}

absl::Status Run(Services& services, const std::shared_ptr<Call>& call, const absl::Cord& request) {
  wire::Local<v1::RunRequest> run;
  wire::Payloads payloads;
  RETURN_IF_ERROR(wire::Decode(request, *run, payloads, kRequestLimits));
  if (run->steps_size() > kMaxSteps) {
    return OverLimit("steps has ", run->steps_size(), " entries, and the limit is ", kMaxSteps);
  }
  if (run->steps().empty()) {
    call->Finish(absl::Cord());
    return absl::OkStatus();
  }
  return Submit(services, call, *run, payloads, {.name_steps = true},
                [](v1::RunResponse& response, const wire::Payloads& data) {
                  return wire::Encode(response, data);
                });
}

}  // namespace headrace
