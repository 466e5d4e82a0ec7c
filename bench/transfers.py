"""A large tensor to the server and back, from each client."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import headrace
from bench.harness import PROGRAMS, Row, wall_ms

BYTES = 1 << 30
GOALS = {"Python": 2.0, "C++": 7.0}  # GB/s on loopback, with 16 cores for client and server.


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
    for client, both in {"Python": python_ms(gpu), "C++": cpp}.items():
        for direction, ms in zip(("upload", "download"), both, strict=True):
            work = f"{direction} 1 GiB from {client}"
            yield Row(work, BYTES / ms / 1e6, "the goal", GOALS[client], "GB/s", target=1)
