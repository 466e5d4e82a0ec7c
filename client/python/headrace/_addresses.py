"""From what the user gave to the replicas' numeric addresses."""

import ipaddress
import math
import re
import socket
import threading
import time
from collections.abc import Sequence

from headrace._errors import unexpected

_LOOK_UP_SECONDS = 10
_LONGEST_WAIT_SECONDS = 1
_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+(%[\w.-]+)?\]|[\w.-]+):\d+")


class Addresses:
    """Looks names up again now and then, on a thread of its own. Thread-safe.

    gRPC could look them up too, but would neither say what it found, which is needed to return to
    one replica, nor look again while all is well.
    """

    def __init__(self, given: str | Sequence[str]) -> None:
        entries = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
        self.text = ",".join(map(str, entries))
        listed = re.sub("^(dns:///|ipv[46]:)", "", self.text)
        self.given = [entry.strip() for entry in listed.split(",")]
        if not all(map(_HOST_AND_PORT.fullmatch, self.given)):
            raise unexpected("address", given, '"HOST:PORT", or several of them')
        first = self.given[0]
        self._found: tuple[str, ...] = (first,)  # What is not found here is left to gRPC.
        self._lock = threading.Lock()
        self._lookup: threading.Thread | None = None
        is_name = not (_ip_of(first) or is_loopback(first))
        self._due = 0 if is_name or len(self.given) > 1 else math.inf
        self.current(fresh=True)

    def current(self, *, fresh: bool = False) -> tuple[str, ...]:
        """Never empty. With `fresh`, looks now, and waits a moment for the answer."""
        if time.monotonic() >= self._due or (fresh and self._due < math.inf):
            with self._lock:
                self._due = time.monotonic() + _LOOK_UP_SECONDS
                if self._lookup is None or not self._lookup.is_alive():
                    self._lookup = threading.Thread(target=self._look_up, daemon=True)
                    self._lookup.start()
                lookup = self._lookup
            lookup.join(_LONGEST_WAIT_SECONDS if fresh else 0)
        return self._found

    def _look_up(self) -> None:
        found = {address for entry in self.given for address in _resolve(entry)}
        self._found = tuple(sorted(found)) or self._found


def grpc_target(addresses: Sequence[str]) -> str:
    """gRPC's name for several numeric addresses, which it wants all of one family."""
    if not any(address.startswith("[") for address in addresses):
        return "ipv4:" + ",".join(addresses)
    return "ipv6:" + ",".join(re.sub(r"^([\d.]+):", r"[::ffff:\1]:", each) for each in addresses)


def is_loopback(address: str) -> bool:
    ip = _ip_of(address)
    return ip.is_loopback if ip else _host_of(address) == "localhost"


def _host_of(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def _ip_of(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(_host_of(address))
    except ValueError:
        return None


def _resolve(entry: str) -> list[str]:
    """IPv4 addresses if there are any, so that a machine with both kinds counts once."""
    try:
        found = socket.getaddrinfo(_host_of(entry), entry.rpartition(":")[2], 0, socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    ipv4 = [f"{at[0]!s}:{at[1]!s}" for family, *_, at in found if family == socket.AF_INET]
    return ipv4 or [f"[{at[0]!s}]:{at[1]!s}" for *_, at in found]
