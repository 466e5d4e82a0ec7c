// What one gather may ask for. Past any of these it is refused.
#pragma once

#include <cstdint>

namespace headrace::gather {

inline constexpr int kMaxTextBytes = 64 << 10;
inline constexpr int kMaxDepth = 200;  // Of brackets and operators inside one another.
inline constexpr int kMaxArguments = 256;
inline constexpr int kMaxResults = 64;
inline constexpr int kMaxNodes = 4096;           // Operations, casts and numbers.
inline constexpr int kMaxChecks = 1024;          // Array indices, offsets and integer exponents.
inline constexpr int kMaxStages = 128;           // Kernels: about one for each reduction.
inline constexpr int kMaxInstructions = 16'384;  // In all kernels together.
inline constexpr int kMaxCompileSeconds = 20;

// In any value, even one that is fused away and never held in memory.
inline constexpr int64_t kMaxValueElements = int64_t{1} << 38;

}  // namespace headrace::gather
