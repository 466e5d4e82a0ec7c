"""Each operation, once, through the package."""

import numpy as np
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


def test_steps_feed_later_steps(gpu):
    a = np.arange(3e6)
    with gpu.batch() as batch:
        doubled = batch.gather("a * 2", {"a": a})
        last = batch.gather("d[i]", {"d": doubled.reshape(-1, 3), "i": [-1]}, keep=True)
        batch.fetch(doubled)

    np.testing.assert_array_equal(doubled.result(), a * 2)
    np.testing.assert_array_equal(last.result().numpy(), [a[-3:] * 2])
