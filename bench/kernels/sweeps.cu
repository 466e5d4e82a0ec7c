// Red-black sweeps, against the textbook kernel that is launched once for each colour.
#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"
#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"

namespace headrace::bench {
namespace {

template <typename T, int kRank>
__global__ void RelaxOneColour(T* u, const T* b, int planes, int rows, int columns, int colour) {
  const int z = blockIdx.z;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + ((z + y + colour) & 1);
  if (y >= rows || x >= columns) return;
  const int64_t i = (int64_t{z} * rows + y) * columns + x;
  const auto pair = [&](int at, int size, int stride) {
    return (at > 0 ? u[i - stride] : 0) + (at + 1 < size ? u[i + stride] : 0);
  };
  T sum = pair(y, rows, columns);
  if (kRank == 3) sum += pair(z, planes, rows * columns);
  u[i] = (b[i] + (sum + pair(x, columns, 1))) * (T{1} / (2 * kRank));
}

template <typename T>
void Compare(Stream& stream, DType dtype, const Shape& shape, std::optional<double> target) {
  const bool flat = shape.size() == 2;
  const int sweeps = flat ? 120 : 24;
  const TensorType type = Must(TensorType::Make(dtype, shape));
  const Buffer b = RandomReals(stream, type, 1);
  const Buffer x0 = RandomReals(stream, type, 2);
  const auto plan = Must(PlanSolve({.a = {Must(PlanGrid({.shape = shape}))},
                                    .b = {.array = type, .input = 0},
                                    .x0 = {.array = type, .input = 1},
                                    .options = {.sweeps = sweeps}}));
  const Timed ours = TimePlan(stream, *plan, {b, x0});

  const int planes = flat ? 1 : shape[0];
  const int rows = shape[shape.size() - 2];
  const int columns = shape.back();
  const auto kernel = flat ? RelaxOneColour<T, 2> : RelaxOneColour<T, 3>;
  const Buffer u = Must(stream.Allocate(type.bytes()));
  const double plain = Seconds(stream, [&] {
    stream.Copy(x0.data(), u.data(), u.size());
    for (int half = 0; half < 2 * sweeps; ++half) {
      kernel<<<dim3(CeilDiv(columns, 128), CeilDiv(rows, 4), planes), dim3(64, 4), 0,
               cuda::Handle(stream)>>>(u.as<T>(), b.as<T>(), planes, rows, columns, half % 2);
    }
  });
  if (!SameBits(stream, ours.outputs[0], u)) {
    Check(absl::DataLossError("sweeps differ from the plain kernel"));
  }
  const double billions = 1e-9 * sweeps * static_cast<double>(type.elements());
  Report(absl::StrCat("sweeps ", type.ToString()), "G updates/s", billions / ours.seconds,
         "a launch per colour", billions / plain, target);
}

}  // namespace

void Sweeps(Stream& stream) {
  for (const Shape& shape : {Shape{8192, 8192}, {8191, 7001}, {512, 512, 512}, {301, 499, 401}}) {
    const auto target = shape[0] == 512 ? std::optional(2.5) : std::nullopt;
    Compare<float>(stream, DType::kFloat32, shape, target);
    Compare<double>(stream, DType::kFloat64, shape, target);
  }
}

}  // namespace headrace::bench
