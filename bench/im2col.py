"""im2col and col2im on stored data: beside PyTorch, cuDNN and a copy on a GPU, or else NumPy."""

import ctypes
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import headrace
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

# An operation, its peer, our milliseconds and the peer's.
Timing = tuple[str, str, float, float]


@dataclass(frozen=True)
class Case:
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
    yield "im2col", "NumPy", ours, wall_ms(windowed_copy, runs=3)


def cudnn_ms(case: Case, x: Any, patches: Any) -> float:
    """For float32 columns, with the cuDNN that PyTorch has loaded."""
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
    milliseconds = peer_ms(
        lambda: call("Im2Col", handle, image, source, weights, convolution, target)
    )
    for part, made in zip(parts, handles, strict=True):
        call(f"Destroy{part}", made)
    return milliseconds


def beside_torch(gpu: headrace.Connection, case: Case) -> Iterator[Timing]:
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
    half = torch.rand((x.nbytes + patches.nbytes) // 8, device="cuda")
    copy = peer_ms(partial(torch.empty_like(half).copy_, half))

    stored = gpu.put(case.x)
    ours = kept_ms(gpu, partial(case.im2col, gpu, stored))
    yield "im2col", "copy", ours, copy
    yield "im2col", "F.unfold", ours, peer_ms(partial(unfold, x))
    torch.compiler.reset()
    yield "im2col", "torch.compile", ours, peer_ms(partial(torch.compile(unfold, dynamic=False), x))
    if x.dtype == torch.float32 and not by_rows:
        yield "im2col", "cudnnIm2Col", ours, cudnn_ms(case, x, torch.empty_like(patches))

    ours = kept_ms(gpu, partial(case.col2im, gpu, case.im2col(gpu, stored)))
    yield "col2im", "copy", ours, copy
    yield "col2im", "F.fold", ours, peer_ms(partial(fold, patches))


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    beside_peers = beside_torch if on_gpu(gpu) else beside_numpy
    timings = defaultdict(list)
    for name, (images, channels, side, kernel, stride, padding) in LAYERS.items():
        if beside_peers is beside_numpy:  # An eighth of the work, or a quarter for one image.
            images, side = (images // 8, side) if images > 1 else (images, side // 2)
        x = np.random.default_rng(0).random((images, channels, side, side), np.float32)
        for dtype, layout in itertools.product(["float32", "float16"], ["columns", "rows"]):
            case = Case(x.astype(dtype), kernel, stride, padding, layout)
            for operation, peer, ours, theirs in beside_peers(gpu, case):
                timings[operation, peer].append((ours, theirs))
                work = f"{operation} {name} {dtype} {layout}"
                yield Row(work, ours, peer, theirs, target=TARGETS[operation, peer][0])
    for (operation, peer), pairs in timings.items():
        ours, theirs = map(statistics.geometric_mean, zip(*pairs, strict=True))
        work = f"{operation}, geometric mean of {len(pairs)}"
        yield Row(work, ours, peer, theirs, target=TARGETS[operation, peer][1])
