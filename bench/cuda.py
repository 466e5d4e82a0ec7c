"""The kernels alone, timed by CUDA events in headrace-bench-kernels."""

import json
import statistics
import subprocess
from collections.abc import Callable, Iterator

import headrace
from bench.harness import PROGRAMS, Row, on_gpu


def kernel_rows(*suites: str) -> list[Row]:
    output = subprocess.check_output([PROGRAMS / "headrace-bench-kernels", *suites])
    return [Row(**json.loads(line)) for line in output.splitlines()]


def kernel_ms(launch: Callable[[], object], runs: int = 7) -> float:
    """Times a PyTorch peer as that program times ours: by events, with the cache cleared."""
    import torch

    # Clearing this takes longer than Python does to launch, so the GPU never waits for the host.
    filler = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(runs)]
    launch()
    for start, end in spans:
        filler.zero_()
        start.record()
        launch()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in spans))


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if on_gpu(gpu):
        yield from kernel_rows()
