"""The operations, as a connection and a batch both offer them."""

import abc
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

import numpy as np

from headrace import _options
from headrace._errors import unexpected
from headrace._inputs import Inputs
from headrace._options import Choice, Padding, PerAxis
from headrace._results import METHOD
from headrace.v1.gather_pb2 import GatherTransformRequest
from headrace.v1.im2col_pb2 import Col2imRequest, Im2colRequest
from headrace.v1.solve_pb2 import ApplyRequest, SolveRequest

Request = Im2colRequest | Col2imRequest | GatherTransformRequest | SolveRequest | ApplyRequest
SolveProgress = Callable[[int, float], object]
TensorT = TypeVar("TensorT")
SolutionT = TypeVar("SolutionT")

MODE = Choice("mode", GatherTransformRequest.Mode)
SWEEP = Choice("sweep", SolveRequest.Sweep)
ORDERING = Choice("ordering", SolveRequest.Ordering)


class Operations(abc.ABC, Generic[TensorT, SolutionT]):
    """An array argument is anything that NumPy can view, a stored tensor or a step's result.

    With `keep`, results stay on the server as stored tensors. `timeout` is in seconds, and covers
    the transfers too.
    """

    @abc.abstractmethod
    def _inputs(self, timeout: float | None) -> AbstractContextManager[Inputs]: ...

    @abc.abstractmethod
    def _submit(self, request: Request, inputs: Inputs, keep: bool) -> Sequence[TensorT]: ...

    @abc.abstractmethod
    def _submit_solve(
        self, request: SolveRequest, inputs: Inputs, keep: bool, progress: SolveProgress | None
    ) -> SolutionT: ...

    def im2col(
        self,
        x: Any,
        kernel: PerAxis,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        *,
        layout: str = "columns",
        channels_last: bool = False,
        pad_mode: str = "constant",
        pad_value: float = 0,
        keep: bool = False,
        timeout: float | None = None,
    ) -> TensorT:
        """Copies every window of every image into a matrix of patches.

        Args:
            x: (N, C, *spatial), or (N, *spatial, C) with `channels_last`; 1 to 3 spatial axes.
            kernel: The window's size. Like `stride` and `dilation`, a number or one per axis.
            padding: That too, or a (low, high) pair per axis, or "same" or "valid".
            layout: With K cells in a window and L windows, "columns" gives (N, C·K, L), "rows"
                (N, L, C·K) and "rows_channels_last" (N, L, K·C).
            pad_mode: "constant", "edge", "reflect", "symmetric" or "wrap", as in `numpy.pad`.
        """
        window = _options.window(kernel, stride, padding, dilation, layout, channels_last, pad_mode)
        request = Im2colRequest(window=window, pad_value=_options.number("pad_value", pad_value))
        with self._inputs(timeout) as inputs:
            inputs.tensor("x", x, request.x)
            return self._submit(request, inputs, keep)[0]

    def col2im(
        self,
        patches: Any,
        size: PerAxis,
        kernel: PerAxis,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        *,
        layout: str = "columns",
        channels_last: bool = False,
        pad_mode: str = "constant",
        keep: bool = False,
        timeout: float | None = None,
    ) -> TensorT:
        """The adjoint of `im2col`, onto images whose spatial shape is `size`. Overlaps add."""
        window = _options.window(kernel, stride, padding, dilation, layout, channels_last, pad_mode)
        request = Col2imRequest(window=window, size=_options.integers("size", size))
        with self._inputs(timeout) as inputs:
            inputs.tensor("patches", patches, request.patches)
            return self._submit(request, inputs, keep)[0]

    def gather(
        self,
        expression: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        mode: str = "raise",
        fill: float = 0,
        keep: bool = False,
        timeout: float | None = None,
    ) -> Any:
        """Gives what NumPy 2 gives for `expression`; a tuple if it has several results.

        Args:
            expression: Such as "a[i] * b[i] + 0.5".
            arguments: What its names stand for. Python numbers are weakly typed, and NumPy's
                scalars keep their dtypes.
            mode: What an index outside its axis does: "raise", "wrap", "clip" or "fill".
            fill: The value for mode "fill", and of an empty segment.
        """
        if not isinstance(expression, str):
            raise unexpected("expression", expression, "a string")
        if not isinstance(arguments, Mapping | None):
            raise unexpected("arguments", arguments, "a dict from names to arrays and numbers")
        request = GatherTransformRequest(
            expression=expression, mode=MODE.value(mode), fill=_options.number("fill", fill)
        )
        with self._inputs(timeout) as inputs:
            for name, value in (arguments or {}).items():
                argument, label = request.arguments.add(name=str(name)), f"argument {name!r}"
                if isinstance(value, int | float) and not isinstance(value, np.generic):
                    argument.number.CopyFrom(_options.number(label, value))
                else:
                    inputs.tensor(label, value, argument.tensor)
            outputs = self._submit(request, inputs, keep)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def solve(
        self,
        A: Any,  # noqa: N803
        b: Any,
        x0: Any = None,
        *,
        method: str = "auto",
        rtol: float | None = None,
        atol: float = 0,
        max_iterations: int | None = None,
        sweeps: int | None = None,
        omega: float = 1.0,
        sweep: str = "forward",
        ordering: str = "multicolor",
        boundary_values: Sequence[Any] | None = None,
        project: bool = False,
        allow_unconverged: bool = False,
        progress: SolveProgress | None = None,
        keep: bool = False,
        timeout: float | None = None,
    ) -> SolutionT:
        """Solves A·x = b, and fails with FAILED_PRECONDITION if it does not get there.

        Args:
            A: A SciPy sparse matrix, a `Grid`, or either one stored with `put`.
            b: float32 or float64, which x will be too; a number fills a float64 b. One extra
                leading axis gives many systems.
            x0: The first iterate, and the values of a grid's fixed cells.
            method: "auto", "gauss_seidel", "cg" or "bicgstab".
            rtol: Stops at ‖r‖₂ ≤ max(rtol·‖b‖₂, atol). None means 1e-8, or the rounding floor
                where that is higher, up to 1e-6.
            sweeps: Does exactly this many Gauss-Seidel sweeps, and tests nothing.
            omega: Over-relaxation, between 0 and 2.
            sweep: "forward", "backward" or "symmetric".
            ordering: "multicolor", or for matrices "natural".
            boundary_values: A (low, high) pair per axis, in place of the grid's wall values. None
                keeps the grid's own.
            project: Removes b's mean over each region that nothing anchors.
            allow_unconverged: Returns the last iterate instead of failing.
            progress: Called now and then with the iterations done and the residual. An exception
                from it cancels the solve.
        """
        _options.callback("progress", progress)
        request = SolveRequest(
            method=METHOD.value(method),
            rtol=None if rtol is None else _options.real("rtol", rtol),
            atol=_options.real("atol", atol),
            omega=_options.real("omega", omega),
            sweep=SWEEP.value(sweep),
            ordering=ORDERING.value(ordering),
            project=bool(project),
            allow_unconverged=bool(allow_unconverged),
        )
        if max_iterations is not None:
            request.max_iterations = _options.integer("max_iterations", max_iterations)
        if sweeps is not None:
            request.sweeps = _options.integer("sweeps", sweeps)
        with self._inputs(timeout) as inputs:
            inputs.operator(A, request.a)
            inputs.right_side("b", b, request.b)
            if x0 is not None:
                inputs.field("x0", x0, request.x0)
            if boundary_values is not None:
                inputs.boundary_values(boundary_values, request)
            return self._submit_solve(request, inputs, keep, progress)

    def apply(
        self,
        A: Any,  # noqa: N803
        x: Any,
        *,
        keep: bool = False,
        timeout: float | None = None,
    ) -> TensorT:
        """Gives A·x, with a grid's wall values taken as 0. `A` is as for `solve`."""
        request = ApplyRequest()
        with self._inputs(timeout) as inputs:
            inputs.operator(A, request.a)
            inputs.vector("x", x, request.x)
            return self._submit(request, inputs, keep)[0]
