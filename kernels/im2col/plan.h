// Plans for im2col and col2im.
#pragma once

#include <memory>

#include "kernels/backend/plan.h"
#include "kernels/core/number.h"
#include "kernels/im2col/window_map.h"

namespace headrace {

// One input, the images `x`, and one output, their patches. Calls that differ only in their
// number of images share a launch.
absl::StatusOr<std::unique_ptr<Plan>> PlanIm2col(const TensorType& x, const WindowOptions& options,
                                                 const Number& pad_value);

// The adjoint: one input, `patches`, and one output, images of the spatial shape `size`. Calls
// share launches in the same way.
absl::StatusOr<std::unique_ptr<Plan>> PlanCol2im(const TensorType& patches, const Shape& size,
                                                 const WindowOptions& options);

}  // namespace headrace
