// From the tensors, numbers and enums of a request to those of a program.
#pragma once

#include "headrace/v1/tensor.pb.h"
#include "kernels/core/number.h"
#include "kernels/core/per_axis.h"
#include "server/ops/call.h"

namespace headrace {

// Gathers the inputs of one step.
class StepInputs {
 public:
  // Adds slots to `program`, whose steps so far are the earlier ones.
  StepInputs(Program& program, const wire::Payloads& payloads, Store& store,
             absl::string_view owner)
      : program_(program), payloads_(payloads), store_(store), owner_(owner) {}

  // Makes `tensor` the next input. An error names `field`.
  absl::StatusOr<TensorType> Add(absl::string_view field, const v1::Tensor& tensor);
  absl::StatusOr<TensorType> Add(const v1::Tensor& tensor);

  // Empty for a tensor that is stored, or an earlier step's.
  absl::Cord InlineBytes(const v1::Tensor& tensor) const { return payloads_.Get(tensor.data()); }

  // Makes the values that `id` names the next inputs, and returns their description.
  absl::StatusOr<std::any> AddStored(absl::string_view field, absl::string_view id);

  // The position that the next input will have.
  int count() const { return static_cast<int>(slots_.size()); }

  const absl::InlinedVector<int, 4>& slots() const { return slots_; }

 private:
  absl::StatusOr<TensorType> AddSource(const v1::Tensor& tensor);
  absl::StatusOr<TensorType> AddResult(const v1::StepOutput& result);
  TensorType AddValue(Slot::Role role, const Value& value);

  Program& program_;
  const wire::Payloads& payloads_;
  Store& store_;
  const absl::string_view owner_;
  absl::InlinedVector<int, 4> slots_;
};

absl::StatusOr<TensorType> DecodeType(v1::DType dtype,
                                      const google::protobuf::RepeatedField<int64_t>& shape);
void EncodeType(const TensorType& type, v1::Tensor& tensor);

Number DecodeNumber(const v1::Number& number);

template <typename T>
PerAxis<T> DecodeList(const google::protobuf::RepeatedField<T>& list) {
  return {list.begin(), list.end()};
}

// For an `Enum` numbered as `value`'s is, whose first member is what UNSPECIFIED means.
template <typename Enum, typename WireEnum>
absl::StatusOr<Enum> DecodeEnum(absl::string_view field, WireEnum value) {
  const int count = google::protobuf::GetEnumDescriptor<WireEnum>()->value_count();
  const int number = value;
  if (number >= 0 && number < count) return static_cast<Enum>(std::max(number, 1));
  return Invalid(field, " is ", number, ", an unknown value; expected 0 to ", count - 1);
}

}  // namespace headrace
