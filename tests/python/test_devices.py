"""Several devices in one server, as two logical devices on the same hardware."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from servers import BIN, REQUIRE_GPU, wait_until

import headrace

FIRST = "cuda:0" if REQUIRE_GPU else "cpu"
SECOND = f"{FIRST}#2"


@pytest.fixture
def pair(start_server):
    return start_server("--devices", f"{FIRST},{FIRST}", "--device-memory", "256MiB")


def used_bytes(gpu):
    return [device.memory_used_bytes for device in gpu.info().devices]


def test_a_step_goes_to_its_data_and_data_that_is_apart_comes_together(pair):
    gpu = pair.connect()
    assert [device.name for device in gpu.info().devices] == [FIRST, SECOND]
    x, y = np.arange(1000.0), np.arange(5000.0) ** 2
    small, large = gpu.put(x), gpu.put(y)  # Each goes where there is most room.

    for stored, array, device in [(small, x, FIRST), (large, y, SECOND)] * 2:
        np.testing.assert_array_equal(gpu.gather("a + 1", {"a": stored}), array + 1)
        assert gpu.last_call.device == device

    both = gpu.gather("a + b[i]", {"a": small, "b": large, "i": np.arange(1000)})
    np.testing.assert_array_equal(both, x + y[:1000])
    assert gpu.last_call.device == SECOND
    np.testing.assert_array_equal(small.numpy(), x)
    wait_until(lambda: used_bytes(gpu)[0] == 0)
    assert used_bytes(gpu)[1] >= x.nbytes + y.nbytes


def test_a_step_without_stored_data_avoids_the_busy_device(pair):
    gpu = pair.connect()
    b = gpu.put(np.ones((256, 256)))
    on_second = gpu.put(np.zeros(64 << 20, np.uint8))  # So that free memory favours the first.
    devices = []

    def look(iterations, residual):
        gpu.gather("a + 1", {"a": [1]})
        devices.append(gpu.last_call.device)
        if SECOND in devices:
            raise StopIteration

    with pytest.raises(StopIteration):
        gpu.solve(headrace.Grid((256, 256)), b, sweeps=10**9, progress=look, timeout=20)
    on_second.free()


def test_calls_that_pull_shared_data_to_and_fro_all_get_the_right_answer(pair):
    gpu = pair.connect()
    anchors = [gpu.put(np.full((64, 64), value)) for value in (1.0, 2.0)]
    shared = gpu.put(np.arange(64.0))
    grid = gpu.put(headrace.Grid((64, 64)))
    solutions = [gpu.solve(grid, anchor).x for anchor in anchors]

    def work(number):
        anchor, devices = anchors[number % 2], set()
        for _ in range(10):
            product = gpu.gather("a * s", {"a": anchor, "s": shared})
            np.testing.assert_array_equal(product[-1], (1 + number % 2) * np.arange(64.0))
            np.testing.assert_array_equal(shared.numpy(), np.arange(64.0))
            devices.add(gpu.last_call.device)
        np.testing.assert_array_equal(gpu.solve(grid, anchor).x, solutions[number % 2])
        return devices

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [{FIRST}, {SECOND}] * 2
    for stored in (*anchors, shared, grid):
        stored.free()
    wait_until(lambda: used_bytes(gpu) == [0, 0])


@pytest.mark.parametrize("devices", ["cpu,", "auto,cpu", ",".join(["cpu"] * 65)])
def test_a_bad_list_is_refused(devices):
    server = subprocess.run(
        [BIN / "headrace-server", "--devices", devices], capture_output=True, text=True, timeout=30
    )
    assert server.returncode == 1
    assert "--devices has" in server.stderr
