// Reading a server's /metrics.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headrace {

class MetricsPage {
 public:
  static absl::StatusOr<MetricsPage> Fetch(const std::string& url);

  // The sum over the series called `name` that have all of `labels`, each written as key="value".
  double Sum(absl::string_view name, const std::vector<std::string>& labels = {}) const;

 private:
  std::string text_;
};

}  // namespace headrace
