"""Every feature through each interface, at three sizes, on both back ends.

A row's floor is the server's compute phase, a bare round trip, and the bytes at the rate of bare
TCP. For the command line it also holds Python's start with NumPy, and the files' reading and
writing. The rows on growth compare the largest size with the usual one, which is a tenth of it.
"""

import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import isqrt
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import scipy.sparse

import headrace
from bench.harness import Row, server, wall_ms
from bench.transfers import cpp_ms, tcp_bytes_per_ms

CELLS = (1_100, 230_000, 2_300_000)
PACKAGE = Path(headrace.__file__).parent
RANDOM = np.random.default_rng(0)
Inputs = dict[str, Any]


@dataclass(frozen=True)
class Feature:
    """bench/clients/main.cc has the same calls in C++."""

    inputs: Callable[[int], Inputs]  # For about that many cells.
    call: Callable[..., Any]  # Takes a connection, `keep` and the inputs.
    command: str = ""  # {shape} is the first input's, and {side} that of col2im's images.

    def run(self, gpu: headrace.Connection, keep: bool, inputs: Inputs) -> tuple[Any, float]:
        """The result, and the seconds that the server spent computing it."""
        result = self.call(gpu, keep=keep, **inputs)
        if isinstance(result, tuple):
            return result
        return result, gpu.last_call.timing.compute if gpu.last_call else 0


def floats(*shape: int) -> Any:
    return RANDOM.random(shape, np.float32)


