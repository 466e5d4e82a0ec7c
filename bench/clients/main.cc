// headrace-bench-client HOST:PORT FEATURE inline|stored [FILE.npy...]: prints the median seconds
// that the C++ client takes over one of the features of bench/wide.py.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "headrace/client.h"
#include "kernels/core/status.h"

namespace headrace::client {
namespace {

constexpr size_t kLeastRuns = 3;
constexpr absl::Duration kLeastTime = absl::Milliseconds(20);

// Reads what numpy.save writes for int32, float32 and float64.
absl::StatusOr<Array> ReadNpy(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string header;
  if (!std::getline(file.seekg(10), header)) return Invalid("cannot read ", path);
  std::vector<uint8_t> bytes(std::filesystem::file_size(path) - file.tellg());
  file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));

  Array array = {v1::DTYPE_INT32, {}, Array::Of(std::move(bytes)).bytes};
  if (absl::StrContains(header, "<f4")) array.dtype = v1::DTYPE_FLOAT32;
  if (absl::StrContains(header, "<f8")) array.dtype = v1::DTYPE_FLOAT64;
  for (const absl::string_view word : absl::StrSplit(header, absl::ByAnyChar("(,)"))) {
    if (int64_t size = 0; absl::SimpleAtoi(word, &size)) array.shape.push_back(size);
  }
  return array;
}

// A feature's inputs, and whether its results are kept.
struct Work {
  std::vector<Tensor> tensors;
  Operator a;
  CallOptions call;

  template <typename Variant = TensorOr<Number>>
  Variant Get(int i) const {
    return std::visit([](const auto& tensor) { return Variant(tensor); }, tensors.at(i));
  }
};

// The first array is b or x, and any others are a matrix's.
absl::StatusOr<Work> Prepare(const Client& gpu, absl::string_view feature, bool stored,
                             std::span<const std::string> paths) {
  Work work = {.call = {.keep = stored}};
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const Array array, ReadNpy(path));
    if (work.tensors.empty()) work.a = Grid{.shape = array.shape};
    work.tensors.emplace_back(array);
    if (stored) {
      ASSIGN_OR_RETURN(work.tensors.back(), gpu.Put(array));
    }
  }
  if (const auto& t = work.tensors; t.size() == 4) {
    work.a = SparseMatrix{std::get<Grid>(work.a).shape[0], t[1], t[2], t[3]};
  }
  if (stored && (absl::StartsWith(feature, "grid") || absl::StartsWith(feature, "sparse"))) {
    ASSIGN_OR_RETURN(work.a, gpu.Put(work.a));
  }
  return work;
}

absl::Status RunBatch(const Client& gpu, const Work& work) {
  Batch batch;
  const Pending patches = batch.Im2col(work.tensors.at(0), {.kernel = {3}, .same_padding = true});
  const Pending pooled = batch.Gather("max(p, axis=1)", {{"p", patches}});
  work.call.keep ? batch.Keep(pooled) : batch.Fetch(pooled);
  return gpu.Run(std::move(batch)).status();
}

absl::Status Call(const Client& gpu, absl::string_view feature, const Work& work) {
  const std::vector<Tensor>& t = work.tensors;
  const Im2colOptions window = {.kernel = {3}, .same_padding = true};
  const auto gather = [&](const std::string& text, const Arguments& arguments) {
    return gpu.Gather(text, arguments, {}, work.call).status();
  };
  const auto solve = [&](const SolveOptions& options) {
    return gpu.Solve(work.a, work.Get<Field>(0), options, work.call).status();
  };
  if (feature == "nothing") return gpu.Info().status();
  if (feature == "negation") return gather("-a", {{"a", work.Get(0)}});
  if (feature == "im2col") return gpu.Im2col(t.at(0), window, work.call).status();
  if (feature == "col2im") {
    const int64_t windows = work.call.keep ? std::get<StoredTensor>(t.at(0)).shape().at(2)
                                           : std::get<Array>(t.at(0)).shape.at(2);
    const auto side = static_cast<int64_t>(std::sqrt(windows));
    return gpu.Col2im(t[0], {side, side}, window, work.call).status();
  }
  if (feature == "gather") return gather("a[i] * 2 + 1", {{"a", work.Get(0)}, {"i", work.Get(1)}});
  if (feature == "reduction") return gather("sum(a * a, axis=-1)", {{"a", work.Get(0)}});
  if (feature == "grid sweeps") return solve({.sweeps = 10});
  if (feature == "grid solve" || feature == "sparse solve") return solve({});
  if (feature == "sparse apply") return gpu.Apply(work.a, t.at(0), work.call).status();
  if (feature == "batch") return RunBatch(gpu, work);
  if (feature == "transfer") {
    return work.call.keep ? gpu.Download(std::get<StoredTensor>(t.at(0))).status()
                          : gpu.Put(std::get<Array>(t.at(0))).status();
  }
  return Invalid("there is no feature ", Quoted(feature));
}

absl::Status Measure(std::span<const std::string> words) {
  if (words.size() < 3) return Invalid("expected HOST:PORT FEATURE inline|stored [FILE.npy...]");
  const Client gpu(words[0]);
  const std::string& feature = words[1];
  ASSIGN_OR_RETURN(const Work work, Prepare(gpu, feature, words[2] == "stored", words.subspan(3)));
  RETURN_IF_ERROR(Call(gpu, feature, work));

  std::vector<absl::Duration> times;
  const absl::Time end = absl::Now() + kLeastTime;
  while (times.size() < kLeastRuns || absl::Now() < end) {
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(Call(gpu, feature, work));
    times.push_back(absl::Now() - start);
  }
  std::ranges::sort(times);
  absl::PrintF("%g\n", absl::ToDoubleSeconds(times[times.size() / 2]));
  return absl::OkStatus();
}

}  // namespace
}  // namespace headrace::client

int main(int argc, char** argv) {
  const absl::Status status =
      headrace::client::Measure(std::vector<std::string>(argv + 1, argv + argc));
  if (!status.ok()) absl::FPrintF(stderr, "headrace-bench-client: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
