"""Sparse solves on stored matrices, against CuPy, SciPy and PyAMG."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg

import headrace
from bench.harness import Row, compute_ms, on_gpu, wall_ms

SHARED = Path(os.environ.get("HEADRACE_SHARED", Path(__file__).parents[2] / "shared"))
SMALL_SYSTEMS = ("494_bus", "bcsstk03", "gr_30_30", "nos7")


def cube(side: int) -> sp.csr_array:
    """26 on the diagonal, and -1 for each neighbour."""
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    a = -sp.kron(sp.kron(line, line, "csr"), line, "csr")
    a.setdiag(26)
    return a


def chain(size: int) -> sp.csr_array:
    return sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size), format="csr")


def noise(size: int) -> np.ndarray:
    return np.random.default_rng(3).standard_normal(size)


def public(name: str) -> sp.csr_array:
    return sp.csr_array(scipy.io.mmread(SHARED / "data" / "mtx" / f"{name}.mtx"), dtype=float)


def shuffled_laplacian(ends: np.ndarray, nodes: int, shift: float) -> sp.csr_array:
    """Of the graph with these edges and random weights."""
    random = np.random.default_rng(0)
    ends = random.permutation(nodes).astype(np.int32)[ends]
    links = sp.csr_array((random.uniform(0.5, 1.5, ends.shape[1]), tuple(ends)), (nodes, nodes))
    links = links + links.T
    return (sp.diags_array(links.sum(axis=1) + shift) - links).tocsr()


def mesh(side: int) -> sp.csr_array:
    """Squares that are cut into triangles along either diagonal, at random."""
    node = np.arange(side * side).reshape(side, side)
    flip = np.random.default_rng(1).random((side - 1, side - 1)) < 0.5
    diagonals = np.where(flip, [node[:-1, :-1], node[1:, 1:]], [node[:-1, 1:], node[1:, :-1]])
    edges = (diagonals, [node[:-1], node[1:]], [node[:, :-1], node[:, 1:]])
    return shuffled_laplacian(np.hstack([np.reshape(e, (2, -1)) for e in edges]), node.size, 1e-3)


def power_law(nodes: int) -> sp.csr_array:
    """A mean degree of 10, and a tail with exponent 4/3 + 1."""
    ends = nodes * np.random.default_rng(2).random((2, 5 * nodes)) ** 4
    return shuffled_laplacian(ends.astype(np.int32), nodes, 0.1)


def solve_ms(gpu: headrace.Connection, a: sp.csr_array, b: np.ndarray, **options: Any) -> float:
    stored_a, stored_b = gpu.put(a), gpu.put(b)
    return compute_ms(gpu, lambda: gpu.solve(stored_a, stored_b, keep=True, **options), runs=5)


def against_cupy(gpu: headrace.Connection, name: str, a: sp.csr_array, jacobi: bool) -> Row:
    import cupy
    import cupyx.scipy.sparse as device_sparse
    import cupyx.scipy.sparse.linalg as device_linalg

    b = noise(a.shape[0])
    device_a, device_b = device_sparse.csr_matrix(sp.csr_matrix(a)), cupy.asarray(b)
    inverse = 1 / device_a.diagonal()
    scaling = device_linalg.LinearOperator(a.shape, lambda r: inverse * r, dtype=a.dtype)

    def peer() -> None:
        device_linalg.cg(device_a, device_b, rtol=1e-8, M=scaling if jacobi else None)
        cupy.cuda.Device().synchronize()

    ours = solve_ms(gpu, a, b)
    peer_name, target = ("CuPy cg with Jacobi", 1) if jacobi else ("CuPy cg", 2)
    return Row(f"solve, {name}", ours, peer_name, wall_ms(peer, runs=3), target=target)


def against_scipy(gpu: headrace.Connection, name: str, a: sp.csr_array, b: np.ndarray) -> Row:
    """The whole call, as its caller waits for it."""
    stored = gpu.put(a)
    theirs = wall_ms(lambda: scipy.sparse.linalg.cg(a, b, rtol=1e-8))
    ours = wall_ms(lambda: gpu.solve(stored, b), runs=9)
    return Row(f"solve, {name}, from the client", ours, "SciPy cg", theirs, target=1)


def against_pyamg(gpu: headrace.Connection, name: str, a: sp.csr_array) -> Row:
    from pyamg.relaxation.relaxation import gauss_seidel

    sweeps, b = 10, np.ones(a.shape[0])
    ours = solve_ms(gpu, a, b, sweeps=sweeps, ordering="natural")
    theirs = wall_ms(lambda: gauss_seidel(a, np.zeros_like(b), b, iterations=sweeps))
    return Row(f"natural sweep, {name}", ours / sweeps, "PyAMG", theirs / sweeps, target=1)


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if on_gpu(gpu):
        yield against_cupy(gpu, "27-point 128^3", cube(128), jacobi=False)
        yield against_cupy(gpu, "shuffled mesh of 10^6 nodes", mesh(1000), jacobi=True)
        yield against_cupy(gpu, "power-law graph of 10^6 nodes", power_law(10**6), jacobi=True)
    else:
        for name, a in (
            ("27-point 64^3", cube(64)),
            ("27-point 64^3 in tenths", cube(64) / 10),
            ("5-point 500^2", sp.kronsum(chain(500), chain(500), "csr")),
            ("chain of 10^6 rows", chain(10**6)),
            ("shuffled mesh of 250,000 nodes", mesh(500)),
            ("power-law graph of 250,000 nodes", power_law(250_000)),
        ):
            yield against_pyamg(gpu, name, a)
        yield against_scipy(gpu, "27-point 40^3", cube(40), noise(40**3))
        yield against_scipy(gpu, "shuffled mesh of 40,000 nodes", mesh(200), noise(200**2))
    if (SHARED / "data").is_dir():
        for name in SMALL_SYSTEMS:
            a = public(name)
            yield against_scipy(gpu, name, a, a @ np.ones(a.shape[0]))
