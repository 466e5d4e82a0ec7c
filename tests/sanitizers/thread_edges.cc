// Tells ThreadSanitizer of the ordering that happens inside libraries which were built without it.
// Each function here stands in front of the library's own.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>
#include <tbb/global_control.h>

#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

namespace {

// TBB's tasks are ordered in ways that cannot be followed from outside, so each loop stays on the
// thread that starts it.
const tbb::global_control kOneThreadPerLoop(tbb::global_control::max_allowed_parallelism, 1);

// The library's version of the function that calls this.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

}  // namespace

extern "C" const char* __tsan_default_options() {
  return "ignore_noninstrumented_modules=1 halt_on_error=1";
}

extern "C" const char* __tsan_default_suppressions() {
  // Abseil evaluates a waiter's condition between a lock and an unlock that cannot be seen.
  return "race:CastAndCallMethod\n"
         // gRPC puts a callback call's birth before its reactions, and its end after them, by
         // counters that cannot be seen either.
         "race:StandardServices::CreateReactor\n"
         "race:SmallCall::OnDone\n"
         "race:~ServerCallbackReaderWriterImpl";
}

void absl::Mutex::Lock() {
  static auto* const original = Original<void(Mutex*)>();
  original(this);
  __tsan_acquire(this);
}

void absl::Mutex::Unlock() {
  static auto* const original = Original<void(Mutex*)>();
  __tsan_release(this);
  original(this);
}

bool absl::Mutex::AwaitWithDeadline(const Condition& cond, Time deadline) {
  static auto* const original = Original<bool(Mutex*, const Condition&, Time)>();
  __tsan_release(this);
  const bool met = original(this, cond, deadline);
  __tsan_acquire(this);
  return met;
}

void absl::CondVar::Wait(Mutex* mu) {
  static auto* const original = Original<void(CondVar*, Mutex*)>();
  __tsan_release(mu);
  original(this, mu);
  __tsan_acquire(mu);
}

void absl::Notification::Notify() {
  static auto* const original = Original<void(Notification*)>();
  __tsan_release(this);
  original(this);
}

void absl::Notification::WaitForNotification() const {
  static auto* const original = Original<void(const Notification*)>();
  original(this);
  __tsan_acquire(const_cast<Notification*>(this));
}

// Starting an operation comes before its tag's return from a completion queue.

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_call_start_batch)>();
  if (tag != nullptr) __tsan_release(tag);
  return original(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_completion_queue_next)>();
  const grpc_event event = original(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

// Making a slice comes before its release.
grpc_slice grpc_slice_new_with_user_data(void* p, size_t len, void (*destroy)(void*),
                                         void* user_data) {
  static auto* const original = Original<decltype(grpc_slice_new_with_user_data)>();
  using Release = std::pair<void (*)(void*), void*>;
  auto* const release = new Release(destroy, user_data);
  __tsan_release(release);
  const auto acquire_and_release = [](void* made) {
    __tsan_acquire(made);
    const std::unique_ptr<Release> own(static_cast<Release*>(made));
    own->first(own->second);
  };
  return original(p, len, acquire_and_release, release);
}
