"""The Python client before several real servers."""

import contextlib
import itertools
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from servers import wait_until
from test_access import files, tls_flags  # noqa: F401

import headrace
from headrace import _addresses


@pytest.fixture
def replicas(start_server):
    return [start_server() for _ in range(3)]


@pytest.fixture
def spread(replicas):
    """A connection whose calls have reached all of `replicas`."""
    with headrace.connect([replica.address for replica in replicas]) as gpu:
        wait_until(lambda: add_one(gpu) and all(map(calls, replicas)))
        yield gpu


@pytest.fixture
def name(monkeypatch):
    """The servers that the name gpus.test stands for. No look-up leaves this process."""
    servers = []

    def look_up(host, *rest, real=socket.getaddrinfo):
        if host == "127.0.0.1":
            return real(host, *rest)
        assert host == "gpus.test"
        ports = [int(server.address.rpartition(":")[2]) for server in servers]
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port)) for port in ports]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(_addresses, "_LOOK_UP_SECONDS", 0.05)
    return servers


def add_one(gpu, value=1):
    assert gpu.gather("x + 1", {"x": [value]}) == [value + 1]
    return True


def calls(server, op="gather_transform"):
    return server.metric("headrace_request_duration_seconds_count", op=op, code="OK")


def await_calls(server):
    wanted = calls(server) + 10
    wait_until(lambda: calls(server) >= wanted)


@contextlib.contextmanager
def under_load(gpu):
    """Fails if any call made meanwhile does."""
    stop = threading.Event()

    def work():
        for value in itertools.takewhile(lambda _: not stop.is_set(), range(10**6)):
            add_one(gpu, value)

    with ThreadPoolExecutor(3) as threads:
        jobs = [threads.submit(work) for _ in range(3)]
        try:
            yield
        finally:
            stop.set()
        for job in jobs:
            job.result()


def test_they_share_the_load_within_a_fifth(replicas, spread):
    before = np.array([calls(replica) for replica in replicas])
    with under_load(spread):
        wait_until(lambda: calls(replicas[0]) > before[0] + 100)
    shares = np.array([calls(replica) for replica in replicas]) - before
    assert shares.max() < 1.2 * shares.min()


def test_a_rolling_restart_and_a_kill_fail_no_stateless_call(replicas, spread, start_server):
    with under_load(spread):
        for i, old in enumerate(replicas):
            old.process.send_signal(signal.SIGTERM)
            assert old.process.wait(timeout=30) == 0
            replicas[i] = start_server("--listen", old.address)
            await_calls(replicas[i])
        replicas[0].kill()
        await_calls(replicas[1])


def test_large_stateless_calls_are_spread_too(replicas, spread):
    x = np.arange(1 << 20)
    for _ in replicas:
        np.testing.assert_array_equal(spread.im2col(x[None, None], 1).ravel(), x)
    assert [calls(replica, "im2col") for replica in replicas] == [1, 1, 1]


def test_a_result_too_large_for_a_reply_comes_by_way_of_the_home(spread):
    patches = spread.im2col(np.ones((1, 1, 1 << 20), np.uint8), 257, padding="same")
    assert patches.shape == (1, 257, 1 << 20)
    assert patches[0, 128].all()


def test_all_stored_data_is_on_one_and_losing_it_is_a_clear_error(replicas, spread):
    x = spread.put(np.arange(2 << 20))  # In parts, over several connections.
    y = spread.gather("x * 2", {"x": [1, 2]}, keep=True)
    with spread.batch() as batch:
        z = batch.gather("x + 1", {"x": [0, 1]}, keep=True)
    grid = spread.put(headrace.Grid((4, 4)))
    for _ in replicas:
        assert spread.gather("x[y] + z", {"x": x, "y": y, "z": z.result()}).tolist() == [3, 6]
        assert spread.solve(grid, 1.0).converged
    [home] = [replica for replica in replicas if replica.metric("headrace_stored_ids")]

    home.kill()
    add_one(spread)
    with pytest.raises(
        headrace.Error, match=f"UNAVAILABLE: the replica that holds.*{home.address}"
    ):
        y.numpy()
    assert spread.put([5]).numpy() == [5]
    with pytest.raises(headrace.Error, match=r"NOT_FOUND.*store the data again"):
        spread.gather("y + 1", {"y": y})


def test_with_all_gone_a_call_fails(replicas, spread):
    for replica in replicas:
        replica.kill()
    with pytest.raises(headrace.Error, match="UNAVAILABLE"):
        add_one(spread)


def test_a_name_gains_and_loses_replicas_and_the_data_stays_put(replicas, name):
    name.append(replicas[0])
    with headrace.connect("gpus.test:1") as gpu:
        stored = gpu.put([1, 2])
        name[:] = replicas[1:]
        wait_until(lambda: add_one(gpu) and all(map(calls, replicas[1:])))

        before = calls(replicas[0])
        for _ in range(6):
            add_one(gpu)
        assert calls(replicas[0]) == before
        assert gpu.gather("x + 1", {"x": stored}).tolist() == [2, 3]


def test_tls_checks_each_replica_against_the_name_given(start_server, files, name):  # noqa: F811
    name += [start_server(*tls_flags(files)) for _ in range(2)]  # Certified as 127.0.0.1.
    with pytest.raises(headrace.Error, match=r"gpus\.test.* is not in peer certificate|Hostname"):
        headrace.connect("gpus.test:1", tls_ca=files / "ca.pem")
    with headrace.connect([server.address for server in name], tls_ca=files / "ca.pem") as gpu:
        wait_until(lambda: add_one(gpu) and all(map(calls, name)))
        assert gpu.put([5]).numpy() == [5]


@pytest.mark.parametrize("address", [[], "127.0.0.1:1,", "0.0.0.0:1,127.0.0.1:1"])
def test_a_bad_list_and_a_token_in_the_clear_are_refused(address):
    with pytest.raises(headrace.Error) as refusal:
        headrace.connect(address, token="secret")
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_headers_go_with_each_call(start_server):
    server = start_server("--log-level", "debug")
    numbers = itertools.count()
    add_one(server.connect(headers=lambda: {"x-request-id": f"job-{next(numbers)}"}))
    wait_until(lambda: 'request_id="job-1"' in server.log())
