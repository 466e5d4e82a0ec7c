// Marking the phases of a batch for a profiler's timeline.
#pragma once

#include "kernels/backend/device.h"

namespace headrace {

// A back end whose tools show named ranges adds one of these to its registry.
struct Profiler {
  void (*begin)(const char* name);
  void (*end)();
};

// Names the work that this thread does until the end of the scope.
class ProfileRange {
 public:
  ProfileRange(Device& device, const char* name) : profiler_(device.registry().Find<Profiler>()) {
    if (profiler_ != nullptr) profiler_->begin(name);
  }
  ProfileRange(const ProfileRange&) = delete;
  ProfileRange& operator=(const ProfileRange&) = delete;
  ~ProfileRange() {
    if (profiler_ != nullptr) profiler_->end();
  }

 private:
  const Profiler* const profiler_;
};

}  // namespace headrace
