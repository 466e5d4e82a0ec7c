"""Describes an operator on a regular grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """u = value, one spacing beyond the edge cell, or half a spacing with `at_face`."""

    value: Any = 0.0
    at_face: bool = False


@dataclass(frozen=True, eq=False)
class Neumann:
    """∂u/∂n = value, with n pointing outward."""

    value: Any = 0.0


@dataclass(frozen=True, eq=False)
class Robin:
    """a·u + b·∂u/∂n = value, half a spacing beyond the edge cell."""

    a: float
    b: float
    value: Any = 0.0


Condition = Dirichlet | Neumann | Robin | str


@dataclass(frozen=True, eq=False)
class Grid:
    """The operator -∇·(k∇u) + c·u on a 2D or 3D array of unknowns, by the 5- or 7-point stencil.

    Attributes:
        shape: That of b, x0 and x.
        spacing: A number, or one per axis.
        boundary: One condition, or one condition or (low, high) pair per axis. A condition's
            value is a number or an array over its face. "dirichlet" and "neumann" mean value 0,
            and "periodic" joins an axis's ends.
        conductivity: k ≥ 0, a number or an array.
        shift: c ≥ 0, a number or an array.
        fixed: A bool array; the cells that are true keep their x0 values.
    """

    shape: Sequence[int]
    spacing: float | Sequence[float] = 1.0
    boundary: Condition | Sequence[Condition | Sequence[Condition]] = "dirichlet"
    conductivity: Any = 1.0
    shift: Any = 0.0
    fixed: Any = None
