"""im2col and col2im beside PyTorch, cuDNN and a copy on a GPU, or else NumPy.

On a GPU each is timed twice: through the server on stored data, and as a kernel alone.
"""

import ctypes
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import headrace
from bench.cuda import kernel_ms, kernel_rows
from bench.harness import Row, compute_ms, on_gpu, peer_ms, wall_ms

# Images, channels, side, kernel, stride, padding.
LAYERS = {
    "stem": (64, 3, 224, 7, 2, 3),
    "res2": (64, 64, 56, 3, 1, 1),
    "res4": (256, 256, 14, 3, 1, 1),
    "res5": (256, 512, 7, 3, 1, 1),
    "vit": (256, 3, 224, 16, 16, 0),
    "alex": (128, 3, 227, 11, 4, 0),
    "photo": (1, 3, 2048, 5, 1, 2),
}

# The least ratio to a peer: in each case, and in the geometric mean.
TARGETS = {
    ("im2col", "copy"): (0.6, 0.8),
    ("im2col", "F.unfold"): (None, 14),
    ("im2col", "torch.compile"): (0.95, 1.45),
    ("im2col", "cudnnIm2Col"): (0.95, None),
    ("im2col", "NumPy"): (None, 2),
    ("col2im", "copy"): (None, 0.6),
    ("col2im", "F.fold"): (None, 2),
}

# An operation, its peer, the clock, our milliseconds and the peer's.
Timing = tuple[str, str, str, float, float]


@dataclass(frozen=True)
class Case:
    name: str
    x: Any
    kernel: int
    stride: int
    padding: int
    layout: str

    def im2col(self, gpu: headrace.Connection, x: Any) -> Any:
        return gpu.im2col(x, self.kernel, self.stride, self.padding, layout=self.layout, keep=True)

    def col2im(self, gpu: headrace.Connection, patches: Any) -> Any:
        window = (self.kernel, self.stride, self.padding)
        return gpu.col2im(patches, self.x.shape[2:], *window, layout=self.layout, keep=True)


def kept_ms(gpu: headrace.Connection, operation: Callable[[], Any]) -> float:
    """The compute phase of an operation whose result stays on the server."""
    results: list[Any] = []

    def call() -> None:
        while results:
            results.pop().free()
        results.append(operation())

    milliseconds = compute_ms(gpu, call)
    results.pop().free()
    return milliseconds


def beside_numpy(gpu: headrace.Connection, case: Case) -> Iterator[Timing]:
    def windowed_copy() -> None:
        padded = np.pad(case.x, [(0, 0)] * 2 + [(case.padding,) * 2] * 2)
        view = sliding_window_view(padded, (case.kernel,) * 2, axis=(2, 3))
        order = (0, 1, 4, 5, 2, 3) if case.layout == "columns" else (0, 2, 3, 1, 4, 5)
        view[:, :, :: case.stride, :: case.stride].transpose(order).copy()

    ours = kept_ms(gpu, partial(case.im2col, gpu, gpu.put(case.x)))
    yield "im2col", "NumPy", "server", ours, wall_ms(windowed_copy, runs=3)


@contextmanager
def cudnn_im2col(case: Case, x: Any, patches: Any) -> Iterator[Callable[[], None]]:
    """A launch for float32 columns, with the cuDNN that PyTorch has loaded."""
    import torch

    cudnn = ctypes.CDLL(f"libcudnn.so.{torch.backends.cudnn.version() // 10_000}")

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(cudnn, f"cudnn{name}")(*arguments):
            raise RuntimeError(f"cudnn{name} failed with status {status}")

    parts = ["", "TensorDescriptor", "FilterDescriptor", "ConvolutionDescriptor"]
    handle, image, weights, convolution = handles = [ctypes.c_void_p() for _ in parts]
    for part, made in zip(parts, handles, strict=True):
        call(f"Create{part}", ctypes.byref(made))
    nchw, float32, correlation = 0, 0, 1
    call("SetTensor4dDescriptor", image, nchw, float32, *x.shape)
    call("SetFilter4dDescriptor", weights, float32, nchw, 1, x.shape[1], case.kernel, case.kernel)
    steps = (case.padding, case.padding, case.stride, case.stride, 1, 1)
    call("SetConvolution2dDescriptor", convolution, *steps, correlation, float32)
    source, target = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, patches))
    yield lambda: call("Im2Col", handle, image, source, weights, convolution, target)
    for part, made in zip(parts, handles, strict=True):
        call(f"Destroy{part}", made)


