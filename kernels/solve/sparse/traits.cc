#include "kernels/solve/sparse/traits.h"

namespace headrace {
namespace {

// Runs a kernel that leaves its total in `findings`, and waits for that.
template <typename Kernel>
absl::StatusOr<typename Kernel::Total> Reduce(Stream& stream, Kernel kernel) {
  Arrays memory;
  ASSIGN_OR_RETURN(kernel.findings, memory.Add<typename Kernel::Total>(stream, 1));
  stream.Zero(kernel.findings, sizeof(*kernel.findings));
  stream.Launch(kernel);
  return ReadOne(stream, kernel.findings);
}

}  // namespace

absl::StatusOr<MatrixTraits> FindRowTraits(Stream& stream, const CanonicalMatrix& matrix) {
  ASSIGN_OR_RETURN(const auto rows, Reduce(stream, InspectRows{matrix.csr.each_row(), matrix.csr}));
  MatrixTraits traits = {
      .one_signed_diagonal = !rows.positive.found() || !rows.negative.found(),
      .typical_diagonal = std::sqrt(rows.largest) / std::sqrt(rows.largest_inverse),
      .least_diagonal = 1 / rows.largest_inverse,
      .largest_diagonal = rows.largest,
      .largest_entry = matrix.largest_entry,
      .longest_row = rows.longest};
  if (rows.zero.found()) traits.zero_diagonal = rows.zero.position();
  return traits;
}

absl::StatusOr<MatrixTraits> FindTraits(Stream& stream, const CanonicalMatrix& matrix,
                                        DType dtype) {
  const Csr& csr = matrix.csr;
  const double tolerance = dtype == DType::kFloat32 ? 1e-6 : 1e-12;
  ASSIGN_OR_RETURN(MatrixTraits traits, FindRowTraits(stream, matrix));
  ASSIGN_OR_RETURN(const auto mirrors,
                   Reduce(stream, InspectMirrors{csr.each_entry(), csr, tolerance}));
  traits.symmetric_pattern = !mirrors.missing.found();
  if (mirrors.different.found()) {
    auto& [row, column] = traits.asymmetry.emplace();
    ASSIGN_OR_RETURN(row, ReadOne(stream, csr.rows + mirrors.different.position()));
    ASSIGN_OR_RETURN(column, ReadOne(stream, csr.columns + mirrors.different.position()));
  }
  return traits;
}

}  // namespace headrace
