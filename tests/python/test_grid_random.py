"""Random small grids, against SciPy on a matrix assembled here from the definitions."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

import headrace

PERIODIC = "periodic"


class Problem:
    """A grid with every feature drawn at random, and its equations over the free cells."""

    def __init__(self, seed, longest=(40, 11)):
        rng = self.rng = np.random.default_rng(seed)
        rank = rng.integers(2, 4)
        sizes = [
            rng.integers(1, rng.choice([4, longest[rank - 2]], p=[0.2, 0.8])) for _ in range(rank)
        ]
        shape = self.shape = tuple(int(size) for size in sizes)
        self.spacing = [float(h) for h in rng.choice([0.3, 0.35, 1.0, 2.5], rank)]
        insulated = rng.random() < 0.4
        self.walls = [self.random_walls(axis, insulated) for axis in range(rank)]
        self.k, self.c, self.fixed = rng.choice([1.0, 0.02, 300.0]), 0.0, None
        if rng.random() < 0.6:
            self.k = np.exp(rng.standard_normal(shape))
            self.k *= rng.random(shape) >= rng.choice([0, 0.1, 0.4])
        if rng.random() < 0.3:
            self.c = rng.random(shape) * (rng.random(shape) < 0.05) if rng.random() < 0.5 else 0.7
        if rng.random() < 0.3:
            self.fixed = rng.random(shape) < 0.05
        self.grid = headrace.Grid(
            shape,
            spacing=self.spacing,
            boundary=[PERIODIC if w is PERIODIC else (w[0][0], w[1][0]) for w in self.walls],
            conductivity=self.k,
            shift=self.c,
            fixed=self.fixed,
        )
        self.assemble()

    def random_walls(self, axis, insulated):
        """Each as (condition, alpha, beta), where ghost = alpha * edge + beta."""
        rng, h = self.rng, self.spacing[axis]
        if rng.random() < 0.3:
            return PERIODIC
        walls = []
        for _ in range(2):
            face = self.shape[:axis] + self.shape[axis + 1 :]
            value = rng.standard_normal(face) if rng.random() < 0.5 else rng.standard_normal()
            a, b = rng.random(2) + 0.1
            mean = a / 2 + b / h
            kinds = [
                (headrace.Neumann(value), 1, h * value),
                (headrace.Dirichlet(value), 0, value),
                (headrace.Dirichlet(value, at_face=True), -1, 2 * value),
                (headrace.Robin(a, b, value), (b / h - a / 2) / mean, value / mean),
            ]
            walls.append(kinds[0 if insulated else rng.integers(4)])
        return walls

    def assemble(self):
        k, c = np.broadcast_to(self.k, self.shape), np.broadcast_to(self.c, self.shape)
        n, cell = k.size, np.arange(k.size).reshape(self.shape)
        ground, self.from_walls = c.copy(), np.zeros(self.shape)
        links = sp.csr_matrix((n, n))
        for axis, (h, walls) in enumerate(zip(self.spacing, self.walls, strict=True)):
            beyond = np.roll(k, -1, axis)
            face = 2 * k * beyond / np.maximum(k + beyond, 1e-300) / h**2
            if walls is not PERIODIC:
                np.moveaxis(face, axis, 0)[-1] = 0
                for side, (_, alpha, beta) in zip((0, -1), walls, strict=True):
                    weight = np.moveaxis(k, axis, 0)[side] / h**2
                    np.moveaxis(ground, axis, 0)[side] += weight * (1 - alpha)
                    np.moveaxis(self.from_walls, axis, 0)[side] += weight * beta
            if self.shape[axis] > 1:
                ends = (cell.ravel(), np.roll(cell, -1, axis).ravel())
                links += sp.csr_matrix((face.ravel(), ends), (n, n))
        links = links + links.T
        links.eliminate_zeros()
        self.whole = (sp.diags(links @ np.ones(n) + ground.ravel()) - links).tocsr()
        held = (k == 0) & (c == 0)
        self.held = (held if self.fixed is None else held | self.fixed).ravel()
        self.free = ~self.held
        self.a = self.whole[self.free][:, self.free]
        anchors = (ground.ravel() + links @ self.held.astype(float))[self.free]
        _, region = connected_components(links[self.free][:, self.free], directed=False)
        self.floating = [region == r for r in np.unique(region) if not anchors[region == r].any()]

    def right_side(self, b, x0):
        return ((b + self.from_walls).ravel() - self.whole @ (x0.ravel() * self.held))[self.free]

    def solution(self, b, x0):
        rhs, pins = self.right_side(b, x0), np.zeros(self.free.sum())
        for region in self.floating:
            rhs[region] -= rhs[region].mean()
            pins[region.argmax()] = 1
        u = spsolve((self.a + sp.diags(pins)).tocsc(), rhs) if rhs.size else rhs
        for region in self.floating:
            u[region] -= u[region].mean()
        x = x0.copy()
        x.ravel()[self.free] = u
        return x

    def colours(self):
        index = np.indices(self.shape)
        colour = index.sum(0) % 2
        for axis, n in enumerate(self.shape):
            if self.walls[axis] is PERIODIC and n % 2 == 1 and n > 1:
                colour += (index[axis] == n - 1) << (axis + 1)
        colour = colour.ravel()[self.free]
        return [colour == c for c in np.unique(colour)]

    def noise(self, *leading):
        return self.rng.standard_normal(leading + self.shape)


def assert_close(actual, expected, tolerance):
    assert np.abs(actual - expected).max() <= tolerance * max(np.abs(expected).max(), 1e-30)


@pytest.mark.parametrize("seed", range(120))
def test_solves_match_the_direct_solver(gpu, seed):
    problem = Problem(seed)
    b, x0 = problem.noise(), problem.noise()
    method = "bicgstab" if seed % 4 == 0 else "auto"

    result = gpu.solve(problem.grid, b, x0, method=method, rtol=1e-10, project=True)

    assert_close(result.x, problem.solution(b, x0), 1e-6)
    assert np.array_equal(result.x.ravel()[problem.held], x0.ravel()[problem.held])


@pytest.mark.parametrize("seed", range(200, 260))
def test_sweeps_match_the_assembled_operator(gpu, seed):
    problem = Problem(seed, longest=(150, 24))
    dtype = (np.float32, np.float64)[seed % 2]
    b, x0 = problem.noise().astype(dtype), problem.noise().astype(dtype)
    sweep, omega = ("forward", "backward", "symmetric")[seed % 3], problem.rng.choice([1.0, 1.4])
    sweeps = int(problem.rng.integers(1, 9))
    colours = problem.colours()
    order = colours * (sweep != "backward") + colours[::-1] * (sweep != "forward")
    rhs, u = problem.right_side(b, x0), x0.ravel()[problem.free].astype(float)
    diagonal = problem.a.diagonal()
    for cells in order * sweeps:
        step = np.divide(rhs - problem.a @ u, diagonal, out=-u, where=diagonal > 0)
        u[cells] += omega * step[cells]
    expected = x0.astype(float)
    expected.ravel()[problem.free] = u

    x = gpu.solve(problem.grid, b, x0, sweeps=sweeps, sweep=sweep, omega=omega).x

    assert x.dtype == dtype
    assert_close(x, expected, 200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("seed", range(300, 330))
def test_products_match_the_assembled_operator(gpu, seed):
    problem = Problem(seed)
    x = problem.noise(2).astype((np.float32, np.float64)[seed % 2])
    expected = (problem.whole @ x.reshape(2, -1).T).T * problem.free

    assert_close(gpu.apply(problem.grid, x).reshape(2, -1), expected, 20 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("seed", range(400, 420))
def test_many_systems_each_get_their_lone_bits(gpu, seed):
    problem = Problem(seed)
    stored = gpu.put(problem.grid)
    b, x0 = problem.noise(3), problem.noise(3)
    b[1] *= 1e6

    together = gpu.solve(stored, b, x0, project=True).x

    for i in range(3):
        assert np.array_equal(together[i], gpu.solve(stored, b[i], x0[i], project=True).x)
