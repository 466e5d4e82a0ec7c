#include "server/ops/solve.h"

#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"
#include "kernels/solve/sparse/matrix.h"
#include "server/ops/compute.h"
#include "server/ops/operations.h"

namespace headrace {
namespace {

absl::StatusOr<Field> DecodeArray(absl::string_view name, const v1::Tensor& array,
                                  StepInputs& inputs) {
  Field decoded = {.input = inputs.count()};
  ASSIGN_OR_RETURN(decoded.array, inputs.Add(name, array));
  return decoded;
}

absl::StatusOr<Field> DecodeField(absl::string_view name, const v1::Field& field,
                                  StepInputs& inputs) {
  if (field.has_array()) return DecodeArray(name, field.array(), inputs);
  return Field{.constant = field.constant()};
}

absl::StatusOr<Wall> DecodeWall(const v1::Wall& wall, StepInputs& inputs) {
  Wall decoded = {.a = wall.a(), .b = wall.b()};
  ASSIGN_OR_RETURN(decoded.kind, DecodeEnum<WallKind>("a wall's kind", wall.kind()));
  ASSIGN_OR_RETURN(decoded.value, DecodeField("a wall's value", wall.value(), inputs));
  return decoded;
}

absl::StatusOr<std::shared_ptr<const OperatorPlan>> DecodeGrid(const v1::Grid& grid,
                                                               StepInputs& inputs) {
  GridOptions options = {.shape = DecodeList(grid.shape()), .spacing = DecodeList(grid.spacing())};
  for (const v1::Grid::Walls& walls : grid.boundary()) {
    auto& [low, high] = options.boundary.emplace_back();
    ASSIGN_OR_RETURN(low, DecodeWall(walls.low(), inputs));
    ASSIGN_OR_RETURN(high, DecodeWall(walls.high(), inputs));
  }
  if (grid.has_conductivity()) {
    ASSIGN_OR_RETURN(options.conductivity,
                     DecodeField("conductivity", grid.conductivity(), inputs));
  }
  ASSIGN_OR_RETURN(options.shift, DecodeField("shift", grid.shift(), inputs));
  if (grid.has_fixed()) {
    ASSIGN_OR_RETURN(options.fixed, DecodeArray("fixed", grid.fixed(), inputs));
  }
  return PlanGrid(options);
}

absl::StatusOr<std::shared_ptr<const OperatorPlan>> DecodeMatrix(const v1::SparseMatrix& matrix,
                                                                 StepInputs& inputs) {
  MatrixOptions options = {.rows = matrix.rows(), .columns = matrix.columns()};
  ASSIGN_OR_RETURN(options.row_offsets, DecodeArray("row_offsets", matrix.row_offsets(), inputs));
  ASSIGN_OR_RETURN(options.column_indices,
                   DecodeArray("column_indices", matrix.column_indices(), inputs));
  ASSIGN_OR_RETURN(options.values, DecodeArray("values", matrix.values(), inputs));
  return PlanMatrix(options);
}

// Must come before a step's other inputs, so that a stored operator's arrays keep their positions.
absl::StatusOr<OperatorRef> DecodeOperator(const v1::Operator& a, StepInputs& inputs) {
  OperatorRef decoded;
  switch (a.kind_case()) {
    case v1::Operator::kGrid: {
      ASSIGN_OR_RETURN(decoded.plan, DecodeGrid(a.grid(), inputs));
      return decoded;
    }
    case v1::Operator::kMatrix: {
      ASSIGN_OR_RETURN(decoded.plan, DecodeMatrix(a.matrix(), inputs));
      return decoded;
    }
    case v1::Operator::kId: {
      ASSIGN_OR_RETURN(const std::any description, inputs.AddStored("a", a.id()));
      if (const auto* stored = std::any_cast<OperatorRef>(&description)) return *stored;
      return Invalid("a: the id names a tensor, not an operator");
    }
    case v1::Operator::KIND_NOT_SET: break;
  }
  return Invalid("a is missing; give a grid, a matrix or the id of either");
}

absl::StatusOr<SolveOptions> DecodeOptions(const v1::SolveRequest& request) {
  SolveOptions options = {.atol = request.atol(),
                          .project = request.project(),
                          .allow_unconverged = request.allow_unconverged()};
  Relaxation& relaxation = options.relaxation;
  if (request.has_rtol()) options.rtol = request.rtol();
  if (request.has_max_iterations()) options.max_iterations = request.max_iterations();
  if (request.has_sweeps()) options.sweeps = request.sweeps();
  if (request.has_omega()) relaxation.omega = request.omega();
  ASSIGN_OR_RETURN(options.method, DecodeEnum<Method>("method", request.method()));
  ASSIGN_OR_RETURN(relaxation.direction, DecodeEnum<Direction>("sweep", request.sweep()));
  ASSIGN_OR_RETURN(relaxation.ordering, DecodeEnum<Ordering>("ordering", request.ordering()));
  return options;
}

}  // namespace

PlanOr PlanStep(const v1::SolveRequest& request, StepInputs& inputs) {
  SolveArguments arguments;
  ASSIGN_OR_RETURN(arguments.a, DecodeOperator(request.a(), inputs));
  if (!request.has_b()) return Invalid("b is missing; give an array or a number");
  ASSIGN_OR_RETURN(arguments.b, DecodeField("b", request.b(), inputs));
  ASSIGN_OR_RETURN(arguments.x0, DecodeField("x0", request.x0(), inputs));
  for (const v1::SolveRequest::WallValues& values : request.boundary_values()) {
    auto& [low, high] = arguments.boundary_values.emplace_back();
    if (values.has_low()) {
      ASSIGN_OR_RETURN(low, DecodeField("boundary_values", values.low(), inputs));
    }
    if (values.has_high()) {
      ASSIGN_OR_RETURN(high, DecodeField("boundary_values", values.high(), inputs));
    }
  }
  ASSIGN_OR_RETURN(arguments.options, DecodeOptions(request));
  return PlanSolve(std::move(arguments));
}

PlanOr PlanStep(const v1::ApplyRequest& request, StepInputs& inputs) {
  ASSIGN_OR_RETURN(OperatorRef a, DecodeOperator(request.a(), inputs));
  ASSIGN_OR_RETURN(const Field x, DecodeArray("x", request.x(), inputs));
  return PlanApply(std::move(a), x);
}

void EncodeReport(const std::any& report, v1::Result& result) {
  const auto* solve = std::any_cast<SolveReport>(&report);
  if (solve == nullptr) return;
  v1::SolveReport& encoded = *result.mutable_solve();
  encoded.set_reason(static_cast<v1::SolveReport::Reason>(solve->outcome));
  encoded.set_method(static_cast<v1::SolveRequest::Method>(solve->method));
  encoded.set_iterations(solve->iterations);
  encoded.set_residual(solve->residual);
  encoded.mutable_history()->Assign(solve->history.begin(), solve->history.end());
  encoded.set_history_stride(solve->history_stride);
}

absl::Status WatchSolve(Services& services, const std::shared_ptr<Call>& call,
                        const absl::Cord& request) {
  const auto last_message = [](v1::Result& result, const wire::Payloads& payloads) {
    v1::SolveUpdate update;
    *update.mutable_result() = std::move(result);
    return wire::Encode(update, payloads);
  };
  const auto send_progress = [watcher = std::weak_ptr(call)](const std::any& report) {
    const auto* solve = std::any_cast<SolveReport>(&report);
    const std::shared_ptr<Call> call = watcher.lock();
    if (solve == nullptr || call == nullptr) return;
    v1::SolveUpdate update;
    update.mutable_progress()->set_iterations(solve->iterations);
    update.mutable_progress()->set_residual(solve->residual);
    call->Write(wire::Encode(update), [](bool) {});
  };
  const auto* field = v1::Step::descriptor()->FindFieldByNumber(v1::Step::kSolve);
  return RunSingleStep(services, call, request, {field, last_message, send_progress});
}

absl::Status StoreOperator(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& request) {
  v1::StoreOperatorRequest decoded;
  wire::Payloads payloads;
  RETURN_IF_ERROR(wire::Decode(request, decoded, payloads, kRequestLimits));
  ASSIGN_OR_RETURN(const std::string key, Store::KeyOrRandom(decoded.key()));
  Program holder;
  StepInputs inputs(holder, payloads, services.store, call->caller().name);
  ASSIGN_OR_RETURN(OperatorRef a, DecodeOperator(decoded.a(), inputs));

  Residency& residency = services.residency;
  Stored stored;
  for (const Slot& slot : holder.slots) {
    Value& value = stored.values.emplace_back(*slot.value);
    if (slot.role != Slot::Role::kInline) continue;
    ASSIGN_OR_RETURN(Reservation room, residency.ReserveToStore(residency.host(), slot.bytes));
    value = Value::OnHost(value.type(), value.Locate().host, std::move(room));
    residency.Track(value);
  }
  ASSIGN_OR_RETURN(Reservation room, residency.ReserveToStore(residency.host(), 4 << 10));
  stored.room = std::move(room);
  a.cache = std::make_shared<SetupCache>();
  residency.Track(a.cache);
  stored.description = std::move(a);

  v1::Operator reply;
  reply.set_id(services.store.IdFor(key, "operator"));
  StoreForCaller(services, *call, reply.id(), std::move(stored));
  call->Finish(wire::Encode(reply));
  return absl::OkStatus();
}

}  // namespace headrace
