"""What the benchmarks share: a server of their own, timers, and the rows that they report.

A benchmark is a module with `def rows(gpu) -> Iterator[Row]`; `python -m bench NAME` runs it.
"""

import json
import math
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import headrace

PROGRAMS = Path(os.environ.get("HEADRACE_BIN", Path(__file__).parent.parent / "build" / "bin"))


@dataclass(frozen=True)
class Row:
    """One piece of work, timed beside a peer or a ceiling in the same run."""

    work: str
    ours: float
    peer: str
    theirs: float
    unit: str = "ms"  # A rate ends in "/s"; for anything else, less is better.
    target: float | None = None  # The least that `ratio` should be.

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours

    @property
    def margin(self) -> float:
        return self.ratio / (self.target or 1)


@dataclass(frozen=True)
class Server:
    address: str
    pid: int

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self) -> int:
        """The most host memory that the process has occupied."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


@contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    """Runs a program that logs where it serves gRPC."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            for line in process.stderr or ():
                log += line
                if found := re.search(r"serving gRPC on (\S+)", line):
                    yield Server(found[1], process.pid)
                    return
            raise RuntimeError(f"{command[0]} did not start:\n{log}")
        finally:
            process.kill()


def server(*flags: str) -> AbstractContextManager[Server]:
    """Runs headrace-server on free loopback ports."""
    ports = ("--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0")
    return serving(PROGRAMS / "headrace-server", *ports, *flags)


def load(address: str, *flags: str) -> dict[str, float]:
    """One run of headrace-load, in which no answer may be wrong or missing."""
    command = (str(PROGRAMS / "headrace-load"), "--server", address, "--json", *flags)
    summary: dict[str, float] = json.loads(subprocess.check_output(command))[0]
    return summary


def on_gpu(gpu: headrace.Connection) -> bool:
    return gpu.info().devices[0].name != "cpu"


def median_of(measure: Callable[[], float], runs: int) -> float:
    """After one run to warm up."""
    measure()
    return statistics.median(measure() for _ in range(runs))


def wall_ms(call: Callable[[], object], runs: int = 5) -> float:
    """What the caller waits for `call`, which must not return before its work is done."""

    def measure() -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    return median_of(measure, runs)


def compute_ms(gpu: headrace.Connection, call: Callable[[], object], runs: int = 9) -> float:
    """The compute phase of `call`'s last operation, by the server's clock: allocation, launches
    and the wait for them."""

    def measure() -> float:
        call()
        return 1e3 * (gpu.last_call.timing.compute if gpu.last_call else math.nan)

    return median_of(measure, runs)


def peer_ms(launch: Callable[[], object], runs: int = 9) -> float:
    """The same span for a PyTorch or CuPy peer: from the call until the GPU is idle."""
    import torch

    def launch_and_wait() -> None:
        launch()
        torch.cuda.synchronize()

    return wall_ms(launch_and_wait, runs)
