"""Connections: threads, Ctrl-C, retries, and servers that are not there."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from servers import fails_with, python, wait_until

import headrace
from headrace.v1.service_pb2 import ServerInfo


def test_threads_share_a_connection(gpu):
    def work(seed):
        array = np.random.default_rng(seed).random(1000)
        for _ in range(10):
            doubled = gpu.gather("a * 2", {"a": gpu.put(array)}, keep=True)
            assert np.array_equal(doubled.numpy(), array * 2)
        return gpu.last_call

    with ThreadPoolExecutor(8) as threads:
        calls = list(threads.map(work, range(8)))
    with ThreadPoolExecutor(1) as new_thread:
        assert new_thread.submit(lambda: gpu.last_call).result() is None
    assert all(call.timing.compute > 0 for call in calls)


@pytest.mark.parametrize("progress", ["None", "lambda *_: None"])
def test_ctrl_c_cancels_the_call_on_the_server(start_server, progress):
    server = start_server()
    program = f"""
import headrace, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
gpu = headrace.connect({server.address!r})
try:
    gpu.solve(headrace.Grid((64, 64)), 1, sweeps=2**60, progress={progress})
except KeyboardInterrupt:
    sys.stdin.read()
    print(gpu.gather("1 + 1"))
"""
    with python("-c", program, stdin=-1) as client:
        wait_until(lambda: server.metric("headrace_launches_total") > 0)
        client.send_signal(signal.SIGINT)

        wait_until(
            lambda: server.metric("headrace_request_duration_seconds_count", code="CANCELLED")
        )
        wait_until(lambda: server.metric("headrace_memory_used_bytes") == 0)
        assert client.communicate() == ("2\n", "")


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_or_silent_server_is_named(listens):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with fails_with("UNAVAILABLE", address):
            headrace.connect(address, timeout=0.2 if listens else None)


@pytest.mark.parametrize(
    ("address", "options", "text"),
    [
        ("0.0.0.0:0", {"token": "secret"}, "unencrypted"),
        ("127.0.0.1:0", {"token": "secret\n"}, "printable"),
        ("127.0.0.1:0", {"tls_key": "key.pem"}, "go together"),
        ("127.0.0.1:0", {"tls_ca": "absent.pem"}, "absent.pem"),
        ("http://127.0.0.1:0", {}, "HOST:PORT"),
        (("127.0.0.1", 0), {}, "HOST:PORT"),
        ("127.0.0.1", {"token": 0}, "HOST:PORT"),
        ("127.0.0.1:0", {"headers": {"a": "b"}}, "a function"),
        ("127.0.0.1:0", {"headers": lambda: {"X-Request-Id": "b"}}, "lower-case"),
    ],
)
def test_unsafe_or_mistaken_options_are_refused_before_connecting(address, options, text):
    with fails_with("INVALID_ARGUMENT", text):
        headrace.connect(address, **options)


@pytest.mark.parametrize(
    ("pushback", "attempts"), [("10", 3), ("60000", 1), ("-1", 1), (None, 1)], ids=str
)
def test_a_refusal_is_retried_only_as_hinted_and_within_the_timeout(pushback, attempts):
    seen = []

    def refuse_twice(request, context):
        seen.append(request)
        if len(seen) <= 2:
            context.set_trailing_metadata(
                [("grpc-retry-pushback-ms", pushback)] if pushback else []
            )
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")
        return ServerInfo(lease_seconds=600).SerializeToString()

    methods = {"GetServerInfo": grpc.unary_unary_rpc_method_handler(refuse_twice)}
    handler = grpc.method_handlers_generic_handler("headrace.v1.Compute", methods)
    mock = grpc.server(ThreadPoolExecutor(1), [handler])
    address = f"127.0.0.1:{mock.add_insecure_port('127.0.0.1:0')}"
    mock.start()
    try:
        if attempts == 1:
            with fails_with("RESOURCE_EXHAUSTED", "busy"):
                headrace.connect(address)
        else:
            headrace.connect(address).close()
    finally:
        mock.stop(0).wait()
    assert len(seen) == attempts
