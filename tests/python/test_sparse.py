"""Sparse solves as a user makes them, checked with SciPy."""

import csv
import re

import grpc
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st

import headrace

INVALID = grpc.StatusCode.INVALID_ARGUMENT
NO_SOLUTION = grpc.StatusCode.FAILED_PRECONDITION

SOLVABLE = [
    "494_bus",
    "LFAT5",
    "add32",
    "bcsstk03",
    "bfwa62",
    "cage5",
    "gr_30_30",
    "jpwh_991",
    "nos7",
    "sherman1",
]


def read(shared_data, name):
    return sp.csr_array(scipy.io.mmread(shared_data / "mtx" / f"{name}.mtx"))


def published(shared_data, name, column):
    with (shared_data / "mtx" / "PROPERTIES.tsv").open() as table:
        rows = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    return rows[f"{name}.mtx"][column]


def assert_solves(a, b, x):
    """By the default rule. The floor is doubled, since this check rounds too."""
    norm, diagonal = np.linalg.norm, a.diagonal()
    floor = np.finfo(float).eps * norm(abs(a) @ abs(x)) / norm(b)
    tolerance = min(max(1e-8, floor), 1e-6) + floor
    r = b - a @ x
    assert norm(r) <= tolerance * norm(b)
    assert norm(r / diagonal) <= tolerance * norm(b / diagonal)


def refusal(call):
    with pytest.raises(headrace.Error) as caught:
        call()
    return caught.value.code, str(caught.value)


def laplacian(side):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


@pytest.mark.parametrize("name", SOLVABLE)
def test_public_matrices_are_solved_by_default(gpu, shared_data, name):
    a = read(shared_data, name)
    randoms = np.random.default_rng(0).standard_normal((3, a.shape[0]))
    for b in (a @ np.ones(a.shape[0]), *randoms):
        solution = gpu.solve(a, b)
        assert solution.converged
        assert_solves(a, b, solution.x)


def test_a_negative_definite_matrix_goes_to_cg_with_its_own_right_side(gpu, shared_data):
    a = read(shared_data, "sherman1")
    b = scipy.io.mmread(shared_data / "mtx" / "sherman1_rhs1.mtx").ravel()
    solution = gpu.solve(a, b)
    assert solution.method == "cg"
    assert_solves(a, b, solution.x)


def serial_sweep_counts(a, b):
    """How many sweeps bring the plain residual to 1e-8, and how many the scaled one as well."""
    norm, diagonal = np.linalg.norm, a.diagonal()
    lower = scipy.sparse.linalg.splu(sp.tril(a, format="csc"), "NATURAL", diag_pivot_thresh=0)
    x, r, plain = np.zeros_like(b), b, None
    for sweeps in range(1, 20_000):
        x += lower.solve(r)
        r = b - a @ x
        if norm(r) <= 1e-8 * norm(b):
            plain = plain or sweeps
            if norm(r / diagonal) <= 1e-8 * norm(b / diagonal):
                break
    return plain, sweeps


@pytest.mark.parametrize("name", [*SOLVABLE, "jagmesh7"])
def test_natural_sweeps_take_the_known_counts(gpu, shared_data, name):
    """The known counts are for the plain residual alone, so they are read off the history."""
    a = read(shared_data, name)
    b = a @ np.ones(a.shape[0])
    options = {"method": "gauss_seidel", "ordering": "natural", "max_iterations": 20_000}
    solution = gpu.solve(a, b, rtol=1e-8, allow_unconverged=True, **options)
    history = np.asarray(solution.history)
    known = published(shared_data, name, "gs_sweeps_1e-8")
    if known == ">20000":
        assert solution.reason == "max_iterations"
        last = float(published(shared_data, name, "last_relres"))
        assert solution.residual == pytest.approx(last, rel=0.01)
    elif diverges := re.fullmatch(r"diverges\(>1e10 at (\d+)\)", known):
        assert solution.reason == "diverged"
        assert np.argmax(history > 1e10) == int(diverges[1])
    else:
        plain, both = serial_sweep_counts(a, b)
        assert plain == pytest.approx(int(known), rel=0.01)
        assert np.argmax(history <= 1e-8) == pytest.approx(int(known), rel=0.01)
        assert solution.iterations == pytest.approx(both, rel=0.01)


@pytest.mark.parametrize("name", ["494_bus", "LFAT5", "bcsstk03"])
def test_natural_cg_takes_the_known_counts(gpu, shared_data, name):
    a = read(shared_data, name)
    solution = gpu.solve(a, a @ np.ones(a.shape[0]), method="cg", ordering="natural")
    known = int(published(shared_data, name, "sgs_pcg_iters"))
    assert np.argmax(np.asarray(solution.history) <= 1e-8) == pytest.approx(known, rel=0.03)


def test_a_residual_that_rises_at_first_is_not_divergence(gpu, shared_data):
    a = read(shared_data, "nos7")
    options = {"method": "gauss_seidel", "ordering": "natural", "max_iterations": 2000}
    solution = gpu.solve(a, a @ np.ones(a.shape[0]), allow_unconverged=True, **options)
    assert solution.reason == "max_iterations"
    assert solution.residual > 1


