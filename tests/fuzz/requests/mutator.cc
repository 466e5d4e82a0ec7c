// Changes one field of a request at a time, so that most inputs get past the decoder.
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <array>
#include <cmath>
#include <random>

#include "headrace/v1/service.pb.h"
#include "server/ops/step_inputs.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace headrace {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::array kSeeds = {
    R"seed(
      steps { fetch: true im2col {
        x { dtype: DTYPE_FLOAT32 shape: [1, 2, 5, 4] } window { kernel: 2 padding { low: 1 } } } }
      steps { fetch: true col2im {
        patches { result {} } size: [5, 4] window { kernel: 2 padding { low: 1 } } } })seed",
    R"seed(
      steps { fetch: true gather_transform {
        expression: "sum(a[i] * 2, axis=0), segment_max(a, i)"
        arguments { name: "a" tensor { dtype: DTYPE_FLOAT16 shape: [4, 3] } }
        arguments { name: "i" tensor { dtype: DTYPE_INT8 shape: 5 } } } })seed",
    R"seed(
      steps { fetch: true solve { b { constant: 1 } a { grid {
        shape: [5, 6] boundary { low { kind: KIND_ROBIN a: 1 b: 1 } }
        conductivity { array { dtype: DTYPE_UINT8 shape: [5, 6] } }
        fixed { dtype: DTYPE_BOOL shape: [5, 6] } } } } })seed",
    R"seed(
      steps { fetch: true solve { a { grid { shape: [3, 4, 3] } } b { constant: 1 } sweeps: 2 } }
      steps { fetch: true apply { a { grid { shape: [3, 4, 3] } } x { result {} } } })seed",
    R"seed(
      steps { fetch: true solve { b { constant: 1 } a { matrix { rows: 2 columns: 2
        row_offsets { dtype: DTYPE_INT32 shape: 3 data: "\0\0\0\0\2\0\0\0\3\0\0\0" }
        column_indices { dtype: DTYPE_INT32 shape: 3 data: "\0\0\0\0\1\0\0\0\1\0\0\0" }
        values { dtype: DTYPE_FLOAT32 shape: 3 data: "\0\0\0@\0\0\0?\0\0\0@" } } } } })seed",
};

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t Below(size_t count) { return random_() % count; }

  // Picks one of all the messages within `root`, and changes one of its fields.
  void Mutate(Message& root) {
    std::vector<Message*> all = Within(root);
    Message& message = *all[Below(all.size())];
    if (const int fields = message.GetDescriptor()->field_count(); fields > 0) {
      MutateField(message, *message.GetDescriptor()->field(static_cast<int>(Below(fields))));
    }
  }

  // Gives small tensors as many bytes as their shapes say.
  static void FitTensors(Message& root) {
    for (Message* message : Within(root)) {
      auto* tensor = dynamic_cast<v1::Tensor*>(message);
      if (tensor == nullptr || tensor->has_result()) continue;
      const absl::StatusOr<TensorType> type = DecodeType(tensor->dtype(), tensor->shape());
      if (type.ok() && type->bytes() < 2048) tensor->mutable_data()->resize(type->bytes(), '\1');
    }
  }

 private:
  static std::vector<Message*> Within(Message& root) {
    std::vector<Message*> all = {&root};
    for (size_t next = 0; next < all.size(); ++next) {
      Message& message = *all[next];
      const auto& fields = *message.GetReflection();
      std::vector<const FieldDescriptor*> set;
      fields.ListFields(message, &set);
      for (const FieldDescriptor* field : set) {
        if (field->message_type() == nullptr) continue;
        if (!field->is_repeated()) all.push_back(fields.MutableMessage(&message, field));
        for (int i = 0; field->is_repeated() && i < fields.FieldSize(message, field); ++i) {
          all.push_back(fields.MutableRepeatedMessage(&message, field, i));
        }
      }
    }
    return all;
  }

  void MutateField(Message& message, const FieldDescriptor& field) {
    const auto& fields = *message.GetReflection();
    const int size = field.is_repeated() ? fields.FieldSize(message, &field) : 0;
    if (Below(8) == 0) {
      return size > 0 ? fields.RemoveLast(&message, &field) : fields.ClearField(&message, &field);
    }
    if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      std::string text = fields.GetString(message, &field);
      const size_t length = text.size();
      text.resize(length + 16);
      text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), length, text.size()));
      return fields.SetString(&message, &field, text);
    }
    // A value that does not suit the field changes nothing. A repeated field takes it as one more.
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&ignored_);
    if (!parser.ParseFieldValueFromString(ValueFor(field), &field, &message) || size == 0 ||
        Below(4) == 0)
      return;
    fields.SwapElements(&message, &field, static_cast<int>(Below(size)), size);
    fields.RemoveLast(&message, &field);
  }

  std::string ValueFor(const FieldDescriptor& field) {
    constexpr std::array kReals = {"0",     "1",      "-1",    "1.9", "1e-300",
                                   "1e300", "5e-324", "1e-30", "inf", "nan"};
    if (field.message_type() != nullptr) return "{}";
    if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) return absl::StrCat(Below(2));
    if (field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) return kReals[Below(kReals.size())];
    if (Below(4) > 0) return absl::StrCat(static_cast<int>(Below(Below(2) == 0 ? 6 : 16)) - 1);
    return absl::StrCat((int64_t{1} << Below(63)) - 1 + static_cast<int>(Below(3)));
  }

  struct IgnoredErrors : google::protobuf::io::ErrorCollector {
    void AddError(int /*line*/, int /*column*/, const std::string& /*message*/) override {}
  };

  std::minstd_rand random_;
  IgnoredErrors ignored_;
};

}  // namespace
}  // namespace headrace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const google::protobuf::LogSilencer quiet;
  headrace::Mutator mutator(seed);
  headrace::v1::RunRequest request;
  if (mutator.Below(10) == 0) return LLVMFuzzerMutate(data, size, max_size);
  if (!request.ParseFromArray(data, static_cast<int>(size)) || request.steps().empty() ||
      mutator.Below(200) == 0) {
    const char* const text = headrace::kSeeds[mutator.Below(headrace::kSeeds.size())];
    if (!google::protobuf::TextFormat::ParseFromString(text, &request)) std::abort();
  }
  mutator.Mutate(request);
  headrace::Mutator::FitTensors(request);
  return request.SerializeToArray(data, static_cast<int>(max_size)) ? request.ByteSizeLong() : size;
}
