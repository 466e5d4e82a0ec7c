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
  Analysis(MatrixOptions options, const Use& use) : options_(std::move(options)), use_(use) {}

  // A slice is one stage, or all that a modest matrix needs; but never two rounds of colouring.
  absl::StatusOr<std::shared_ptr<const Operator>> operator()(Stream& stream,
                                                             std::span<const Buffer> inputs) {
    const bool large = kWorkPerEntry * options_.values.array->elements() >
                       stream.device().description().slice_work;
    if (!canonical_.has_value()) {
      ASSIGN_OR_RETURN(canonical_, MakeCanonical(stream, options_, inputs));
      if (large) return nullptr;
    }
    if (use_.products_only) {
      ASSIGN_OR_RETURN(traits_, FindRowTraits(stream, *canonical_));
      ASSIGN_OR_RETURN(Split split, SplitForProducts(stream, *canonical_));
      return Finish(stream, std::move(split));
    }
    if (!colouring_.has_value()) {
      ASSIGN_OR_RETURN(traits_, FindTraits(stream, *canonical_, options_.values.array->dtype()));
      ASSIGN_OR_RETURN(colouring_, Colouring::Start(stream, canonical_->csr,
                                                    traits_.symmetric_pattern, use_.ordering));
      if (large) return nullptr;
    }
    if (!colouring_->done()) {
      RETURN_IF_ERROR(colouring_->Advance(stream));
      if (large || !colouring_->done()) return nullptr;
    }
    ASSIGN_OR_RETURN(Split split, SplitByGroups(stream, *canonical_, *colouring_));
    return Finish(stream, std::move(split));
  }

 private:
  absl::StatusOr<std::shared_ptr<const Operator>> Finish(Stream& stream, Split split) {
    const bool small = IsSmall(canonical_->csr, traits_);
    canonical_.reset();
    colouring_.reset();
    if (!small) RETURN_IF_ERROR(split.LayOut(stream));
    return NewMatrixOperator(options_, traits_, std::move(split));
  }

  MatrixOptions options_;
  Use use_;
  std::optional<CanonicalMatrix> canonical_;
  MatrixTraits traits_ = {};
  std::optional<Colouring> colouring_;
};

}  // namespace

Builder NewAnalysis(MatrixOptions options, const Use& use) {
  return Analysis(std::move(options), use);
}

}  // namespace headrace
