"""The kernels alone, timed by CUDA events in headrace-bench-kernels."""

import re
import subprocess
from collections.abc import Iterator

import headrace
from bench.harness import PROGRAMS, Row, on_gpu

LINE = re.compile(r"(.+?) +(\d+\.\d) (\S+(?: \S+/s)?) +(.+?) +(\d+\.\d) +[\d.]+x")


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if not on_gpu(gpu):
        return
    for line in subprocess.check_output(
        PROGRAMS / "headrace-bench-kernels", text=True
    ).splitlines():
        if found := LINE.fullmatch(line):
            work, ours, unit, peer, theirs = found.groups()
            yield Row(work, float(ours), peer, float(theirs), unit)
