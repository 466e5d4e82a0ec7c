// The methods that need nothing of an operator but its interface.
#pragma once

#include <functional>
#include <memory>

#include "kernels/solve/operator.h"

namespace headrace {

// Takes one vector of workspace.
absl::StatusOr<std::unique_ptr<Iteration>> NewGaussSeidel(Stream& stream, const Operator& a,
                                                          const Relaxation& relaxation,
                                                          const Equations& equations);

struct Preconditioner {
  // Enqueues z = M^-1 r, and owns whatever scratch that needs.
  std::function<void(Stream&, Systems, const double* r, double* z)> apply;
  double passes;  // Its work, in sweeps.
};

inline constexpr int kBicgstabVectors = 5;

// Takes kBicgstabVectors of workspace.
absl::StatusOr<std::unique_ptr<Iteration>> NewBicgstab(Stream& stream, const Operator& a,
                                                       Preconditioner preconditioner,
                                                       const Equations& equations);

}  // namespace headrace
