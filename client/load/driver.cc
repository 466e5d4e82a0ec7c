#include "client/load/driver.h"

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <optional>
#include <random>
#include <thread>

#include "absl/time/clock.h"
#include "wire/byte_buffer.h"
#include "wire/pushback.h"

namespace headrace::load {
namespace {

// Bounds the memory of an open loop. A call that would pass it counts as failed.
constexpr int kMostInFlight = 20'000;

struct Call {
  const Request& request;
  absl::Time due;
  grpc::ClientContext context;
  grpc::ByteBuffer reply;
  grpc::Status status;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  std::optional<grpc::Alarm> pause;  // After the answer, until the call is replaced.
};

// Zero unless the call was refused with a hint.
absl::Duration RetryHint(const Call& call) {
  const absl::Duration hint = wire::Pushback(wire::OutcomeOf(call.status, call.context));
  return hint == absl::InfiniteDuration() ? absl::ZeroDuration() : hint;
}

std::shared_ptr<grpc::Channel> Connect(const Load& load) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A connection of its own.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);  // Within the warm-up.
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(load.address, load.credentials, arguments);
}

class Connection {
 public:
  Connection(const Load& load, absl::Time start, unsigned seed)
      : load_(load),
        counted_from_(start + load.warm_up),
        end_(counted_from_ + load.duration),
        random_(seed),
        stub_(Connect(load)) {}

  Tally Run() {
    std::jthread sender;
    if (load_.rate > 0) {
      ++in_flight_;  // Stands for the sender, until its alarm says that it is done.
      sender = std::jthread([this] { SendAtPoissonTimes(); });
    } else {
      for (int i = 0; i < load_.depth; ++i) Send(absl::Now());
    }
    void* tag = nullptr;
    bool ok = false;
    for (; in_flight_ > 0 && queue_.Next(&tag, &ok); --in_flight_) {
      std::unique_ptr<Call> call(static_cast<Call*>(tag));
      if (call == nullptr) continue;
      call->pause.has_value() ? Send(absl::Now()) : TakeAnswer(std::move(call));
    }
    tally_.failed += unsent_;
    return std::move(tally_);
  }

 private:
  void TakeAnswer(std::unique_ptr<Call> call) {
    const absl::Time now = absl::Now();
    Count(*call, now - call->due);
    const absl::Duration pause = std::max(load_.think, RetryHint(*call));
    if (load_.rate > 0 || now + pause >= end_) return;
    if (pause == absl::ZeroDuration()) return Send(absl::Now());
    ++in_flight_;
    grpc::Alarm& alarm = call->pause.emplace();
    alarm.Set(&queue_, absl::ToChronoTime(now + pause), call.release());
  }

  void SendAtPoissonTimes() {
    std::exponential_distribution<double> gap(load_.rate / load_.connections);
    for (absl::Time due = absl::Now(); due < end_ && absl::Now() < end_;
         due += absl::Seconds(gap(random_))) {
      absl::SleepFor(due - absl::Now());
      if (in_flight_ < kMostInFlight) {
        Send(due);
      } else if (due >= counted_from_) {
        ++unsent_;
      }
    }
    sender_done_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), nullptr);
  }

  void Send(absl::Time due) {
    auto* call = new Call{load_.requests[random_() % load_.requests.size()], due};
    call->context.set_deadline(
        absl::ToChronoTime(due + std::min(call->request.timeout, load_.timeout)));
    if (!load_.token.empty()) call->context.AddMetadata("authorization", "Bearer " + load_.token);
    ++in_flight_;
    call->reader = stub_.PrepareUnaryCall(&call->context, call->request.method,
                                          call->request.message, &queue_);
    call->reader->StartCall();
    call->reader->Finish(&call->reply, &call->status, call);
  }

  void Count(Call& call, absl::Duration latency) {
    absl::Status status = wire::FromGrpcStatus(call.status);
    if (status.code() == call.request.expected_code) {
      status = status.ok() && load_.check ? Check(call) : absl::OkStatus();
    } else if (status.ok()) {
      status = absl::DataLossError("a call that should have failed did not");
    }
    if (call.due < counted_from_ && !absl::IsDataLoss(status)) return;
    if (status.ok()) {
      tally_.seconds.push_back(static_cast<float>(absl::ToDoubleSeconds(latency)));
      tally_.steps += std::ssize(call.request.expected);
    } else if (RetryHint(call) > absl::ZeroDuration()) {
      ++tally_.refused;
    } else {
      ++(absl::IsDataLoss(status) ? tally_.wrong : tally_.failed);
    }
    if (!status.ok() && tally_.first_problem.empty()) tally_.first_problem = status.ToString();
  }

  absl::Status Check(Call& call) {
    const absl::StatusOr<v1::Result> result = CheckReply(call.request, call.reply);
    if (!result.ok()) return absl::DataLossError(result.status().message());
    const v1::Timing& timing = result->timing();
    tally_.Add(
        {.checked = 1,
         .batch_sizes = result->batch_size(),
         .phase_seconds = {timing.queue(), timing.upload(), timing.compute(), timing.download()}});
    return absl::OkStatus();
  }

  const Load& load_;
  const absl::Time counted_from_;
  const absl::Time end_;
  std::mt19937 random_;  // Used by the one thread that sends.
  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::Alarm sender_done_;
  std::atomic<int> in_flight_ = 0;
  std::atomic<int64_t> unsent_ = 0;
  Tally tally_;
};

}  // namespace

void Tally::Add(const Tally& other) {
  seconds.insert(seconds.end(), other.seconds.begin(), other.seconds.end());
  steps += other.steps;
  refused += other.refused;
  failed += other.failed;
  wrong += other.wrong;
  if (first_problem.empty()) first_problem = other.first_problem;
  checked += other.checked;
  batch_sizes += other.batch_sizes;
  for (size_t i = 0; i < phase_seconds.size(); ++i) phase_seconds[i] += other.phase_seconds[i];
}

Tally Drive(const Load& load) {
  const absl::Time start = absl::Now();
  std::vector<Tally> tallies(load.connections);
  {
    std::vector<std::jthread> threads;
    threads.reserve(load.connections);
    for (int i = 0; i < load.connections; ++i) {
      threads.emplace_back([&, i] { tallies[i] = Connection(load, start, i).Run(); });
    }
  }
  Tally total;
  for (const Tally& tally : tallies) total.Add(tally);
  return total;
}

}  // namespace headrace::load
