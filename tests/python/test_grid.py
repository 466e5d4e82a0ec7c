"""Grids with known answers, the speed of convergence, and what is refused."""

import grpc
import numpy as np
import pytest
import scipy.ndimage
from scipy.sparse.linalg import LaplacianNd

import headrace
from headrace import Dirichlet, Grid, Neumann, Robin


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def kinds_of_grid(shape):
    at = [(i + 0.5) / n for i, n in zip(np.indices(shape), shape, strict=True)]
    rough = noise(shape, 1)
    smooth = scipy.ndimage.gaussian_filter(rough, 4)
    inclusion = np.all([(x > 0.27) & (x < 0.64) for x in at], 0)
    return [
        {},
        {"boundary": "neumann"},
        {"boundary": "periodic"},
        {"spacing": [1.0] * (len(shape) - 1) + [10.0]},
        {"fixed": sum((x - 0.5) ** 2 for x in at) > 0.45**2},
        {"conductivity": np.where(inclusion, 1e4, 1.0)},
        {"conductivity": np.exp(2 * smooth / smooth.std())},
        {"conductivity": np.exp(2 * rough)},
    ]


@pytest.mark.parametrize(
    ("shape", "most"),
    [
        ((100, 37), [8, 8, 8, 8, 7, 9, 9, 12]),
        ((257, 255), [8, 7, 10, 8, 7, 8, 10, 16]),
        ((512, 512), [8, 8, 7, 8, 8, 8, 10, 17]),
        ((33, 47, 29), [8, 8, 8, 8, 8, 8, 9, 15]),
    ],
)
def test_few_iterations_on_every_kind_of_grid(gpu, shape, most):
    solves = [
        gpu.solve(Grid(shape, **kind), noise(shape), project=True) for kind in kinds_of_grid(shape)
    ]
    iterations = [solve.iterations for solve in solves]

    assert np.all(np.less_equal(iterations, most)), iterations


@pytest.mark.parametrize(
    "shape",
    [
        (1, 1),
        (1, 997),
        (997, 1),
        (4097, 3),
        (513, 513),
        (2, 2),
        (1, 1, 1),
        (1, 31, 37),
        (301, 2, 3),
        (3, 1, 64),
    ],
)
@pytest.mark.parametrize("boundary", ["dirichlet", "neumann", "periodic"])
def test_few_iterations_on_grids_of_awkward_sizes(gpu, shape, boundary):
    grid, b = Grid(shape, boundary=boundary), noise(shape)
    if boundary != "dirichlet":
        b -= b.mean()

    result = gpu.solve(grid, b)

    assert result.iterations <= 10
    assert np.linalg.norm(gpu.apply(grid, result.x) - b) <= 1e-8 * np.linalg.norm(b)


@pytest.mark.parametrize("shape", [(7, 12), (4, 5, 6)])
@pytest.mark.parametrize("boundary", ["dirichlet", "neumann", "periodic"])
def test_the_operator_is_scipys_laplacian_negated(gpu, shape, boundary):
    x = noise(shape)
    expected = -LaplacianNd(shape, boundary_conditions=boundary).toarray() @ x.ravel()

    np.testing.assert_allclose(
        gpu.apply(Grid(shape, boundary=boundary), x).ravel(), expected, atol=1e-13
    )


@pytest.mark.parametrize(
    ("n", "error"), [(16, 1.031e-4), (32, 2.577e-5), (64, 6.443e-6), (128, 1.611e-6)]
)
def test_the_error_falls_with_the_square_of_the_spacing(gpu, n, error):
    x, y = np.meshgrid(*[np.arange(1, n) / n] * 2)
    u = (x**2 - x**4) * (y**4 - y**2)
    b = 2 * ((1 - 6 * x**2) * y**2 * (1 - y**2) + (1 - 6 * y**2) * x**2 * (1 - x**2))

    solved = gpu.solve(Grid(b.shape, spacing=1 / n), b).x

    assert np.linalg.norm(solved - u) / n == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_huge_and_tiny_right_sides_scale_the_solution(gpu, scale):
    grid, b = Grid((20, 30)), noise((20, 30))

    np.testing.assert_allclose(
        gpu.solve(grid, b * scale).x / scale, gpu.solve(grid, b).x, atol=1e-7
    )


@pytest.mark.parametrize("scale", [1e-60, 1e60])
@pytest.mark.parametrize("conductivity", [1.0, np.exp(noise((20, 30)))])
def test_huge_and_tiny_conductivities_scale_the_solution(gpu, scale, conductivity):
    plain, scaled = (
        gpu.solve(Grid((20, 30), conductivity=conductivity * s), 1.0) for s in (1, scale)
    )

    np.testing.assert_allclose(scaled.x * scale, plain.x, rtol=1e-7)


def test_a_penalty_does_not_hide_the_other_rows(gpu):
    rim = np.pad(np.zeros((38, 38), bool), 1, constant_values=True)
    penalised = gpu.solve(Grid(rim.shape, shift=1e20 * rim), np.where(rim, 2e20, 1.0))

    np.testing.assert_allclose(
        penalised.x, gpu.solve(Grid(rim.shape, fixed=rim), 1.0, 2.0).x, rtol=1e-5
    )