def beside_torch(gpu: headrace.Connection, case: Case, rates: dict[str, float]) -> Iterator[Timing]:
    """`rates` has our kernels' GB/s."""
    import torch
    from torch.nn import functional

    window = {"kernel_size": case.kernel, "stride": case.stride, "padding": case.padding}
    by_rows = case.layout == "rows"

    def unfold(x: Any) -> Any:
        columns = functional.unfold(x, **window)
        return columns.transpose(1, 2).contiguous() if by_rows else columns

    def fold(patches: Any) -> Any:
        return functional.fold(
            patches.transpose(1, 2) if by_rows else patches, x.shape[2:], **window
        )

    x = torch.from_numpy(case.x).cuda()
    patches = unfold(x)
    moved = x.nbytes + patches.nbytes
    half = torch.rand(moved // 8, device="cuda")
    copy = peer_ms(partial(torch.empty_like(half).copy_, half))
    stored = gpu.put(case.x)
    ours = {
        "im2col": kept_ms(gpu, partial(case.im2col, gpu, stored)),
        "col2im": kept_ms(gpu, partial(case.col2im, gpu, case.im2col(gpu, stored))),
    }

    def beside(operation: str, peer: str, launch: Callable[[], object]) -> Iterator[Timing]:
        yield operation, peer, "server", ours[operation], peer_ms(launch)
        our_kernel = 1e-6 * moved / rates[f"{operation} {case.name}"]
        yield operation, peer, "kernel", our_kernel, kernel_ms(launch)

    # The kernels' own program reports their share of a copy.
    yield from ((operation, "copy", "server", ms, copy) for operation, ms in ours.items())
    yield from beside("im2col", "F.unfold", partial(unfold, x))
    torch.compiler.reset()
    yield from beside("im2col", "torch.compile", partial(torch.compile(unfold, dynamic=False), x))
    if x.dtype == torch.float32 and not by_rows:
        with cudnn_im2col(case, x, torch.empty_like(patches)) as launch:
            yield from beside("im2col", "cudnnIm2Col", launch)
    yield from beside("col2im", "F.fold", partial(fold, patches))


def cases(full_size: bool) -> Iterator[Case]:
    for name, (images, channels, side, kernel, stride, padding) in LAYERS.items():
        if not full_size:  # An eighth of the work, or a quarter for one image.
            images, side = (images // 8, side) if images > 1 else (images, side // 2)
        x = np.random.default_rng(0).random((images, channels, side, side), np.float32)
        for dtype, layout in itertools.product(["float32", "float16"], ["columns", "rows"]):
            yield Case(f"{name} {dtype} {layout}", x.astype(dtype), kernel, stride, padding, layout)


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    beside_peers: Callable[[headrace.Connection, Case], Iterator[Timing]] = beside_numpy
    if on_gpu(gpu):
        rates = {row.work: row.ours for row in kernel_rows("layers")}
        beside_peers = partial(beside_torch, rates=rates)
    timings = defaultdict(list)
    for case in cases(full_size=on_gpu(gpu)):
        for operation, peer, clock, ours, theirs in beside_peers(gpu, case):
            timings[operation, peer, clock].append((ours, theirs))
            work = f"{operation} {case.name} ({clock})"
            yield Row(work, ours, peer, theirs, target=TARGETS[operation, peer][0])
    for (operation, peer, clock), pairs in timings.items():
        ours, theirs = map(statistics.geometric_mean, zip(*pairs, strict=True))
        work = f"{operation}, geometric mean of {len(pairs)} ({clock})"
        yield Row(work, ours, peer, theirs, target=TARGETS[operation, peer][1])
