#include "headrace/batch.h"

#include "client/cpp/internal/inputs.h"
#include "kernels/core/status.h"

namespace headrace::client {
namespace {

void EncodeWindow(const Im2colOptions& options, v1::Window& window) {
  window.mutable_kernel()->Assign(options.kernel.begin(), options.kernel.end());
  window.mutable_stride()->Assign(options.stride.begin(), options.stride.end());
  window.mutable_dilation()->Assign(options.dilation.begin(), options.dilation.end());
  for (const auto& [low, high] : options.padding) {
    v1::Window::Padding& padding = *window.add_padding();
    padding.set_low(low);
    padding.set_high(high);
  }
  window.set_same_padding(options.same_padding);
  window.set_layout(options.layout);
  window.set_channels_last(options.channels_last);
  window.set_pad_mode(options.pad_mode);
}

}  // namespace

Batch::Batch() : contents_(std::make_unique<Contents>()) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

Pending Batch::Im2col(const Tensor& x, const Im2colOptions& options) {
  v1::Im2colRequest& request = *contents_->request.add_steps()->mutable_im2col();
  contents_->inputs.Encode(x, *request.mutable_x());
  EncodeWindow(options, *request.mutable_window());
  Encode(options.pad_value, *request.mutable_pad_value());
  return contents_->Added(request.mutable_delivery());
}

Pending Batch::Col2im(const Tensor& patches, const std::vector<int64_t>& size,
                      const Im2colOptions& options) {
  v1::Col2imRequest& request = *contents_->request.add_steps()->mutable_col2im();
  contents_->inputs.Encode(patches, *request.mutable_patches());
  request.mutable_size()->Assign(size.begin(), size.end());
  EncodeWindow(options, *request.mutable_window());
  return contents_->Added(request.mutable_delivery());
}

Pending Batch::Gather(const std::string& expression, const Arguments& arguments,
                      const GatherOptions& options) {
  v1::GatherTransformRequest& request = *contents_->request.add_steps()->mutable_gather_transform();
  request.set_expression(expression);
  for (const auto& [name, value] : arguments) {
    v1::GatherTransformRequest::Argument& argument = *request.add_arguments();
    argument.set_name(name);
    contents_->inputs.Encode(value, argument);
  }
  request.set_mode(options.mode);
  Encode(options.fill, *request.mutable_fill());
  return contents_->Added(request.mutable_delivery());
}

Pending Batch::Solve(const Operator& a, const Field& b, const SolveOptions& options) {
  v1::SolveRequest& request = *contents_->request.add_steps()->mutable_solve();
  Inputs& inputs = contents_->inputs;
  inputs.Encode(a, *request.mutable_a());
  inputs.Encode(b, *request.mutable_b());
  inputs.Encode(options.x0, *request.mutable_x0());
  for (const auto& [low, high] : options.boundary_values) {
    v1::SolveRequest::WallValues& values = *request.add_boundary_values();
    if (low.has_value()) inputs.Encode(*low, *values.mutable_low());
    if (high.has_value()) inputs.Encode(*high, *values.mutable_high());
  }
  request.set_method(options.method);
  if (options.rtol) request.set_rtol(*options.rtol);
  request.set_atol(options.atol);
  if (options.max_iterations) request.set_max_iterations(*options.max_iterations);
  if (options.sweeps) request.set_sweeps(*options.sweeps);
  request.set_omega(options.omega);
  request.set_sweep(options.sweep);
  request.set_ordering(options.ordering);
  request.set_project(options.project);
  request.set_allow_unconverged(options.allow_unconverged);
  return contents_->Added(request.mutable_delivery());
}

Pending Batch::Apply(const Operator& a, const Tensor& x) {
  v1::ApplyRequest& request = *contents_->request.add_steps()->mutable_apply();
  contents_->inputs.Encode(a, *request.mutable_a());
  contents_->inputs.Encode(x, *request.mutable_x());
  return contents_->Added(request.mutable_delivery());
}

void Batch::Fetch(const Pending& step) {
  if (contents_->Check(step)) contents_->request.mutable_steps(step.step)->set_fetch(true);
}

void Batch::Keep(const Pending& step) {
  if (contents_->Check(step)) contents_->deliveries[step.step]->set_keep(true);
}

Pending Batch::Contents::Added(v1::Delivery* delivery) {
  deliveries.push_back(delivery);
  return {.step = request.steps_size() - 1};
}

bool Batch::Contents::Check(const Pending& step) {
  if (step.step >= 0 && step.step < request.steps_size()) return true;
  mistake.Update(Invalid("step ", step.step, " is to be fetched or kept, but is not this batch's"));
  return false;
}

}  // namespace headrace::client
