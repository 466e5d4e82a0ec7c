"""Solves on grids, with stored data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.ndimage

import headrace
from bench.harness import Row, compute_ms, on_gpu, peer_ms, wall_ms
from headrace import Grid


def noise(shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).random(shape) - 0.5


def solve_ms(gpu: headrace.Connection, grid: Grid) -> float:
    """To 1e-8 in float64, after the set-up."""
    stored, b = gpu.put(grid), gpu.put(noise(tuple(grid.shape)))
    return compute_ms(gpu, lambda: gpu.solve(stored, b, keep=True), runs=5)


def sweeps(gpu: headrace.Connection) -> Iterator[Row]:
    import torch

    def sweep(u: Any, b: Any) -> Any:
        y, x = (torch.arange(n, device="cuda") for n in u.shape)
        for colour in (0, 1):
            w = torch.nn.functional.pad(u, (1, 1, 1, 1))
            balanced = 0.25 * (b + w[:-2, 1:-1] + w[2:, 1:-1] + w[1:-1, :-2] + w[1:-1, 2:])
            u = torch.where((y[:, None] + x) & 1 == colour, balanced, u)
        return u

    def compare(array: Any, target: float) -> Row:
        count, grid = 120, Grid(array.shape)
        b, tensor = gpu.put(array), torch.from_numpy(array).cuda()
        compiled, u = torch.compile(sweep, dynamic=False), tensor.clone()
        ours = compute_ms(gpu, lambda: gpu.solve(grid, b, b, sweeps=count, keep=True), runs=5)
        theirs = peer_ms(lambda: compiled(u, tensor))
        millions, work = array.size / 1e6, f"sweeps {array.dtype} {array.shape}"
        return Row(
            work, count * millions / ours, "torch.compile", millions / theirs, "G updates/s", target
        )

    for shape in (8192, 8192), (8191, 7001):
        array = noise(shape)
        yield compare(array.astype(np.float32), target=8)
        yield compare(array, target=5)


def sine_transform_ms(shape: tuple[int, ...]) -> float:
    """A direct solve that only constant coefficients allow."""
    import cupy
    from cupyx.scipy.fft import dstn, idstn

    b = cupy.random.rand(*shape)
    along_axes = (2 - 2 * cupy.cos(cupy.pi * (cupy.arange(n) + 1) / n) for n in shape)
    eigenvalues = sum(cupy.meshgrid(*along_axes, indexing="ij", sparse=True))
    return peer_ms(lambda: idstn(dstn(b) / eigenvalues), runs=3)


def poisson(gpu: headrace.Connection) -> Iterator[Row]:
    square = {n: solve_ms(gpu, Grid((n, n))) for n in (1000, 4000, 8000)}
    yield Row("Poisson 4000²", square[4000], "the time allowed", 8, target=1)
    yield Row("Poisson 8000²", square[8000], "64 times 1000²", 64 * square[1000], target=1)
    cube = (511, 511, 511)
    yield Row(
        "Poisson 511³", solve_ms(gpu, Grid(cube)), "CuPy dstn", sine_transform_ms(cube), target=1
    )


def log_normal(gpu: headrace.Connection) -> Iterator[Row]:
    shape = (4000, 4000)
    smooth = scipy.ndimage.gaussian_filter(np.random.default_rng(1).standard_normal(shape), 4)
    grid = Grid(shape, conductivity=gpu.put(np.exp(2 * smooth / smooth.std())))
    solve, b = solve_ms(gpu, grid), gpu.put(noise(shape))
    with_setup = compute_ms(gpu, lambda: gpu.solve(grid, b, keep=True), runs=5)
    yield Row("log-normal 4000²", solve, "the time allowed", 25, target=1)
    yield Row("log-normal 4000², set-up", with_setup - solve, "two solves", 2 * solve, target=1)


def many_systems(gpu: headrace.Connection) -> Iterator[Row]:
    grid, arrays = gpu.put(Grid((64, 64))), noise((1000, 64, 64))
    together, apart = gpu.put(arrays), [gpu.put(array) for array in arrays]
    ours = wall_ms(lambda: gpu.solve(grid, together, keep=True))
    theirs = wall_ms(lambda: [gpu.solve(grid, b, keep=True) for b in apart], runs=1)
    yield Row("1,000 systems of 64² in one call", ours, "one by one", theirs, target=20)


def against_pyamg(gpu: headrace.Connection) -> Iterator[Row]:
    import pyamg

    shape = (1024, 1024)
    b, matrix = noise(shape), pyamg.gallery.poisson(shape, format="csr")
    ours = wall_ms(lambda: gpu.solve(Grid(shape), b), runs=3)
    theirs = wall_ms(
        lambda: pyamg.ruge_stuben_solver(matrix).solve(b.ravel(), tol=1e-8, accel="cg"), runs=1
    )
    yield Row(
        "Poisson 1024², with set-up and transfers", ours, "PyAMG Ruge-Stüben", theirs, target=5
    )


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    for part in (poisson, log_normal, many_systems, sweeps) if on_gpu(gpu) else (against_pyamg,):
        yield from part(gpu)
