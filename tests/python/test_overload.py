"""Floods, stalls, oversized requests and the drain."""

import json
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from servers import BIN, fails_with, python, wait_until

import headrace
from headrace.v1 import service_pb2, solve_pb2, tensor_pb2

ENDLESS = solve_pb2.SolveRequest(a={"grid": {"shape": [64, 64]}}, b={"constant": 1}, sweeps=10**18)


def health(server):
    with grpc.insecure_channel(server.address) as channel:
        reply = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=10)
    return {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}[reply]


def silence(released):
    released.wait(30)
    yield from ()


def memory_is_free(server):
    return server.metric("headrace_memory_used_bytes") == 0


def test_a_flood_is_refused_with_a_hint_while_others_are_served(start_server):
    server = start_server()
    light = server.connect()
    stored = light.put(np.arange(4))
    solve = server.raw("Solve")
    flood = []

    def send_more():
        flood.extend(solve.future(ENDLESS, timeout=60) for _ in range(4))
        return next((call for call in flood if call.done()), None)

    refused = wait_until(send_more)

    assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert 0 < int(dict(refused.trailing_metadata())["grpc-retry-pushback-ms"]) < 1000
    assert health(server) == "SERVING"
    assert light.gather("x * 2", {"x": stored}, timeout=20).tolist() == [0, 2, 4, 6]
    stored.free()
    for call in flood:
        call.cancel()
    wait_until(lambda: memory_is_free(server))


def test_callers_that_together_need_too_much_memory_are_all_served_in_the_end(start_server):
    server = start_server("--host-memory", "8MiB")
    gpu, x = server.connect(), np.arange(100_000, dtype=np.float32)
    with ThreadPoolExecutor(16) as pool:
        for i, y in enumerate(pool.map(lambda i: gpu.gather("x + i", {"x": x, "i": i}), range(64))):
            np.testing.assert_array_equal(y, x + i)


def test_uploads_that_find_memory_full_wait_their_turn(start_server):
    gpu = start_server("--host-memory", "64MiB", "--device-memory", "64MiB").connect()
    x = np.arange(1 << 20)

    def round_trip(_):
        with gpu.put(np.tile(x, 5)) as stored:
            return (stored.numpy().reshape(5, -1) == x).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(8)))


def test_what_can_never_fit_is_told_so_and_leaves_the_budget_as_it_was(start_server):
    server = start_server("--device-memory", "3MiB")
    gpu = server.connect()
    with gpu.put(np.zeros(1 << 18)) as a, gpu.put(np.zeros(1 << 18)) as b:  # noqa: SIM117
        with pytest.raises(headrace.Error, match="a retry cannot help"):
            gpu.gather("a[0] + b[0]", {"a": a, "b": b})

    def vast_run():
        with gpu.batch() as batch:
            x = batch.im2col(np.ones((1, 1, 1, 1)), 1, padding=((0, 2**22 - 1),) * 2)
            for _ in range(2000):
                batch.solve(headrace.Grid((1, 1)), x.reshape(-1, 1, 1), method="bicgstab")

    with pytest.raises(headrace.Error, match="limit"):
        vast_run()
    wait_until(lambda: memory_is_free(server))


def test_a_tiny_request_for_huge_work_ends(start_server):
    gpu = start_server("--time-limit-seconds", "0.2").connect()
    assert gpu.info().limits["call_seconds"] == 1
    with pytest.raises(headrace.Error, match="time limit"):
        gpu.solve(headrace.Grid((64, 64)), 1.0, sweeps=10**18)
    with pytest.raises(headrace.Error, match="a retry cannot help"):
        gpu.solve(headrace.Grid((40_000, 40_000)), 1.0, keep=True)
    line = np.zeros(10**4, np.uint8)
    cube = {"a": line, "b": line.reshape(-1, 1), "c": line.reshape(-1, 1, 1)}
    with pytest.raises(headrace.Error, match="limit"):
        gpu.gather("a + b + c", cube, keep=True)