def test_a_wild_first_guess_is_overcome(gpu):
    grid, b = Grid((20, 30)), noise((20, 30))

    np.testing.assert_allclose(gpu.solve(grid, b, 1e45 * b).x, gpu.solve(grid, b).x, atol=1e-6)


def test_each_insulated_region_must_balance(gpu):
    conductivity = np.ones((8, 9))
    conductivity[:, 4] = 0
    grid = Grid((8, 9), boundary="neumann", conductivity=conductivity)
    b = np.sign(np.arange(9.0) - 4) * np.ones((8, 1))

    with pytest.raises(headrace.Error, match="project") as failure:
        gpu.solve(grid, b)

    assert failure.value.code == grpc.StatusCode.FAILED_PRECONDITION
    assert not gpu.solve(grid, b, project=True).x.any()


def test_a_large_region_around_obstacles_gets_zero_mean(gpu):
    fluid = scipy.ndimage.gaussian_filter(noise((300, 400)), 6) < 0.05
    grid = Grid(fluid.shape, boundary="neumann", conductivity=fluid)

    x = gpu.solve(grid, noise(fluid.shape, 1), project=True).x

    regions, count = scipy.ndimage.label(fluid)
    assert np.abs(scipy.ndimage.mean(x, regions, range(count + 1))).max() < 1e-12


def test_scattered_obstacles_cost_few_iterations(gpu):
    grid = Grid((200, 200), boundary="neumann", conductivity=noise((200, 200), 1) < 1)

    assert gpu.solve(grid, noise((200, 200)), project=True).iterations <= 15


def test_float32_is_the_float64_solution_rounded(gpu):
    grid = Grid((1024, 1024))
    wide, narrow = (
        gpu.solve(grid, np.ones((1024, 1024), dtype)).x for dtype in (np.float64, np.float32)
    )

    assert narrow.dtype == np.float32
    assert np.abs(narrow - wide).max() <= 1e-6 * wide.max()


def test_boundary_values_replace_those_of_a_stored_grid(gpu):
    def grid(top, flux):
        walls = [(Dirichlet(top), Robin(1, 2, 3)), (Neumann(flux), "dirichlet")]
        return Grid((9, 14), boundary=walls, conductivity=np.exp(noise((9, 14))))

    replaced = gpu.solve(gpu.put(grid(5, 6)), 1.0, boundary_values=[(noise(14), 3), (-1, 0)])

    assert np.array_equal(replaced.x, gpu.solve(grid(noise(14), -1), 1.0).x)


def test_an_unreachable_tolerance_stagnates_soon(gpu):
    result = gpu.solve(Grid((50, 60)), noise((50, 60)), rtol=1e-30, allow_unconverged=True)

    assert (result.reason, result.converged) == ("stagnated", False)
    assert result.iterations < 500
    assert result.residual < 1e-14


def test_slow_progress_near_the_rounding_floor_is_no_stagnation(gpu):
    conductivity = np.ones((64, 64))
    conductivity[20:40, 20:40] = 1e10

    assert gpu.solve(Grid((64, 64), conductivity=conductivity), 1.0, rtol=1e-2).converged


def with_one(value):
    array = np.ones((3, 4))
    array[2, 1] = value
    return array


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (5,)}, "two or three axes"),
        ({"shape": (0, 4)}, "sizes from 1"),
        ({"shape": (10**6, 10**6)}, "at most 2000000000 cells"),
        ({"spacing": (1, 0)}, "axis 1: spacing is 0"),
        ({"spacing": 1e-100, "conductivity": 1e200}, "diagonal of inf"),
        ({"conductivity": -1}, "conductivity is -1"),
        ({"conductivity": with_one(-2)}, r"conductivity is -2 at \(2, 1\)"),
        ({"conductivity": with_one(1e308)}, "overflows"),
        ({"conductivity": with_one(1e-200)}, r"diagonals .* times apart"),
        ({"shift": with_one(np.nan)}, r"shift is nan at \(2, 1\)"),
        ({"shift": np.ones((4, 3))}, r"shift has shape \(4, 3\)"),
        ({"fixed": np.ones((4, 3), bool)}, r"expected bool \(3, 4\)"),
        ({"boundary": [("periodic", "neumann"), "neumann"]}, "one side only"),
        ({"boundary": Robin(0, 0, 1)}, "Robin wall has a = 0 and b = 0"),
        ({"boundary": Dirichlet(np.ones(4))}, r"axis 1: a wall's value has shape \(4,\)"),
        ({"boundary": Dirichlet(np.full(3, np.inf)), "shape": (3, 3)}, "NaN or an infinity"),
    ],
)
def test_a_bad_grid_is_named(gpu, options, message):
    with pytest.raises(headrace.Error, match=message) as failure:
        gpu.solve(Grid(**{"shape": (3, 4)} | options), 1.0)

    assert failure.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_float32_sweeps_refuse_a_diagonal_beyond_float32(gpu):
    with pytest.raises(headrace.Error, match="make b float64"):
        gpu.solve(Grid((3, 4), conductivity=1e-60), np.zeros((3, 4), np.float32), sweeps=1)


def test_a_nan_in_a_fixed_cell_is_refused(gpu):
    with pytest.raises(headrace.Error, match="x0 holds a NaN"):
        gpu.solve(Grid((3, 4), fixed=with_one(0) == 0), 1.0, with_one(np.nan))
