"""Moves tensors in chunks, and large ones in parts over several connections at once.

The chunks are framed here, because Protobuf would copy each of them twice more.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from headrace._arrays import HostTensor
from headrace._errors import Error
from headrace._transport import Deadline, Route, Target, Transport, cancelling
from headrace.v1.service_pb2 import DownloadRequest, Range, UploadRequest
from headrace.v1.tensor_pb2 import Tensor

TransferProgress = Callable[[int, int], object]

_CHUNK_BYTES = 2 << 20
_LEAST_PART_BYTES = 4 << 20
_PROGRESS_SECONDS = 0.1
_DATA_TAG = 2 << 3 | 2  # `data` is field 2, with a length, in both UploadRequest and Chunk.


class _Part:
    """The run of a tensor's bytes that one stream carries."""

    def __init__(self, whole: NDArray[np.uint8], begin: int, end: int) -> None:
        self.range = Range(offset_bytes=begin, size_bytes=end - begin)
        self.bytes = whole[begin:end]
        self.moved = 0

    def requests(self, header: UploadRequest.Header) -> Iterator[bytes]:
        lead = UploadRequest(header=header).SerializeToString()
        while lead or self.moved < self.bytes.size:
            chunk = self.bytes[self.moved : self.moved + _CHUNK_BYTES]
            yield b"".join((lead, _varint(_DATA_TAG), _varint(chunk.size), chunk.data))
            lead = b""
            self.moved += chunk.size

    def receive(self, chunks: Iterator[bytes]) -> None:
        for chunk in chunks:
            data = _data_field(chunk)
            self.bytes[self.moved : self.moved + data.size] = data
            self.moved += data.size
        if self.moved != self.bytes.size:
            message = f"a download ended after {self.moved} of its {self.bytes.size} bytes"
            raise Error(grpc.StatusCode.DATA_LOSS, message)


def prime_allocator() -> None:
    """Spares gRPC's buffers from being faulted in anew for every message.

    glibc returns freed memory to the system at once, until it has seen a larger block freed: see
    M_MMAP_THRESHOLD in mallopt(3). This block is never touched.
    """
    np.empty(30 << 20, np.uint8)


def upload(
    transport: Transport, tensor: HostTensor, deadline: Deadline, progress: TransferProgress | None
) -> str:
    """Stores `tensor`, and returns its id."""

    def attempt(target: Target, connections: int) -> str:
        key = os.urandom(16)

        def start(part: _Part, connection: int) -> Any:
            header = UploadRequest.Header(
                dtype=tensor.code, shape=tensor.cells.shape, key=key, part=part.range
            )
            return target.write("Upload", part.requests(header), deadline, connection)

        replies = _move(tensor, connections, start, lambda _, call: call.result(), progress)
        for reply in map(Tensor.FromString, replies):
            if reply.id:
                return reply.id
        raise Error(grpc.StatusCode.NOT_FOUND, "the parts of an upload did not meet on the server")

    return str(_on_one_server(transport, attempt, deadline, Route.STORES))


def download(
    transport: Transport,
    tensor_id: str,
    tensor: HostTensor,
    deadline: Deadline,
    progress: TransferProgress | None,
) -> None:
    """Fills `tensor` with the bytes of the stored one."""

    def attempt(target: Target, connections: int) -> None:
        def start(part: _Part, connection: int) -> Any:
            request = DownloadRequest(id=tensor_id, part=part.range)
            return target.read("Download", request, deadline, connection)

        _move(tensor, connections, start, _Part.receive, progress)

    _on_one_server(transport, attempt, deadline, Route.USES_STORED)


def _on_one_server(
    transport: Transport, attempt: Callable[[Target, int], Any], deadline: Deadline, route: Route
) -> Any:
    """Falls back to one connection where a load balancer sends the others to other replicas."""
    connections = transport.connections
    try:
        return transport.retrying(lambda target: attempt(target, connections), deadline, route)
    except Error as error:
        if error.code != grpc.StatusCode.NOT_FOUND or connections == 1:
            raise
    result = transport.retrying(lambda target: attempt(target, 1), deadline, route)
    transport.connections = 1
    return result


def _move(
    tensor: HostTensor,
    connections: int,
    start: Callable[[_Part, int], Any],
    finish: Callable[[_Part, Any], Any],
    progress: TransferProgress | None,
) -> list[Any]:
    """Starts a call for each part and finishes them side by side. One failure ends them all."""
    whole = tensor.flat_bytes()
    count = max(1, min(connections, whole.size // _LEAST_PART_BYTES))
    parts = [
        _Part(whole, whole.size * i // count, whole.size * (i + 1) // count) for i in range(count)
    ]
    if count == 1 and progress is None:
        with cancelling(start(parts[0], 0)) as call:
            return [finish(parts[0], call)]

    with futures.ThreadPoolExecutor(count) as threads, contextlib.ExitStack() as calls:
        jobs = [
            threads.submit(finish, part, calls.enter_context(cancelling(start(part, i))))
            for i, part in enumerate(parts)
        ]
        running = set(jobs)
        while running:
            done, running = futures.wait(running, _PROGRESS_SECONDS, futures.FIRST_EXCEPTION)
            for job in done:
                job.result()
            if progress is not None:
                progress(sum(part.moved for part in parts), whole.size)
        return [job.result() for job in jobs]


def _data_field(chunk: bytes) -> NDArray[np.uint8]:
    """Views a Chunk's `data`. Its other field has a length too."""
    at = 0
    while at < len(chunk):
        tag, at = _read_varint(chunk, at)
        size, at = _read_varint(chunk, at)
        if tag == _DATA_TAG:
            return np.frombuffer(chunk, np.uint8, size, at)
        at += size
    return np.empty(0, np.uint8)


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
