"""Many operations in one call."""

import ast
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import grpc

from headrace import _options, _results
from headrace._errors import Error, invalid, unexpected
from headrace._inputs import Inputs, StepResult
from headrace._operations import Operations, Request, SolveProgress
from headrace._results import CallInfo, Solution
from headrace._stored import shape_argument
from headrace._transport import Deadline
from headrace.v1.gather_pb2 import GatherTransformRequest
from headrace.v1.service_pb2 import Result, RunRequest, Step
from headrace.v1.solve_pb2 import SolveRequest
from headrace.v1.tensor_pb2 import Tensor

_STEP_FIELDS = {f.message_type: f.name for f in Step.DESCRIPTOR.oneofs_by_name["operation"].fields}


class Outcome(NamedTuple):
    result: Result
    outputs: list[Any]


class _Step:
    """Holds no batch, so that a kept result lives only as long as its own handles."""

    def __init__(self, inputs: Inputs, number: int) -> None:
        self.inputs = inputs
        self.number = number
        self.outcome: Outcome | None = None

    def finished(self) -> Outcome:
        if self.outcome is None:
            raise _out_of_turn("the batch has not run: its `with` block is open, or it failed")
        return self.outcome

    def output(self, index: int) -> Any:
        outputs = self.finished().outputs
        if not outputs:
            raise _out_of_turn(f"step {self.number} was neither fetched nor kept")
        return outputs[index]


class Pending(StepResult):
    """An array that a step of a batch will make. Later steps take it in place of an array."""

    def __init__(self, step: _Step, output: int, shape: tuple[int, ...] | None = None) -> None:
        self._step = step
        self._output = output
        self._shape = shape

    def reshape(self, *shape: _options.PerAxis) -> "Pending":
        """A view of the same elements. One entry of `shape` may be -1."""
        return Pending(self._step, self._output, shape_argument(shape))

    def result(self) -> Any:
        """After the batch: a stored tensor if the step was kept, an array if it was fetched."""
        value = self._step.output(self._output)
        if self._shape is None:
            return value
        try:
            return value.reshape(self._shape)
        except ValueError:
            raise unexpected("shape", self._shape, f"one of {value.size} elements") from None

    @property
    def call(self) -> CallInfo:
        """After the batch: how the step ran."""
        return _results.call_info(self._step.finished().result)

    def _encode(self, name: str, inputs: Inputs, into: Tensor) -> None:
        if self._step.outcome is not None and self._step.outcome.outputs:
            inputs.tensor(name, self.result(), into)
            return
        if inputs is not self._step.inputs:
            raise invalid(f"{name} is used outside its batch; fetch or keep it, and end that first")
        into.result.SetInParent()
        into.result.step, into.result.output = self._step.number, self._output
        if self._shape is not None:
            into.reshape.SetInParent()
            into.reshape.shape.extend(self._shape)


class PendingSolution:
    """A solve in a batch. Its `x` feeds later steps."""

    def __init__(self, x: Pending) -> None:
        self.x = x

    def result(self) -> Solution:
        """After the batch, if the solve was fetched or kept."""
        return _results.solution(self.x.result(), self.x._step.finished().result)


class Batch(Operations[Pending, PendingSolution]):
    """What `Connection.batch` returns. Not for several threads at once.

    Only what is fetched or kept leaves the call. A failed step fails the batch, and nothing is
    kept. The earliest `timeout`, the batch's or a step's, holds for all of it.
    """

    def __init__(self, inputs: Inputs, run: Callable[[RunRequest, Inputs], list[Outcome]]) -> None:
        self._shared_inputs = inputs
        self._run = run
        self._request: RunRequest | None = RunRequest()
        self._steps: list[_Step] = []

    def __enter__(self) -> "Batch":
        self._open_request()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        request, steps = self._open_request(), self._steps
        self._request, self._steps = None, []
        with self._shared_inputs as inputs:
            if failure is None and steps:
                for step, outcome in zip(steps, self._run(request, inputs), strict=True):
                    step.outcome = outcome

    def fetch(self, *values: Pending | PendingSolution | Sequence[Pending]) -> None:
        """Has these steps' results come back, for `.result()`."""
        request = self._open_request()
        for value in values:
            if isinstance(value, tuple | list):
                self.fetch(*value)
            elif isinstance(value, PendingSolution):
                self.fetch(value.x)
            elif isinstance(value, Pending) and value._step.inputs is self._shared_inputs:
                request.steps[value._step.number].fetch = True
            else:
                raise unexpected("what to fetch", value, "a result of this batch")

    def _open_request(self) -> RunRequest:
        if self._request is None:
            raise _out_of_turn("the batch has ended; start another")
        return self._request

    def _inputs(self, timeout: float | None) -> contextlib.nullcontext[Inputs]:
        self._open_request()
        deadline = self._shared_inputs.deadline
        deadline.end = min(deadline.end, Deadline(timeout).end)
        return contextlib.nullcontext(self._shared_inputs)

    def _submit(self, request: Request, inputs: Inputs, keep: bool) -> list[Pending]:
        request.delivery.keep = bool(keep)
        self._open_request().steps.add(**{_STEP_FIELDS[request.DESCRIPTOR]: request})
        step = _Step(inputs, len(self._steps))
        self._steps.append(step)
        count = 1
        if isinstance(request, GatherTransformRequest):
            count = _count_results(request.expression)
        return [Pending(step, output) for output in range(count)]

    def _submit_solve(
        self, request: SolveRequest, inputs: Inputs, keep: bool, progress: SolveProgress | None
    ) -> PendingSolution:
        if progress is not None:
            raise invalid("a batch reports no progress; solve outside it, or leave progress out")
        return PendingSolution(self._submit(request, inputs, keep)[0])


@functools.lru_cache(maxsize=256)
def _count_results(expression: str) -> int:
    """Later steps name an expression's results before the server has read it."""
    try:
        last = ast.parse("\n".join(map(str.strip, expression.splitlines()))).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return 1  # The server will say what is wrong with it.
    value = getattr(last, "value", None)
    return max(len(value.elts), 1) if isinstance(value, ast.Tuple) else 1


def _out_of_turn(message: str) -> Error:
    return Error(grpc.StatusCode.FAILED_PRECONDITION, message)
