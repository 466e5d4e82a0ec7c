// Timing plans and their peers on one GPU stream, without the server.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/backend/plan.h"

namespace headrace::bench {

// Ends the program if `status` is an error.
void Check(const absl::Status& status);

template <typename T>
T Must(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Random float32 or float64 numbers in [0, 1), or int32 below `limit`.
Buffer RandomReals(Stream& stream, const TensorType& type, unsigned seed);
Buffer RandomIndices(Stream& stream, int64_t count, int64_t limit, bool sorted);

bool SameBits(Stream& stream, const Buffer& a, const Buffer& b);

// The median time of what `enqueue` puts on the stream, by CUDA events, after warming up.
double Seconds(Stream& stream, const std::function<void()>& enqueue);

struct Timed {
  double seconds;
  std::vector<Buffer> outputs;
};

// The same for running `plan` to its end, slices and all.
Timed TimePlan(Stream& stream, Plan& plan, const std::vector<Buffer>& inputs);

// Prints a Row of bench/harness.py as a line of JSON. Rates are in `unit`, and `target` is the
// least that their ratio should be.
void Report(absl::string_view work, absl::string_view unit, double ours, absl::string_view peer,
            double theirs, std::optional<double> target = std::nullopt);

// Bytes read and written each second by a large copy within the device.
double CopyBandwidth(Stream& stream);

// The suites.
void Layers(Stream& stream);
void Geometries(Stream& stream);
void Gather(Stream& stream);
void Sweeps(Stream& stream);
void Sparse(Stream& stream);

}  // namespace headrace::bench