@pytest.mark.parametrize(
    ("name", "method", "code", "cause"),
    [
        ("west0479", "auto", INVALID, "zero diagonal in row 0"),
        ("lp_share1b", "auto", INVALID, "117 x 253"),
        ("young1c", "auto", INVALID, "complex"),
        ("cage5", "cg", INVALID, "symmetric"),
        ("bfwa62", "gauss_seidel", NO_SOLUTION, "diverged"),
        ("jagmesh7", "gauss_seidel", NO_SOLUTION, "diverged"),
    ],
)
def test_what_cannot_be_solved_says_why(gpu, shared_data, name, method, code, cause):
    a = read(shared_data, name)
    actual, message = refusal(lambda: gpu.solve(a, np.ones(a.shape[0]), method=method))
    assert actual == code
    assert cause in message


def test_an_indefinite_matrix_is_never_passed_off_as_solved(gpu, shared_data):
    a = read(shared_data, "jagmesh7")
    b = np.random.default_rng(0).standard_normal(a.shape[0])
    solution = gpu.solve(a, b, allow_unconverged=True)
    assert solution.converged == (np.linalg.norm(b - a @ solution.x) <= 1e-8 * np.linalg.norm(b))


@given(
    size=st.integers(1, 60),
    seed=st.integers(0, 1000),
    symmetric=st.booleans(),
    sign=st.sampled_from([1, -1]),
    method=st.sampled_from(["auto", "gauss_seidel", "bicgstab"]),
    ordering=st.sampled_from(["multicolor", "natural"]),
    value_type=st.sampled_from([np.float64, np.float32, np.int32]),
    index_type=st.sampled_from([np.int32, np.int64]),
)
def test_dominant_matrices_agree_with_a_direct_solver(
    gpu, size, seed, symmetric, sign, method, ordering, value_type, index_type
):
    random = np.random.default_rng(seed)
    dense = random.uniform(-9, 9, (size, size)) * (random.random((size, size)) < 0.15)
    dense = dense + dense.T if symmetric else dense
    np.fill_diagonal(dense, sign * (abs(dense).sum(axis=1) + 2))
    a = sp.csr_array(dense.astype(value_type))
    a.indices, a.indptr = a.indices.astype(index_type), a.indptr.astype(index_type)
    b, x0 = random.standard_normal((2, size)), random.standard_normal(size)

    x = gpu.solve(a, b, x0, method=method, ordering=ordering, rtol=1e-11).x

    np.testing.assert_allclose(x, np.linalg.solve(a.toarray().astype(float), b.T).T, atol=1e-9)
    np.testing.assert_allclose(gpu.apply(a, x), b, atol=1e-9)


def test_a_float32_result_is_the_float64_one_rounded(gpu):
    a, b = gpu.put(laplacian(70)), np.ones(4900, np.float32)
    x = gpu.solve(a, b).x
    assert x.dtype == np.float32
    np.testing.assert_array_equal(x, gpu.solve(a, b.astype(float)).x.astype(np.float32))


def test_a_solution_as_x0_needs_no_iteration_and_zero_gives_zero(gpu):
    a = laplacian(20)
    assert gpu.solve(a, 1.0, gpu.solve(a, 1.0).x).iterations == 0
    assert not gpu.solve(a, 0.0, np.ones(400)).x.any()


def test_atol_ends_a_solve_early(gpu):
    a, b = laplacian(40), np.full(1600, 1e6)
    residual = np.linalg.norm(b - a @ gpu.solve(a, b, atol=1e3).x)
    assert 1e2 < residual <= 1e3


def test_a_singular_matrix_is_solved_only_if_b_is_in_its_range(gpu):
    a = laplacian(20)
    a -= sp.diags_array(a.sum(axis=1))
    b = np.random.default_rng(0).standard_normal(400)
    assert_solves(a, b - b.mean(), gpu.solve(a, b - b.mean()).x)
    code, message = refusal(lambda: gpu.solve(a, b + 1))
    assert code == NO_SOLUTION
    assert "singular" in message


@pytest.mark.parametrize(
    ("rows", "b"),
    [
        ([[6, -3, -3], [-3, 5, -2], [-2, 0, 2]], [-3, -3, 2]),
        ([[-2, -2, -2], [-1, -4, -1], [3, 0, 3]], [0, -1, 0]),
    ],
)
def test_a_residual_that_rounds_to_nothing_is_no_convergence(gpu, rows, b):
    code, message = refusal(lambda: gpu.solve(sp.csr_array(rows), b))
    assert code == NO_SOLUTION
    assert "singular" in message


def test_no_small_graph_has_a_solution_for_b_outside_its_range(gpu):
    random = np.random.default_rng(0)
    for _ in range(200):
        links = random.integers(1, 4, (3, 3))
        a, b = np.diag(links.sum(axis=1)) - links, random.integers(-3, 4, 3).astype(float)
        solvable = np.linalg.matrix_rank(np.c_[a, b]) == 2
        assert gpu.solve(sp.csr_array(a), b, allow_unconverged=True).converged == solvable


