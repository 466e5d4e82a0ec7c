"""Each operation, once, through the package."""

import numpy as np
import pytest
import scipy.sparse.linalg

import headrace


def test_im2col_gives_the_patches(gpu):
    patches = gpu.im2col(np.arange(18).reshape(1, 2, 3, 3), kernel=2, layout="rows")

    assert patches[0, 0].tolist() == [0, 1, 3, 4, 9, 10, 12, 13]
    assert gpu.last_call.batch_size == 1
    assert gpu.last_call.device == gpu.info().devices[0].name


def test_solve_inverts_the_laplacian(gpu):
    x = np.random.default_rng(0).random((9, 7))
    laplacian = scipy.sparse.linalg.LaplacianNd(x.shape, boundary_conditions="dirichlet")
    b = -(laplacian @ x.ravel()).reshape(x.shape)

    solution = gpu.solve(gpu.put(headrace.Grid(x.shape)), b, progress=lambda *_: None)

    assert solution.converged
    np.testing.assert_allclose(solution.x, x, atol=1e-6)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_a_matrix_may_have_any_format_and_integer_values(gpu, form):
    a = scipy.sparse.coo_matrix([[4, -1, 0], [-2, 4, -1], [0, -2, 4]]).asformat(form)

    assert gpu.apply(a, [1, 2, 3]).tolist() == [2, 3, 8]
    np.testing.assert_allclose(gpu.solve(gpu.put(a), [2, 3, 8]).x, [1, 2, 3], rtol=1e-6)


def test_any_array_of_a_grid_may_be_stored(gpu):
    walls = [
        ("neumann", headrace.Neumann()),
        (headrace.Dirichlet(gpu.put([4.0, 4.0])), "dirichlet"),
    ]
    grid = headrace.Grid((2, 3), boundary=walls, conductivity=gpu.put(np.ones((2, 3))))

    own = gpu.solve(grid, 0, keep=True)
    replaced = gpu.solve(grid, 0, own.x, boundary_values=[None, (None, [8, 8])])

    np.testing.assert_allclose(own.x.numpy(), [[3, 2, 1]] * 2, rtol=1e-6)
    np.testing.assert_allclose(replaced.x, [[5, 6, 7]] * 2, rtol=1e-6)
