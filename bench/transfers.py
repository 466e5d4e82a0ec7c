"""A large tensor to the server and back, from each client."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import headrace
from bench.harness import PROGRAMS, Row, wall_ms

BYTES = 1 << 30
GOALS = {"Python": 2.0, "C++": 7.0}  # GB/s on loopback, with 16 cores for client and server.


def tcp_bytes_per_ms(connections: int = 8, size: int = 16 << 20) -> float:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        senders = [socket.create_connection(listener.getsockname()) for _ in range(connections)]
        receivers = [listener.accept()[0] for _ in senders]
    buffers = [bytearray(size) for _ in senders]

    def move() -> None:
        sent = threads.map(socket.socket.sendall, senders, buffers)
        received = threads.map(
            lambda end, into: end.recv_into(into, size, socket.MSG_WAITALL), receivers, buffers
        )
        list(zip(sent, received, strict=True))

    with ThreadPoolExecutor(2 * connections) as threads:
        rate = connections * size / wall_ms(move, runs=3)
    for end in senders + receivers:
        end.close()
    return rate


def cpp_ms(address: str, feature: str, how: str, *files: Path) -> float:
    """See bench/clients/main.cc."""
    command = [PROGRAMS / "headrace-bench-client", address, feature, how, *files]
    return 1e3 * float(subprocess.check_output(list(map(str, command))))


def cpp_ms_with_bytes(address: str, feature: str, how: str, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "zeros.npy")
        np.lib.format.open_memmap(file, "w+", np.float32, (size // 4,))
        return cpp_ms(address, feature, how, file)


def python_ms(gpu: headrace.Connection) -> list[float]:
    array = np.arange(BYTES // 8)
    up = wall_ms(lambda: gpu.put(array).free(), runs=3)
    with gpu.put(array) as stored:
        return [up, wall_ms(stored.numpy, runs=3)]


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    cpp = [cpp_ms_with_bytes(gpu.address, "transfer", how, BYTES) for how in ("inline", "stored")]
    ceiling = tcp_bytes_per_ms() / 1e6
    for client, both in {"Python": python_ms(gpu), "C++": cpp}.items():
        for direction, ms in zip(("upload", "download"), both, strict=True):
            work, rate = f"{direction} 1 GiB from {client}", BYTES / ms / 1e6
            yield Row(work, rate, "the goal", GOALS[client], "GB/s", target=1)
            yield Row(work, rate, "bare TCP, 8 connections", ceiling, "GB/s")
