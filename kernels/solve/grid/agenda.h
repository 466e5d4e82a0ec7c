// Set-up work that waits for its slice.
#pragma once

#include <algorithm>
#include <list>

#include "absl/functional/any_invocable.h"
#include "kernels/backend/stream.h"

namespace headrace::grid {

// Runs steps in order. What a step adds comes right after it, as if it had done that itself.
class Agenda {
 public:
  using Step = absl::AnyInvocable<absl::Status(Stream&)>;

  explicit Agenda(const Device& device)
      : slice_work_(static_cast<double>(device.description().slice_work)) {}
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;

  // `work` is the memory traffic that would take as long. A step is dropped once it has run, so one
  // that holds the last share of a buffer must wait for the stream.
  void Add(double work, Step step) { entries_.insert(later_, {work, std::move(step)}); }

  template <typename Kernel>
  void Launch(double work_per_cell, const Kernel& kernel) {
    Add(work_per_cell * static_cast<double>(kernel.extent.cells()), [kernel](Stream& stream) {
      stream.Launch(kernel);
      return absl::OkStatus();
    });
  }

  // For a kernel over a plain vector, whose cells count from its `first`.
  template <typename Kernel>
  void LaunchInParts(double work_per_cell, Kernel kernel) {
    const int64_t cells = kernel.extent.columns;
    const auto most = static_cast<int64_t>(slice_work_ / work_per_cell) + 1;
    for (int64_t first = 0; first < cells; first += most) {
      kernel.first = static_cast<int>(first);
      kernel.extent.columns = std::min(most, cells - first);
      Launch(work_per_cell, kernel);
    }
  }

  bool empty() const { return entries_.empty(); }

  // Runs about a slice's worth of steps.
  absl::Status Advance(Stream& stream) {
    for (double spent = 0; !empty() && spent < slice_work_; entries_.pop_front()) {
      later_ = std::next(entries_.begin());
      spent += entries_.front().work;
      RETURN_IF_ERROR(entries_.front().step(stream));
    }
    return absl::OkStatus();
  }

 private:
  struct Entry {
    double work;
    Step step;
  };

  const double slice_work_;
  std::list<Entry> entries_;
  std::list<Entry>::iterator later_ = entries_.end();  // The first not to come of the running step.
};

}  // namespace headrace::grid
