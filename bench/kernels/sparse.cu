// Gauss-Seidel on the 27-point matrix, against cuSPARSE's triangular solve and product.
#include <cusparse.h>

#include <algorithm>
#include <numeric>

#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"
#include "kernels/solve/plan.h"
#include "kernels/solve/sparse/matrix.h"

namespace headrace::bench {
namespace {

constexpr int kSide = 128;
constexpr int kRows = kSide * kSide * kSide;
constexpr int kSweeps = 20;
constexpr int kManySystems = 8;
constexpr int64_t kVectorBytes = kRows * sizeof(double);

TensorType Vectors(int64_t count) {
  return Must(TensorType::Make(DType::kFloat64, {count, kRows}));
}

struct DeviceCsr {
  int64_t entries;
  Buffer offsets;
  Buffer columns;
  Buffer values;
};

template <typename T>
Buffer Upload(Stream& stream, const std::vector<T>& elements) {
  const absl::string_view bytes(reinterpret_cast<const char*>(elements.data()),
                                elements.size() * sizeof(T));
  const Buffer buffer = Must(stream.Upload(absl::MakeCordFromExternal(bytes, [] {})));
  Check(stream.Wait());
  return buffer;
}

// `scale` times the matrix, with cell `cells[i]` as row i; or only its lower triangle.
DeviceCsr Cube(Stream& stream, const std::vector<int>& cells, double scale, bool lower_only) {
  std::vector<int> row_of(kRows);
  for (int row = 0; row < kRows; ++row) row_of[cells[row]] = row;
  std::vector<int> offsets = {0};
  std::vector<int> columns;
  std::vector<double> values;
  columns.reserve(size_t{27} * kRows);
  values.reserve(columns.capacity());
  for (int row = 0; row < kRows; ++row) {
    for (int k = 0; k < 27; ++k) {
      const int x = cells[row] % kSide + k % 3 - 1;
      const int y = cells[row] / kSide % kSide + k / 3 % 3 - 1;
      const int z = cells[row] / kSide / kSide + k / 9 - 1;
      if (std::min({x, y, z}) < 0 || std::max({x, y, z}) >= kSide) continue;
      const int column = row_of[(z * kSide + y) * kSide + x];
      if (!lower_only || column <= row) columns.push_back(column);
    }
    std::sort(columns.begin() + offsets.back(), columns.end());
    for (size_t i = offsets.back(); i < columns.size(); ++i) {
      values.push_back(scale * (columns[i] == row ? 26 : -1));
    }
    offsets.push_back(static_cast<int>(columns.size()));
  }
  return {offsets.back(), Upload(stream, offsets), Upload(stream, columns), Upload(stream, values)};
}

std::vector<int> Cells(Ordering ordering) {
  std::vector<int> cells(kRows);
  std::iota(cells.begin(), cells.end(), 0);
  if (ordering == Ordering::kNatural) return cells;
  std::ranges::stable_sort(cells, {}, [](int cell) {
    return cell % 2 + cell / kSide % 2 * 2 + cell / kSide / kSide % 2 * 4;
  });
  return cells;
}

void CheckSparse(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) Check(absl::InternalError(cusparseGetErrorString(status)));
}

struct Times {
  double analysis;
  double sweep;
};

// A sweep is a solve with the lower triangle and a product with the other, which is as large. The
// peer is handed its colours, and its triangle, for nothing.
Times TimeCusparse(Stream& stream, Ordering ordering, const Buffer& b) {
  const DeviceCsr lower = Cube(stream, Cells(ordering), 1, /*lower_only=*/true);
  const Buffer x = Must(stream.Allocate(b.size()));
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t from = nullptr;
  cusparseDnVecDescr_t to = nullptr;
  cusparseSpSVDescr_t plan = nullptr;
  CheckSparse(cusparseCreate(&handle));
  CheckSparse(cusparseSetStream(handle, cuda::Handle(stream)));
  CheckSparse(cusparseCreateCsr(&a, kRows, kRows, lower.entries, lower.offsets.data(),
                                lower.columns.data(), lower.values.data(), CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  CheckSparse(cusparseCreateDnVec(&from, kRows, b.data(), CUDA_R_64F));
  CheckSparse(cusparseCreateDnVec(&to, kRows, x.data(), CUDA_R_64F));
  CheckSparse(cusparseSpSV_createDescr(&plan));

  const double one = 1;
  const double zero = 0;
  const auto solving = [&](auto function, auto... rest) {
    CheckSparse(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, from, to, CUDA_R_64F,
                         CUSPARSE_SPSV_ALG_DEFAULT, plan, rest...));
  };
  const auto multiplying = [&](auto function, auto* last) {
    CheckSparse(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, from, &zero, to,
                         CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last));
  };
  size_t bytes = 0;
  solving(cusparseSpSV_bufferSize, &bytes);
  const Buffer solve_scratch = Must(stream.Allocate(static_cast<int64_t>(bytes)));
  multiplying(cusparseSpMV_bufferSize, &bytes);
  const Buffer product_scratch = Must(stream.Allocate(static_cast<int64_t>(bytes)));
  const Times times = {
      .analysis = Seconds(stream, [&] { solving(cusparseSpSV_analysis, solve_scratch.data()); }),
      .sweep = Seconds(stream, [&] {
        multiplying(cusparseSpMV, product_scratch.data());
        solving(cusparseSpSV_solve);
      })};
  cusparseSpSV_destroyDescr(plan);
  cusparseDestroyDnVec(to);
  cusparseDestroyDnVec(from);
  cusparseDestroySpMat(a);
  cusparseDestroy(handle);
  return times;
}

// Sweeps include their share of taking b into the matrix's order, and x out of it.
Times TimeOurs(Stream& stream, const DeviceCsr& a, Ordering ordering, const Buffer& b) {
  const auto field = [](DType dtype, int64_t size, int input) {
    return Field{.array = Must(TensorType::Make(dtype, {size})), .input = input};
  };
  const auto matrix =
      Must(PlanMatrix({kRows, kRows, field(DType::kInt32, kRows + 1, 0),
                       field(DType::kInt32, a.entries, 1), field(DType::kFloat64, a.entries, 2)}));
  const std::vector<Buffer> inputs = {a.offsets, a.columns, a.values, b};
  const auto plan =
      Must(PlanSolve({.a = {matrix, std::make_shared<SetupCache>()},
                      .b = {.array = Vectors(b.size() / kVectorBytes), .input = 3},
                      .options = {.sweeps = kSweeps, .relaxation = {.ordering = ordering}}}));
  const auto analyse = [&] {
    Builder build = matrix->NewBuilder({.ordering = ordering});
    while (Must(build(stream, inputs)) == nullptr) Check(stream.Wait());
  };
  return {.analysis = Seconds(stream, analyse),
          .sweep = TimePlan(stream, *plan, inputs).seconds / kSweeps};
}

}  // namespace

