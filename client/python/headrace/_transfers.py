"""Moves tensors in chunks, and large ones in parts over several connections at once.

The chunks are framed here, because Protobuf would copy each of them twice more.
"""

import functools
import io
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any, TypeVar

import grpc
import numpy as np
from numpy.typing import NDArray

from headrace._arrays import HostTensor
from headrace._errors import Error
from headrace._transport import Deadline, Route, Streams, Target, Transport
from headrace.v1.service_pb2 import DownloadRequest, Range, UploadRequest
from headrace.v1.tensor_pb2 import Tensor

T = TypeVar("T")
TransferProgress = Callable[[int, int], object]

_CHUNK_BYTES = 4 << 20
_LEAST_PART_BYTES = 1 << 20
_PROGRESS_SECONDS = 0.1
_DATA_TAG = 2 << 3 | 2  # `data` is field 2, with a length, in both UploadRequest and Chunk.


class _Part:
    """The run of a tensor's bytes that one stream carries."""

    def __init__(self, whole: NDArray[np.uint8], begin: int, end: int, connection: int) -> None:
        self.connection = connection
        self.range = Range(offset_bytes=begin, size_bytes=end - begin)
        self.bytes = whole[begin:end]
        self.moved = 0

    def upload(
        self, streams: Streams, target: Target, header: UploadRequest.Header, deadline: Deadline
    ) -> bytes:
        header.part.CopyFrom(self.range)
        lead = UploadRequest(header=header).SerializeToString()
        if self.bytes.size <= _CHUNK_BYTES:
            # On the wire this is a stream of one message, for which grpcio would start two threads.
            message = b"".join((_data_head(lead, self.bytes.size), self.bytes.data))
            reply = target.call("Upload", message, deadline, self.connection)
            self.moved = self.bytes.size
            return reply
        call = target.write("Upload", self._chunks(lead), deadline, self.connection)
        return bytes(streams.add(call).result())

    def download(
        self, streams: Streams, target: Target, tensor_id: str, deadline: Deadline
    ) -> None:
        request = DownloadRequest(id=tensor_id, part=self.range)
        for chunk in streams.add(target.read("Download", request, deadline, self.connection)):
            data = _data_field(chunk)
            self.bytes[self.moved : self.moved + data.size] = data
            self.moved += data.size
        if self.moved != self.bytes.size:
            message = f"a download ended after {self.moved} of its {self.bytes.size} bytes"
            raise Error(grpc.StatusCode.DATA_LOSS, message)

    def _chunks(self, lead: bytes) -> Iterator[bytes]:
        # grpcio still holds one message when it asks for the next.
        buffers = itertools.cycle((io.BytesIO(), io.BytesIO()))
        while (chunk := self.bytes[self.moved : self.moved + _CHUNK_BYTES]).size:
            yield _join_in(next(buffers), _data_head(lead, chunk.size), chunk)
            lead = b""
            self.moved += chunk.size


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

        def send(part: _Part, streams: Streams) -> bytes:
            header = UploadRequest.Header(dtype=tensor.code, shape=tensor.cells.shape, key=key)
            return part.upload(streams, target, header, deadline)

        replies = _move(transport, _split(tensor, connections), send, progress)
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
        def receive(part: _Part, streams: Streams) -> None:
            part.download(streams, target, tensor_id, deadline)

        _move(transport, _split(tensor, connections), receive, progress)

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


def _split(tensor: HostTensor, connections: int) -> list[_Part]:
    whole = tensor.flat_bytes()
    count = max(1, min(connections, whole.size // _LEAST_PART_BYTES))
    edges = [whole.size * i // count for i in range(count + 1)]
    return [_Part(whole, edges[i], edges[i + 1], i) for i in range(count)]


def _move(
    transport: Transport,
    parts: list[_Part],
    move: Callable[[_Part, Streams], T],
    progress: TransferProgress | None,
) -> list[T]:
    """Moves the parts side by side. One failure ends them all."""
    with Streams() as streams:
        if len(parts) == 1 and progress is None:
            return [move(parts[0], streams)]
        jobs = [transport.start(functools.partial(move, part, streams)) for part in parts]
        running = set(jobs)
        while running:
            done, running = futures.wait(running, _PROGRESS_SECONDS, futures.FIRST_EXCEPTION)
            for job in done:
                job.result()
            if progress is not None:
                progress(sum(part.moved for part in parts), sum(part.bytes.size for part in parts))
        return [job.result() for job in jobs]


def _data_head(lead: bytes, size: int) -> bytes:
    return lead + _varint(_DATA_TAG) + _varint(size)


def _join_in(buffer: io.BytesIO, head: bytes, data: NDArray[np.uint8]) -> bytes:
    """As `bytes.join`, but other threads run during the copy.

    The result is the buffer's own memory, which the next call reuses if it has been let go.
    """
    size = len(head) + data.size
    buffer.seek(size - 1)
    buffer.write(b"\0")
    buffer.truncate()
    with buffer.getbuffer() as view:
        view[: len(head)] = head
        np.frombuffer(view, np.uint8)[len(head) :] = data
    return buffer.getvalue()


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
