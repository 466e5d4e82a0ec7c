#include "client/load/report.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace headrace::load {

nlohmann::ordered_json Summarise(const Load& load, Tally tally) {
  std::ranges::sort(tally.seconds);
  const auto percentile_us = [&](double percent) {
    const auto rank =
        static_cast<size_t>(percent / 100 * static_cast<double>(tally.seconds.size()));
    return tally.seconds.empty() ? 0
                                 : 1e6 * tally.seconds[std::min(rank, tally.seconds.size() - 1)];
  };
  const auto mean = [&](double sum) {
    return sum / static_cast<double>(std::max<int64_t>(tally.checked, 1));
  };
  const auto each_second = [&](auto count) {
    return static_cast<double>(count) / absl::ToDoubleSeconds(load.duration);
  };
  const auto& [queue, upload, compute, download] = tally.phase_seconds;
  return {{"connections", load.connections},
          {"depth", load.rate > 0 ? 0 : load.depth},
          {"offered_per_second", load.rate},
          {"calls_per_second", each_second(tally.seconds.size())},
          {"steps_per_second", each_second(tally.steps)},
          {"p50_us", percentile_us(50)},
          {"p90_us", percentile_us(90)},
          {"p99_us", percentile_us(99)},
          {"max_us", percentile_us(100)},
          {"queue_us", 1e6 * mean(queue)},
          {"upload_us", 1e6 * mean(upload)},
          {"compute_us", 1e6 * mean(compute)},
          {"download_us", 1e6 * mean(download)},
          {"batch_size", mean(static_cast<double>(tally.batch_sizes))},
          {"right", tally.seconds.size()},
          {"refused", tally.refused},
          {"failed", tally.failed},
          {"wrong", tally.wrong},
          {"first_problem", tally.first_problem}};
}

void PrintHeading() {
  absl::PrintF("%-12s %9s | %8s %8s %8s %8s | %7s %7s %7s %8s %6s | %7s %6s %5s\n", "load",
               "calls/s", "p50 us", "p90", "p99", "max", "queue", "upload", "compute", "download",
               "batch", "refused", "failed", "wrong");
}

void PrintRow(const nlohmann::ordered_json& summary) {
  const auto at = [&](const char* key) { return summary.at(key).get<double>(); };
  const std::string load = at("depth") > 0
                               ? absl::StrFormat("%.0f x %.0f", at("connections"), at("depth"))
                               : absl::StrFormat("%.0f/s", at("offered_per_second"));
  absl::PrintF(
      "%-12s %9.0f | %8.0f %8.0f %8.0f %8.0f | %7.0f %7.0f %7.0f %8.0f %6.1f | %7.0f %6.0f %5.0f\n",
      load, at("calls_per_second"), at("p50_us"), at("p90_us"), at("p99_us"), at("max_us"),
      at("queue_us"), at("upload_us"), at("compute_us"), at("download_us"), at("batch_size"),
      at("refused"), at("failed"), at("wrong"));
  std::fflush(stdout);
}

}  // namespace headrace::load
