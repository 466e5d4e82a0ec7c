#include "kernels/solve/sparse/traits.h"

namespace headrace {

absl::StatusOr<MatrixTraits> FindTraits(Stream& stream, const Csr& csr, DType dtype) {
  struct Findings {
    InspectRows::Total rows;
    InspectMirrors::Total mirrors;
  };
  Arrays memory;
  ASSIGN_OR_RETURN(auto* const found, memory.Add<Findings>(stream, 1));
  stream.Zero(found, sizeof(Findings));
  stream.Launch(InspectRows{csr.each_row(), csr, &found->rows});
  const double tolerance = dtype == DType::kFloat32 ? 1e-6 : 1e-12;
  stream.Launch(InspectMirrors{csr.each_entry(), csr, tolerance, &found->mirrors});
  ASSIGN_OR_RETURN(const Findings findings, ReadOne(stream, found));

  const auto& [rows, mirrors] = findings;
  MatrixTraits traits = {
      .symmetric_pattern = !mirrors.missing.found(),
      .one_signed_diagonal = !rows.positive.found() || !rows.negative.found(),
      .typical_diagonal = std::sqrt(rows.largest) / std::sqrt(rows.largest_inverse),
      .least_diagonal = 1 / rows.largest_inverse,
      .largest_entry = mirrors.largest,
      .longest_row = rows.longest};
  if (rows.zero.found()) traits.zero_diagonal = rows.zero.position();
  if (mirrors.different.found()) {
    auto& [row, column] = traits.asymmetry.emplace();
    ASSIGN_OR_RETURN(row, ReadOne(stream, csr.rows + mirrors.different.position()));
    ASSIGN_OR_RETURN(column, ReadOne(stream, csr.columns + mirrors.different.position()));
  }
  return traits;
}

}  // namespace headrace
