from headrace.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ApplyRequest(_message.Message):
    __slots__ = ["a", "delivery", "x"]
    A_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    a: Operator
    delivery: _tensor_pb2.Delivery
    x: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[Operator, _Mapping]] = ..., x: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., delivery: _Optional[_Union[_tensor_pb2.Delivery, _Mapping]] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ["array", "constant"]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    array: _tensor_pb2.Tensor
    constant: float
    def __init__(self, constant: _Optional[float] = ..., array: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Grid(_message.Message):
    __slots__ = ["boundary", "conductivity", "fixed", "shape", "shift", "spacing"]
    class Walls(_message.Message):
        __slots__ = ["high", "low"]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        LOW_FIELD_NUMBER: _ClassVar[int]
        high: Wall
        low: Wall
        def __init__(self, low: _Optional[_Union[Wall, _Mapping]] = ..., high: _Optional[_Union[Wall, _Mapping]] = ...) -> None: ...
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    CONDUCTIVITY_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    boundary: _containers.RepeatedCompositeFieldContainer[Grid.Walls]
    conductivity: Field
    fixed: _tensor_pb2.Tensor
    shape: _containers.RepeatedScalarFieldContainer[int]
    shift: Field
    spacing: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., spacing: _Optional[_Iterable[float]] = ..., boundary: _Optional[_Iterable[_Union[Grid.Walls, _Mapping]]] = ..., conductivity: _Optional[_Union[Field, _Mapping]] = ..., shift: _Optional[_Union[Field, _Mapping]] = ..., fixed: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Operator(_message.Message):
    __slots__ = ["grid", "id", "matrix"]
    GRID_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MATRIX_FIELD_NUMBER: _ClassVar[int]
    grid: Grid
    id: str
    matrix: SparseMatrix
    def __init__(self, grid: _Optional[_Union[Grid, _Mapping]] = ..., matrix: _Optional[_Union[SparseMatrix, _Mapping]] = ..., id: _Optional[str] = ...) -> None: ...

class SolveReport(_message.Message):
    __slots__ = ["history", "history_stride", "iterations", "method", "reason", "residual"]
    class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    HISTORY_STRIDE_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    REASON_CONVERGED: SolveReport.Reason
    REASON_DIVERGED: SolveReport.Reason
    REASON_FIELD_NUMBER: _ClassVar[int]
    REASON_MAX_ITERATIONS: SolveReport.Reason
    REASON_STAGNATED: SolveReport.Reason
    REASON_SWEEPS: SolveReport.Reason
    REASON_UNSPECIFIED: SolveReport.Reason
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    history: _containers.RepeatedScalarFieldContainer[float]
    history_stride: int
    iterations: int
    method: SolveRequest.Method
    reason: SolveReport.Reason
    residual: float
    def __init__(self, reason: _Optional[_Union[SolveReport.Reason, str]] = ..., iterations: _Optional[int] = ..., residual: _Optional[float] = ..., history: _Optional[_Iterable[float]] = ..., history_stride: _Optional[int] = ..., method: _Optional[_Union[SolveRequest.Method, str]] = ...) -> None: ...

class SolveRequest(_message.Message):
    __slots__ = ["a", "allow_unconverged", "atol", "b", "boundary_values", "delivery", "max_iterations", "method", "omega", "ordering", "project", "rtol", "sweep", "sweeps", "x0"]
    class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Ordering(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Sweep(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class WallValues(_message.Message):
        __slots__ = ["high", "low"]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        LOW_FIELD_NUMBER: _ClassVar[int]
        high: Field
        low: Field
        def __init__(self, low: _Optional[_Union[Field, _Mapping]] = ..., high: _Optional[_Union[Field, _Mapping]] = ...) -> None: ...
    ALLOW_UNCONVERGED_FIELD_NUMBER: _ClassVar[int]
    ATOL_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_VALUES_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    MAX_ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    METHOD_AUTO: SolveRequest.Method
    METHOD_BICGSTAB: SolveRequest.Method
    METHOD_CG: SolveRequest.Method
    METHOD_FIELD_NUMBER: _ClassVar[int]
    METHOD_GAUSS_SEIDEL: SolveRequest.Method
    METHOD_UNSPECIFIED: SolveRequest.Method
    OMEGA_FIELD_NUMBER: _ClassVar[int]
    ORDERING_FIELD_NUMBER: _ClassVar[int]
    ORDERING_MULTICOLOR: SolveRequest.Ordering
    ORDERING_NATURAL: SolveRequest.Ordering
    ORDERING_UNSPECIFIED: SolveRequest.Ordering
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RTOL_FIELD_NUMBER: _ClassVar[int]
    SWEEPS_FIELD_NUMBER: _ClassVar[int]
    SWEEP_BACKWARD: SolveRequest.Sweep
    SWEEP_FIELD_NUMBER: _ClassVar[int]
    SWEEP_FORWARD: SolveRequest.Sweep
    SWEEP_SYMMETRIC: SolveRequest.Sweep
    SWEEP_UNSPECIFIED: SolveRequest.Sweep
    X0_FIELD_NUMBER: _ClassVar[int]
    a: Operator
    allow_unconverged: bool
    atol: float
    b: Field
    boundary_values: _containers.RepeatedCompositeFieldContainer[SolveRequest.WallValues]
    delivery: _tensor_pb2.Delivery
    max_iterations: int
    method: SolveRequest.Method
    omega: float
    ordering: SolveRequest.Ordering
    project: bool
    rtol: float
    sweep: SolveRequest.Sweep
    sweeps: int
    x0: Field
    def __init__(self, a: _Optional[_Union[Operator, _Mapping]] = ..., b: _Optional[_Union[Field, _Mapping]] = ..., x0: _Optional[_Union[Field, _Mapping]] = ..., method: _Optional[_Union[SolveRequest.Method, str]] = ..., rtol: _Optional[float] = ..., atol: _Optional[float] = ..., max_iterations: _Optional[int] = ..., sweeps: _Optional[int] = ..., omega: _Optional[float] = ..., sweep: _Optional[_Union[SolveRequest.Sweep, str]] = ..., ordering: _Optional[_Union[SolveRequest.Ordering, str]] = ..., boundary_values: _Optional[_Iterable[_Union[SolveRequest.WallValues, _Mapping]]] = ..., project: bool = ..., allow_unconverged: bool = ..., delivery: _Optional[_Union[_tensor_pb2.Delivery, _Mapping]] = ...) -> None: ...

class SparseMatrix(_message.Message):
    __slots__ = ["column_indices", "columns", "row_offsets", "rows", "values"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_INDICES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROW_OFFSETS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    column_indices: _tensor_pb2.Tensor
    columns: int
    row_offsets: _tensor_pb2.Tensor
    rows: int
    values: _tensor_pb2.Tensor
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., row_offsets: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., column_indices: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., values: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Wall(_message.Message):
    __slots__ = ["a", "b", "kind", "value"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    KIND_DIRICHLET: Wall.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_NEUMANN: Wall.Kind
    KIND_PERIODIC: Wall.Kind
    KIND_ROBIN: Wall.Kind
    KIND_UNSPECIFIED: Wall.Kind
    VALUE_FIELD_NUMBER: _ClassVar[int]
    a: float
    b: float
    kind: Wall.Kind
    value: Field
    def __init__(self, kind: _Optional[_Union[Wall.Kind, str]] = ..., value: _Optional[_Union[Field, _Mapping]] = ..., a: _Optional[float] = ..., b: _Optional[float] = ...) -> None: ...
