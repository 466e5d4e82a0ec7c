#include "wire/codec.h"

#include <google/protobuf/descriptor.h>

#include <cstring>

#include "absl/functional/function_ref.h"
#include "kernels/core/status.h"
#include "wire/cords.h"

namespace headrace::wire {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr size_t kUsualTextBytes = 256;

absl::Status Malformed(const Descriptor& type) {
  return Invalid("the message is not a valid ", std::string(type.full_name()));
}

absl::Status TooLarge() {
  return OverLimit(
      "apart from its tensors' data, the message is past the limits message_fields and "
      "message_structure_bytes");
}

// Copies a serialised message, but leaves it to `replace` what stands for each bulk field's bytes.
class Rewriter {
 public:
  Rewriter(const absl::Cord& in, Writer& out, absl::FunctionRef<void(absl::Cord)> replace,
           DecodeLimits limits)
      : in_(in), out_(out), replace_(replace), left_(limits) {}

  // Reads the next `size` bytes as a `type`. No message of ours holds itself, so this ends.
  absl::Status Rewrite(const Descriptor& type, uint64_t size) {
    const uint64_t end = in_.position() + size;
    while (in_.position() < end) {
      uint64_t tag = 0;
      uint64_t value = 0;
      if (!in_.ReadVarint(end, tag) || tag > UINT32_MAX) return Malformed(type);
      const uint64_t wire_type = tag & 7;
      if (wire_type == kFixed64 || wire_type == kFixed32) {
        value = wire_type == kFixed64 ? 8 : 4;
      } else if ((wire_type != kVarint && wire_type != kDelimited) || !in_.ReadVarint(end, value)) {
        return Malformed(type);
      }
      if (--left_.fields < 0) return TooLarge();
      out_.AppendVarint(tag);
      if (wire_type == kVarint) {
        out_.AppendVarint(value);
      } else if (value > end - in_.position()) {
        return Malformed(type);
      } else if (wire_type == kDelimited) {
        const Writer::Mark start = out_.mark();
        RETURN_IF_ERROR(RewriteContent(type.FindFieldByNumber(static_cast<int>(tag >> 3)), value));
        out_.Delimit(start);
      } else {
        in_.CopyTo(out_.text(), value);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status RewriteContent(const FieldDescriptor* field, uint64_t size) {
    const FieldDescriptor::Type type =
        field != nullptr ? field->type() : FieldDescriptor::TYPE_STRING;
    if (type == FieldDescriptor::TYPE_MESSAGE) return Rewrite(*field->message_type(), size);
    if (type == FieldDescriptor::TYPE_BYTES && field->name() == "data") {
      replace_(in_.Share(size));
      return absl::OkStatus();
    }
    left_.bytes -= static_cast<int64_t>(size);
    if (left_.bytes < 0) return TooLarge();
    in_.CopyTo(out_.text(), size);
    return absl::OkStatus();
  }

  Reader in_;
  Writer& out_;
  const absl::FunctionRef<void(absl::Cord)> replace_;
  DecodeLimits left_;
};

}  // namespace

std::string Payloads::Add(absl::Cord bytes) {
  const size_t index = cords_.size();
  cords_.push_back(std::move(bytes));
  return {reinterpret_cast<const char*>(&index), sizeof(index)};
}

absl::Cord Payloads::Get(const std::string& token) const {
  if (token.empty()) return {};
  size_t index = 0;
  std::memcpy(&index, token.data(), sizeof(index));
  return cords_.at(index);
}

absl::Status Decode(const absl::Cord& bytes, google::protobuf::Message& message, Payloads& payloads,
                    DecodeLimits limits) {
  const Descriptor& type = *message.GetDescriptor();
  Writer rest(kUsualTextBytes);
  const auto hold_apart = [&](absl::Cord data) { rest.text() += payloads.Add(std::move(data)); };
  RETURN_IF_ERROR(Rewriter(bytes, rest, hold_apart, limits).Rewrite(type, bytes.size()));
  return message.ParseFromString(rest.text()) ? absl::OkStatus() : Malformed(type);
}

absl::Cord Encode(const google::protobuf::Message& message, const Payloads& payloads) {
  absl::Cord rest(message.SerializeAsString());
  if (payloads.empty()) return rest;
  Writer whole(rest.size() + kUsualTextBytes);
  const auto put_back = [&](const absl::Cord& token) {
    whole.Append(payloads.Get(std::string(token)));
  };
  // Protobuf's own output is well formed, and there are no limits to pass.
  Rewriter(rest, whole, put_back, {}).Rewrite(*message.GetDescriptor(), rest.size()).IgnoreError();
  return std::move(whole).Finish();
}

}  // namespace headrace::wire
