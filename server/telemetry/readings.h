// The metrics that are read from their sources at each scrape.
#pragma once

#include <prometheus/collectable.h>

#include <memory>
#include <string>

#include "server/telemetry/metrics.h"

namespace headrace {

// Must not outlive `sources`' referents.
std::shared_ptr<prometheus::Collectable> NewReadings(std::string version,
                                                     const Metrics::Sources& sources);

}  // namespace headrace
