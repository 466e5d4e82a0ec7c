#include "client/cpp/demo/metrics_page.h"

#include <civetweb.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace headrace {

absl::StatusOr<MetricsPage> MetricsPage::Fetch(const std::string& url) {
  const std::string address(absl::StripSuffix(absl::StripPrefix(url, "http://"), "/metrics"));
  const size_t colon = address.rfind(':');
  int port = 0;
  if (!absl::SimpleAtoi(address.substr(colon + 1), &port)) {
    return absl::InvalidArgumentError(absl::StrCat("expected http://HOST:PORT/metrics, got ", url));
  }
  std::array<char, 4096> buffer = {};
  const std::unique_ptr<mg_connection, decltype(&mg_close_connection)> connection(
      mg_download(address.substr(0, colon).c_str(), port, /*use_ssl=*/0, buffer.data(),
                  buffer.size(), "GET /metrics HTTP/1.0\r\n\r\n"),
      mg_close_connection);
  if (connection == nullptr) return absl::UnavailableError(absl::StrCat(url, ": ", buffer.data()));
  MetricsPage page;
  for (int size = 0; (size = mg_read(connection.get(), buffer.data(), buffer.size())) > 0;) {
    page.text_.append(buffer.data(), size);
  }
  return page;
}

double MetricsPage::Sum(absl::string_view name, const std::vector<std::string>& labels) const {
  double sum = 0;
  for (const absl::string_view line : absl::StrSplit(text_, '\n')) {
    const auto has = [line](const std::string& label) { return absl::StrContains(line, label); };
    double value = 0;
    if (line.substr(0, line.find_first_of("{ ")) == name && std::ranges::all_of(labels, has) &&
        absl::SimpleAtod(line.substr(line.rfind(' ') + 1), &value)) {
      sum += value;
    }
  }
  return sum;
}

}  // namespace headrace
