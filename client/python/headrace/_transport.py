"""Calls to one server: channels, credentials, deadlines, retries and errors."""

import contextlib
import ipaddress
import math
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from headrace import _options
from headrace._errors import Error, invalid, unexpected

T = TypeVar("T")
File = str | os.PathLike[str]

_SERVICE = "/headrace.v1.Compute/"
_LONGEST_RETRYING_SECONDS = 60
_LONGEST_TIMEOUT_SECONDS = 1e9  # gRPC's clock overflows not far beyond.
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # Otherwise all channels share one connection.
    # Notice a server that has vanished in the middle of a long call.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Find a restarted server soon.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
)


class Deadline:
    """One timeout, shared by all the calls that an operation makes."""

    def __init__(self, timeout: float | None = None) -> None:
        seconds = math.inf if timeout is None else _options.real("timeout", timeout)
        if not seconds >= 0:
            raise unexpected("timeout", timeout, "seconds, at least 0, or None")
        self.end = time.monotonic() + seconds

    def left(self) -> float | None:
        seconds = max(self.end - time.monotonic(), 0)
        return seconds if seconds < _LONGEST_TIMEOUT_SECONDS else None


@dataclass(frozen=True)
class Tls:
    ca: File | None
    cert: File | None
    key: File | None

    def credentials(self) -> grpc.ChannelCredentials:
        if (self.cert is None) != (self.key is None):
            raise invalid("tls_cert and tls_key go together; only one was given")
        try:
            ca, key, cert = (f and Path(f).read_bytes() for f in (self.ca, self.key, self.cert))
        except OSError as error:
            raise invalid(f"cannot read {error.filename}: {error.strerror}") from None
        return grpc.ssl_channel_credentials(ca or None, key or None, cert or None)


class Transport:
    """Thread-safe. Connection 0 carries every call; the others open for large transfers."""

    def __init__(self, address: str, token: str | None, tls: Tls | None, connections: int) -> None:
        local = is_loopback(address)
        if token is not None and not (token and token.isascii() and token.isprintable()):
            raise invalid("token is empty or holds more than printable ASCII")
        if token is not None and tls is None and not local:
            raise invalid(f"the token would go to {address} unencrypted; turn TLS on")
        if connections < 1:
            raise unexpected("connections", connections, "at least 1")
        self.address = address
        self.connections = connections
        self._metadata = None if token is None else (("authorization", f"Bearer {token}"),)
        self._credentials = None if tls is None else tls.credentials()
        self._options = (*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not local)))
        self._lock = threading.Lock()
        self._channels: dict[int, grpc.Channel] = {}
        self._methods: dict[tuple[str, int], Any] = {}
        self._closed = False

    def call(self, method: str, request: Message, deadline: Deadline) -> bytes:
        """A unary call. gRPC cancels it if the wait is interrupted."""
        send, data = self._method("unary_unary", method, 0), request.SerializeToString()
        reply: bytes = self.retrying(lambda: send(data, deadline.left(), self._metadata), deadline)
        return reply

    def read(self, method: str, request: Message, deadline: Deadline, connection: int = 0) -> Any:
        """Starts a call with a stream of replies. Use it inside `retrying` and `cancelling`."""
        start = self._method("unary_stream", method, connection)
        return start(request.SerializeToString(), deadline.left(), self._metadata)

    def write(
        self, method: str, requests: Iterator[bytes], deadline: Deadline, connection: int
    ) -> Any:
        """Starts a call with a stream of requests. Use it inside `retrying` and `cancelling`."""
        start = self._method("stream_unary", method, connection).future
        return start(requests, deadline.left(), self._metadata)

    def retrying(self, attempt: Callable[[], T], deadline: Deadline) -> T:
        """Raises gRPC's failures as Error, but first repeats what the server asks to."""
        last = min(deadline.end, time.monotonic() + _LONGEST_RETRYING_SECONDS)
        while True:
            try:
                return attempt()
            except grpc.RpcError as failure:
                pause = _pushback_seconds(failure)
                if time.monotonic() + pause >= last:
                    raise self._error(failure) from None
            time.sleep(pause)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._methods.clear()
        for channel in self._channels.values():
            channel.close()

    def _method(self, kind: str, name: str, connection: int) -> Any:
        with self._lock:
            if self._closed:
                raise Error(grpc.StatusCode.FAILED_PRECONDITION, "the connection is closed")
            if (name, connection) not in self._methods:
                if connection not in self._channels:
                    self._channels[connection] = self._open_channel()
                make = getattr(self._channels[connection], kind)
                self._methods[name, connection] = make(_SERVICE + name)
            return self._methods[name, connection]

    def _open_channel(self) -> grpc.Channel:
        if self._credentials is None:
            return grpc.insecure_channel(self.address, self._options)
        return grpc.secure_channel(self.address, self._credentials, self._options)

    def _error(self, failure: Any) -> Error:
        code, message = failure.code(), failure.details() or ""
        if code == grpc.StatusCode.UNAVAILABLE:
            message = f"the server at {self.address} is unavailable: {message}"
        return Error(code, message)


@contextlib.contextmanager
def cancelling(call: T) -> Iterator[T]:
    """Ends a streaming call on the server when its caller leaves, by Ctrl-C or otherwise."""
    try:
        yield call
    finally:
        call.cancel()  # type: ignore[attr-defined]


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _pushback_seconds(failure: Any) -> float:
    """How long the server asks us to wait; for ever if it invites no retry."""
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-retry-pushback-ms" and value.isdecimal():
            # Callers that were refused together should not return together.
            return max(int(value), 1) / 1000 * random.uniform(1, 1.25)
    return math.inf
