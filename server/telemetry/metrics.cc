#include "server/telemetry/metrics.h"

#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <map>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_replace.h"

namespace headrace {
namespace {

using prometheus::Histogram;
using prometheus::MetricType;

constexpr int kStatusCodes = 17;

Histogram::BucketBoundaries SecondsBuckets() {
  return {1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05,
          0.1,  0.25,   0.5,  1,    2.5,    5,    10,   30,     60,   120,  300,   600};
}

// The metrics that are read at each scrape.
class Readings : public prometheus::Collectable {
 public:
  Readings(std::string version, const Metrics::Sources& sources)
      : version_(std::move(version)), sources_(sources) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Families families;
    families.Gauge("build_info", "Always 1; the labels describe the build.", 1,
                   {{"version", version_}});
    const Store::Usage stored = sources_.store.usage();
    families.Gauge("stored_ids", "Stored tensors and operators.", stored.ids);
    families.Gauge("stored_bytes", "Bytes in stored tensors and operators.", stored.bytes);
    families.Counter("spilled_bytes_total", "Bytes moved to the host to make room on a device.",
                     sources_.residency.spilled_bytes());
    AddMemory(families, "host", sources_.residency.host());
    for (size_t i = 0; i < sources_.residency.devices().size(); ++i) {
      AddDevice(families, *sources_.residency.devices()[i], sources_.scheduler.lanes(i));
    }
    return std::move(families).List();
  }

 private:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  class Families {
   public:
    void Gauge(const char* name, const char* help, int64_t value, Labels labels = {}) {
      Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value =
          static_cast<double>(value);
    }
    void Counter(const char* name, const char* help, int64_t value, Labels labels = {}) {
      Add(name, help, MetricType::Counter, std::move(labels)).counter.value =
          static_cast<double>(value);
    }
    std::vector<prometheus::MetricFamily> List() && {
      std::vector<prometheus::MetricFamily> list;
      list.reserve(by_name_.size());
      for (auto& [name, family] : by_name_) list.push_back(std::move(family));
      return list;
    }

   private:
    prometheus::ClientMetric& Add(const char* name, const char* help, MetricType type,
                                  Labels labels) {
      prometheus::MetricFamily& family =
          by_name_
              .try_emplace(name,
                           prometheus::MetricFamily{absl::StrCat("headrace_", name), help, type})
              .first->second;
      return family.metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
    }

    std::map<std::string, prometheus::MetricFamily> by_name_;
  };

  static void AddMemory(Families& families, const std::string& pool, const Budget& budget) {
    families.Gauge("memory_used_bytes", "Memory reserved by calls and stored data.",
                   budget.used_bytes(), {{"pool", pool}});
    families.Gauge("memory_limit_bytes", "Memory that may be reserved.", budget.limit_bytes(),
                   {{"pool", pool}});
  }

  static void AddDevice(Families& families, Device& device, const Lanes& lanes) {
    const DeviceCounters& counters = device.counters();
    const Labels own = {{"device", device.name()}};
    const auto with = [&](const char* name, const char* value) {
      return Labels{own[0], {name, value}};
    };
    AddMemory(families, device.name(), device.memory());
    families.Gauge("queue_depth", "Steps and unfinished batches waiting for a stream.",
                   lanes.waiting(), own);
    families.Gauge("streams_busy", "Streams that are running a batch.", lanes.busy(), own);
    families.Gauge("staging_bytes", "Pinned host memory for copies.",
                   device.staging().pinned_bytes(), own);
    families.Counter("launches_total", "Kernel launches.", counters.launches, own);
    const char* const copied = "Bytes copied between host and device.";
    families.Counter("copied_bytes_total", copied, counters.bytes_to_device,
                     with("direction", "to_device"));
    families.Counter("copied_bytes_total", copied, counters.bytes_to_host,
                     with("direction", "to_host"));
    const char* const copies = "Copies between host and device.";
    families.Counter("copies_total", copies, counters.copies_to_device,
                     with("direction", "to_device"));
    families.Counter("copies_total", copies, counters.copies_to_host, with("direction", "to_host"));
    const char* const lookups = "Look-ups of compiled expressions.";
    families.Counter("compile_cache_lookups_total", lookups, counters.compile_cache_hits,
                     with("result", "hit"));
    families.Counter("compile_cache_lookups_total", lookups, counters.compile_cache_misses,
                     with("result", "miss"));
    families.Gauge("compile_cache_entries", "Compiled expressions held.",
                   counters.compile_cache_entries, own);
  }

  const std::string version_;
  const Metrics::Sources sources_;
};

class ExposedPage : public Metrics::Page {
 public:
  ExposedPage(const std::string& address, const std::shared_ptr<prometheus::Registry>& registry,
              std::shared_ptr<Readings> readings)
      : readings_(std::move(readings)), exposer_(address) {
    exposer_.RegisterCollectable(registry);
    exposer_.RegisterCollectable(readings_);
  }

  int port() const override { return exposer_.GetListeningPorts().at(0); }

 private:
  const std::shared_ptr<Readings> readings_;
  prometheus::Exposer exposer_;
};

}  // namespace

struct Metrics::Histograms {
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
  absl::node_hash_map<std::string, OfOperation> by_operation;
};

Metrics::Metrics(std::string version, const std::vector<std::string>& operations)
    : version_(std::move(version)), histograms_(std::make_unique<Histograms>()) {
  for (const std::string& operation : operations) histograms_->by_operation.try_emplace(operation);
}

Metrics::~Metrics() = default;

void Metrics::ObserveRequest(absl::string_view operation, absl::StatusCode code,
                             absl::Duration duration) {
  Histograms::Observe(histograms_->by_operation.at(operation).requests.at(static_cast<int>(code)),
                      absl::ToDoubleSeconds(duration), [&]() -> Histogram& {
                        return histograms_->requests.Add({{"op", std::string(operation)},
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
  auto& series = histograms_->by_operation.at(operation).phases;
  for (size_t i = 0; i < phases.size(); ++i) {
    Histograms::Observe(series[i], absl::ToDoubleSeconds(phases[i].second), [&]() -> Histogram& {
      return histograms_->phases.Add({{"op", std::string(operation)}, {"phase", phases[i].first}},
                                     SecondsBuckets());
    });
  }
}

void Metrics::ObserveBatch(absl::string_view operation, int size) {
  Histograms::Observe(histograms_->by_operation.at(operation).batches, size, [&]() -> Histogram& {
    return histograms_->batches.Add({{"op", std::string(operation)}},
                                    Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64});
  });
}

absl::StatusOr<std::unique_ptr<Metrics::Page>> Metrics::Serve(const std::string& address,
                                                              const Sources& sources) {
  try {
    // The page's web server takes numeric addresses only.
    return std::make_unique<ExposedPage>(absl::StrReplaceAll(address, {{"localhost", "127.0.0.1"}}),
                                         histograms_->registry,
                                         std::make_shared<Readings>(version_, sources));
  } catch (const std::exception&) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot serve metrics on ", address,
                     ": the port is in use, or the address is not this machine's"));
  }
}

}  // namespace headrace
