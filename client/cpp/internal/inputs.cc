#include "client/cpp/internal/inputs.h"

namespace headrace::client {
namespace {

void EncodeShape(const std::vector<int64_t>& shape, v1::Tensor& into) {
  into.mutable_reshape()->mutable_shape()->Assign(shape.begin(), shape.end());
}

// `value` must hold one of Tensor's alternatives.
template <typename Variant>
void EncodeTensor(const Variant& value, v1::Tensor& into, Inputs& inputs) {
  if (const auto* array = std::get_if<Array>(&value)) {
    inputs.arrays.push_back({*array, &into});
  } else if (const auto* stored = std::get_if<StoredTensor>(&value)) {
    inputs.handles.push_back(*stored);
    into.set_id(stored->id());
    EncodeShape(stored->shape(), into);
  } else {
    const auto& pending = std::get<Pending>(value);
    into.mutable_result()->set_step(pending.step);
    into.mutable_result()->set_output(pending.output);
    if (pending.shape.has_value()) EncodeShape(*pending.shape, into);
  }
}

void EncodeWall(const Wall& wall, v1::Wall& into, Inputs& inputs) {
  into.set_kind(wall.kind);
  into.set_a(wall.a);
  into.set_b(wall.b);
  inputs.Encode(wall.value, *into.mutable_value());
}

void EncodeGrid(const Grid& grid, v1::Grid& into, Inputs& inputs) {
  into.mutable_shape()->Assign(grid.shape.begin(), grid.shape.end());
  into.mutable_spacing()->Assign(grid.spacing.begin(), grid.spacing.end());
  for (const auto& [low, high] : grid.boundary) {
    v1::Grid::Walls& walls = *into.add_boundary();
    EncodeWall(low, *walls.mutable_low(), inputs);
    EncodeWall(high, *walls.mutable_high(), inputs);
  }
  inputs.Encode(grid.conductivity, *into.mutable_conductivity());
  inputs.Encode(grid.shift, *into.mutable_shift());
  if (grid.fixed.has_value()) inputs.Encode(*grid.fixed, *into.mutable_fixed());
}

void EncodeMatrix(const SparseMatrix& matrix, v1::SparseMatrix& into, Inputs& inputs) {
  into.set_rows(matrix.rows);
  into.set_columns(matrix.rows);
  inputs.Encode(matrix.row_offsets, *into.mutable_row_offsets());
  inputs.Encode(matrix.column_indices, *into.mutable_column_indices());
  inputs.Encode(matrix.values, *into.mutable_values());
}

}  // namespace

void Inputs::Encode(const Tensor& tensor, v1::Tensor& into) { EncodeTensor(tensor, into, *this); }

void Inputs::Encode(const Field& field, v1::Field& into) {
  if (const auto* constant = std::get_if<double>(&field)) return into.set_constant(*constant);
  EncodeTensor(field, *into.mutable_array(), *this);
}

void Inputs::Encode(const TensorOr<Number>& argument, v1::GatherTransformRequest::Argument& into) {
  if (const auto* number = std::get_if<Number>(&argument)) {
    return client::Encode(*number, *into.mutable_number());
  }
  EncodeTensor(argument, *into.mutable_tensor(), *this);
}

void Inputs::Encode(const Operator& a, v1::Operator& into) {
  if (const auto* grid = std::get_if<Grid>(&a)) {
    EncodeGrid(*grid, *into.mutable_grid(), *this);
  } else if (const auto* matrix = std::get_if<SparseMatrix>(&a)) {
    EncodeMatrix(*matrix, *into.mutable_matrix(), *this);
  } else {
    into.set_id(handles.emplace_back(std::get<StoredOperator>(a)).id());
  }
}

void Encode(const Number& number, v1::Number& into) {
  if (const auto* integer = std::get_if<int64_t>(&number)) into.set_integer(*integer);
  if (const auto* large = std::get_if<uint64_t>(&number)) into.set_unsigned_integer(*large);
  if (const auto* real = std::get_if<double>(&number)) into.set_real(*real);
  if (const auto* boolean = std::get_if<bool>(&number)) into.set_boolean(*boolean);
}

}  // namespace headrace::client
