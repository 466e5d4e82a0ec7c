#include "kernels/backend/stream.h"

#include <cstring>

#include "absl/time/clock.h"
#include "kernels/core/tensor_type.h"

namespace headrace {
namespace {

constexpr int64_t kBlockBytes = BlockPool::kBlockBytes;

// Copying this many unwanted bytes between two downloads is cheaper than a second copy.
constexpr int64_t kLongestGapBytes = 16 << 10;

// How many blocks a long upload fills before it waits for them.
constexpr size_t kBlocksInFlight = 8;

// Adds the time until the end of its scope to `total`.
class Stopwatch {
 public:
  explicit Stopwatch(absl::Duration& total) : total_(total) {}
  ~Stopwatch() { total_ += absl::Now() - start_; }

 private:
  absl::Duration& total_;
  const absl::Time start_ = absl::Now();
};

// A small piece is copied, so that a slow reader of it holds no whole block.
absl::Cord ToCord(std::span<const Buffer> pieces) {
  absl::Cord cord;
  for (const Buffer& piece : pieces) {
    const absl::string_view bytes(piece.as<char>(), piece.size());
    if (piece.size() <= Stream::kPackedBytes) {
      cord.Append(std::string(bytes));
    } else {
      cord.Append(absl::MakeCordFromExternal(bytes, [piece] {}));
    }
  }
  return cord;
}

}  // namespace

Buffer Stream::Arena::Take(int64_t bytes) {
  Buffer taken = block.Slice(used, bytes);
  used += RoundUp(bytes, kAlignmentBytes);
  return taken;
}

void Stream::CopyCord(const absl::Cord& from, std::byte* to) {
  for (const absl::string_view chunk : from.Chunks()) {
    std::memcpy(to, chunk.data(), chunk.size());
    to += chunk.size();
  }
}

absl::StatusOr<Buffer> Stream::Allocate(int64_t bytes) {
  ASSIGN_OR_RETURN(Buffer buffer, EnqueueAllocation(bytes));
  in_use_.push_back(buffer);
  return buffer;
}

absl::StatusOr<Buffer> Stream::AllocatePacked(int64_t bytes) {
  if (bytes > kPackedBytes) return Allocate(bytes);
  if (!packed_.Fits(bytes)) {
    ASSIGN_OR_RETURN(Buffer block, Allocate(kBlockBytes));
    RETURN_IF_ERROR(EnqueueZero(block.data(), block.size()));
    in_use_.push_back(std::exchange(packed_, {.block = std::move(block)}).block);
  }
  return packed_.Take(bytes);
}

absl::StatusOr<Buffer> Stream::Scratch(int64_t bytes) {
  if (bytes > scratch_.size()) {
    in_use_.push_back(scratch_);
    ASSIGN_OR_RETURN(scratch_, Allocate(std::max(bytes, kBlockBytes)));
  }
  return scratch_;
}

absl::StatusOr<Buffer> Stream::Upload(const absl::Cord& bytes) {
  const auto size = static_cast<int64_t>(bytes.size());
  if (size > kPackedBytes) {
    ASSIGN_OR_RETURN(Buffer buffer, Allocate(size));
    Write(bytes, buffer.data());
    return buffer;
  }
  if (!inbox_.Fits(size)) {
    Flush();
    ASSIGN_OR_RETURN(Buffer block, Allocate(kBlockBytes));
    ASSIGN_OR_RETURN(Buffer mirror, device_.staging().Take());
    in_use_.push_back(std::exchange(inbox_, {.block = std::move(block)}).block);
    in_use_.push_back(std::exchange(inbox_mirror_, std::move(mirror)));
    inbox_sent_ = 0;
  }
  const Stopwatch stopwatch(copy_times_.upload);
  CopyCord(bytes, inbox_mirror_.data() + inbox_.used);
  return inbox_.Take(size);
}

bool Stream::Flush() {
  if (const int64_t from = std::exchange(inbox_sent_, inbox_.used); from < inbox_.used) {
    const Stopwatch stopwatch(copy_times_.upload);
    CopyToDevice(inbox_mirror_.data() + from, inbox_.block.data() + from, inbox_.used - from);
  }
  return status_.ok();
}

void Stream::Write(const absl::Cord& bytes, std::byte* to) {
  const auto size = static_cast<int64_t>(bytes.size());
  const Stopwatch stopwatch(copy_times_.upload);
  if (device_.description().shares_host_memory) {
    Note(Synchronize());
    CopyCord(bytes, to);
    device_.counters().copies_to_device.fetch_add(1, std::memory_order_relaxed);
    device_.counters().bytes_to_device.fetch_add(size, std::memory_order_relaxed);
    return;
  }
  std::vector<Buffer> blocks;
  for (int64_t at = 0; at < size && status_.ok(); at += kBlockBytes) {
    if (blocks.size() == kBlocksInFlight) {
      Note(Synchronize());
      blocks.clear();
    }
    absl::StatusOr<Buffer> block = device_.staging().Take();
    Note(block.status());
    if (!block.ok()) break;
    const int64_t part = std::min(kBlockBytes, size - at);
    CopyCord(bytes.Subcord(at, part), block->data());
    CopyToDevice(block->data(), to + at, part);
    blocks.push_back(*std::move(block));
  }
  in_use_.insert(in_use_.end(), blocks.begin(), blocks.end());
}

void Stream::Download(Buffer from, absl::AnyInvocable<void(absl::Cord)> receive) {
  downloads_.push_back({.from = std::move(from), .receive = std::move(receive)});
}

void Stream::Copy(const void* from, void* to, int64_t bytes) {
  if (Flush() && bytes > 0) Note(EnqueueCopy(from, to, bytes));
}

void Stream::Zero(void* to, int64_t bytes) {
  if (Flush() && bytes > 0) Note(EnqueueZero(to, bytes));
}

void Stream::CopyToDevice(const void* from, void* to, int64_t bytes) {
  if (!status_.ok()) return;
  Note(EnqueueCopy(from, to, bytes));
  device_.counters().copies_to_device.fetch_add(1, std::memory_order_relaxed);
  device_.counters().bytes_to_device.fetch_add(bytes, std::memory_order_relaxed);
}

void Stream::CopyToHost(const void* from, void* to, int64_t bytes) {
  if (from != to) Note(EnqueueCopy(from, to, bytes));
  device_.counters().copies_to_host.fetch_add(1, std::memory_order_relaxed);
  device_.counters().bytes_to_host.fetch_add(bytes, std::memory_order_relaxed);
}

absl::Status Stream::EnqueueLargeDownload(PendingDownload& download) {
  const Buffer& from = download.from;
  if (device_.description().shares_host_memory) {
    CopyToHost(from.data(), from.data(), from.size());
    download.landed.push_back(from);
    return absl::OkStatus();
  }
  for (int64_t at = 0; at < from.size(); at += kBlockBytes) {
    ASSIGN_OR_RETURN(const Buffer block, device_.staging().Take());
    const int64_t part = std::min(kBlockBytes, from.size() - at);
    CopyToHost(from.data() + at, block.data(), part);
    download.landed.push_back(block.Slice(0, part));
  }
  return absl::OkStatus();
}

absl::Status Stream::EnqueueDownloads(std::span<PendingDownload> downloads) {
  std::vector<PendingDownload*> small;
  for (PendingDownload& download : downloads) {
    if (download.from.size() > kPackedBytes) {
      RETURN_IF_ERROR(EnqueueLargeDownload(download));
    } else if (download.from.size() > 0) {
      small.push_back(&download);
    }
  }
  std::ranges::sort(small, {}, [](const PendingDownload* d) { return d->from.data(); });

  Arena landing;
  for (auto first = small.begin(); first != small.end();) {
    const std::byte* const start = (*first)->from.data();
    int64_t bytes = 0;
    auto last = first;
    for (; last != small.end(); ++last) {
      const Buffer& next = (*last)->from;
      if (!next.SharesOwnerWith((*first)->from)) break;
      const int64_t offset = next.data() - start;
      if (offset > bytes + kLongestGapBytes || offset + next.size() > kBlockBytes) break;
      bytes = std::max(bytes, offset + next.size());
    }
    if (!landing.Fits(bytes)) {
      ASSIGN_OR_RETURN(landing.block, device_.staging().Take());
      landing.used = 0;
    }
    const Buffer run = landing.Take(bytes);
    CopyToHost(start, run.data(), bytes);
    for (; first != last; ++first) {
      (*first)->landed.push_back(run.Slice((*first)->from.data() - start, (*first)->from.size()));
    }
  }
  return absl::OkStatus();
}

absl::Status Stream::Wait() {
  std::vector<PendingDownload> downloads = std::exchange(downloads_, {});
  Flush();
  // A second wait is too dear for small results, whose copy then counts as computing.
  const bool large = std::ranges::any_of(
      downloads, [](const PendingDownload& d) { return d.from.size() > kPackedBytes; });
  if (large) Note(Synchronize());
  {
    const Stopwatch stopwatch(copy_times_.download);
    if (status_.ok()) Note(EnqueueDownloads(downloads));
    if (large) Note(Synchronize());
  }
  // The loss of the device matters more than whatever failed before it.
  if (absl::Status synchronized = Synchronize(); !synchronized.ok()) status_ = synchronized;
  in_use_.clear();
  if (scratch_.size() > kBlockBytes) scratch_ = {};
  RETURN_IF_ERROR(std::exchange(status_, absl::OkStatus()));

  const Stopwatch stopwatch(copy_times_.download);
  for (PendingDownload& download : downloads) download.receive(ToCord(download.landed));
  return absl::OkStatus();
}

}  // namespace headrace
