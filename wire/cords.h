// Protobuf's wire format over cords, whose long runs of bytes are shared instead of copied.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/cord.h"

namespace headrace::wire {

// Less than this is cheaper to copy than to share.
inline constexpr size_t kLeastSharedBytes = 512;

// Reads a cord from front to back.
class Reader {
 public:
  explicit Reader(const absl::Cord& cord) : cord_(cord), next_chunk_(cord.chunk_begin()) {}

  uint64_t position() const { return position_; }

  // False if the number does not stop before `end`.
  bool ReadVarint(uint64_t end, uint64_t& value) {
    for (int shift = 0; shift < 64 && position_ < end; shift += 7) {
      const auto byte = static_cast<uint8_t>(Next(1)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  void CopyTo(std::string& out, uint64_t size) {
    for (const uint64_t end = position_ + size; position_ < end;) {
      const absl::string_view piece = Next(end - position_);
      out.append(piece.data(), piece.size());
    }
  }

  absl::Cord Share(uint64_t size) {
    absl::Cord shared = cord_.Subcord(position_, size);
    for (const uint64_t end = position_ + size; position_ < end;) Next(end - position_);
    return shared;
  }

 private:
  // At least one byte, which there must be.
  absl::string_view Next(uint64_t most) {
    if (chunk_.empty()) {
      chunk_ = *next_chunk_;
      ++next_chunk_;
    }
    const absl::string_view piece = chunk_.substr(0, most);
    chunk_.remove_prefix(piece.size());
    position_ += piece.size();
    return piece;
  }

  const absl::Cord& cord_;
  absl::Cord::ChunkIterator next_chunk_;
  absl::string_view chunk_;  // What is left of the one before.
  uint64_t position_ = 0;
};

// A message in the making: one string, and the long runs of bytes that belong between its parts.
class Writer {
 public:
  // Where the content of a delimited field begins.
  struct Mark {
    size_t text;
    size_t splices;
  };

  explicit Writer(size_t expected_bytes) { text_.reserve(expected_bytes); }

  std::string& text() { return text_; }
  Mark mark() const { return {text_.size(), splices_.size()}; }

  // Returns how many bytes that took.
  size_t InsertVarint(size_t at, uint64_t value) {
    std::array<uint8_t, 10> bytes = {};
    const size_t size =
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()) -
        bytes.data();
    text_.insert(at, reinterpret_cast<const char*>(bytes.data()), size);
    return size;
  }

  void AppendVarint(uint64_t value) {
    if (value < 0x80) return text_.push_back(static_cast<char>(value));
    InsertVarint(text_.size(), value);
  }

  void Append(absl::Cord bytes) {
    if (bytes.size() < kLeastSharedBytes) return Reader(bytes).CopyTo(text_, bytes.size());
    splices_.push_back({text_.size(), std::move(bytes)});
  }

  // Puts the length of all that has come since `start` in front of it.
  void Delimit(Mark start) {
    const std::span<Splice> within = std::span(splices_).subspan(start.splices);
    uint64_t length = text_.size() - start.text;
    for (const Splice& splice : within) length += splice.bytes.size();
    const size_t shift = InsertVarint(start.text, length);
    for (Splice& splice : within) splice.at += shift;
  }

  absl::Cord Finish() && {
    if (splices_.empty()) return absl::Cord(std::move(text_));
    absl::Cord whole;
    size_t done = 0;
    for (auto& [at, bytes] : splices_) {
      whole.Append(absl::string_view(text_).substr(done, at - done));
      whole.Append(std::move(bytes));
      done = at;
    }
    whole.Append(absl::string_view(text_).substr(done));
    return whole;
  }

 private:
  struct Splice {
    size_t at;
    absl::Cord bytes;
  };

  std::string text_;
  absl::InlinedVector<Splice, 2> splices_;
};

}  // namespace headrace::wire
