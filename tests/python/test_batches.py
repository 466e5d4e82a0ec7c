"""Many steps in one Run call."""

import numpy as np
import PIL.Image
import pytest
from servers import REQUIRE_GPU, fails_with, wait_until

import headrace

MIB = 1 << 20
LAPLACIAN = "4 * p[:, 4] - p[:, 1] - p[:, 3] - p[:, 5] - p[:, 7]"


def recover(batch, image):
    """Unfolds the image, takes its Laplacian, and solves for the image again."""
    patches = batch.im2col(image[None, None], kernel=3, padding=1)
    laplacian = batch.gather(LAPLACIAN, {"p": patches})
    solution = batch.solve(headrace.Grid(image.shape), laplacian.reshape(image.shape))
    batch.fetch(solution)
    return solution


def test_a_photograph_is_recovered_from_its_laplacian(gpu, shared_data):
    photograph = np.asarray(PIL.Image.open(shared_data / "images/camera.png"), np.float64)
    with gpu.batch() as batch:
        solution = recover(batch, photograph)

    assert solution.result().converged
    np.testing.assert_array_equal(solution.result().x.round(), photograph)


@pytest.mark.skipif(not REQUIRE_GPU, reason="needs HEADRACE_REQUIRE_GPU=1")
def test_a_chain_moves_only_its_input_and_its_result_over_pcie(start_server):
    server = start_server()
    image = np.random.default_rng(0).random((600, 500))
    with server.connect().batch() as batch:
        solution = recover(batch, image)

    np.testing.assert_allclose(solution.result().x, image, atol=1e-3)
    for direction in ("to_device", "to_host"):
        copied = server.metric("headrace_copied_bytes_total", direction=direction)
        assert image.nbytes <= copied < 1.05 * image.nbytes


def test_only_what_is_fetched_or_kept_leaves_the_call(gpu):
    with gpu.batch() as batch:
        hidden = batch.gather("a * 2", {"a": gpu.put([1, 2, 3, 4])})
        fetched = batch.gather("h + 1", {"h": hidden.reshape(2, -1)})
        kept = batch.gather("f[1]", {"f": fetched}, keep=True)
        batch.fetch(fetched)
        with fails_with("FAILED_PRECONDITION", "has not run"):
            fetched.result()

    assert fetched.result().tolist() == [[3, 5], [7, 9]]
    assert fetched.reshape(-1).result().tolist() == [3, 5, 7, 9]
    assert kept.result().numpy().tolist() == [7, 9]
    assert gpu.gather("k + f[0]", {"k": kept, "f": fetched}).tolist() == [10, 14]
    with fails_with("FAILED_PRECONDITION", "neither fetched nor kept"):
        hidden.result()
    with fails_with("INVALID_ARGUMENT", "outside its batch"):
        gpu.gather("h", {"h": hidden})
    with fails_with("FAILED_PRECONDITION", "has ended"):
        batch.gather("1")


def test_an_expression_with_several_results_gives_a_tuple(gpu):
    text = """
        d = a * 2  # , not a result
        (d + 1,
         minimum(d, 3))
    """
    with gpu.batch() as batch:
        first, second = batch.gather(text, {"a": [1, 2]})
        difference = batch.gather("f - s", {"f": first, "s": second})
        batch.fetch((first, second), difference)

    assert [step.result().tolist() for step in (first, second, difference)] == [
        [3, 5],
        [2, 3],
        [1, 2],
    ]
    assert [result.tolist() for result in gpu.gather(text, {"a": [1, 2]})] == [[3, 5], [2, 3]]


def test_independent_steps_share_launches(gpu):
    with gpu.batch() as batch:
        steps = [batch.gather("a * s", {"a": [1.0, 2.0], "s": float(s)}) for s in range(200)]
        batch.fetch(steps)

    assert [step.result()[1] for step in steps] == list(range(0, 400, 2))
    assert max(step.call.batch_size for step in steps) > 10


def test_intermediates_are_released_after_their_last_use(start_server):
    gpu = start_server("--device-memory", "16MiB").connect()
    with gpu.batch() as batch:
        value = np.zeros(MIB // 8)
        for _ in range(64):
            value = batch.gather("v + 1", {"v": value})
        batch.fetch(value)

    assert np.all(value.result() == 64)


def test_a_failed_step_is_named_and_nothing_is_kept(start_server):
    server = start_server()
    with fails_with("OUT_OF_RANGE", "step 1"), server.connect().batch() as batch:
        kept = batch.gather("a + 1", {"a": [1, 2]}, keep=True)
        batch.fetch(batch.gather("k[i]", {"k": kept, "i": [5]}))

    assert server.metric("headrace_stored_ids") == 0
    wait_until(lambda: server.metric("headrace_memory_used_bytes") == 0)


def test_an_exception_in_the_block_sends_nothing(gpu):
    with fails_with("INVALID_ARGUMENT", "progress"), gpu.batch() as batch:
        step = batch.gather("1 + 1", keep=True)
        batch.solve(headrace.Grid((2, 2)), 1, progress=print)

    with fails_with("FAILED_PRECONDITION", "has not run"):
        step.result()


def test_a_steps_timeout_holds_for_its_batch(gpu):
    with fails_with("DEADLINE_EXCEEDED"), gpu.batch() as batch:
        batch.fetch(batch.solve(headrace.Grid((64, 64)), 1, sweeps=2**60, timeout=0.05))
