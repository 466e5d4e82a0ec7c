"""Puts arrays, handles and operators into a request."""

import abc
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import _options
from headrace._arrays import HostTensor, as_array
from headrace._errors import invalid, unexpected
from headrace._grid import Dirichlet, Grid, Neumann, Robin
from headrace._stored import Stored, StoredOperator, StoredTensor
from headrace._transport import Deadline, Route
from headrace.v1 import solve_pb2
from headrace.v1.solve_pb2 import Field, Operator, Wall
from headrace.v1.tensor_pb2 import Tensor

# A larger tensor is uploaded, unless that would tie the call to one of several replicas. So is any
# once the request is this full.
_MOST_INLINE_TENSOR_BYTES = 1 << 20
_MOST_INLINE_REQUEST_BYTES = 64 << 20

_NAMED_WALLS = {
    "dirichlet": Wall.KIND_DIRICHLET,
    "neumann": Wall.KIND_NEUMANN,
    "periodic": Wall.KIND_PERIODIC,
}


class StepResult(abc.ABC):
    """An array that an earlier step of the same request will make."""

    @abc.abstractmethod
    def _encode(self, name: str, inputs: "Inputs", into: Tensor) -> None: ...


class Inputs:
    """The inputs of one request. Their values are taken when they are added.

    Each method takes the name that errors give the value, and the message to fill. Leaving a
    `with` block drops what was uploaded for the request alone.
    """

    def __init__(
        self,
        upload: Callable[[HostTensor, Deadline], StoredTensor],
        timeout: float | None,
        has_replicas: bool = False,
    ) -> None:
        self.deadline = Deadline(timeout)
        self._upload = upload
        self._inline_bytes = 0
        self._largest_inline = math.inf if has_replicas else _MOST_INLINE_TENSOR_BYTES
        self._handles: list[Stored] = []  # The caller may drop them before the request is sent.

    def __enter__(self) -> "Inputs":
        return self

    def __exit__(self, *exception: object) -> None:
        self._handles.clear()

    @property
    def route(self) -> Route:
        """For a request that stores something."""
        return Route.USES_STORED if self._handles else Route.STORES

    def tensor(self, name: str, value: object, into: Tensor) -> None:
        if isinstance(value, StepResult):
            value._encode(name, self, into)
        elif isinstance(value, StoredTensor):
            self._handles.append(value)
            into.id = value.id
            into.reshape.SetInParent()
            into.reshape.shape.extend(value.shape)
        else:
            self._host_tensor(HostTensor.of(name, value), into)

    def vector(self, name: str, value: object, into: Tensor) -> None:
        """A tensor whose dtype decides the result's. A list has none, so it becomes float64."""
        self.tensor(name, _floats(name, value) if isinstance(value, list | tuple) else value, into)

    def right_side(self, name: str, value: object, into: Field) -> None:
        if _is_number(value):
            into.constant = _options.real(name, value)
        else:
            self.vector(name, value, into.array)

    def field(self, name: str, value: object, into: Field) -> None:
        """A number or an array, where only the values matter."""
        self.right_side(name, value if _is_number(value) else _floats(name, value), into)

    def operator(self, a: Any, into: Operator) -> None:
        if isinstance(a, StoredOperator):
            self._handles.append(a)
            into.id = a.id
        elif isinstance(a, Grid):
            self._grid(a, into.grid)
        elif is_sparse(a) and len(a.shape) == 2:
            self._matrix(a.tocsr(), into.matrix)
        else:
            raise invalid(
                f"A is of type {type(a).__name__}; expected a SciPy sparse matrix, a "
                "headrace.Grid, or either one stored with put (for a dense matrix, pass "
                "scipy.sparse.csr_array(A))"
            )

    def boundary_values(self, values: object, into: solve_pb2.SolveRequest) -> None:
        for entry in _options.per_axis(values):
            sides = into.boundary_values.add()
            pair = _options.low_and_high("boundary_values", entry)
            for value, side in zip(pair, (sides.low, sides.high), strict=True):
                if value is not None:
                    self.field("boundary_values", value, side)

    def _host_tensor(self, tensor: HostTensor, into: Tensor) -> None:
        size = tensor.cells.nbytes
        if size > min(self._largest_inline, _MOST_INLINE_REQUEST_BYTES - self._inline_bytes):
            self._handles.append(self._upload(tensor, self.deadline))
            into.id = self._handles[-1].id
            return
        self._inline_bytes += size
        into.dtype = tensor.code
        into.shape.extend(tensor.cells.shape)
        into.data = tensor.cells.tobytes()

    def _matrix(self, csr: Any, into: solve_pb2.SparseMatrix) -> None:
        into.rows, into.columns = csr.shape
        self.tensor("A.indptr", csr.indptr, into.row_offsets)
        self.tensor("A.indices", csr.indices, into.column_indices)
        self.tensor("A", _floats("A", csr.data), into.values)

    def _grid(self, grid: Grid, into: solve_pb2.Grid) -> None:
        into.shape.extend(_options.integers("shape", grid.shape))
        into.spacing.extend(_options.real("spacing", h) for h in _options.per_axis(grid.spacing))
        for entry in _options.per_axis(grid.boundary):
            low, high = _options.low_and_high("boundary", entry)
            walls = into.boundary.add()
            self._wall(low, walls.low)
            self._wall(high, walls.high)
        self.field("conductivity", grid.conductivity, into.conductivity)
        self.field("shift", grid.shift, into.shift)
        if grid.fixed is not None:
            self.tensor("fixed", grid.fixed, into.fixed)

    def _wall(self, condition: object, into: Wall) -> None:
        match condition:
            case str() if condition in _NAMED_WALLS:
                into.kind = _NAMED_WALLS[condition]
                return
            case Dirichlet() if condition.at_face:
                into.kind, into.a = Wall.KIND_ROBIN, 1
            case Dirichlet():
                into.kind = Wall.KIND_DIRICHLET
            case Neumann():
                into.kind = Wall.KIND_NEUMANN
            case Robin():
                into.kind = Wall.KIND_ROBIN
                into.a = _options.real("Robin's a", condition.a)
                into.b = _options.real("Robin's b", condition.b)
            case _:
                expected = f"{', '.join(map(repr, _NAMED_WALLS))}, or a Dirichlet, Neumann or Robin"
                raise unexpected("a boundary condition", condition, expected)
        self.field("a wall's value", condition.value, into.value)


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")  # Spares those who have no matrices the import of SciPy.


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _floats(name: str, value: object) -> object:
    """Converts integers and bools to float64, and leaves all else for the server to judge."""
    if not isinstance(value, np.ndarray | list | tuple):
        return value
    array = as_array(name, value)
    return array.astype(np.float64) if array.dtype.kind in "biu" else array
