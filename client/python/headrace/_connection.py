"""A connection to a server."""

import functools
import queue
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

import grpc
import numpy as np

from headrace import _options, _results, _transfers
from headrace._arrays import Array, HostTensor, size_bytes
from headrace._batch import Batch, Outcome
from headrace._errors import Error
from headrace._grid import Grid
from headrace._inputs import Inputs, is_sparse
from headrace._leases import Lease, Leases
from headrace._operations import Operations, Request, SolveProgress
from headrace._results import CallInfo, ServerInfo, Solution
from headrace._stored import Stored, StoredOperator, StoredTensor
from headrace._transfers import TransferProgress
from headrace._transport import Deadline, File, Route, Streams, Target, Tls, Transport
from headrace.v1 import service_pb2
from headrace.v1.service_pb2 import Result, RunRequest, RunResponse, SolveUpdate
from headrace.v1.solve_pb2 import Operator, SolveRequest

T = TypeVar("T")

DEFAULT_ADDRESS = "127.0.0.1:50051"

# Results beyond this much in one reply are stored and downloaded, which is faster for large ones.
_MOST_INLINE_REPLY_BYTES = 1 << 20
_INLINE_REPLY_BYTES_PER_STEP = 256 << 10


def connect(
    address: str | Sequence[str] = DEFAULT_ADDRESS,
    token: str | None = None,
    *,
    tls: bool = False,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    timeout: float | None = 4,
    connections: int = 4,
    headers: Callable[[], Mapping[str, str]] | None = None,
) -> "Connection":
    """Connects to the server at HOST:PORT, or fails with UNAVAILABLE.

    Args:
        address: Several, or a name that has several, are replicas. Calls that touch no stored
            data go to each by turns, and all that the connection stores stays on one.
        token: Sent with every call. Without TLS it goes only to a loopback address.
        tls: Encrypts, and checks the server's certificate. Any of the next three implies it.
        tls_ca: A PEM file of the authorities to trust, in place of the public ones.
        tls_cert: This client's PEM certificate, for mutual TLS.
        tls_key: That certificate's private key.
        timeout: Seconds to wait for the server's first answer.
        connections: The most TCP connections that a large transfer uses.
        headers: Gives further headers for each call, such as x-request-id or traceparent.
    """
    _transfers.prime_allocator()
    secure = Tls(tls_ca, tls_cert, tls_key) if tls or tls_ca or tls_cert or tls_key else None
    transport = Transport(address, token, secure, connections, headers)
    try:
        info = _server_info(transport, timeout)
    except Error as error:
        transport.close()
        if error.code != grpc.StatusCode.DEADLINE_EXCEEDED:
            raise
        message = f"the server at {transport.address} did not answer within {timeout} s"
        raise Error(grpc.StatusCode.UNAVAILABLE, message) from None
    return Connection(transport, info.lease_seconds)


