"""What each command does."""

import dataclasses
import math
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import headrace
from headrace import Connection
from headrace._arrays import Array
from headrace._errors import invalid
from headrace.cli import bars, files, plot
from headrace.cli.arguments import GRID_OPTIONS
from headrace.cli.files import Outputs

_WINDOW_OPTIONS = ("kernel", "stride", "padding", "dilation", "layout", "channels_last", "pad_mode")
_SOLVER_OPTIONS = (
    *("method", "rtol", "atol", "max_iterations", "sweeps", "omega", "sweep", "ordering"),
    *("project", "allow_unconverged"),
)


@dataclasses.dataclass
class Report:
    """The same facts for programs and for people."""

    fields: dict[str, Any]
    lines: list[str]


def info(gpu: Connection, options: Namespace, _: Outputs) -> Report:
    server = gpu.info(timeout=options.timeout)
    lines = [f"Headrace {server.version} at {gpu.address}"]
    for device in server.devices:
        used, limit = device.memory_used_bytes / 2**30, device.memory_limit_bytes / 2**30
        lines.append(f"{device.name}: {device.model}, {used:.2f} of {limit:.2f} GiB in use")
    limits = server.limits | {"lease_seconds": server.lease_seconds}
    lines += [f"  {name:24} {value:,.16g}" for name, value in limits.items()]
    return Report(dataclasses.asdict(server), lines)


def im2col(gpu: Connection, options: Namespace, outputs: Outputs) -> Report:
    outputs.reserve(options.output)
    x = _put(gpu, options, files.read_array(options.x))
    patches = gpu.im2col(x, **_settings(options, *_WINDOW_OPTIONS, "pad_value"))
    return _deliver(gpu, outputs, [options.output], [_fetch(patches, options)])


def col2im(gpu: Connection, options: Namespace, outputs: Outputs) -> Report:
    outputs.reserve(options.output)
    patches = _put(gpu, options, files.read_array(options.patches))
    images = gpu.col2im(patches, **_settings(options, *_WINDOW_OPTIONS, "size"))
    return _deliver(gpu, outputs, [options.output], [_fetch(images, options)])


def gather(gpu: Connection, options: Namespace, outputs: Outputs) -> Report:
    outputs.reserve(*options.output)
    arguments = {}
    for name, value in options.bindings:
        if name in arguments:
            raise invalid(f"{name} is given twice")
        arguments[name] = _put(gpu, options, _load(value))
    result = gpu.gather(options.expression, arguments, **_settings(options, "mode", "fill"))
    results = result if isinstance(result, tuple) else (result,)
    paths = options.output or [None] * len(results)
    if len(paths) != len(results):
        raise invalid(f"give -o once for each result: {len(results)}, not {len(paths)}")
    return _deliver(gpu, outputs, paths, [_fetch(stored, options) for stored in results])


def solve(gpu: Connection, options: Namespace, outputs: Outputs) -> Report:
    outputs.reserve(options.output, options.plot)
    draw = options.plot and plot.prepare(options.plot)
    operator = _grid(options) if options.grid else files.read_matrix(Path(options.a))
    unknowns = tuple(options.grid or operator.shape[:1])
    b, x0 = _vectors(options.b, unknowns), _vectors(options.x0, unknowns)

    a = _put(gpu, options, operator)
    if b is None:
        b = gpu.apply(a, np.ones(unknowns), **_settings(options))
    b, x0 = _put(gpu, options, b), _put(gpu, options, x0)
    with bars.solve(options.sweeps) as progress:
        solution = gpu.solve(a, b, x0, progress=progress, **_settings(options, *_SOLVER_OPTIONS))

    x = _fetch(solution.x, options)
    if draw:
        with outputs.open(options.plot) as file:
            draw(file, solution, x.reshape(-1, *unknowns)[0])
    in_columns = _holds_columns(options.b, unknowns)
    report = _deliver(gpu, outputs, [options.output], [x.T if in_columns else x])
    _describe(solution, report)
    if options.b is None and not options.grid:
        error = float(np.max(np.abs(x - 1), initial=0))
        report.fields["error"] = _finite(error)
        report.lines.insert(1, f"b = A times ones, and the largest error in x is {error:.2e}")
    return report


