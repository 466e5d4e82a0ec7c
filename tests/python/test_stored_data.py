"""Stored tensors: their lives, their leases, and full memory."""

import gc
import time

import numpy as np
import pytest
from servers import REQUIRE_GPU, fails_with, python, wait_until

import headrace

MIB = 1 << 20
needs_gpu = pytest.mark.skipif(not REQUIRE_GPU, reason="needs HEADRACE_REQUIRE_GPU=1")


def block(number, size=MIB):
    return np.arange(size // 8) + number


def fill(gpu):
    """Stores blocks until the server refuses one."""
    stored = []
    with fails_with("RESOURCE_EXHAUSTED", "memory"):
        for number in range(1000):
            stored.append(gpu.put(block(number), timeout=0.5))
    return stored


def test_a_kept_result_feeds_the_next_call(gpu):
    image = gpu.put(np.arange(4, dtype=np.int16)).reshape(1, 1, -1)
    patches = gpu.im2col(image, 3, keep=True)

    assert (patches.shape, patches.dtype, patches.nbytes) == ((1, 3, 2), np.int16, 12)
    assert gpu.gather("p[2]", {"p": patches.reshape((3, 2))}).tolist() == [2, 3]
    assert np.asarray(patches.reshape(-1)).tolist() == [0, 1, 1, 2, 2, 3]


def test_data_goes_with_free_its_last_handle_or_its_connection(start_server):
    server = start_server()
    gpu = headrace.connect(server.address)
    freed, dropped, closed = (gpu.put(block(i)) for i in range(3))
    view = dropped.reshape(2, -1)

    freed.free()
    freed.free()
    del dropped
    with fails_with("NOT_FOUND", "freed"):
        gpu.gather("a", {"a": freed})
    assert view.numpy()[0, 0] == 1
    assert server.metric("headrace_stored_ids") == 2

    del view
    wait_until(lambda: server.metric("headrace_stored_ids") == 1)
    gpu.close()
    assert server.metric("headrace_stored_ids") == 0
    with fails_with("FAILED_PRECONDITION", "closed"):
        closed.numpy()


def test_small_results_that_are_dropped_are_freed_together(start_server):
    server = start_server()
    gpu = server.connect()
    kept = [gpu.gather("1", keep=True) for _ in range(100)]
    while kept:
        kept.pop()
        time.sleep(0)  # Lets the thread that frees them run.

    wait_until(lambda: server.metric("headrace_stored_ids") == 0)
    assert server.metric("headrace_request_duration_seconds_count", op="free") < 25


def test_a_handle_keeps_an_unnamed_connection_open(start_server):
    server = start_server()
    stored = headrace.connect(server.address).put([7])
    gc.collect()
    assert stored.numpy() == [7]

    del stored
    wait_until(lambda: server.metric("headrace_stored_ids") == 0)


def test_a_lease_is_renewed_while_its_client_lives_and_no_longer(start_server):
    server = start_server("--lease-seconds", 0.6)
    mine = server.connect().put([1])
    vanishes = (
        f"import headrace, os; x = headrace.connect({server.address!r}).put([2]); os._exit(0)"
    )
    assert python("-c", vanishes).wait() == 0

    wait_until(lambda: server.metric("headrace_stored_ids") == 1)
    time.sleep(0.8)
    assert mine.numpy() == [1]
    assert server.metric("headrace_request_duration_seconds_count", op="free") == 0


def test_an_id_from_before_a_restart_says_so(start_server):
    first = start_server()
    gpu = first.connect()
    stored = gpu.put([1])
    first.kill()
    with fails_with("UNAVAILABLE", first.address):
        gpu.info()
    start_server("--listen", first.address)

    with fails_with("NOT_FOUND", "restart"):
        stored.numpy()


def test_freeing_what_a_solve_uses_is_safe(gpu):
    grid, b = gpu.put(headrace.Grid((200, 200))), gpu.put(np.ones((200, 200)))
    sweeps = 30_000 if REQUIRE_GPU else 1000
    expected = gpu.solve(grid, b, sweeps=sweeps).x
    overwritten = []

    def free_and_overwrite(*_):
        grid.free()
        b.free()
        overwritten.append(gpu.put(np.full((200, 200), np.nan)))

    x = gpu.solve(grid, b, sweeps=sweeps, progress=free_and_overwrite).x

    assert overwritten
    np.testing.assert_array_equal(x, expected)


def test_a_full_server_refuses_a_store_and_loses_nothing(start_server):
    flags = ("--host-memory", "24MiB", *(("--device-memory", "16MiB") if REQUIRE_GPU else ()))
    gpu = start_server(*flags).connect()
    stored = fill(gpu)

    assert len(stored) > (24 if REQUIRE_GPU else 16)
    for number, tensor in enumerate(stored):
        np.testing.assert_array_equal(tensor.numpy(), block(number))
    del tensor, stored[-8:]
    assert gpu.gather("a + 1", {"a": stored[0]}, keep=True).numpy()[0] == 1


def test_twice_the_device_memory_is_stored_and_read_back(start_server):
    server = start_server("--device-memory", "32MiB")
    gpu = server.connect()
    stored = [gpu.put(block(number, 4 * MIB)) for number in range(8)]
    stored += [gpu.gather("a + 8", {"a": tensor}, keep=True) for tensor in stored]

    for number, tensor in enumerate(stored):
        assert gpu.gather("a[-1]", {"a": tensor}) == block(number, 4 * MIB)[-1]
    for number, tensor in enumerate(stored):
        np.testing.assert_array_equal(tensor.numpy(), block(number, 4 * MIB))
    assert server.metric("headrace_spilled_bytes_total") >= 32 * MIB
    assert gpu.info().devices[0].memory_used_bytes <= 32 * MIB


@needs_gpu
def test_three_gibibytes_go_in_and_come_back(start_server):
    server = start_server()
    array = np.arange(3 << 28, dtype=np.uint32)

    result = server.connect().gather("a + 1", {"a": array})

    array += 1
    assert np.array_equal(result, array)
    assert server.metric("headrace_stored_ids") == 0
