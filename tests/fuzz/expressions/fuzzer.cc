// Plans arbitrary text as a gather, and runs on the CPU whatever is accepted and small.
#include <cstdlib>

#include "kernels/cpu/device.h"
#include "kernels/gather/plan.h"

namespace headrace {
namespace {

constexpr double kMaxWork = 1 << 20;

gather::Request RequestFor(uint8_t options, absl::string_view text) {
  const auto array = [](DType dtype, const Shape& shape) {
    return *TensorType::Make(dtype, shape);
  };
  return {.expression = text,
          .arguments = {{"a", array(DType::kFloat32, {5, 4})},
                        {"b", array(DType::kFloat64, {5, 1, 3})},
                        {"c", array(DType::kBool, {4})},
                        {"e", array(DType::kFloat16, {0, 4})},
                        {"i", array(DType::kInt32, {5})},
                        {"j", array(DType::kInt8, {300})},
                        {"u", array(DType::kUint64, {4})},
                        {"n", Number(absl::int128{-3})}},
          .mode = static_cast<gather::IndexMode>(1 + options % 4),
          .thresholds = (options & 4) != 0 ? gather::Thresholds{0, 0, 0, 0} : gather::Thresholds()};
}

// Exactly as long as the tensor, so that the sanitizer sees any access past its end.
Buffer Counting(const TensorType& type) {
  const auto bytes = static_cast<size_t>(type.bytes());
  const Buffer buffer({new std::byte[bytes](), std::default_delete<std::byte[]>()}, type.bytes());
  for (int64_t i = 0; i < type.elements(); ++i) {
    buffer.data()[i * SizeOf(type.dtype())] = static_cast<std::byte>(i);
  }
  return buffer;
}

void Run(const gather::Request& request, const Plan& plan) {
  static const auto device = cpu::OpenDevice(std::make_shared<Budget>("memory", 1 << 30));
  static const auto stream = *device->NewStream(Priority::kLow);
  Item item = {.plan = &plan};
  for (const gather::Argument& argument : request.arguments) {
    if (const auto* type = std::get_if<TensorType>(&argument.value)) {
      item.inputs.push_back(Counting(*type));
    }
  }
  for (const TensorType& type : plan.summary().outputs) item.outputs.push_back(Counting(type));
  for (const std::unique_ptr<Task> task = plan.NewTask(); !item.done;) {
    if (!task->Advance(*stream, {&item, 1}).ok() || !stream->Wait().ok()) std::abort();
  }
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const auto request =
      headrace::RequestFor(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  const auto plan = headrace::PlanGather(request);
  if (plan.ok() && (*plan)->summary().work < headrace::kMaxWork) headrace::Run(request, **plan);
  return 0;
}
