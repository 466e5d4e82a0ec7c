#include "server/ops/compute.h"

#include "server/ops/operations.h"
#include "server/ops/program_builder.h"

namespace headrace {
namespace {

using Role = Slot::Role;

// How long a thread plans one request before it turns to other work.
constexpr absl::Duration kPlanningTurn = absl::Milliseconds(1);

using EncodeReply = std::function<absl::Cord(v1::RunResponse&, const wire::Payloads&)>;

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
        StoreForCaller(services, call, tensor.id(),
                       {.values = {*value}, .room = program.id_room.Split(kIdBytes)});
      }
    }
  }
  call.Finish(encode(*response, payloads), std::move(program.admission));
}

// A request on its way to the scheduler.
struct Submission {
  Submission(Services& services, std::shared_ptr<Call> call)
      : services(services), call(std::move(call)) {}

  Services& services;
  const std::shared_ptr<Call> call;
  wire::Local<v1::RunRequest> request;
  wire::Payloads payloads;
  int64_t host_bytes = 0;  // Of the request, its steps, and their plans so far.
  EncodeReply encode;
  Program program;
  ProgramBuilder builder{program, payloads, services.store, call->caller()};
  Admission while_planning;
};

void Submit(Submission& planned) {
  Services& services = planned.services;
  const std::shared_ptr<Call>& call = planned.call;
  planned.while_planning = {};
  planned.program.caller = call->caller().turn;
  planned.program.may_borrow_thread = call->has_thread_to_itself();
  const std::weak_ptr<Job> job = services.scheduler.Submit(
      std::move(planned.program),
      [&services, call, ids = planned.builder.TakeIds(),
       encode = std::move(planned.encode)](absl::StatusOr<Program*> finished) {
        if (!finished.ok()) return call->Finish(finished.status());
        Reply(services, *call, **finished, ids, encode);
      });
  call->OnCancel([job](const absl::Status& why) {
    if (const std::shared_ptr<Job> running = job.lock()) running->Fail(why);
  });
}

absl::Status PlanAndSubmit(std::unique_ptr<Submission> submission);

// Has the planners go on with it, by turns with other long programs.
absl::Status PlanLater(std::unique_ptr<Submission> submission) {
  Services& services = submission->services;
  RETURN_IF_ERROR(submission->call->cancellation());
  submission->while_planning = {};  // It has grown, and is admitted anew.
  ASSIGN_OR_RETURN(
      submission->while_planning,
      services.scheduler.Admit(submission->call->caller().turn, submission->host_bytes));
  services.planners.Schedule([submission = std::move(submission)]() mutable {
    const std::shared_ptr<Call> call = submission->call;
    if (absl::Status status = PlanAndSubmit(std::move(submission)); !status.ok()) {
      call->Finish(status);
    }
  });
  return absl::OkStatus();
}

absl::Status PlanAndSubmit(std::unique_ptr<Submission> submission) {
  const absl::Time end = absl::Now() + kPlanningTurn;
  const auto& steps = submission->request->steps();
  for (auto next = static_cast<int>(submission->program.steps.size()); next < steps.size();) {
    RETURN_IF_ERROR(submission->builder.Add(steps[next++]));
    submission->host_bytes += submission->program.steps.back().plan->summary().plan_bytes;
    if (next < steps.size() && absl::Now() > end) return PlanLater(std::move(submission));
  }
  Submit(*submission);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSingleStep(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& request, SingleStep how) {
  auto submission = std::make_unique<Submission>(services, call);
  v1::Step& step = *submission->request->add_steps();
  step.set_fetch(true);
  auto& operation = *v1::Step::GetReflection()->MutableMessage(&step, how.operation);
  RETURN_IF_ERROR(wire::Decode(request, operation, submission->payloads, kRequestLimits));
  submission->program.slots.reserve(4);
  submission->program.observer = std::move(how.observer);
  submission->encode = [encode = std::move(how.encode)](v1::RunResponse& response,
                                                        const wire::Payloads& data) {
    v1::Result& result = *response.mutable_results(0);
    return encode ? encode(result, data) : wire::Encode(result, data);
  };
  return PlanAndSubmit(std::move(submission));
}

Handler SingleStepHandler(const std::string& operation) {
  const auto* field = v1::Step::descriptor()->FindFieldByName(operation);
  return [field](Services& services, const std::shared_ptr<Call>& call, const absl::Cord& request) {
    return RunSingleStep(services, call, request, {.operation = field});
  };
}

absl::Status Run(Services& services, const std::shared_ptr<Call>& call, const absl::Cord& request) {
  auto submission = std::make_unique<Submission>(services, call);
  RETURN_IF_ERROR(
      wire::Decode(request, *submission->request, submission->payloads, kRequestLimits));
  const size_t steps = submission->request->steps_size();
  if (steps > kMaxSteps) {
    return OverLimit("steps has ", steps, " entries, and the limit is ", kMaxSteps);
  }
  if (steps == 0) {
    call->Finish(absl::Cord());
    return absl::OkStatus();
  }
  submission->host_bytes = static_cast<int64_t>(request.size() + steps * kStepOverheadBytes);
  submission->program.name_steps = true;
  submission->program.steps.reserve(steps);
  submission->encode = wire::Encode;
  return PlanAndSubmit(std::move(submission));
}

}  // namespace headrace
