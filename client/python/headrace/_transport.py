"""Calls to a server or its replicas: channels, credentials, deadlines, retries and errors."""

import contextlib
import enum
import functools
import math
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from headrace import _options
from headrace._addresses import Addresses, grpc_target, is_loopback
from headrace._errors import Error, invalid, unexpected

T = TypeVar("T")
File = str | os.PathLike[str]
_Headers = Callable[[], tuple[tuple[str, str], ...]]

_SERVICE = "/headrace.v1.Compute/"
_LONGEST_RETRYING_SECONDS = 60
_LONGEST_TIMEOUT_SECONDS = 1e9  # gRPC's clock overflows not far beyond.
_REDIAL_SECONDS = 0.05
_MOST_TRANSFER_THREADS = 256
_HEADER = re.compile(r"[a-z0-9_.-]+: [ -~]*")
# gRPC cancels a call that reaches a server in its last moment.
_LOSSES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
# Each call goes to the next replica that is connected and whose health service says SERVING.
_BY_TURNS = '{"loadBalancingConfig":[{"round_robin":{}}],"healthCheckConfig":{"serviceName":""}}'
_CHANNEL_OPTIONS: tuple[tuple[str, int | str], ...] = (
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


class Route(enum.Enum):
    """Which replicas can serve a call. All that a connection stores is on one: its home."""

    ANY = enum.auto()  # It neither uses nor stores anything.
    STORES = enum.auto()  # The home; but it uses nothing there, so a lost home can be replaced.
    USES_STORED = enum.auto()


class Target:
    """The channels to one replica, or to all by turns. They close once no call holds this.

    Thread-safe. Connection 0 carries every call; the others open for large transfers.
    """

    def __init__(
        self,
        addresses: tuple[str, ...],
        open_channel: Callable[[], grpc.Channel],
        headers: _Headers,
    ) -> None:
        self.addresses = addresses
        self._open_channel = open_channel
        self._headers = headers
        self._lock = threading.Lock()
        self._channels: dict[int, grpc.Channel] = {}
        self._methods: dict[tuple[str, str, int], Any] = {}
        self._closed = False

    def call(self, method: str, request: bytes, deadline: Deadline, connection: int = 0) -> bytes:
        """A unary call. gRPC cancels it if the wait is interrupted."""
        send = self._method("unary_unary", method, connection)
        reply: bytes = send(request, deadline.left(), self._headers())
        return reply

    def read(self, method: str, request: Message, deadline: Deadline, connection: int = 0) -> Any:
        """Starts a call with a stream of replies. Add it to `Streams`."""
        start = self._method("unary_stream", method, connection)
        return start(request.SerializeToString(), deadline.left(), self._headers())

    def write(
        self, method: str, requests: Iterator[bytes], deadline: Deadline, connection: int
    ) -> Any:
        """Starts a call with a stream of requests. Add it to `Streams`."""
        start = self._method("stream_unary", method, connection).future
        return start(requests, deadline.left(), self._headers())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._methods.clear()
        for channel in self._channels.values():
            channel.close()

    __del__ = close

    def _method(self, kind: str, name: str, connection: int) -> Any:
        with self._lock:
            if self._closed:
                raise _closed()
            if (kind, name, connection) not in self._methods:
                if connection not in self._channels:
                    self._channels[connection] = self._open_channel()
                make = getattr(self._channels[connection], kind)
                self._methods[kind, name, connection] = make(_SERVICE + name)
            return self._methods[kind, name, connection]


class Transport:
    """Chooses where each call goes, and tries again where that can help. Thread-safe."""

    def __init__(
        self,
        address: str | Sequence[str],
        token: str | None,
        tls: Tls | None,
        connections: int,
        headers: Callable[[], Mapping[str, str]] | None,
    ) -> None:
        self._addresses = Addresses(address)
        if token is not None and not (isinstance(token, str) and re.fullmatch("[ -~]+", token)):
            raise invalid("token is empty, or is not a string of printable ASCII")
        if _options.integer("connections", connections) < 1:
            raise unexpected("connections", connections, "at least 1")
        self.address = self._addresses.text
        if token is not None and tls is None and not all(map(is_loopback, self._addresses.given)):
            raise invalid(f"the token would go to {self.address} unencrypted; turn TLS on")
        self.connections = connections
        bearer = () if token is None else (("authorization", f"Bearer {token}"),)
        _options.callback("headers", headers)
        self._headers: _Headers = lambda: bearer + _checked(headers()) if headers else bearer
        self._threads = ThreadPoolExecutor(_MOST_TRANSFER_THREADS, "headrace-transfer")
        self._credentials = None if tls is None else tls.credentials()
        self._lock = threading.Lock()
        self._closed = False
        self._targets: weakref.WeakSet[Target] = weakref.WeakSet()
        self._home = self._all = self._open((random.choice(self._addresses.current()),))

    @property
    def has_replicas(self) -> bool:
        return len(self._addresses.current()) > 1

    def call(
        self, method: str, request: Message, deadline: Deadline, route: Route = Route.USES_STORED
    ) -> bytes:
        """A unary call, with retries."""
        data = request.SerializeToString()
        return self.retrying(lambda target: target.call(method, data, deadline), deadline, route)

    def retrying(self, attempt: Callable[[Target], T], deadline: Deadline, route: Route) -> T:
        """Raises gRPC's failures as Error.

        First it repeats what the server asks to, and after a lost connection tries once more for
        each replica that `route` allows.
        """
        since = time.monotonic()
        losses: list[Error] = []
        while True:
            target = self._target(route)
            try:
                return attempt(target)
            except grpc.RpcError as failure:
                error = self._error(failure, target, route)
            pause = error.retry_after or math.inf
            if error.code in _LOSSES and not self._closed:
                losses.append(error)
                # The first to be explained says more than the refused connections that follow.
                error = next((e for e in losses if e.code == grpc.StatusCode.UNAVAILABLE), error)
                if self._redial(target, route, len(losses)):
                    pause, since = _REDIAL_SECONDS * len(losses), time.monotonic()
            if time.monotonic() + pause >= min(deadline.end, since + _LONGEST_RETRYING_SECONDS):
                raise error
            time.sleep(pause)

    def start(self, work: Callable[[], T]) -> Future[T]:
        """On a thread that is kept for later work."""
        with self._lock:
            if self._closed:
                raise _closed()
            with contextlib.suppress(RuntimeError):  # Pools close once the main thread has ended.
                return self._threads.submit(work)
        done: Future[T] = Future()
        done.set_result(work())
        return done

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._threads.shutdown(wait=False)
        for target in list(self._targets):
            target.close()

    def _target(self, route: Route) -> Target:
        addresses = self._addresses.current()
        if route != Route.ANY or len(addresses) == 1:
            return self._home
        with self._lock:
            if self._all.addresses != addresses:
                self._all = self._open(addresses)
            return self._all

    def _redial(self, lost: Target, route: Route, losses: int) -> bool:
        """Whether another try is due.

        Replaces the home, if that is what was lost: with the next replica if `route` allows, and
        else with new channels to the same, since old ones refuse calls until their back-off ends.
        """
        moves = route != Route.USES_STORED
        addresses = self._addresses.current(fresh=True) if moves else lost.addresses
        if losses > len(addresses):
            return False
        with self._lock:
            if lost is self._home:
                [old] = lost.addresses
                after = addresses.index(old) + 1 if old in addresses else random.getrandbits(16)
                self._home = self._open((addresses[after % len(addresses)],))
        return True

    def _open(self, addresses: tuple[str, ...]) -> Target:
        if self._closed:
            raise _closed()
        name, given = addresses[0], self._addresses.given
        as_given = given == [name] and len(addresses) == 1
        options = [
            *_CHANNEL_OPTIONS,
            ("grpc.enable_http_proxy", int(as_given and not is_loopback(name))),
        ]
        if not as_given:
            options.append(("grpc.default_authority", given[0]))  # What the certificate must name.
        if len(addresses) > 1:
            name = grpc_target(addresses)
            options.append(("grpc.service_config", _BY_TURNS))
        open_channel = (
            functools.partial(grpc.insecure_channel, name, options)
            if self._credentials is None
            else functools.partial(grpc.secure_channel, name, self._credentials, options)
        )
        target = Target(addresses, open_channel, self._headers)
        self._targets.add(target)
        return target

    def _error(self, failure: Any, target: Target, route: Route) -> Error:
        code, message = failure.code(), failure.details() or ""
        if code == grpc.StatusCode.UNAVAILABLE:
            who = f"the server at {self.address}"
            if route == Route.USES_STORED and self.has_replicas:
                who = f"the replica that holds this connection's data, at {target.addresses[0]},"
            message = f"{who} is unavailable: {message}"
        return Error(code, message, _pushback_seconds(failure))


class Streams:
    """Ends streaming calls on the server when the `with` block is left, by Ctrl-C or otherwise.

    Other threads may add them, even afterwards.
    """

    def __init__(self) -> None:
        self._calls: list[Any] = []
        self._has_ended = False

    def add(self, call: Any) -> Any:
        self._calls.append(call)
        if self._has_ended:
            call.cancel()
        return call

    def __enter__(self) -> "Streams":
        return self

    def __exit__(self, *exception: object) -> None:
        self._has_ended = True
        for call in self._calls:
            call.cancel()


def _closed() -> Error:
    return Error(grpc.StatusCode.FAILED_PRECONDITION, "the connection is closed")


def _checked(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    for name, value in headers.items():
        if not isinstance(value, str) or not _HEADER.fullmatch(f"{name}: {value}"):
            expected = "a lower-case name with a value in printable ASCII"
            raise invalid(f"headers gave {name!r}; expected {expected}")
    return tuple(headers.items())


def _pushback_seconds(failure: Any) -> float | None:
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-retry-pushback-ms" and value.isdecimal():
            return max(int(value), 1) / 1000
    return None
