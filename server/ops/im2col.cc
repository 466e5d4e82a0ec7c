#include "kernels/im2col/plan.h"
#include "server/ops/operations.h"

namespace headrace {
namespace {

absl::StatusOr<WindowOptions> DecodeWindow(const v1::Window& window) {
  WindowOptions options = {.kernel = DecodeList(window.kernel()),
                           .stride = DecodeList(window.stride()),
                           .dilation = DecodeList(window.dilation()),
                           .same_padding = window.same_padding(),
                           .channels_last = window.channels_last()};
  for (const v1::Window::Padding& padding : window.padding()) {
    options.padding.push_back({padding.low(), padding.high()});
  }
  ASSIGN_OR_RETURN(options.pad_mode, DecodeEnum<PadMode>("pad_mode", window.pad_mode()));
  ASSIGN_OR_RETURN(options.layout, DecodeEnum<PatchLayout>("layout", window.layout()));
  return options;
}

}  // namespace

PlanOr PlanStep(const v1::Im2colRequest& request, StepInputs& inputs) {
  ASSIGN_OR_RETURN(const TensorType x, inputs.Add("x", request.x()));
  ASSIGN_OR_RETURN(const WindowOptions options, DecodeWindow(request.window()));
  return PlanIm2col(x, options, DecodeNumber(request.pad_value()));
}

PlanOr PlanStep(const v1::Col2imRequest& request, StepInputs& inputs) {
  ASSIGN_OR_RETURN(const TensorType patches, inputs.Add("patches", request.patches()));
  ASSIGN_OR_RETURN(const WindowOptions options, DecodeWindow(request.window()));
  return PlanCol2im(patches, DecodeList(request.size()), options);
}

}  // namespace headrace
