"""Conductivities so far apart that a small residual says little about the error."""

import numpy as np
import pytest
import scipy.ndimage

import headrace
from headrace import Dirichlet, Grid

FLOW = [(Dirichlet(1), Dirichlet(0)), "neumann"]


def layers(kind, contrast):
    """The conductivity of each row: sand between two layers of clay."""
    clay = np.zeros(96)
    clay[{"thin": [21, 63]}.get(kind, np.r_[20:25, 61:70])] = 1
    if kind == "graded":
        clay = np.minimum(1.5 * scipy.ndimage.gaussian_filter1d(clay, 2.5), 1)
    return contrast**-clay


def flow_through(k):
    """The potential along resistors in series."""
    resistances = np.r_[1 / k[0], (1 / k[1:] + 1 / k[:-1]) / 2, 1 / k[-1]]
    return 1 - np.cumsum(resistances)[:-1] / resistances.sum()


@pytest.mark.parametrize("contrast", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("kind", ["thin", "thick", "graded"])
def test_a_sealed_layer_finds_its_level(gpu, kind, contrast):
    k = layers(kind, contrast)
    grid = Grid((96, 50), boundary=FLOW, conductivity=k[:, None] * np.ones(50))

    result = gpu.solve(grid, 0.0)

    assert np.abs(result.x - flow_through(k)[:, None]).max() < 1e-5
    assert result.residual <= 1e-8
    assert result.iterations < 60


def test_bicgstab_gives_way_to_cg(gpu):
    grid = Grid((96, 50), boundary=FLOW, conductivity=layers("thick", 1e9)[:, None] * np.ones(50))

    assert gpu.solve(grid, 0.0, method="bicgstab").method == "cg"


def test_a_first_guess_that_meets_the_rule_is_not_trusted(gpu):
    k = np.ones((20, 22, 24))
    k[5:15, 5:17, 5:17] = 1e-10
    k[7:13, 7:15, 7:15] = 1
    guess = np.ones(k.shape)
    guess[6:14, 6:16, 6:16] = 1.5
    grid = Grid(k.shape, boundary=Dirichlet(1), conductivity=k)

    assert np.abs(gpu.solve(grid, 0.0, guess).x - 1).max() < 1e-6


def test_an_unsettled_layer_fails_and_says_why(gpu):
    grid = Grid((96, 50), boundary=FLOW, conductivity=layers("thick", 1e12)[:, None] * np.ones(50))

    with pytest.raises(headrace.Error, match=r"max_iterations.*lower the contrast"):
        gpu.solve(grid, 0.0, max_iterations=10)


def test_islands_of_high_conductivity_cost_few_iterations(gpu):
    smooth = scipy.ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((96, 100)), 4)
    k = np.where(smooth > 0.5 * smooth.std(), 1e10, 1.0)

    assert gpu.solve(Grid(k.shape, boundary=FLOW, conductivity=k), 0.0).iterations <= 20


def dipole(source=(11, 11), sink=(18, 18)):
    b = np.zeros((64, 64))
    b[source], b[sink] = 1, -1
    return b


@pytest.mark.parametrize("obstacle", [False, True])
def test_nothing_flows_into_the_sealed_half_of_an_insulated_box(gpu, obstacle):
    k = np.ones((64, 64))
    k[31:33] = 1e-10
    k[0, 0] = not obstacle

    x = gpu.solve(Grid(k.shape, boundary="neumann", conductivity=k), dipole((30, 5), (2, 50))).x

    assert np.abs(x[33:] - x[30].mean()).max() < 1e-5


@pytest.mark.parametrize("obstacle", [np.s_[0, 0], np.s_[:, 50]])
def test_obstacles_do_not_make_a_singular_region_a_sealed_one(gpu, obstacle):
    k = np.ones((64, 64))
    k[20:40, 20:40] = 1e-10
    k[obstacle] = 0
    grid = Grid(k.shape, boundary="neumann", conductivity=k)

    result = gpu.solve(grid, dipole(), method="bicgstab", rtol=1e-10, max_iterations=15)

    assert result.method == "bicgstab"
    assert gpu.solve(grid, dipole(), rtol=1e-10).iterations <= 15


@pytest.mark.parametrize("method", ["auto", "bicgstab"])
@pytest.mark.parametrize("background", [1e-8, 1e-10, 1e-12])
def test_the_only_island_of_an_insulated_box_is_solved_as_if_alone(gpu, method, background):
    island = np.s_[10:20, 10:20]
    k = np.full((64, 64), background)
    k[island] = 1
    grid = Grid(k.shape, boundary="neumann", conductivity=k)

    x = gpu.solve(grid, dipole(), method=method, rtol=1e-10, max_iterations=15).x[island]

    alone = gpu.solve(Grid(x.shape, boundary="neumann"), dipole()[island]).x
    assert np.abs(x - x.mean() - alone).max() < 1e-6