@pytest.mark.parametrize(
    ("rows", "x"),
    [([[1, -1e10], [0, 1]], [1e10 + 1, 1]), ([[1e10 + 1, -1e10], [-1e10, 1e10 + 1]], [1, 1])],
)
def test_a_good_solution_counts_however_much_cancels(gpu, rows, x):
    np.testing.assert_allclose(gpu.solve(sp.csr_array(rows), [1, 1]).x, x, rtol=1e-6)


def test_a_free_beam_is_found_singular(gpu):
    steps = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(599, 600))
    beam = steps.T @ steps @ steps.T @ steps
    assert "singular" in refusal(lambda: gpu.solve(beam, np.random.default_rng(0).random(600)))[1]


def test_auto_keeps_what_cg_has_gained_on_a_definite_matrix(gpu):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(800, 800))
    beam, b = (line @ line).tocsc(), np.ones(800)

    solution = gpu.solve(beam, b, rtol=1e-4, allow_unconverged=True)

    assert solution.reason == "max_iterations"
    np.testing.assert_allclose(solution.x, scipy.sparse.linalg.spsolve(beam, b), rtol=1e-2)


def test_a_wide_diagonal_is_solved_and_one_beyond_float64_refused(gpu):
    wide = laplacian(5) + sp.diags_array(1e100 * np.eye(25)[0])
    np.testing.assert_allclose(gpu.solve(wide, wide @ np.ones(25)).x, 1, rtol=1e-6)
    code, message = refusal(lambda: gpu.solve(sp.diags_array([1e-170, 1e170]), [1e-170, 1e170]))
    assert code == INVALID
    assert "from 1e-170 to 1e+170" in message


def test_convection_that_sweeps_cannot_solve_goes_to_bicgstab(gpu):
    drift = sp.diags_array([-1.6, 1.6], offsets=[-1, 1], shape=(40, 40))
    a, b = laplacian(40) + sp.kronsum(drift, drift), np.ones(1600)
    solution = gpu.solve(a, b)
    assert solution.method == "bicgstab"
    assert_solves(a, b, solution.x)


def convection(size, peclet):
    bands = [-1.0 - peclet, 2.0, -1.0 + peclet]
    return sp.diags_array(bands, offsets=[-1, 0, 1], shape=(size, size))


def saddle_point():
    constraints = sp.eye_array(100, 400) - sp.eye_array(100, 400, k=207)
    stiffness = laplacian(20) + sp.eye_array(400)
    return sp.block_array([[stiffness, constraints.T], [constraints, -1e-6 * sp.eye_array(100)]])


@pytest.mark.parametrize("ordering", ["multicolor", "natural"])
@pytest.mark.parametrize(
    "a",
    [
        convection(1000, 3),
        1e150 * convection(1000, 3),
        convection(400, 30),
        sp.kronsum(convection(40, 30), convection(40, 3)),
        laplacian(20) - 3.9 * sp.eye_array(400),
        saddle_point(),
    ],
    ids=["convection", "huge", "strong convection", "2D convection", "Helmholtz", "saddle point"],
)
def test_auto_solves_systems_on_which_sweeps_are_unstable(gpu, a, ordering):
    b = np.random.default_rng(0).standard_normal(a.shape[0])
    solution = gpu.solve(a, b, ordering=ordering)
    assert np.linalg.norm(b - a @ solution.x) <= 1.01e-8 * np.linalg.norm(b)
    assert len(solution.history) == solution.iterations + 1


def test_an_empty_matrix_has_an_empty_solution(gpu):
    assert gpu.solve(sp.csr_array((0, 0)), np.zeros(0)).x.shape == (0,)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"b": np.ones(5)}, "b has shape (5,); expected (4,)"),
        ({"b": np.array([1, np.inf, 1, 1])}, "NaN or an infinity"),
        ({"b": 1.0, "project": True}, "project is for grids"),
        ({"b": 1.0, "boundary_values": [(1.0, 2.0)]}, "no walls"),
    ],
)
def test_bad_arguments_are_named(gpu, options, cause):
    code, message = refusal(lambda: gpu.solve(laplacian(2), **options))
    assert code == INVALID
    assert cause in message


def test_a_solution_too_large_for_its_dtype_is_no_success(gpu):
    for scale, b in ((1e-10, np.full(2, 1e30, np.float32)), (1e-100, np.full(2, 1e300))):
        with pytest.raises(headrace.Error, match="too large for b's dtype"):
            gpu.solve(sp.identity(2) * scale, b)


def test_rows_of_very_different_sizes_are_not_taken_for_divergence(gpu):
    chain = sp.diags([-1e11, 2e11, -1e11], [-1, 0, 1], (20, 20)).tolil()
    chain[0, :2] = [1, 0]
    x = gpu.solve(chain, np.eye(20)[0], rtol=1e-2).x
    np.testing.assert_allclose(x, np.arange(20, 0, -1) / 20, atol=1e-6)
