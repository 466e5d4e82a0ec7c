#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/small_matrix.cuh"
#include "kernels/solve/bicgstab.h"
#include "kernels/solve/gauss_seidel.h"
#include "kernels/solve/sparse/algebra.h"

namespace headrace::cuda {

void AddSmallMatrixSolves(Registry& registry) {
  AddSliceInOneLaunch<GaussSeidelSteps, MatrixAlgebra, MatrixTeam>(registry);
  AddSliceInOneLaunch<CgSteps, MatrixAlgebra, MatrixTeam>(registry);
  AddSliceInOneLaunch<BicgstabSteps, MatrixAlgebra, MatrixTeam>(registry);
}

}  // namespace headrace::cuda
