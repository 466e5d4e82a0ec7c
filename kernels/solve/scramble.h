// Noise that is the same on every back end.
#pragma once

#include <cstdint>

namespace headrace {

// One to one, and neighbouring numbers land far apart.
HR_PORTABLE inline uint32_t Scramble(uint32_t n) {
  constexpr uint32_t kGoldenRatio = 0x9e3779b1;
  for (int round = 0; round < 3; ++round) n = (n ^ (n >> 15)) * kGoldenRatio + 1;
  return n;
}

}  // namespace headrace
