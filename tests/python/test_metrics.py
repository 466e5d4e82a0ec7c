"""The metrics that tell an operator what the server is doing, and why it says no."""

import re
import socket
from pathlib import Path

import numpy as np
import pytest
from servers import REQUIRE_GPU, ROOT, wait_until

import headrace


def refusals(server):
    counts = re.findall(r'^headrace_refusals_total\{reason="(\w+)"\} (\S+)', server.metrics(), re.M)
    return {reason: float(count) for reason, count in counts if float(count) > 0}


def test_solves_are_counted_by_method_and_outcome_even_when_they_fail(start_server):
    server = start_server()
    gpu, grid = server.connect(), headrace.Grid((24, 24))

    solved = gpu.solve(grid, 1.0, method="gauss_seidel", omega=1.7)
    gpu.solve(grid, 1.0, sweeps=7)
    with pytest.raises(headrace.Error, match="max_iterations"):
        gpu.solve(grid, 1.0, method="gauss_seidel", max_iterations=3)
    with pytest.raises(headrace.Error):
        gpu.solve(grid, np.full((24, 24), np.nan), method="gauss_seidel")

    assert server.metric("headrace_solve_iterations_count") == 3
    for outcome, count in {
        "converged": solved.iterations,
        "sweeps": 7,
        "max_iterations": 3,
    }.items():
        labels = {"method": "gauss_seidel", "outcome": outcome}
        assert server.metric("headrace_solve_iterations_sum", **labels) == count


def test_a_request_that_could_never_fit_is_told_from_a_full_server(start_server):
    server = start_server("--host-memory", "32MiB", "--device-memory", "16MiB")
    gpu = server.connect()
    assert refusals(server) == {}

    with pytest.raises(headrace.Error, match="cannot help"):
        gpu.put(np.zeros(40 << 20, np.uint8), timeout=20)
    assert refusals(server).keys() == {"too_large"}

    held = []
    with pytest.raises(headrace.Error, match="can help"):
        held.extend(gpu.put(np.zeros(1 << 20, np.uint8)) for _ in range(64))
    assert refusals(server).keys() == {"too_large", "memory_full"}
    assert server.metric("headrace_stored_bytes") == len(held) << 20


def test_strangers_and_surplus_connections_are_counted(start_server, tmp_path):
    (tmp_path / "tokens").write_text("ann token-of-ann\n")
    server = start_server("--token-file", tmp_path / "tokens", "--max-connections", 2)
    with pytest.raises(headrace.Error):
        server.connect(token="wrong")
    assert refusals(server) == {"unauthenticated": 1}

    address = ("127.0.0.1", int(server.address.rpartition(":")[2]))
    connections = [socket.create_connection(address) for _ in range(3)]
    wait_until(lambda: "connections" in refusals(server))
    for connection in connections:
        connection.close()


def test_busy_time_is_the_time_that_steps_spent_on_streams(start_server):
    server = start_server()
    timing = server.connect().solve(headrace.Grid((256, 256)), 1.0, sweeps=300).timing

    busy = server.metric("headrace_stream_busy_seconds_total")
    assert timing.compute <= busy <= server.metric("headrace_request_duration_seconds_sum")


def test_the_resident_memory_is_the_kernels_figure(start_server):
    server = start_server()
    reported = server.metric("headrace_process_resident_memory_bytes")
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert reported == pytest.approx(1024 * int(re.search(r"VmRSS:\s*(\d+)", status)[1]), rel=0.2)


@pytest.mark.skipif(not REQUIRE_GPU, reason="needs HEADRACE_REQUIRE_GPU=1")
def test_the_gpus_sensors_are_in_base_units(server):
    def sensor(name):
        return server.metric(f"headrace_gpu_{name}", device="cuda:0")

    wait_until(lambda: sensor("memory_total_bytes"))
    assert 2**20 < sensor("memory_used_bytes") < sensor("memory_total_bytes")
    assert 5 < sensor("temperature_celsius") < 110
    assert 1 < sensor("power_watts") < 2 * sensor("power_limit_watts") < 5000
    assert 0 <= sensor("utilization_ratio") <= 1
    assert "\nheadrace_gpu_utilization_ratio{" in server.metrics()


def test_the_manual_lists_exactly_the_metrics_that_there_are(server, gpu):
    gpu.solve(headrace.Grid((4, 4)), 1.0)
    served = set(re.findall(r"^# TYPE headrace_(\w+)", server.metrics(), re.M))
    manual = (ROOT / "docs/metrics.md").read_text()
    listed = set(re.findall(r"^\| `headrace_(\w+)`", manual, re.M))
    assert served == {name for name in listed if REQUIRE_GPU or not name.startswith("gpu_")}