def _grid(options: Namespace) -> headrace.Grid:
    def condition(kind: str, weights: list[Any], value: Any) -> Any:
        classes = {"dirichlet": headrace.Dirichlet, "neumann": headrace.Neumann}
        if kind == "periodic":
            return kind
        return classes.get(kind, headrace.Robin)(*weights, value=_load(value))

    given = {name: getattr(options, name) for name in GRID_OPTIONS}
    fields = {name: _load(value) for name, value in given.items() if value is not None}
    if options.boundary:
        fields["boundary"] = [[condition(*wall) for wall in axis] for axis in options.boundary]
    return headrace.Grid(options.grid, **fields)


def _load(value: Any) -> Any:
    return files.read_array(value) if isinstance(value, Path) else value


def _holds_columns(value: object, unknowns: tuple[int, ...]) -> bool:
    """Matrix Market has a column for each system, where the server wants a row."""
    return isinstance(value, Path) and files.format_of(value) == ".mtx" and len(unknowns) == 1


def _vectors(value: Any, unknowns: tuple[int, ...]) -> Any:
    """b or x0, as the server takes them."""
    if not isinstance(value, Path):
        return value
    array = files.read_array(value)
    if array.shape == (*unknowns, 1):
        array = array[..., 0]
    elif _holds_columns(value, unknowns):
        (rows, columns), (n,) = array.shape, unknowns
        if rows != n and array.shape != (1, n):
            raise invalid(f"{value} is {rows} x {columns}; expected {n} rows, or one row of {n}")
        array = array.T if rows == n else array[0]
    return array.astype(np.float64) if array.dtype.kind in "biu" else array


def _settings(options: Namespace, *names: str) -> dict[str, Any]:
    """Results are kept, so that their download can show a bar."""
    return {name: getattr(options, name) for name in (*names, "timeout")} | {"keep": True}


def _put(gpu: Connection, options: Namespace, value: Any) -> Any:
    if isinstance(value, int | float | headrace.StoredTensor | None):
        return value
    with bars.transfer("upload") as progress:
        return gpu.put(value, timeout=options.timeout, progress=progress)


def _fetch(stored: headrace.StoredTensor, options: Namespace) -> Array:
    with bars.transfer("download") as progress:
        return stored.numpy(timeout=options.timeout, progress=progress)


def _deliver(
    gpu: Connection, outputs: Outputs, paths: Sequence[Path | None], arrays: Sequence[Array]
) -> Report:
    """Saves or shows the results of the latest operation."""
    call = gpu.last_call
    assert call is not None
    report = Report({"device": call.device, "timing": call.timing._asdict(), "outputs": []}, [])
    for path, array in zip(paths, arrays, strict=True):
        if path is None:
            report.lines.append(f"{array.dtype} {array.shape}\n{array}")
        else:
            outputs.save(path, array)
            report.lines.append(f"wrote {path}: {array.dtype} {array.shape}")
        entry = {"file": path and str(path), "dtype": str(array.dtype), "shape": array.shape}
        report.fields["outputs"].append(entry)
    report.lines.append(f"computed in {1e3 * call.timing.compute:.3f} ms on {call.device}")
    return report


def _describe(solution: headrace.Solution, report: Report) -> None:
    report.fields |= {
        "converged": solution.converged,
        "reason": solution.reason,
        "method": solution.method,
        "iterations": solution.iterations,
        "residual": _finite(solution.residual),
        "history": [*map(_finite, solution.history.tolist())],
    }
    outcome = f"{solution.iterations} sweeps done"
    if solution.reason != "sweeps":
        outcome = (
            f"{solution.reason} after {solution.iterations} iterations, "
            f"relative residual {solution.residual:.2e}"
        )
    report.lines.insert(0, f"{solution.method}: {outcome}")


def _finite(value: float) -> float | None:
    """JSON has no NaN."""
    return value if math.isfinite(value) else None
