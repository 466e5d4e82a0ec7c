#include "server/ops/step_inputs.h"

namespace headrace {

absl::StatusOr<TensorType> StepInputs::Add(absl::string_view field, const v1::Tensor& tensor) {
  absl::StatusOr<TensorType> type = Add(tensor);
  RETURN_IF_ERROR(Within(field, type.status()));
  return type;
}

absl::StatusOr<TensorType> StepInputs::Add(const v1::Tensor& tensor) {
  absl::StatusOr<TensorType> type = AddSource(tensor);
  if (!type.ok() || !tensor.has_reshape()) return type;
  return type->Reshaped(DecodeList(tensor.reshape().shape()));
}

absl::StatusOr<std::any> StepInputs::AddStored(absl::string_view field, absl::string_view id) {
  const absl::StatusOr<std::shared_ptr<const Stored>> stored = store_.Find(owner_, id);
  RETURN_IF_ERROR(Within(field, stored.status()));
  for (const Value& value : (*stored)->values) AddValue(Slot::Role::kStored, value);
  return (*stored)->description;
}

absl::StatusOr<TensorType> StepInputs::AddSource(const v1::Tensor& tensor) {
  if (tensor.has_result()) return AddResult(tensor.result());
  if (tensor.source_case() == v1::Tensor::kId) {
    ASSIGN_OR_RETURN(const Value value, store_.FindTensor(owner_, tensor.id()));
    return AddValue(Slot::Role::kStored, value);
  }
  ASSIGN_OR_RETURN(const TensorType type, DecodeType(tensor.dtype(), tensor.shape()));
  absl::Cord bytes = InlineBytes(tensor);
  if (std::cmp_not_equal(bytes.size(), type.bytes())) {
    return Invalid("data has ", bytes.size(), " bytes; expected ", type.bytes(), " for ",
                   type.ToString());
  }
  return AddValue(Slot::Role::kInline, Value::OnHost(type, std::move(bytes)));
}

absl::StatusOr<TensorType> StepInputs::AddResult(const v1::StepOutput& result) {
  if (result.step() < 0 || result.step() >= std::ssize(program_.steps)) {
    return Invalid("result.step is ", result.step(), "; expected an earlier step of the same Run");
  }
  const Step& step = program_.steps[result.step()];
  const auto& outputs = step.plan->summary().outputs;
  if (result.output() < 0 || result.output() >= std::ssize(outputs)) {
    return Invalid("result.output is ", result.output(), ", but step ", result.step(), " has ",
                   outputs.size(), outputs.size() == 1 ? " output" : " outputs");
  }
  slots_.push_back(step.first_output + result.output());
  return outputs[result.output()];
}

TensorType StepInputs::AddValue(Slot::Role role, const Value& value) {
  slots_.push_back(static_cast<int>(program_.slots.size()));
  program_.slots.push_back({role, value.type().bytes(), value});
  return value.type();
}

absl::StatusOr<TensorType> DecodeType(v1::DType dtype,
                                      const google::protobuf::RepeatedField<int64_t>& shape) {
  if (dtype == v1::DTYPE_UNSPECIFIED) return Invalid("dtype is missing");
  ASSIGN_OR_RETURN(const DType known, DecodeEnum<DType>("dtype", dtype));
  return TensorType::Make(known, DecodeList(shape));
}

void EncodeType(const TensorType& type, v1::Tensor& tensor) {
  tensor.set_dtype(static_cast<v1::DType>(type.dtype()));
  tensor.mutable_shape()->Assign(type.shape().begin(), type.shape().end());
}

Number DecodeNumber(const v1::Number& number) {
  switch (number.value_case()) {
    case v1::Number::kReal: return number.real();
    case v1::Number::kBoolean: return number.boolean();
    case v1::Number::kUnsignedInteger: return absl::int128(number.unsigned_integer());
    default: return absl::int128(number.integer());
  }
}

}  // namespace headrace
