"""Keeps stored data alive for as long as it has a handle, and no longer."""

import collections
import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import grpc

from headrace._errors import Error
from headrace._transport import Deadline, Transport
from headrace.v1.service_pb2 import Ids

T = TypeVar("T")

_CALL_SECONDS = 5
_IDS_PER_CALL = 10_000
# Less than this waits a moment to be freed with more, or else a loop of small calls would make as
# many again.
_PROMPT_BYTES = 16 << 20
_LINGER_SECONDS = 0.02


class Leases:
    """Owns a thread that renews the ids that are held and frees those that are dropped.

    The garbage collector may call `drop` and `close` anywhere, so they take no lock.
    """

    def __init__(self, transport: Transport, lease_seconds: float) -> None:
        self.transport = transport
        self._frees = 0  # Rises whenever dropped data has been freed.
        self._renewal_seconds = lease_seconds / 4
        self._held: dict[str, int] = {}  # The bytes of each.
        self._dropped: collections.deque[str] = collections.deque()
        self._dropped_bytes = 0  # Only decides how soon, so a lost update does no harm.
        self._is_woken = False
        self._freeing = threading.Lock()
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._keep, name="headrace-leases", daemon=True)
        self._thread.start()

    def hold(self, stored_id: str, size_bytes: int) -> None:
        self._held[stored_id] = size_bytes

    def drop(self, stored_id: str) -> None:
        """Has the id freed soon."""
        if (size_bytes := self._held.pop(stored_id, None)) is None:
            return
        self._dropped.append(stored_id)
        self._dropped_bytes += size_bytes
        if not self._is_woken or self._dropped_bytes >= _PROMPT_BYTES:
            self._is_woken = True
            self._wake.put(None)

    def settle(self) -> None:
        """Returns once all that was dropped has been freed."""
        with self._freeing:
            size_bytes = self._dropped_bytes
            if ids := [self._dropped.popleft() for _ in range(len(self._dropped))]:
                self._send("Free", ids)
                self._frees += 1
            self._dropped_bytes = max(self._dropped_bytes - size_bytes, 0)

    def make_room(self) -> None:
        """Settles if enough was dropped to matter to a store."""
        if self._dropped_bytes >= _PROMPT_BYTES:
            self.settle()

    def with_room(self, call: Callable[[], T]) -> T:
        """Tries again if what was dropped, and not yet freed, was in the way."""
        frees = self._frees
        try:
            return call()
        except Error as error:
            if error.code != grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise
            self.settle()
            if self._frees == frees:
                raise
        return call()

    def close(self) -> None:
        """Frees everything, and closes the transport."""
        self._closing = True
        self._wake.put(None)
        if threading.current_thread() is not self._thread:
            # Ctrl-C inside grpcio can leave one of its locks held, and the thread waiting for it.
            self._thread.join(2 * _CALL_SECONDS)

    def _keep(self) -> None:
        renewal = time.monotonic() + self._renewal_seconds
        while not self._closing:
            self._sleep(renewal - time.monotonic())
            if self._dropped_bytes < _PROMPT_BYTES and not self._closing:
                self._sleep(_LINGER_SECONDS)
            self._is_woken = False
            self.settle()
            if time.monotonic() >= renewal:
                renewal = time.monotonic() + self._renewal_seconds
                self._send("Renew", list(self._held.copy()))
        for stored_id in self._held.copy():
            self.drop(stored_id)
        self.settle()
        self.transport.close()

    def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._wake.get(timeout=max(seconds, 0))

    def _send(self, method: str, ids: list[str]) -> None:
        # A lost renewal is followed by the next, and what is not freed expires. The caller's
        # own `headers` may raise anything, which must not end the thread.
        with contextlib.suppress(Exception):
            for at in range(0, len(ids), _IDS_PER_CALL):
                request = Ids(ids=ids[at : at + _IDS_PER_CALL])
                self.transport.call(method, request, Deadline(_CALL_SECONDS))


class Lease:
    """One stored id, freed when the last handle that shares this object goes."""

    def __init__(self, leases: Leases, stored_id: str, size_bytes: int = _PROMPT_BYTES) -> None:
        self.leases = leases
        self.id = stored_id
        leases.hold(stored_id, size_bytes)

    def drop(self) -> None:
        self.leases.drop(self.id)

    __del__ = drop
