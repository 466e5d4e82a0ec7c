"""Gathers through the server, with stored data: against PyTorch and CuPy on a GPU, else NumPy."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import headrace
from bench.harness import Row, compute_ms, on_gpu, peer_ms, wall_ms

PRODUCT = "a[i] * b[i] + 0.5"
FORCES = """d = x[i] - x[j]; r2 = sum(d * d, axis=-1); s = 1 / (r2 * r2 * r2)
            segment_sum((24 * (2 * s * s - s) / r2)[:, None] * d, offsets)"""
BRANCHES = "where(c < 0.25, exp(x), where(c < 0.5, sqrt(x), where(c < 0.75, log(x + 1), x * x)))"


def stored_ms(gpu: headrace.Connection, text: str, stored: dict[str, Any]) -> float:
    return compute_ms(gpu, lambda: gpu.gather(text, stored, keep=True).free())


def cpu_rows(gpu: headrace.Connection) -> Iterator[Row]:
    count = 10**7
    random = np.random.default_rng(1)
    a, b = random.random((2, count), np.float32)
    scattered = random.integers(0, count, count, np.int32)

    def product(i: Any) -> Any:
        return a[i] * b[i] + 0.5

    for order, i in (("sorted", np.sort(scattered)), ("random", scattered)):
        ours = stored_ms(gpu, PRODUCT, {"a": gpu.put(a), "b": gpu.put(b), "i": gpu.put(i)})
        yield Row(f"gather 1e7, {order}", ours, "NumPy", wall_ms(partial(product, i)), target=2)

    table = a.reshape(-1, 50)
    arrays: dict[str, Any] = {"x": a, "t": table, "u": a.reshape(-1, 10)}
    arrays["i"] = scattered[: len(table)] % len(table)
    stored = {name: gpu.put(array) for name, array in arrays.items()}
    peers: dict[str, Callable[[], object]] = {
        "sum(u, axis=1)": partial(arrays["u"].sum, axis=1),
        "sum(t, axis=0)": partial(table.sum, axis=0),
        "argmax(u, axis=1)": partial(arrays["u"].argmax, axis=1),
        "t[i]": lambda: table[arrays["i"]],
        "exp(x)": partial(np.exp, a),
    }
    for text, peer in peers.items():
        yield Row(f"gather 1e7, {text}", stored_ms(gpu, text, stored), "NumPy", wall_ms(peer))


class GpuRows:
    def __init__(self, gpu: headrace.Connection) -> None:
        import torch

        self.gpu = gpu
        self.torch: Any = torch
        self.table = torch.rand(1 << 28, device="cuda")
        self.stored_table = self.put(self.table)

    def put(self, tensor: Any) -> Any:
        return self.gpu.put(tensor.cpu().numpy())

    def indices(self, limit: int, count: int) -> Any:
        return self.torch.randint(0, limit, (count,), device="cuda", dtype=self.torch.int32)

    def compiled_ms(self, function: Callable[..., Any], *arguments: Any) -> float:
        return peer_ms(partial(self.torch.compile(function, dynamic=False), *arguments))

    def elements(self) -> Iterator[Row]:
        """CuPy runs the same loop as Thrust, which headrace-bench-kernels times itself."""
        import cupy

        kernel = cupy.ElementwiseKernel("raw T a, raw T b, int32 j", "T o", "o = a[j] * b[j] + .5f")
        a, b = self.table, self.table * 3
        stored = {"a": self.stored_table}
        stored["b"] = self.gpu.gather("a * 3", stored, keep=True)
        scattered = self.indices(len(a), 1 << 26)
        for order, i, target in (("random", scattered, 2), ("sorted", scattered.sort()[0], 0.97)):
            ours = stored_ms(self.gpu, PRODUCT, {**stored, "i": self.put(i)})
            theirs = peer_ms(partial(kernel, *map(cupy.from_dlpack, (a, b, i))))
            yield Row(f"gather 2^26 of 2^28, {order}", ours, "CuPy", theirs, target=target)

    def whole_rows(self, width: int) -> Row:
        count = len(self.table) // width
        t, i = self.table[: count * width].view(count, width), self.indices(count, count)
        flat = self.gpu.gather("t[:n]", {"t": self.stored_table, "n": t.numel()}, keep=True)
        stored = {"t": flat.reshape(count, width), "i": self.put(i)}
        ours = stored_ms(self.gpu, "tanh(t[i]) * 2", stored)
        theirs = self.compiled_ms(lambda t, i: t[i].tanh() * 2, t, i)
        return Row(f"gather rows of {width}", ours, "torch.compile", theirs, target=1)

    def bags(self) -> Row:
        t = self.table.view(-1, 64)
        i = self.indices(len(t), len(t))
        offsets = self.torch.arange(0, len(i) + 1, 32, device="cuda", dtype=i.dtype)
        stored = {"t": self.stored_table.reshape(-1, 64), "i": self.put(i), "o": self.put(offsets)}
        ours = stored_ms(self.gpu, "segment_sum(t[i], o)", stored)
        bag = partial(self.torch.nn.functional.embedding_bag, i, t, offsets[:-1], mode="sum")
        return Row("gather bags of 32", ours, "F.embedding_bag", peer_ms(bag), target=1.6)

    def forces(self) -> Row:
        def forces(x: Any, i: Any, j: Any) -> Any:
            d = x[i] - x[j]
            r2 = (d * d).sum(-1)
            s = 1 / (r2 * r2 * r2)
            return self.torch.zeros_like(x).index_add(
                0, i, (24 * (2 * s * s - s) / r2)[:, None] * d
            )

        atoms, neighbours = 10**6, 50
        x = self.table[: 3 * atoms].view(atoms, 3).clone() * 100
        pairs = self.torch.arange(atoms * neighbours + 1, device="cuda", dtype=self.torch.int32)
        i = pairs[:-1] // neighbours
        j = (i + 1 + self.indices(atoms - 1, len(i))) % atoms
        arrays = {"x": x, "i": i, "j": j, "offsets": pairs[::neighbours]}
        ours = stored_ms(self.gpu, FORCES, {name: self.put(a) for name, a in arrays.items()})
        theirs = self.compiled_ms(forces, x, i, j)
        return Row("gather Lennard-Jones, 5e7 pairs", ours, "torch.compile", theirs, target=2)

    def branches(self) -> Row:
        x = self.stored_table
        random, uniform = (
            stored_ms(self.gpu, BRANCHES, {"x": x, "c": self.gpu.gather(c, {"x": x}, keep=True)})
            for c in ("x * 1", "x / 4 + 0.75")
        )
        return Row("gather where, random conditions", random, "uniform ones", uniform, target=0.95)

    def first_call(self) -> Row:
        arguments = {"a": np.ones(1000, np.float32), "i": np.arange(1000)}
        times = []
        for function in ("exp", "log", "tanh", "sin", "sqrt"):
            text = f"where(a[i] > 0, {function}(a[i]) * 2 + a, abs(a) / 3 - 1) * a"
            start = time.perf_counter()
            self.gpu.gather(text, arguments)
            times.append(1e3 * (time.perf_counter() - start))
        return Row("gather, first call of a text", statistics.median(times), "limit", 150, target=1)


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if not on_gpu(gpu):
        yield from cpu_rows(gpu)
        return
    suite = GpuRows(gpu)
    yield suite.first_call()
    yield from suite.elements()
    yield from map(suite.whole_rows, (3, 64, 1000))
    yield suite.bags()
    yield suite.forces()
    yield suite.branches()