void Sparse(Stream& stream) {
  const Buffer b = RandomReals(stream, Vectors(1), 1);
  const Buffer many = RandomReals(stream, Vectors(kManySystems), 2);
  // Whole numbers are kept as float32, so the matrix is also timed with values that cannot be.
  const DeviceCsr whole = Cube(stream, Cells(Ordering::kNatural), 1, /*lower_only=*/false);
  const DeviceCsr tenths = Cube(stream, Cells(Ordering::kNatural), 0.1, /*lower_only=*/false);
  for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
    const bool natural = ordering == Ordering::kNatural;
    const std::string name = natural ? "27-point 128^3, natural" : "27-point 128^3, multicolor";
    const double target = natural ? 1 : 1.7;
    const Times theirs = TimeCusparse(stream, ordering, b);
    const Times narrow = TimeOurs(stream, whole, ordering, b);
    const Times wide = TimeOurs(stream, tenths, ordering, b);
    Report(name, "sweeps/s", 1 / narrow.sweep, "cuSPARSE", 1 / theirs.sweep, target);
    Report(name + ", in tenths", "sweeps/s", 1 / wide.sweep, "cuSPARSE", 1 / theirs.sweep, target);
    Report(name + ", in tenths, 8 systems", "sweeps/s",
           kManySystems / TimeOurs(stream, tenths, ordering, many).sweep, "one at a time",
           1 / wide.sweep);
    Report(name, "analyses/s", 1 / wide.analysis, "one in 30 ms", 1 / 0.030, 1);
    Report(name, "analyses/s", 1 / wide.analysis, "cuSPARSE, one triangle", 1 / theirs.analysis);
  }
}

}  // namespace headrace::bench
