#include "server/telemetry/readings.h"

#include <prometheus/metric_family.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <map>

#include "absl/time/clock.h"
#include "server/telemetry/sensor_watch.h"

namespace headrace {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// One scrape's series. Names leave out their common prefix.
class Families {
 public:
  void Gauge(const char* name, const char* help, auto value, Labels labels = {}) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = static_cast<double>(value);
  }

  void Counter(const char* name, const char* help, auto value, Labels labels = {}) {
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
    const prometheus::MetricFamily empty = {absl::StrCat("headrace_", name), help, type};
    prometheus::MetricFamily& family = by_name_.try_emplace(name, empty).first->second;
    return family.metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
  }

  std::map<std::string, prometheus::MetricFamily> by_name_;
};

void AddProcess(Families& families, absl::Time start) {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages) {
    families.Gauge("process_resident_memory_bytes", "Host memory that the process occupies.",
                   resident_pages * sysconf(_SC_PAGESIZE));
  }
  families.Counter("process_cpu_seconds_total", "Processor time, user and system.",
                   static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  families.Gauge("process_start_time_seconds", "When the server started, in Unix time.",
                 absl::ToUnixSeconds(start));
}

void AddMemory(Families& families, const std::string& pool, const Budget& budget) {
  families.Gauge("memory_used_bytes", "Memory reserved by calls and stored data.",
                 budget.used_bytes(), {{"pool", pool}});
  families.Gauge("memory_limit_bytes", "Memory that may be reserved.", budget.limit_bytes(),
                 {{"pool", pool}});
}

void AddLanes(Families& families, const Lanes& lanes, const Labels& own) {
  families.Gauge("queue_depth", "Steps and unfinished batches waiting for a stream.",
                 lanes.waiting(), own);
  families.Gauge("streams", "Streams that can run batches.", lanes.streams(), own);
  families.Gauge("streams_busy", "Streams that are running a batch.", lanes.busy(), own);
  families.Counter("stream_busy_seconds_total", "Time spent running batches, over all streams.",
                   absl::ToDoubleSeconds(lanes.busy_time()), own);
}

void AddDevice(Families& families, Device& device, const Labels& own) {
  const DeviceCounters& counters = device.counters();
  const auto with = [&](const char* name, const char* value) {
    return Labels{own[0], {name, value}};
  };
  families.Gauge("device_info", "Always 1; the labels describe the device.", 1,
                 with("model", device.description().model.c_str()));
  families.Gauge("staging_bytes", "Pinned host memory for copies.", device.staging().pinned_bytes(),
                 own);
  families.Counter("launches_total", "Kernel launches.", counters.launches.load(), own);
  const char* const copied = "Bytes copied between host and device.";
  families.Counter("copied_bytes_total", copied, counters.bytes_to_device.load(),
                   with("direction", "to_device"));
  families.Counter("copied_bytes_total", copied, counters.bytes_to_host.load(),
                   with("direction", "to_host"));
  const char* const copies = "Copies between host and device.";
  families.Counter("copies_total", copies, counters.copies_to_device.load(),
                   with("direction", "to_device"));
  families.Counter("copies_total", copies, counters.copies_to_host.load(),
                   with("direction", "to_host"));
  const char* const lookups = "Look-ups of compiled expressions.";
  families.Counter("compile_cache_lookups_total", lookups, counters.compile_cache_hits.load(),
                   with("result", "hit"));
  families.Counter("compile_cache_lookups_total", lookups, counters.compile_cache_misses.load(),
                   with("result", "miss"));
  families.Gauge("compile_cache_entries", "Compiled expressions held.",
                 counters.compile_cache_entries.load(), own);
}

void AddSensors(Families& families, const SensorWatch::Sample& sample, const Labels& own) {
  const auto add = [&](const char* name, const char* help, std::optional<double> value) {
    if (value.has_value()) families.Gauge(name, help, *value, own);
  };
  const cuda::SensorValues& values = sample.values;
  add("gpu_sensor_age_seconds", "Time since NVML last returned from a read.",
      absl::ToDoubleSeconds(sample.age));
  add("gpu_utilization_ratio", "The share of recent time with a kernel running.",
      values.utilization);
  add("gpu_memory_utilization_ratio", "The share of recent time with memory being read or written.",
      values.memory_utilization);
  add("gpu_memory_used_bytes", "GPU memory held by all processes.", values.memory_used_bytes);
  add("gpu_memory_total_bytes", "The GPU's memory.", values.memory_total_bytes);
  add("gpu_temperature_celsius", "The temperature of the GPU's die.", values.temperature_celsius);
  add("gpu_power_watts", "The power that the board draws.", values.power_watts);
  add("gpu_power_limit_watts", "The power at which the GPU slows down.", values.power_limit_watts);
}

class Readings : public prometheus::Collectable {
 public:
  Readings(std::string version, const Metrics::Sources& sources)
      : version_(std::move(version)), sources_(sources) {
    for (const auto& [device, read] : sources.sensors) watches_.try_emplace(device, read);
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    Families families;
    families.Gauge("build_info", "Always 1; the labels describe the build.", 1,
                   {{"version", version_}});
    AddProcess(families, start_);
    families.Gauge("calls_in_flight",
                   "Compute calls that are admitted, until their reply has been sent.",
                   sources_.scheduler.running());
    const Store::Usage stored = sources_.store.usage();
    families.Gauge("stored_ids", "Stored tensors and operators.", stored.ids);
    families.Gauge("stored_bytes", "Bytes in stored tensors and operators.", stored.bytes);
    families.Counter("spilled_bytes_total", "Bytes moved to the host to make room on a device.",
                     sources_.residency.spilled_bytes());
    AddMemory(families, "host", sources_.residency.host());
    for (size_t i = 0; i < sources_.residency.devices().size(); ++i) {
      Device& device = *sources_.residency.devices()[i];
      const Labels own = {{"device", device.name()}};
      AddMemory(families, device.name(), device.memory());
      AddLanes(families, sources_.scheduler.lanes(i), own);
      AddDevice(families, device, own);
    }
    for (const auto& [device, watch] : watches_) {
      AddSensors(families, watch.Latest(absl::Now()), {{"device", device}});
    }
    return std::move(families).List();
  }

 private:
  const std::string version_;
  const Metrics::Sources sources_;
  const absl::Time start_ = absl::Now();
  std::map<std::string, SensorWatch> watches_;
};

}  // namespace

std::shared_ptr<prometheus::Collectable> NewReadings(std::string version,
                                                     const Metrics::Sources& sources) {
  return std::make_shared<Readings>(std::move(version), sources);
}

}  // namespace headrace
