#include "kernels/solve/sparse/analysis.h"

#include <optional>

#include "kernels/solve/sparse/matrix_operator.h"

namespace headrace {
namespace {

// The memory traffic that takes as long as an entry's whole analysis.
constexpr int64_t kWorkPerEntry = 500;

// Whether one block of threads, a thread to a row, gets through a pass sooner than launches would.
bool IsSmall(const Csr& csr, const MatrixTraits& traits) {
  return csr.size <= 8192 && csr.entries <= 40'000 && traits.longest_row <= 64;
}

class Analysis {
 public:
  Analysis(MatrixOptions options, Ordering ordering)
      : options_(std::move(options)), ordering_(ordering) {}

  // A slice is one stage, or all that a modest matrix needs; but never two rounds of colouring.
  absl::StatusOr<std::shared_ptr<const Operator>> operator()(Stream& stream,
                                                             std::span<const Buffer> inputs) {
    const bool large = kWorkPerEntry * options_.values.array->elements() >
                       stream.device().description().slice_work;
    if (!canonical_.has_value()) {
      ASSIGN_OR_RETURN(canonical_, MakeCanonical(stream, options_, inputs));
      if (large) return nullptr;
    }
    const Csr csr = canonical_->csr;
    if (!colouring_.has_value()) {
      ASSIGN_OR_RETURN(traits_, FindTraits(stream, csr, options_.values.array->dtype()));
      ASSIGN_OR_RETURN(colouring_,
                       Colouring::Start(stream, csr, traits_.symmetric_pattern, ordering_));
      if (large) return nullptr;
    }
    if (!colouring_->done()) {
      RETURN_IF_ERROR(colouring_->Advance(stream));
      if (large || !colouring_->done()) return nullptr;
    }
    ASSIGN_OR_RETURN(Split split, SplitByGroups(stream, *canonical_, *colouring_));
    canonical_.reset();
    colouring_.reset();
    if (!IsSmall(csr, traits_)) RETURN_IF_ERROR(split.LayOut(stream));
    return NewMatrixOperator(options_, traits_, std::move(split));
  }

 private:
  MatrixOptions options_;
  Ordering ordering_;
  std::optional<CanonicalMatrix> canonical_;
  MatrixTraits traits_ = {};
  std::optional<Colouring> colouring_;
};

}  // namespace

Builder NewAnalysis(MatrixOptions options, Ordering ordering) {
  return Analysis(std::move(options), ordering);
}

}  // namespace headrace
