"""Draws a solution beside its residual's history."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from headrace import Solution
from headrace._arrays import Array
from headrace.cli.files import FileError


def prepare(path: Path) -> Callable[[BinaryIO, Solution, Array], None]:
    """Fails now, before the solve, if `path` cannot be drawn."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise FileError("--plot needs Matplotlib: pip install matplotlib") from None
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    kind = path.suffix.lower().lstrip(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise FileError(f"cannot write {path}: expected an image's name, such as .png or .svg")

    def draw(file: BinaryIO, solution: Solution, x: Array) -> None:
        """`x` is one system's solution: a vector, or a 2D or 3D grid."""
        left, right = figure.subplots(1, 2)
        if x.ndim == 1:
            left.plot(x)
            left.set(title="x", xlabel="row")
        else:
            middle = len(x) // 2
            figure.colorbar(left.imshow(x if x.ndim == 2 else x[middle]))
            left.set(title="x" if x.ndim == 2 else f"x[{middle}]")

        history = solution.history
        steps = np.minimum(np.arange(len(history)) * solution.history_stride, solution.iterations)
        right.plot(steps, history, marker=".")
        right.set(xlabel="iteration", ylabel="relative residual")
        right.set_title(f"{solution.method}: {solution.reason}")
        if np.any(history > 0):
            right.set_yscale("log")
        figure.savefig(file, format=kind)

    return draw
