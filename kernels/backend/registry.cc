#include "kernels/backend/registry.h"

#include <atomic>

namespace headrace {

size_t Registry::NewSlot() {
  static std::atomic<size_t> next = 0;
  return next++;
}

}  // namespace headrace
