// The server's metrics, and their page for Prometheus.
#pragma once

#include <any>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kernels/cuda/sensors.h"
#include "server/scheduling/scheduler.h"
#include "server/store/store.h"

namespace headrace {

enum class Refusal : uint8_t {
  kOverloaded,
  kMemoryFull,
  kTooLarge,
  kUnavailable,
  kUnauthenticated,
  kConnections,
};

// Histograms and refusals are observed as things happen; all else is read from its source at each
// scrape. No label value comes from a client. Thread-safe.
class Metrics {
 public:
  // `operations` are all the values that the `op` label will take.
  Metrics(std::string version, const std::vector<std::string>& operations);
  ~Metrics();

  // Also counts a refusal, if `status` is one.
  void ObserveRequest(absl::string_view operation, const absl::Status& status,
                      absl::Duration duration);
  void ObservePhases(absl::string_view operation, const Timing& timing);
  void ObserveBatch(absl::string_view operation, int size);
  void ObserveReport(const std::any& report);  // A finished step's.
  void CountRefusal(Refusal refusal);

  using Sensors = std::map<std::string, cuda::ReadSensors>;  // By the device's name.

  struct Sources {
    Residency& residency;
    const Scheduler& scheduler;
    const Store& store;
    const Sensors& sensors;
  };

  // Serves /metrics until it is destroyed, which must come before the sources are.
  class Page {
   public:
    virtual ~Page() = default;
    virtual int port() const = 0;
  };

  // `address` is HOST:PORT.
  absl::StatusOr<std::unique_ptr<Page>> Serve(const std::string& address, const Sources& sources);

 private:
  struct Observed;

  const std::string version_;
  const std::unique_ptr<Observed> observed_;
};

}  // namespace headrace