class Connection(Operations[Any, Solution]):
    """What `connect` returns. Threads may share it.

    Operations give writable arrays, or stored tensors with `keep`.
    """

    def __init__(self, transport: Transport, lease_seconds: float) -> None:
        self.address = transport.address
        self._transport = transport
        self._leases = Leases(transport, lease_seconds)
        self._close = weakref.finalize(self, self._leases.close)  # Also runs at exit.
        self._this_thread = threading.local()

    def close(self) -> None:
        """Frees all that this connection stores, and cancels its calls."""
        self._close()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Connection({self.address!r})"

    @property
    def last_call(self) -> CallInfo | None:
        """How this thread's latest operation ran; after a batch, its last step."""
        return getattr(self._this_thread, "last_call", None)

    def info(self, *, timeout: float | None = None) -> ServerInfo:
        """The server's version, devices and limits."""
        self._leases.settle()
        return _server_info(self._transport, timeout)

    def batch(self, *, timeout: float | None = None) -> Batch:
        """Collects the operations of a `with` block, and runs them in one call at its end."""
        return Batch(self._inputs(timeout), self._run)

    @overload
    def put(
        self, value: Grid, *, timeout: float | None = ..., progress: TransferProgress | None = ...
    ) -> StoredOperator: ...

    @overload
    def put(
        self, value: Array, *, timeout: float | None = ..., progress: TransferProgress | None = ...
    ) -> StoredTensor: ...

    @overload
    def put(
        self, value: Any, *, timeout: float | None = ..., progress: TransferProgress | None = ...
    ) -> Any: ...

    def put(
        self, value: Any, *, timeout: float | None = None, progress: TransferProgress | None = None
    ) -> Stored:
        """Stores an array, a `Grid` or a SciPy sparse matrix on the server.

        `progress` is called with the bytes done and their total, for each array that is uploaded.
        """
        _options.callback("progress", progress)
        if not isinstance(value, Grid) and not is_sparse(value):
            return self._upload(HostTensor.of("the array", value), Deadline(timeout), progress)
        request = service_pb2.StoreOperatorRequest()
        with Inputs(functools.partial(self._upload, progress=progress), timeout) as inputs:
            inputs.operator(value, request.a)
            reply = self._call("StoreOperator", request, inputs.deadline, inputs.route)
            stored = Operator.FromString(reply)
            shape = tuple(_options.integers("shape", value.shape))
            return StoredOperator(self, Lease(self._leases, stored.id), shape)

    def _upload(
        self, tensor: HostTensor, deadline: Deadline, progress: TransferProgress | None = None
    ) -> StoredTensor:
        self._leases.make_room()
        send = functools.partial(_transfers.upload, self._transport, tensor, deadline, progress)
        return self._handle(self._leases.with_room(send), tensor.cells.shape, tensor.code)

    def _handle(self, stored_id: str, shape: tuple[int, ...], code: Any) -> StoredTensor:
        lease = Lease(self._leases, stored_id, size_bytes(code, shape))
        return StoredTensor(self, lease, shape, code)

    def _inputs(self, timeout: float | None) -> Inputs:
        return Inputs(self._upload, timeout, self._transport.has_replicas)

    def _submit(self, request: Request, inputs: Inputs, keep: bool) -> Sequence[Any]:
        return self._receive([self._compute(request, inputs, keep)], [keep], inputs.deadline)[0]

    def _submit_solve(
        self, request: SolveRequest, inputs: Inputs, keep: bool, progress: SolveProgress | None
    ) -> Solution:
        result = self._compute(request, inputs, keep, progress)
        [[x]] = self._receive([result], [keep], inputs.deadline)
        return _results.solution(x, result)

    def _compute(
        self, request: Request, inputs: Inputs, keep: bool, progress: SolveProgress | None = None
    ) -> Result:
        request.delivery.keep = bool(keep)

        def send(route: Route) -> Result:
            if progress is None:
                method = request.DESCRIPTOR.name.removesuffix("Request")
                return Result.FromString(self._call(method, request, inputs.deadline, route))
            watch = functools.partial(self._watch, request, inputs.deadline, progress)
            retrying = functools.partial(self._transport.retrying, watch, inputs.deadline, route)
            return self._leases.with_room(retrying)

        return self._routed(send, [request], inputs, _MOST_INLINE_REPLY_BYTES)

    def _watch(
        self, request: Request, deadline: Deadline, progress: SolveProgress, target: Target
    ) -> Result:
        """Another thread reads the stream, because Ctrl-C within grpcio's code for streams can
        leave the solve running or the channel locked."""
        messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

        def read() -> None:
            try:
                for message in streams.add(target.read("WatchSolve", request, deadline)):
                    messages.put(message)
            finally:
                messages.put(None)

        update = SolveUpdate()
        with Streams() as streams:
            reading = self._transport.start(read)
            while (message := messages.get()) is not None:
                update = SolveUpdate.FromString(message)
                if update.HasField("progress"):
                    progress(update.progress.iterations, update.progress.residual)
            reading.result()
        return update.result

    def _run(self, run: RunRequest, inputs: Inputs) -> list[Outcome]:
        requests = [getattr(step, step.WhichOneof("operation") or "") for step in run.steps]
        room = _MOST_INLINE_REPLY_BYTES + _INLINE_REPLY_BYTES_PER_STEP * len(requests)
        send = functools.partial(self._call, "Run", run, inputs.deadline)
        results = RunResponse.FromString(self._routed(send, requests, inputs, room)).results
        keeps = [request.delivery.keep for request in requests]
        return list(map(Outcome, results, self._receive(results, keeps, inputs.deadline)))

    def _routed(
        self, send: Callable[[Route], T], requests: Sequence[Any], inputs: Inputs, reply_bytes: int
    ) -> T:
        """To any replica if it can, and else home, which stores results beyond `reply_bytes`."""
        if (
            self._transport.has_replicas
            and inputs.route == Route.STORES
            and not any(request.delivery.keep for request in requests)
        ):
            try:
                return send(Route.ANY)
            except Error as error:
                # A refusal with no hint may mean that the results are too large for one reply.
                if error.code != grpc.StatusCode.RESOURCE_EXHAUSTED or error.retry_after:
                    raise
        for request in requests:
            request.delivery.store_above_bytes = reply_bytes
        return send(inputs.route)

    def _call(self, method: str, request: Any, deadline: Deadline, route: Route) -> bytes:
        return self._leases.with_room(
            lambda: self._transport.call(method, request, deadline, route)
        )

    def _receive(
        self, results: Sequence[Result], keeps: Sequence[bool], deadline: Deadline
    ) -> list[list[Any]]:
        """Each result's outputs, after downloading those that were stored only for their size."""
        self._this_thread.last_call = _results.call_info(results[-1])
        # Every id gets its handle before anything can fail, so that none is left behind.
        steps = [[self._output(tensor) for tensor in result.outputs] for result in results]
        for outputs, keep in zip(steps, keeps, strict=True):
            for i, output in enumerate(outputs):
                if not keep and not isinstance(output, np.ndarray):
                    outputs[i] = output.numpy(timeout=deadline.left())
        return steps

    def _output(self, tensor: Any) -> Any:
        if not tensor.id:
            return HostTensor.from_message(tensor).numpy()
        return self._handle(tensor.id, tuple(tensor.shape), tensor.dtype)


def _server_info(transport: Transport, timeout: float | None) -> ServerInfo:
    request = service_pb2.GetServerInfoRequest()
    reply = transport.call("GetServerInfo", request, Deadline(timeout), Route.ANY)
    return _results.server_info(service_pb2.ServerInfo.FromString(reply))
