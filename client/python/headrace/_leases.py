"""Keeps stored data alive for as long as it has a handle, and no longer."""

import collections
import contextlib
import queue
import threading
import time

from headrace._transport import Deadline, Transport
from headrace.v1.service_pb2 import Ids

_CALL_SECONDS = 5
_IDS_PER_CALL = 10_000


class Leases:
    """Owns a thread that renews the ids that are held and frees those that are dropped.

    The garbage collector may call `drop` and `close` anywhere, so they take no lock.
    """

    def __init__(self, transport: Transport, lease_seconds: float) -> None:
        self.transport = transport
        self.frees = 0  # Rises whenever dropped data has been freed.
        self._renewal_seconds = lease_seconds / 4
        self._held: set[str] = set()
        self._dropped: collections.deque[str] = collections.deque()
        self._freeing = threading.Lock()
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._keep, name="headrace-leases", daemon=True)
        self._thread.start()

    def hold(self, stored_id: str) -> None:
        self._held.add(stored_id)

    def drop(self, stored_id: str) -> None:
        """Has the id freed soon."""
        with contextlib.suppress(KeyError):
            self._held.remove(stored_id)
            self._dropped.append(stored_id)
            self._wake.put(None)

    def settle(self) -> None:
        """Returns once all that was dropped has been freed."""
        with self._freeing:
            if ids := [self._dropped.popleft() for _ in range(len(self._dropped))]:
                self._send("Free", ids)
                self.frees += 1

    def close(self) -> None:
        """Frees everything, and closes the transport."""
        self._closing = True
        self._wake.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _keep(self) -> None:
        renewal = time.monotonic() + self._renewal_seconds
        while not self._closing:
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=max(renewal - time.monotonic(), 0))
            self.settle()
            if time.monotonic() >= renewal:
                renewal = time.monotonic() + self._renewal_seconds
                self._send("Renew", list(self._held.copy()))
        for stored_id in self._held.copy():
            self.drop(stored_id)
        self.settle()
        self.transport.close()

    def _send(self, method: str, ids: list[str]) -> None:
        # A lost renewal is followed by the next, and what is not freed expires. The caller's
        # own `headers` may raise anything, which must not end the thread.
        with contextlib.suppress(Exception):
            for at in range(0, len(ids), _IDS_PER_CALL):
                request = Ids(ids=ids[at : at + _IDS_PER_CALL])
                self.transport.call(method, request, Deadline(_CALL_SECONDS))


class Lease:
    """One stored id, freed when the last handle that shares this object goes."""

    def __init__(self, leases: Leases, stored_id: str) -> None:
        self.leases = leases
        self.id = stored_id
        leases.hold(stored_id)

    def drop(self) -> None:
        self.leases.drop(self.id)

    __del__ = drop
