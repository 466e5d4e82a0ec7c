"""What --host-memory counts, and who gets the last of it."""

import grpc
import numpy as np
import pytest
from servers import fails_with, wait_until

from headrace.v1 import service_pb2, solve_pb2

MIB = 1 << 20


@pytest.fixture
def small_server(start_server):
    return start_server("--devices", "cpu", "--host-memory", "64MiB")


def gather_step(expression, x, **rest):
    arguments = [{"name": "x", "tensor": {"id": x.id}}]
    return {"gather_transform": {"expression": expression, "arguments": arguments, **rest}}


def test_long_plans_count(small_server):
    x = small_server.connect().put([1.0])
    long = ("a = a" + " * x + a" * 45 + "\n") * 20
    steps = [gather_step(f"a = x + {i}\n{long}a", x) for i in range(500)]
    before = small_server.peak_bytes()

    with fails_with("RESOURCE_EXHAUSTED", "host memory"):
        small_server.raw("Run")(service_pb2.RunRequest(steps=steps))
    assert small_server.peak_bytes() - before < 80 * MIB


def test_the_ids_of_tiny_results_count(small_server):
    x = small_server.connect().put([1.0])
    request = service_pb2.RunRequest(steps=[gather_step("x", x, delivery={"keep": True})] * 1000)
    run, before = small_server.raw("Run"), small_server.peak_bytes()

    def fill():
        for _ in range(300):
            run(request)

    with fails_with("RESOURCE_EXHAUSTED", "host memory"):
        fill()
    # Beside the budget, each of the three short streams keeps up to 6 MiB of packing blocks.
    assert small_server.peak_bytes() - before < 86 * MIB


def test_a_flood_leaves_room_for_others_beside_stored_data(small_server):
    light, solve = small_server.connect(), small_server.raw("Solve")
    flood = []

    def all_have_arrived():
        refused = sum(call.done() for call in flood)
        return refused + small_server.metric("headrace_calls_in_flight") == len(flood)

    with light.put(np.zeros(24 * MIB, np.uint8)):
        for side in (200, 50):
            endless = {"a": {"grid": {"shape": [side, side]}}, "b": {"constant": 1}}
            request = solve_pb2.SolveRequest(**endless, sweeps=10**18)
            flood += [solve.future(request, timeout=60) for _ in range(60)]
            wait_until(all_have_arrived)

        assert light.gather("x + 1", {"x": np.ones(1 << 17)}, timeout=10).sum() == 1 << 18
        assert light.put([1, 2, 3], timeout=10).size == 3
    for call in flood:
        call.cancel()


def test_a_device_with_room_keeps_results_beside_a_full_host(start_server):
    server = start_server("--devices", "cpu", "--host-memory", "32MiB", "--device-memory", "16MiB")
    gpu = server.connect()
    with gpu.put(np.zeros(30 * MIB - 2048, np.uint8)):
        x = gpu.put([1.0])
        steps = [gather_step("x + 1", x, delivery={"keep": True})] * 200
        server.raw("Run")(service_pb2.RunRequest(steps=steps))
        assert server.metric("headrace_stored_ids") == 202


def test_a_refused_store_is_told_its_own_size_and_to_come_back(small_server):
    with small_server.connect().put(np.zeros(60 * MIB - 2048, np.uint8)):
        request = service_pb2.StoreOperatorRequest(a={"grid": {"shape": [4, 4]}})
        with pytest.raises(grpc.RpcError) as caught:
            small_server.raw("StoreOperator")(request)

    assert "this needs 4.25 KiB" in caught.value.details()
    assert "grpc-retry-pushback-ms" in dict(caught.value.trailing_metadata())
