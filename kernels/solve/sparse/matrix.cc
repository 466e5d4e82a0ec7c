#include "kernels/solve/sparse/matrix.h"

#include "kernels/solve/sparse/analysis.h"

namespace headrace {
namespace {

// Indices are 32 bits wide, with room for a kernel to step past the end.
constexpr int64_t kMostRows = 1'000'000'000;
constexpr int64_t kMostEntries = 2'000'000'000;

struct Bytes {
  int64_t per_entry;
  int64_t per_row;
};

class MatrixPlan : public OperatorPlan {
 public:
  MatrixPlan(Summary summary, MatrixOptions options)
      : OperatorPlan(std::move(summary)), options_(std::move(options)) {}

  absl::Status CheckOptions(const SolveOptions& options) const override {
    if (options.project) return Invalid("project is for grids; remove b's mean before the call");
    return absl::OkStatus();
  }

  Needs NeedsFor(const Use& use) const override {
    // For an entry: the tidy copy, its row, its rank in L and the result. For a row: the same, and
    // a back end's tables where each row is a group.
    constexpr Bytes kAnalysis = {.per_entry = 32, .per_row = 96};
    // A fallback analyses the transpose while the matrix is held.
    constexpr Bytes kHeld = {.per_entry = 12, .per_row = 40};
    constexpr int64_t kPackedBytes = 8 << 20;
    const int64_t rows = options_.rows;
    const int64_t entries = options_.values.array->elements();
    const auto total = [&](Bytes bytes) {
      return bytes.per_entry * entries + bytes.per_row * rows;
    };
    const bool sweeping = use.method == Method::kGaussSeidel;
    const int64_t vectors = sweeping ? 1 : 6;
    // The GPU has scratch for each bundle, and more to sum a residual.
    const int64_t most_bundles = rows + entries / 256;
    return {.variant = use.products_only                    ? 2
                       : use.ordering == Ordering::kNatural ? 1
                                                            : 0,
            .setup_bytes =
                kPackedBytes + total(kAnalysis) + (use.method == Method::kAuto ? total(kHeld) : 0),
            .pass_bytes = 20 * most_bundles,
            .system_bytes = vectors * rows * int64_t{sizeof(double)} + 36 * most_bundles,
            .passes = sweeping ? 1000.0 : 300.0};
  }

  Builder NewBuilder(const Use& use) const override { return NewAnalysis(options_, use); }

 private:
  const MatrixOptions options_;
};

absl::Status CheckIndices(absl::string_view name, const TensorType& type, int64_t count,
                          absl::string_view why) {
  if (type.dtype() != DType::kInt32 && type.dtype() != DType::kInt64) {
    return Invalid(name, " is ", Name(type.dtype()), "; expected int32 or int64");
  }
  if (type.shape() == Shape{count}) return absl::OkStatus();
  return Invalid(name, " has shape ", ToString(type.shape()), "; expected ", ToString({count}),
                 ", ", why);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanMatrix(const MatrixOptions& options) {
  const int64_t rows = options.rows;
  const TensorType& values = *options.values.array;
  const int64_t entries = values.elements();
  if (rows != options.columns) {
    return Invalid("the matrix is ", rows, " x ", options.columns, "; expected a square one");
  }
  if (rows < 0 || rows > kMostRows || entries > kMostEntries) {
    return Invalid("the matrix has ", rows, " rows and ", entries, " entries; expected 0 to ",
                   kMostRows, " rows and at most ", kMostEntries, " entries");
  }
  if (values.rank() != 1) {
    return Invalid("values has shape ", ToString(values.shape()), "; expected one axis");
  }
  RETURN_IF_ERROR(CheckIndices("row_offsets", *options.row_offsets.array, rows + 1,
                               "one more than there are rows"));
  RETURN_IF_ERROR(
      CheckIndices("column_indices", *options.column_indices.array, entries, "as values has"));
  OperatorPlan::Summary summary = {.shape = {rows},
                                   .pass_work = static_cast<double>(12 * entries + 32 * rows)};
  return std::make_shared<MatrixPlan>(std::move(summary), options);
}

}  // namespace headrace
