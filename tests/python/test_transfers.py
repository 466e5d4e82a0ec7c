"""Chunked transfers: by the package, and by the bare protocol."""

import contextlib
import itertools
import os
import select
import socket
import socketserver
import threading

import numpy as np
import pytest
from servers import fails_with, python, wait_until

import headrace
from headrace._transfers import _Part
from headrace.v1.im2col_pb2 import Im2colRequest, Window
from headrace.v1.service_pb2 import Chunk, DownloadRequest, Range, Result, UploadRequest
from headrace.v1.tensor_pb2 import DTYPE_UINT8, Delivery, Tensor

MIB = 1 << 20


@pytest.fixture
def empty_server(start_server):
    return start_server("--lease-seconds", 1)


def first_message(size, data, **header):
    return UploadRequest(
        header=UploadRequest.Header(dtype=DTYPE_UINT8, shape=[size], **header), data=data
    )


def upload(server, *messages):
    return Tensor.FromString(server.raw("Upload", "stream_unary")(iter(messages)))


def assert_nothing_is_left(server):
    assert server.metric("headrace_stored_ids") == 0
    wait_until(lambda: server.metric("headrace_memory_used_bytes") == 0)


@pytest.mark.parametrize("size", [MIB, MIB + 1, 2 * MIB, 16 * MIB, 16 * MIB + 1, 37 * MIB + 5])
def test_sizes_around_chunks_and_parts_come_back(gpu, size):
    array = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    reports = []

    stored = gpu.put(array, progress=lambda *report: reports.append(report))

    assert reports[-1] == (size, size)
    assert np.array_equal(stored.numpy(), array)
    assert np.array_equal(gpu.gather("a", {"a": array}), array)


def test_a_long_stream_of_chunks_keeps_each_apart(server):
    array = np.random.default_rng(0).integers(256, size=41 * MIB + 3, dtype=np.uint8)

    assert np.array_equal(server.connect(connections=1).put(array).numpy(), array)


def test_a_chunk_that_is_still_held_does_not_change():
    array = np.random.default_rng(0).integers(256, size=21 * MIB, dtype=np.uint8)

    held = list(_Part(array, 0, array.size, connection=0)._chunks(lead=b""))

    assert len(held) > 4
    assert b"".join(UploadRequest.FromString(chunk).data for chunk in held) == array.tobytes()


def test_a_thread_that_outlives_the_main_one_can_transfer(server):
    program = f"""
import headrace, numpy, threading
def work():
    threading.main_thread().join()
    print(headrace.connect({server.address!r}).put(numpy.ones(1 << 20)).numpy().sum())
threading.Thread(target=work).start()
"""
    assert python("-c", program).communicate(timeout=60) == ("1048576.0\n", "")


def test_large_inputs_and_results_leave_nothing_behind(empty_server):
    gpu, array = empty_server.connect(), np.arange(MIB)

    assert np.array_equal(gpu.gather("a + b", {"a": array, "b": array}), 2 * array)
    assert empty_server.metric("headrace_request_duration_seconds_count", op="download") > 0
    gpu.info()  # Waits for what is being freed.
    assert_nothing_is_left(empty_server)

    with fails_with("INVALID_ARGUMENT", "unknown name"):
        gpu.gather("a + c", {"a": array})
    gpu.info()
    assert_nothing_is_left(empty_server)


@contextlib.contextmanager
def balancer(*servers):
    """Gives an address whose TCP connections go to the servers by turns."""
    ports = itertools.cycle([int(server.address.rpartition(":")[2]) for server in servers])

    def relay(client, *_):
        with socket.create_connection(("127.0.0.1", next(ports))) as server:
            other = {client: server, server: client}
            with contextlib.suppress(OSError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(MIB):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()


@pytest.mark.parametrize("store", ["put", "keep"])
def test_a_balancer_that_splits_connections_costs_only_speed(server, empty_server, store):
    array = np.ones((1024, 1024))
    with balancer(server, empty_server) as address, headrace.connect(address) as gpu:
        if store == "put":
            stored = gpu.put(array)
        else:
            stored = gpu.gather("a * b", {"a": array[:1], "b": array[:, :1]}, keep=True)

        assert np.array_equal(stored.numpy(), array)
    assert empty_server.metric("headrace_request_duration_seconds_count") > 0


def test_a_short_or_long_upload_never_becomes_a_tensor(empty_server):
    with fails_with("INVALID_ARGUMENT", "after 3 of its 4 bytes"):
        upload(empty_server, first_message(4, b"abc"))
    with fails_with("INVALID_ARGUMENT", "past the 4 bytes"):
        upload(empty_server, first_message(4, b"abc"), UploadRequest(data=b"de"))
    assert_nothing_is_left(empty_server)


@pytest.mark.parametrize("sent", [b"ab", b"abcd"])
def test_an_abandoned_upload_never_becomes_a_tensor(empty_server, sent):
    cancelled = threading.Event()

    def messages():
        yield first_message(4, sent)
        cancelled.wait()

    call = empty_server.raw("Upload", "stream_unary").future(messages())
    wait_until(lambda: empty_server.metric("headrace_memory_used_bytes") > 0)
    call.cancel()
    cancelled.set()

    wait_until(lambda: empty_server.metric("headrace_request_duration_seconds_count", op="upload"))
    assert_nothing_is_left(empty_server)


def test_a_part_whose_fellows_never_come_is_dropped(empty_server):
    part = first_message(4, b"ab", key=os.urandom(16), part=Range(size_bytes=2))

    assert upload(empty_server, part).id == ""
    assert_nothing_is_left(empty_server)


def test_parts_arrive_in_any_order_and_download_by_range(server):
    key = os.urandom(16)
    upload(server, first_message(4, b"cd", key=key, part=Range(offset_bytes=2, size_bytes=2)))
    stored = upload(server, first_message(4, b"ab", key=key, part=Range(size_bytes=2)))
    download = server.raw("Download", "unary_stream")

    [chunk] = download(DownloadRequest(id=stored.id, part=Range(offset_bytes=1, size_bytes=2)))
    assert Chunk.FromString(chunk).data == b"bc"
    with fails_with("INVALID_ARGUMENT", "part"):
        list(download(DownloadRequest(id=stored.id, part=Range(offset_bytes=3, size_bytes=2))))


def test_a_retried_store_neither_duplicates_nor_leaks(start_server):
    server = start_server()
    message = first_message(4, b"abcd", key=os.urandom(16))
    request = Im2colRequest(
        x=Tensor(dtype=DTYPE_UINT8, shape=[1, 1, 2], data=b"ab"),
        window=Window(kernel=[1]),
        delivery=Delivery(keep=True, key=os.urandom(16)),
    )

    def store():
        kept = Result.FromString(server.raw("Im2col")(request)).outputs[0]
        return upload(server, message).id, kept.id

    assert store() == store()
    assert server.metric("headrace_stored_ids") == 2
    assert server.metric("headrace_stored_bytes") == 6


def test_a_reply_too_big_for_a_message_is_refused_before_it_is_computed(empty_server):
    x = Tensor(dtype=DTYPE_UINT8, shape=[1, 1, MIB], data=bytes(MIB))

    with fails_with("RESOURCE_EXHAUSTED", "Download"):
        empty_server.raw("Im2col")(Im2colRequest(x=x, window=Window(kernel=[300])))
    assert empty_server.metric("headrace_launches_total") == 0
