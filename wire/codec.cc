#include "wire/codec.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "kernels/core/status.h"

namespace headrace::wire {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

void AppendVarint(uint64_t value, absl::Cord& out) {
  std::array<uint8_t, 10> bytes = {};
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data());
  out.Append(absl::string_view(reinterpret_cast<const char*>(bytes.data()), end - bytes.data()));
}

// Copies a serialised message, with each bulk field's bytes replaced.
class Rewriter {
 public:
  Rewriter(const absl::Cord& in, absl::FunctionRef<absl::Cord(absl::Cord)> replace,
           DecodeLimits limits)
      : next_(in.char_begin()), replace_(replace), left_(limits) {}

  // Reads the next `size` bytes as a `type`. No message of ours holds itself, so this ends.
  absl::Status Rewrite(const Descriptor& type, uint64_t size, absl::Cord& out) {
    const uint64_t end = position_ + size;
    while (position_ < end) {
      uint64_t tag = 0;
      uint64_t value = 0;
      if (!ReadVarint(end, tag) || tag > UINT32_MAX) return Malformed(type);
      const uint64_t wire_type = tag & 7;
      if (wire_type == kFixed64 || wire_type == kFixed32) {
        value = wire_type == kFixed64 ? 8 : 4;
      } else if ((wire_type != kVarint && wire_type != kDelimited) || !ReadVarint(end, value)) {
        return Malformed(type);
      }
      if (--left_.fields < 0) return TooLarge();
      AppendVarint(tag, out);
      if (wire_type == kVarint) {
        AppendVarint(value, out);
        continue;
      }
      if (value > end - position_) return Malformed(type);
      absl::Cord content;
      const FieldDescriptor* field =
          wire_type == kDelimited ? type.FindFieldByNumber(static_cast<int>(tag >> 3)) : nullptr;
      RETURN_IF_ERROR(RewriteContent(field, value, content));
      if (wire_type == kDelimited) AppendVarint(content.size(), out);
      out.Append(std::move(content));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status Malformed(const Descriptor& type) {
    return Invalid("the message is not a valid ", std::string(type.full_name()));
  }

  static absl::Status TooLarge() {
    return OverLimit(
        "apart from its tensors' data, the message is past the limits message_fields and "
        "message_structure_bytes");
  }

  absl::Status RewriteContent(const FieldDescriptor* field, uint64_t size, absl::Cord& content) {
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE) {
      return Rewrite(*field->message_type(), size, content);
    }
    if (size > 0) content = absl::Cord::AdvanceAndRead(&next_, size);
    position_ += size;
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_BYTES &&
        field->name() == "data") {
      content = replace_(std::move(content));
      return absl::OkStatus();
    }
    left_.bytes -= static_cast<int64_t>(size);
    return left_.bytes < 0 ? TooLarge() : absl::OkStatus();
  }

  bool ReadVarint(uint64_t end, uint64_t& value) {
    for (int shift = 0; shift < 64 && position_ < end; shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_);
      ++next_;
      ++position_;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  absl::Cord::CharIterator next_;
  uint64_t position_ = 0;
  const absl::FunctionRef<absl::Cord(absl::Cord)> replace_;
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
  const auto hold_apart = [&](absl::Cord data) {
    return absl::Cord(payloads.Add(std::move(data)));
  };
  absl::Cord rest;
  RETURN_IF_ERROR(
      Rewriter(bytes, hold_apart, limits).Rewrite(*message.GetDescriptor(), bytes.size(), rest));
  const absl::string_view flat = rest.Flatten();
  if (message.ParseFromArray(flat.data(), static_cast<int>(flat.size()))) return absl::OkStatus();
  return Invalid("the message is not a valid ", std::string(message.GetTypeName()));
}

absl::Cord Encode(const google::protobuf::Message& message, const Payloads& payloads) {
  const absl::Cord rest(message.SerializeAsString());
  const auto put_back = [&](const absl::Cord& token) { return payloads.Get(std::string(token)); };
  absl::Cord bytes;
  // Protobuf's own output is well formed, and there are no limits to pass.
  Rewriter(rest, put_back, {}).Rewrite(*message.GetDescriptor(), rest.size(), bytes).IgnoreError();
  return bytes;
}

}  // namespace headrace::wire
