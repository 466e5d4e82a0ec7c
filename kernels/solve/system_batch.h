// The systems of a batch of solves, and their way from the items' inputs to their outputs.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "kernels/solve/plan.h"

namespace headrace {

// Device memory for each system beside its vectors: its state and its log of residuals.
inline constexpr int64_t kBytesPerSystem = 2048;

// However small a sweep is, its launches take as long as this much memory traffic.
inline constexpr double kLeastPassWork = 1 << 20;

class SystemBatch {
 public:
  // Finds the operator in its cache, or does a slice of its set-up. Nothing else may be called
  // until this has made the batch ready. `items` must outlive the batch, and have an unknown.
  absl::Status SetUp(Stream& stream, std::span<Item> items);
  bool ready() const { return a_ != nullptr; }

  const SolvePlan& plan() const { return items_[0].plan_as<SolvePlan>(); }
  const Operator& a() const { return *a_; }
  Systems systems() const { return {count_, states_.as<SystemState>()}; }
  const Buffer& states() const { return states_; }

  // All systems, as plain vectors.
  Extent extent() const { return {.systems = count_, .columns = plan().unknowns()}; }

  // How many sweeps over all systems make a slice; at least one.
  int64_t PassesPerSlice(const Device& device) const;

  absl::StatusOr<Buffer> AllocateVector(Stream& stream, DType dtype) const;

  // Fills `b` and `x`, in the operator's order. Either may be null.
  absl::Status Load(Stream& stream, DType dtype, void* b, void* x) const;

  // Moves the values of walls and held cells into `b`.
  absl::Status AddBoundaryTerms(Stream& stream, DType dtype, void* b, void* x) const;

  // Enqueues the search for NaNs and infinities, and the choice of each system's scale.
  void Inspect(Stream& stream, DType dtype, const void* b, const void* x) const;

  // Copies `x` to the outputs of the items for which `wanted` holds, undoing the scale if `scaled`.
  absl::Status Store(Stream& stream, DType dtype, const void* x, bool scaled,
                     const std::function<bool(size_t)>& wanted) const;

  // Completes those items' outputs with the x0 of the operator's held cells.
  absl::Status RestoreHeldCells(Stream& stream, const std::function<bool(size_t)>& wanted) const;

  bool HasBoundaryTerms() const;

  // Whether the only item's inputs and output can serve as the vectors.
  bool WorksInPlace() const { return items_.size() == 1 && a_->order() == nullptr; }

  // Has the next Wait end each item that has a faulty system by then.
  void FailFaultyItems(Stream& stream) const;

  // The part of `all` that belongs to item number `item`.
  template <typename T>
  std::span<const T> OfItem(std::span<const T> all, size_t item) const {
    return all.subspan(item * plan().systems(), plan().systems());
  }

 private:
  absl::StatusOr<SystemSources> UploadSources(Stream& stream,
                                              const std::function<bool(size_t)>& stored) const;

  std::span<Item> items_;
  Builder builder_;
  std::shared_ptr<const Operator> a_;
  int64_t count_ = 0;
  Buffer states_;
};

// The error for the first of an item's systems that has a fault.
absl::Status FaultStatus(std::span<const SystemState> states);

}  // namespace headrace
