// Red-black sweeps, against the textbook kernel that is launched once for each colour.
#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"
#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"

namespace headrace::bench {
namespace {

template <typename T>
__global__ void RelaxOneColour(T* u, const T* b, int rows, int columns, int colour) {
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + ((y + colour) & 1);
  if (y >= rows || x >= columns) return;
  const int64_t i = int64_t{y} * columns + x;
  const T vertical = (y > 0 ? u[i - columns] : 0) + (y + 1 < rows ? u[i + columns] : 0);
  const T horizontal = (x > 0 ? u[i - 1] : 0) + (x + 1 < columns ? u[i + 1] : 0);
  u[i] = (b[i] + (vertical + horizontal)) * T{0.25};
}

template <typename T>
void Compare(Stream& stream, DType dtype, int rows, int columns) {
  constexpr int kSweeps = 120;
  const TensorType type = Must(TensorType::Make(dtype, {rows, columns}));
  const Buffer b = RandomReals(stream, type, 1);
  const Buffer x0 = RandomReals(stream, type, 2);
  const auto plan = Must(PlanSolve({.a = {Must(PlanGrid({.shape = type.shape()}))},
                                    .b = {.array = type, .input = 0},
                                    .x0 = {.array = type, .input = 1},
                                    .options = {.sweeps = kSweeps}}));
  const Timed ours = TimePlan(stream, *plan, {b, x0});

  const Buffer u = Must(stream.Allocate(type.bytes()));
  const double plain = Seconds(stream, [&] {
    stream.Copy(x0.data(), u.data(), u.size());
    for (int half = 0; half < 2 * kSweeps; ++half) {
      RelaxOneColour<<<dim3(CeilDiv(columns, 128), CeilDiv(rows, 4)), dim3(64, 4), 0,
                       cuda::Handle(stream)>>>(u.as<T>(), b.as<T>(), rows, columns, half % 2);
    }
  });
  if (!SameBits(stream, ours.outputs[0], u))
    Check(absl::DataLossError("sweeps differ from the plain kernel"));
  const double billions = 1e-9 * kSweeps * rows * columns;
  Report(absl::StrCat("sweeps ", type.ToString()), "G updates/s", billions / ours.seconds,
         "a launch per colour", billions / plain);
}

}  // namespace

void Sweeps(Stream& stream) {
  for (const auto& [rows, columns] : {std::pair(8192, 8192), std::pair(8191, 7001)}) {
    Compare<float>(stream, DType::kFloat32, rows, columns);
    Compare<double>(stream, DType::kFloat64, rows, columns);
  }
}

}  // namespace headrace::bench
