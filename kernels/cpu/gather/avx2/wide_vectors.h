// Lets a loop use wider vectors than the build may assume.
#pragma once

namespace headrace::cpu {

// Calls `body`, which is also compiled for AVX2 with all that it calls. Either gives the same bits.
template <typename Body>
void WithWideVectors(Body body) {
  // No store can reach a copy, so what it has captured stays in registers.
  const auto wide = [](const Body& given) __attribute__((target("avx2"), flatten)) {
    Body copy = given;
    copy();
  };
  __builtin_cpu_supports("avx2") ? wide(body) : body();
}

}  // namespace headrace::cpu