def test_a_stalled_upload_and_a_stopped_reader_are_dropped(start_server):
    server = start_server("--stall-seconds", "0.2")
    stored = server.connect().put(np.zeros(64 << 20, np.uint8))
    reader = server.raw("Download", "unary_stream")(service_pb2.DownloadRequest(id=stored.id))
    next(reader)
    stored.free()
    released = threading.Event()

    def stalling():
        header = {"dtype": tensor_pb2.DTYPE_UINT8, "shape": [1 << 20]}
        yield service_pb2.UploadRequest(header=header, data=b"start")
        for _ in range(600):  # A trickle is a stall too.
            if released.wait(0.05):
                return
            yield service_pb2.UploadRequest(data=b".")

    upload = server.raw("Upload", "stream_unary").future(stalling())

    assert upload.exception(timeout=20).code() == grpc.StatusCode.CANCELLED
    released.set()
    wait_until(lambda: memory_is_free(server))


def test_requests_wait_in_the_client_behind_ones_that_stall_until_those_are_dropped(start_server):
    server = start_server("--stall-seconds", "0.2", "--time-limit-seconds", "3")
    run = server.raw("Run", "stream_unary")
    large = service_pb2.RunRequest(steps=[{"im2col": {"x": {"data": bytes(2 << 20)}}}])
    released = threading.Event()

    def resident():
        return server.metric("headrace_process_resident_memory_bytes")

    run(iter([service_pb2.RunRequest()]))  # Once connected, calls leave in order.
    before = resident()
    stalled = [run.future(silence(released)) for _ in range(4)]
    waiting = [run.future(iter([large])) for _ in range(64)]

    with pytest.raises(grpc.FutureTimeoutError):
        waiting[0].exception(timeout=1)
    assert resident() - before < 32 << 20
    assert server.connect().gather("x + 1", {"x": [1]}) == [2]
    assert stalled[0].exception(timeout=20).code() == grpc.StatusCode.CANCELLED
    released.set()
    wait_until(lambda: all(call.done() for call in waiting))


def test_programs_that_take_long_to_plan_hold_up_nobody(start_server):
    server = start_server()
    gpu, run = server.connect(), server.raw("Run")
    stored = {"name": "x", "tensor": {"id": (x := gpu.put([1.0])).id}}
    steps = [
        {"gather_transform": {"expression": "x + " * 150 + str(i), "arguments": [stored]}}
        for i in range(4000)
    ]
    # The last step is wrong, so the answer comes as soon as the rest is planned.
    programs = [run.future(service_pb2.RunRequest(steps=[*steps, {}])) for _ in range(2)]

    wait_until(lambda: server.metric("headrace_calls_in_flight") == 2)
    assert gpu.gather("x + 1", {"x": x}) == [2]
    programs[0].cancel()
    assert "step 4000" in programs[1].exception(timeout=60).details()
    x.free()
    wait_until(lambda: memory_is_free(server))


def test_unread_replies_are_bounded(start_server):
    server = start_server()
    stored = server.connect().put(np.zeros(64 << 20, np.uint8))
    download = server.raw("Download", "unary_stream")
    readers = [download(service_pb2.DownloadRequest(id=stored.id), timeout=60) for _ in range(16)]
    for reader in readers:
        next(reader)
    with fails_with("DEADLINE_EXCEEDED"):
        next(download(service_pb2.DownloadRequest(id=stored.id), timeout=0.3))
    stored.free()


