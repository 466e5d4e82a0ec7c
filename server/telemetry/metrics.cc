#include "server/telemetry/metrics.h"

#include <civetweb.h>
#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <future>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_replace.h"
#include "kernels/solve/options.h"
#include "server/telemetry/readings.h"

namespace headrace {
namespace {

using prometheus::Histogram;

constexpr int kStatusCodes = 17;

Histogram::BucketBoundaries SecondsBuckets() {
  return {1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05,
          0.1,  0.25,   0.5,  1,    2.5,    5,    10,   30,     60,   120,  300,   600};
}

// In the order of Refusal, Method and Outcome.
constexpr std::array kRefusals = {"overloaded",  "memory_full",     "too_large",
                                  "unavailable", "unauthenticated", "connections"};
constexpr std::array kMethods = {"", "auto", "gauss_seidel", "cg", "bicgstab"};
constexpr std::array kOutcomes = {"",          "converged", "sweeps", "max_iterations",
                                  "stagnated", "diverged"};

std::optional<Refusal> RefusalIn(const absl::Status& status) {
  if (absl::IsUnauthenticated(status)) return Refusal::kUnauthenticated;
  if (absl::IsUnavailable(status)) return Refusal::kUnavailable;
  if (!absl::IsResourceExhausted(status)) return std::nullopt;
  if (IsOverload(status)) return Refusal::kOverloaded;
  return IsShortage(status) ? Refusal::kMemoryFull : Refusal::kTooLarge;
}

class ExposedPage : public Metrics::Page {
 public:
  ExposedPage(const std::string& address, const std::shared_ptr<prometheus::Registry>& registry,
              std::shared_ptr<prometheus::Collectable> readings)
      : host_(address.substr(0, address.rfind(':'))),
        readings_(std::move(readings)),
        exposer_(std::make_unique<prometheus::Exposer>(address)),
        port_(exposer_->GetListeningPorts().at(0)) {
    exposer_->RegisterCollectable(registry);
    exposer_->RegisterCollectable(readings_);
  }

  // The web server notices that it should stop only when somebody connects, or after two seconds.
  ~ExposedPage() override {
    const std::future<void> stopped = std::async(std::launch::async, [this] { exposer_.reset(); });
    std::array<char, 256> error = {};
    while (stopped.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
      mg_close_connection(
          mg_connect_client(host_.c_str(), port_, /*use_ssl=*/0, error.data(), error.size()));
    }
  }

  int port() const override { return port_; }

 private:
  const std::string host_;
  const std::shared_ptr<prometheus::Collectable> readings_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  const int port_;
};

}  // namespace

struct Metrics::Observed {
  // Adding a series locks and allocates, so each is added once, when it is first observed.
  using Series = std::atomic<Histogram*>;

  struct OfOperation {
    std::array<Series, kStatusCodes> requests = {};
    std::array<Series, 4> phases = {};
    Series batches = nullptr;
  };

  prometheus::Family<Histogram>& NewFamily(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  static void Observe(Series& series, double value, absl::FunctionRef<Histogram&()> add) {
    if (series == nullptr) series = &add();
    series.load()->Observe(value);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<Histogram>& requests =
      NewFamily("headrace_request_duration_seconds",
                "From a request's arrival to its answer, failed or not.");
  prometheus::Family<Histogram>& phases =
      NewFamily("headrace_phase_duration_seconds", "The time that a step spent in each phase.");
  prometheus::Family<Histogram>& batches =
      NewFamily("headrace_batch_size", "Steps that shared a launch, once for each batch.");
  prometheus::Family<Histogram>& solves =
      NewFamily("headrace_solve_iterations", "Iterations or sweeps, once for each solve.");
  absl::node_hash_map<std::string, OfOperation> by_operation;
  std::array<std::array<Series, kOutcomes.size()>, kMethods.size()> by_method = {};
  std::array<prometheus::Counter*, kRefusals.size()> refusals = {};
};

Metrics::Metrics(std::string version, const std::vector<std::string>& operations)
    : version_(std::move(version)), observed_(std::make_unique<Observed>()) {
  for (const std::string& operation : operations) observed_->by_operation.try_emplace(operation);
  auto& refusals = prometheus::BuildCounter()
                       .Name("headrace_refusals_total")
                       .Help("Calls and connections that were turned away.")
                       .Register(*observed_->registry);
  for (size_t i = 0; i < kRefusals.size(); ++i) {
    observed_->refusals[i] = &refusals.Add({{"reason", kRefusals[i]}});
  }
}

Metrics::~Metrics() = default;

void Metrics::ObserveRequest(absl::string_view operation, const absl::Status& status,
                             absl::Duration duration) {
  if (const std::optional<Refusal> refusal = RefusalIn(status)) CountRefusal(*refusal);
  const absl::StatusCode code = status.code();
  Observed::Observe(observed_->by_operation.at(operation).requests.at(static_cast<int>(code)),
                    absl::ToDoubleSeconds(duration), [&]() -> Histogram& {
                      return observed_->requests.Add({{"op", std::string(operation)},
                                                      {"code", absl::StatusCodeToString(code)}},
                                                     SecondsBuckets());
                    });
}

void Metrics::ObservePhases(absl::string_view operation, const Timing& timing) {
  const std::array<std::pair<const char*, absl::Duration>, 4> phases = {
      {{"queue", timing.queue},
       {"upload", timing.upload},
       {"compute", timing.compute},
       {"download", timing.download}}};
  auto& series = observed_->by_operation.at(operation).phases;
  for (size_t i = 0; i < phases.size(); ++i) {
    Observed::Observe(series[i], absl::ToDoubleSeconds(phases[i].second), [&]() -> Histogram& {
      return observed_->phases.Add({{"op", std::string(operation)}, {"phase", phases[i].first}},
                                   SecondsBuckets());
    });
  }
}

void Metrics::ObserveBatch(absl::string_view operation, int size) {
  Observed::Observe(observed_->by_operation.at(operation).batches, size, [&]() -> Histogram& {
    return observed_->batches.Add({{"op", std::string(operation)}},
                                  Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64});
  });
}

void Metrics::ObserveReport(const std::any& report) {
  const auto* solve = std::any_cast<SolveReport>(&report);
  if (solve == nullptr || solve->outcome == Outcome::kRunning) return;
  const auto method = static_cast<size_t>(solve->method);
  const auto outcome = static_cast<size_t>(solve->outcome);
  Observed::Observe(observed_->by_method.at(method).at(outcome),
                    static_cast<double>(solve->iterations), [&]() -> Histogram& {
                      return observed_->solves.Add(
                          {{"method", kMethods[method]}, {"outcome", kOutcomes[outcome]}},
                          Histogram::BucketBoundaries{1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 3e3,
                                                      1e4, 1e5, 1e6});
                    });
}

void Metrics::CountRefusal(Refusal refusal) {
  observed_->refusals[static_cast<size_t>(refusal)]->Increment();
}

absl::StatusOr<std::unique_ptr<Metrics::Page>> Metrics::Serve(const std::string& address,
                                                              const Sources& sources) {
  try {
    // The page's web server takes numeric addresses only.
    return std::make_unique<ExposedPage>(absl::StrReplaceAll(address, {{"localhost", "127.0.0.1"}}),
                                         observed_->registry, NewReadings(version_, sources));
  } catch (const std::exception&) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot serve metrics on ", address,
                     ": the port is in use, or the address is not this machine's"));
  }
}

}  // namespace headrace
