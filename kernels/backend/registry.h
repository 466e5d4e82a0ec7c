// How operations find their kernels without the back ends or the scheduler knowing the operations.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/status/status.h"

namespace headrace {

class Stream;

// A back end's code for the launch that a `Kernel` struct describes. It enqueues the work.
template <typename Kernel>
using Launcher = std::function<absl::Status(Stream&, const Kernel&)>;

// One object of each type, filled while a device opens and only read afterwards.
class Registry {
 public:
  template <typename T>
  void Add(std::shared_ptr<T> entry) {
    const size_t slot = SlotOf<T>();
    if (entries_.size() <= slot) entries_.resize(slot + 1);
    entries_[slot] = std::move(entry);
  }

  // Replaces any earlier launcher, so a tuned kernel can follow a portable one.
  template <typename Kernel>
  void AddKernel(Launcher<Kernel> launcher) {
    Add(std::make_shared<Launcher<Kernel>>(std::move(launcher)));
  }

  // Null if the back end added none.
  template <typename T>
  T* Find() const {
    const size_t slot = SlotOf<T>();
    return slot < entries_.size() ? static_cast<T*>(entries_[slot].get()) : nullptr;
  }

 private:
  static size_t NewSlot();

  template <typename T>
  static size_t SlotOf() {
    static const size_t slot = NewSlot();
    return slot;
  }

  std::vector<std::shared_ptr<void>> entries_;
};

}  // namespace headrace
