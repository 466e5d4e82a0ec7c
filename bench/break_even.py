"""From what size a remote call beats NumPy or SciPy on the caller's own machine."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

import headrace
from bench.harness import Row, wall_ms

Local = Callable[[], object]
Remote = Callable[..., object]


def gather(gpu: headrace.Connection, side: int) -> tuple[Local, Remote, dict[str, Any]]:
    random = np.random.default_rng(0)
    a = random.random(side * side, dtype=np.float32)
    i = random.integers(0, a.size, a.size, dtype=np.int32)

    def remote(keep: bool, **arrays: Any) -> object:
        return gpu.gather("a[i] * a + 0.5", arrays, keep=keep)

    return lambda: a[i] * a + 0.5, remote, {"a": a, "i": i}


def im2col(gpu: headrace.Connection, side: int) -> tuple[Local, Remote, dict[str, Any]]:
    x = np.random.default_rng(0).random((1, 1, side, side), dtype=np.float32)

    def local() -> object:
        return sliding_window_view(np.pad(x[0, 0], 1), (3, 3)).transpose(2, 3, 0, 1).copy()

    return local, partial(gpu.im2col, kernel=3, padding=1), {"x": x}


def poisson(gpu: headrace.Connection, side: int) -> tuple[Local, Remote, dict[str, Any]]:
    """Against the sine transform, which is the fastest that SciPy can solve it."""
    b = np.random.default_rng(0).standard_normal((side - 1, side - 1))
    modes = 2 - 2 * np.cos(np.pi * np.arange(1, side) / side)

    def local() -> object:
        return scipy.fft.idstn(scipy.fft.dstn(b, type=1) / np.add.outer(modes, modes), type=1)

    return local, partial(gpu.solve, headrace.Grid(b.shape)), {"b": b}


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    for problem in (gather, im2col, poisson):
        for side, runs in ((128, 31), (256, 31), (512, 9), (2048, 3), (4096, 3)):
            local, remote, arrays = problem(gpu, side)
            stored = {name: gpu.put(array) for name, array in arrays.items()}
            theirs = wall_ms(local, runs)
            for how, call in (
                ("inline", partial(remote, keep=False, **arrays)),
                ("stored", partial(remote, keep=True, **stored)),
            ):
                work = f"{problem.__name__} {side}², {how}, from Python"
                yield Row(work, wall_ms(call, runs), "NumPy or SciPy, locally", theirs)
