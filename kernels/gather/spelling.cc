#include "kernels/gather/spelling.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

constexpr size_t kLongestName = 48;

// How many letters must be added, dropped, changed or swapped with a neighbour.
size_t Distance(const std::string& a, const std::string& b) {
  std::array<std::array<size_t, kLongestName + 1>, kLongestName + 1> edits;
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                       edits[i - 1][j - 1] + static_cast<size_t>(a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = std::min(best, edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

std::string Folded(absl::string_view name) {
  return absl::AsciiStrToLower(name.substr(0, kLongestName));
}

}  // namespace

std::string Suggestion(absl::string_view name, std::span<const absl::string_view> candidates,
                       absl::string_view otherwise) {
  std::string advice(otherwise);
  size_t too_far = std::min<size_t>(name.size() / 2, 2) + 1;
  for (const absl::string_view candidate : candidates) {
    if (const size_t distance = Distance(Folded(name), Folded(candidate)); distance < too_far) {
      too_far = distance;
      advice = absl::StrCat("; did you mean ", Quoted(candidate), "?");
    }
  }
  return advice;
}

}  // namespace headrace::gather