@pytest.fixture
def freeze_a_reader():
    """Suspends a client of the server, as Ctrl-Z would, before its large reply has come."""
    program = """
import signal, sys, time, grpc
from headrace.v1.solve_pb2 import SolveRequest
wide_open = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 64 << 20)]
channel = grpc.insecure_channel(sys.argv[1], wide_open)
channel.unary_unary("/headrace.v1.Compute/Renew")(b"")
request = SolveRequest(a={"grid": {"shape": [1500, 1500]}}, b={"constant": 1}, sweeps=1)
input("connected\\n")
call = channel.unary_unary("/headrace.v1.Compute/Solve").future(request.SerializeToString())
time.sleep(0.2)
signal.raise_signal(signal.SIGSTOP)
"""
    clients = []

    def freeze(server):
        clients.append(client := python("-c", program, server.address, stdin=subprocess.PIPE))
        client.stdout.readline()
        server.process.send_signal(signal.SIGSTOP)  # So that it cannot answer too soon.
        print(file=client.stdin, flush=True)
        os.waitpid(client.pid, os.WUNTRACED)
        server.process.send_signal(signal.SIGCONT)
        wait_until(lambda: not memory_is_free(server))

    yield freeze
    for client in clients:
        client.kill()
        client.communicate()


def test_a_frozen_reader_is_dropped(start_server, freeze_a_reader):
    server = start_server("--stall-seconds", "2")
    freeze_a_reader(server)
    wait_until(lambda: memory_is_free(server), seconds=30)


def test_a_second_signal_stops_the_server_despite_a_frozen_reader(start_server, freeze_a_reader):
    server = start_server()
    freeze_a_reader(server)
    server.process.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(1)
    server.process.terminate()
    assert server.process.wait(20) == 0


def test_compressed_requests_are_not_unpacked(start_server):
    server = start_server()
    request = service_pb2.Ids(ids=["x" * (1 << 20)])
    with pytest.raises(grpc.RpcError) as caught:
        server.raw("Free")(request, compression=grpc.Compression.Gzip)
    assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_a_host_that_fills_the_connections_shuts_out_only_itself(start_server):
    server = start_server("--max-connections", "3")
    host, port = server.address.split(":")
    held = [socket.create_connection((host, int(port)), timeout=10) for _ in range(4)]

    assert [bool(connection.recv(1)) for connection in held] == [True, True, True, False]
    with socket.create_connection((host, int(port)), 10, ("127.0.0.2", 0)) as from_elsewhere:
        assert from_elsewhere.recv(1)
    for connection in held:
        connection.close()

    def limits():
        try:
            return server.connect().info().limits
        except headrace.Error:
            return None

    assert wait_until(limits)["connections"] == 3


def test_a_drain_goes_by_stages_and_loses_nothing(start_server):
    server = start_server("--drain-delay-seconds", "1", "--drain-grace-seconds", "60")
    gpu = server.connect()
    server.process.send_signal(signal.SIGTERM)

    wait_until(lambda: health(server) == "NOT_SERVING")
    kept = gpu.gather("x + 1", {"x": [1, 2]}, keep=True)

    def refusal():
        try:
            server.raw("Run")(service_pb2.RunRequest())
        except grpc.RpcError as error:
            return error
        return None

    assert wait_until(refusal).code() == grpc.StatusCode.UNAVAILABLE
    assert kept.numpy().tolist() == [2, 3]
    kept.free()
    assert server.process.wait(30) == 0

    start_server("--listen", server.address)
    assert gpu.gather("x + 1", {"x": [1]}, timeout=30) == [2]


@pytest.mark.parametrize("load", ["--depth 1,8", "--rate 300"])
def test_the_load_generator_checks_a_mix_of_good_bad_and_cancelled_calls(server, load):
    flags = "--mix gather=4,im2col,solve,run,heavy,invalid,cancelled --connections 2 --seconds 0.4"
    command = [
        BIN / "headrace-load",
        "--server",
        server.address,
        "--json",
        *f"{flags} {load}".split(),
    ]
    for run in json.loads(subprocess.check_output(command, timeout=60)):
        assert run["right"] > 0
        assert run["wrong"] == run["failed"] == 0
        assert 0 < run["p50_us"] <= run["p99_us"] <= run["max_us"]


def test_the_load_generator_fails_when_its_calls_can_never_be_served(start_server):
    server = start_server("--device-memory", "1MiB")
    flags = ["--server", server.address, "--bytes", "1MiB", "--seconds", "0.1"]
    run = subprocess.run(
        [BIN / "headrace-load", *flags], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1
    assert "a retry cannot help" in run.stderr