def images(cells: int) -> Inputs:
    return {"x": floats(2, 5, isqrt(cells // 10), isqrt(cells // 10) + 1)}


def grid(cells: int, dtype: type) -> Inputs:
    b = floats(isqrt(cells // 2), isqrt(cells * 2)).astype(dtype)
    return {"b": b, "A": headrace.Grid(b.shape)}


def matrix(cells: int) -> Inputs:
    """Dominant enough that the iterations do not grow with it."""
    rows = cells // 5
    offsets = [-isqrt(rows), -1, 0, 1, isqrt(rows)]
    a = scipy.sparse.diags([-1, -1, 4.1, -1, -1], offsets, (rows, rows), format="csr")
    return {"b": RANDOM.random(rows), "A": a}


def col2im(gpu: headrace.Connection, keep: bool, p: Any) -> Any:
    return gpu.col2im(p, [isqrt(p.shape[2])] * 2, 3, padding="same", keep=keep)


def batch(gpu: headrace.Connection, keep: bool, x: Any) -> Any:
    with gpu.batch() as steps:
        patches = steps.im2col(x, 3, padding="same")
        pooled = steps.gather("max(p, axis=1)", {"p": patches}, keep=keep)
        steps.fetch(pooled)
    return pooled.result(), patches.call.timing.compute + pooled.call.timing.compute


FEATURES = {
    "im2col": Feature(
        images,
        lambda gpu, keep, x: gpu.im2col(x, 3, padding="same", keep=keep),
        "im2col x.npy -k 3 -p same",
    ),
    "col2im": Feature(
        lambda n: {"p": floats(2, 45, isqrt(n // 10) ** 2)},
        col2im,
        "col2im p.npy -k 3 -p same --size {side},{side}",
    ),
    "gather": Feature(
        lambda n: {"a": floats(n), "i": RANDOM.integers(0, n, n, np.int32)},
        lambda gpu, keep, **given: gpu.gather("a[i] * 2 + 1", given, keep=keep),
        "gather 'a[i] * 2 + 1' a.npy i.npy",
    ),
    "reduction": Feature(
        lambda n: {"a": floats(n // 37, 37)},
        lambda gpu, keep, **given: gpu.gather("sum(a * a, axis=-1)", given, keep=keep),
        "gather 'sum(a * a, axis=-1)' a.npy",
    ),
    "grid sweeps": Feature(
        lambda n: grid(n, np.float32),
        lambda gpu, **given: gpu.solve(**given, sweeps=10).x,
        "solve --grid {shape} b.npy --sweeps 10",
    ),
    "grid solve": Feature(
        lambda n: grid(n, np.float64),
        lambda gpu, **given: gpu.solve(**given).x,
        "solve --grid {shape} b.npy",
    ),
    "sparse solve": Feature(matrix, lambda gpu, **given: gpu.solve(**given).x, "solve A.npz b.npy"),
    "sparse apply": Feature(matrix, lambda gpu, keep, **x: gpu.apply(x["A"], x["b"], keep=keep)),
    "batch": Feature(images, batch),
    # An inline array is put, and a stored one downloaded.
    "transfer": Feature(
        lambda n: {"x": floats(n)}, lambda gpu, keep, x: x.numpy() if keep else gpu.put(x)
    ),
}


def typical_ms(run: Callable[[], tuple[Any, float]]) -> tuple[float, float]:
    """The median time and compute phase, over at least 3 runs and 20 ms, after one to warm up."""
    run()
    samples: list[tuple[float, float]] = []
    end = time.perf_counter() + 0.02
    while (start := time.perf_counter()) < end or len(samples) < 3:
        _, compute = run()
        samples.append((time.perf_counter() - start, compute))
    ms, compute = 1e3 * np.median(samples, axis=0)
    return float(ms), float(compute)


def run_python(*arguments: str, folder: Path) -> tuple[float, float]:
    """Its milliseconds, and the most MiB that it occupied."""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    command, start, pages = [sys.executable, *arguments], time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:  # wait4's figure would include this process's own memory.
        pages = max(pages, int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
        time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return 1e3 * (time.perf_counter() - start), pages * os.sysconf("SC_PAGESIZE") / 2**20


def save(folder: Path, inputs: Inputs) -> list[Path]:
    """Writes the files of the command line, and gives those of the C++ program."""
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    if scipy.sparse.issparse(a := inputs.get("A")):
        scipy.sparse.save_npz(folder / "A.npz", a, compressed=False)
        arrays |= {part: getattr(a, part) for part in ("indptr", "indices", "data")}
    for name, array in arrays.items():
        np.save(folder / name, array)
    return [folder / f"{name}.npy" for name in arrays]


class Bench:
    """Measures the floors once, and then one feature after another."""

    def __init__(self, address: str, folder: Path) -> None:
        self.folder = folder
        self.bytes_per_ms = tcp_bytes_per_ms()
        with grpc.insecure_channel(address) as channel:
            nothing: Any = channel.unary_unary("/headrace.v1.Compute/Renew")
            self.round_trip_ms = {"Python": wall_ms(lambda: nothing(b""), runs=200)}
        self.round_trip_ms["C++"] = cpp_ms(address, "nothing", "inline")
        self.start_ms = min(run_python("-c", "import numpy", folder=folder)[0] for _ in range(3))
        # By name and unit, for the present feature: a figure for each size.
        self.growth: defaultdict[tuple[str, str], list[float]] = defaultdict(list)

    def feature_rows(self, name: str, device: str) -> Iterator[Row]:
        """On a server of its own, whose memory no other feature has touched."""
        self.growth.clear()
        with server("--devices", device) as ours, headrace.connect(ours.address) as gpu:
            for cells in CELLS:
                for how, ms, compute, rest in self.times(gpu, name, FEATURES[name].inputs(cells)):
                    work = f"{name} of {cells:,} on {device}, {how}"
                    yield Row(work, ms, f"floor (compute {compute:.3g})", compute + rest)
                    self.growth[how, "ms"].append(ms)
                self.growth["server", "MiB"].append(ours.peak_bytes() / 2**20)
        for (what, unit), (tiny, usual, large) in self.growth.items():
            if unit == "MiB" or what.endswith("Python"):
                linear = 10 * usual if unit == "ms" else usual + 9 * max(usual - tiny, 2)
                yield Row(f"growth of {name} on {device}, {what}", large, "tenfold", linear, unit)

    def times(
        self, gpu: headrace.Connection, name: str, inputs: Inputs
    ) -> Iterator[tuple[str, float, float, float]]:
        """For each way to call: its name, its time, the compute phase and the floor's rest."""
        feature, files = FEATURES[name], save(self.folder, inputs)
        result, _ = feature.run(gpu, False, inputs)
        moved = sum(file.stat().st_size for file in files) + (name != "transfer") * result.nbytes
        wire_ms = moved / self.bytes_per_ms
        stored = {key: gpu.put(value) for key, value in inputs.items()}
        for how, given in (("stored", stored), ("inline", inputs)):
            ms, compute = typical_ms(partial(feature.run, gpu, given is stored, given))
            times = {"Python": ms, "C++": cpp_ms(gpu.address, name, how, *files)}
            rest = wire_ms if given is inputs or name == "transfer" else 0
            for client, ms in times.items():
                yield f"{how}, {client}", ms, compute, self.round_trip_ms[client] + rest

        if feature.command:
            start = time.perf_counter()
            arrays = [np.load(file) for file in files]
            np.save(self.folder / "floor.npy", result)
            files_ms = 1e3 * (time.perf_counter() - start)
            shape = arrays[0].shape
            line = feature.command.format(shape="x".join(map(str, shape)), side=isqrt(shape[-1]))
            words = ["--server", gpu.address, *shlex.split(line), "-o", "out.npy"]
            ms, peak = run_python("-m", "headrace", *words, folder=self.folder)
            self.growth["client", "MiB"].append(peak)
            yield "command line", ms, compute, self.start_ms + files_ms + wire_ms


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    compileall.compile_dir(PACKAGE, quiet=1)  # As pip does.
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(gpu.address, Path(folder))
        for device in dict.fromkeys([gpu.info().devices[0].name, "cpu"]):
            for name in FEATURES:
                yield from bench.feature_rows(name, device)
