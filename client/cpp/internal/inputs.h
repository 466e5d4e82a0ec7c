// Puts arrays, handles and operators into a request.
#pragma once

#include <optional>
#include <vector>

#include "headrace/batch.h"

namespace headrace::client {

// The inputs of one request, whose messages must stay where they are until it is sent.
struct Inputs {
  // An array that is yet to be put into its message, or uploaded.
  struct Unplaced {
    Array array;
    v1::Tensor* message;
  };

  void Encode(const Tensor& tensor, v1::Tensor& into);
  void Encode(const Field& field, v1::Field& into);
  void Encode(const TensorOr<Number>& argument, v1::GatherTransformRequest::Argument& into);
  void Encode(const Operator& a, v1::Operator& into);

  std::vector<Unplaced> arrays;
  std::vector<Stored> handles;  // The caller may drop its own before the request is sent.
};

void Encode(const Number& number, v1::Number& into);

struct Batch::Contents {
  // Takes note of the step that was just added to `request`.
  Pending Added(v1::Delivery* delivery);

  // Whether `step` is one of this batch's. If not, that is the `mistake`.
  bool Check(const Pending& step);

  v1::RunRequest request;
  Inputs inputs;
  std::vector<v1::Delivery*> deliveries;  // Each step's.
  absl::Status mistake;
};

}  // namespace headrace::client
