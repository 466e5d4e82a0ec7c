// For processors that have no wider vectors than the build assumes.
#pragma once

namespace headrace::cpu {

template <typename Body>
void WithWideVectors(Body body) {
  body();
}

}  // namespace headrace::cpu
