"""A large tensor to the server and back, from each client."""

import subprocess
from collections.abc import Iterator

import numpy as np

import headrace
from bench.harness import PROGRAMS, Row, wall_ms

BYTES = 1 << 30
GOALS = {"Python": 2.0, "C++": 7.0}  # GB/s on loopback, with 16 cores for client and server.


def python_seconds(gpu: headrace.Connection) -> list[float]:
    array = np.arange(BYTES // 8)
    up = wall_ms(lambda: gpu.put(array).free(), runs=3)
    with gpu.put(array) as stored:
        return [up / 1e3, wall_ms(stored.numpy, runs=3) / 1e3]


def cpp_seconds(address: str, size: int) -> list[float]:
    """To upload, to download, and for a call with that much inline each way."""
    command = [str(PROGRAMS / "headrace-bench-transfers"), address, str(size)]
    return [float(word) for word in subprocess.check_output(command).split()]


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    times = {"Python": python_seconds(gpu), "C++": cpp_seconds(gpu.address, BYTES)[:2]}
    for client, both in times.items():
        for direction, seconds in zip(("upload", "download"), both, strict=True):
            work = f"{direction} 1 GiB from {client}"
            yield Row(work, BYTES / seconds / 1e9, "the goal", GOALS[client], "GB/s", target=1)
