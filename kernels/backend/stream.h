// An ordered queue of work on one device.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "kernels/backend/buffer.h"
#include "kernels/backend/device.h"
#include "kernels/core/status.h"

namespace headrace {

// Everything but Wait only enqueues. The first failure is remembered, turns what follows into
// nothing, and comes out of Wait, so a run of launches needs one check.
//
// Small uploads are packed side by side and cross in one copy, ahead of the next launch. Small
// downloads of neighbouring buffers cross in one copy too.
//
// A buffer from this stream stays alive until the next Wait, even if its holder drops it. Any
// other memory that enqueued work touches is for the caller to keep until then. One thread at a
// time.
class Stream {
 public:
  // Up to this size, buffers are packed.
  static constexpr int64_t kPackedBytes = 256 << 10;

  virtual ~Stream() = default;

  Device& device() const { return device_; }

  // Memory of its own, not cleared.
  absl::StatusOr<Buffer> Allocate(int64_t bytes);

  // For memory that lives no longer than a call. Up to kPackedBytes it is zeroed, costs no call to
  // the allocator and lies next to the previous one; beyond that this is Allocate.
  absl::StatusOr<Buffer> AllocatePacked(int64_t bytes);

  // For a launcher's own use: memory, not cleared, that the next call of this takes over.
  absl::StatusOr<Buffer> Scratch(int64_t bytes);

  // A copy on the device that, like packed memory, is to live no longer than a call.
  absl::StatusOr<Buffer> Upload(const absl::Cord& bytes);

  // The same for a table of launch arguments, which is good until the next Wait.
  template <typename T>
  absl::StatusOr<const T*> UploadTable(std::span<const T> rows) {
    const absl::string_view bytes(reinterpret_cast<const char*>(rows.data()), rows.size_bytes());
    ASSIGN_OR_RETURN(const Buffer table, Upload(absl::Cord(bytes)));
    return table.as<const T>();
  }

  // Copies `bytes` to the device at `to`. A long copy waits for the stream now and then, so that
  // it needs little staging memory.
  void Write(const absl::Cord& bytes, std::byte* to);

  // Has the next Wait, if it succeeds, pass `receive` what `from` holds once all work is done.
  // A large result may share memory with `from`, which must then never change.
  void Download(Buffer from, absl::AnyInvocable<void(absl::Cord)> receive);

  // Waits, and returns the first `count` elements of `from`.
  template <typename T>
  absl::StatusOr<std::vector<T>> Read(const Buffer& from, int64_t count) {
    std::vector<T> elements(count);
    Download(from.Slice(0, count * sizeof(T)), [&](const absl::Cord& bytes) {
      CopyCord(bytes, reinterpret_cast<std::byte*>(elements.data()));
    });
    RETURN_IF_ERROR(Wait());
    return elements;
  }

  // Within the device.
  void Copy(const void* from, void* to, int64_t bytes);
  void Zero(void* to, int64_t bytes);

  // Enqueues the back end's code for `kernel`, which is a struct of arguments.
  template <typename Kernel>
  void Launch(const Kernel& kernel) {
    if (!Flush()) return;
    const auto* launcher = device_.registry().Find<Launcher<Kernel>>();
    device_.counters().launches.fetch_add(1, std::memory_order_relaxed);
    Note(launcher != nullptr ? (*launcher)(*this, kernel)
                             : absl::InternalError(absl::StrCat(device_.name(), " has no kernel ",
                                                                typeid(Kernel).name())));
  }

  // Returns, even on failure, only when the device has let go of all memory. UNAVAILABLE means
  // that the device is lost; after any other error the stream is good for more work.
  absl::Status Wait();

  // The time spent on copies since the last call.
  struct CopyTimes {
    absl::Duration upload;
    absl::Duration download;
  };
  CopyTimes TakeCopyTimes() { return std::exchange(copy_times_, {}); }

  static void CopyCord(const absl::Cord& from, std::byte* to);

 protected:
  explicit Stream(Device& device) : device_(device) {}

 private:
  struct PendingDownload {
    Buffer from;
    absl::AnyInvocable<void(absl::Cord)> receive;
    std::vector<Buffer> landed;  // Host memory, in order.
  };

  // A block that is handed out from front to back.
  struct Arena {
    Buffer block;
    int64_t used = 0;

    bool Fits(int64_t bytes) const { return block.size() > 0 && used + bytes <= block.size(); }
    Buffer Take(int64_t bytes);
  };

  // What a back end provides. Copies go between any two of device and staging memory.
  virtual absl::StatusOr<Buffer> EnqueueAllocation(int64_t bytes) = 0;
  virtual absl::Status EnqueueCopy(const void* from, void* to, int64_t bytes) = 0;
  virtual absl::Status EnqueueZero(void* to, int64_t bytes) = 0;
  virtual absl::Status Synchronize() = 0;

  // Sends the uploads that are still being packed, and says whether all is well so far.
  bool Flush();
  void Note(const absl::Status& status) { status_.Update(status); }
  void CopyToDevice(const void* from, void* to, int64_t bytes);
  void CopyToHost(const void* from, void* to, int64_t bytes);
  absl::Status EnqueueLargeDownload(PendingDownload& download);
  absl::Status EnqueueDownloads(std::span<PendingDownload> downloads);

  Device& device_;
  absl::Status status_;
  std::vector<Buffer> in_use_;

  // Small uploads are written to `inbox_mirror_`, and copied to the same offset in `inbox_`.
  Arena inbox_;
  Buffer inbox_mirror_;
  int64_t inbox_sent_ = 0;

  Arena packed_;
  Buffer scratch_;
  std::vector<PendingDownload> downloads_;
  CopyTimes copy_times_;
};

}  // namespace headrace
