"""The serving path over loopback, against a bare gRPC echo and a plain C++ server."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import headrace
from bench.harness import PROGRAMS, Row, Server, load, on_gpu, server, serving, wall_ms
from bench.transfers import cpp_ms_with_bytes

BUSY = ("--connections", "8", "--depth", "32")
AFTER_IDLING = ("--think-seconds", "5", "--connections", "1", "--seconds", "101")


def small_calls(ours: str, echo: str, tuned: str, plain: str) -> Iterator[Row]:
    def rate(address: str, kind: str) -> float:
        unchecked = () if address == ours else ("--unchecked",)
        return load(address, "--mix", kind, *BUSY, *unchecked)["calls_per_second"]

    ceiling, gathers = rate(echo, "gather"), rate(ours, "gather")
    yield Row("4 KiB gathers, 8 x 32", gathers, "bare echo", ceiling, "calls/s", 0.7)
    yield Row("4 KiB gathers, 8 x 32", gathers, "plain server", rate(plain, "gather"), "calls/s", 5)
    yield Row("4 KiB gathers, 8 x 32", gathers, "tuned echo", rate(tuned, "gather"), "calls/s")
    for kind in ("im2col", "solve"):
        yield Row(f"4 KiB {kind}, 8 x 32", rate(ours, kind), "bare echo", ceiling, "calls/s", 0.5)

    alone, echoed = load(ours)["p50_us"], load(echo, "--unchecked")["p50_us"]
    yield Row("4 KiB gather, alone", alone, "bare echo", echoed, "us", 1 / 1.5)
    run = load(ours, "--mix", "run", "--bytes", "256", "--connections", "8", "--depth", "4")
    yield Row("Run of 64 small gathers", run["steps_per_second"], "goal", 5e5, "steps/s", 1)


def large_call(ours: str, plain: str) -> Iterator[Row]:
    flags = ("--bytes", "64MiB", "--seconds", "1.5", "--unchecked")
    theirs = load(plain, *flags)["p50_us"] / 1e3
    chunked = cpp_ms_with_bytes(ours, "negation", "inline", 64 << 20)
    yield Row("64 MiB inline, from the C++ client", chunked, "plain server", theirs, target=4)
    yield Row(
        "64 MiB inline, one message", load(ours, *flags)["p50_us"] / 1e3, "plain server", theirs
    )


def after_idling(ours: Server, echo: str) -> Iterator[Row]:
    """Both at once, by turns: each gets twenty calls, five seconds apart."""
    start, used = time.perf_counter(), ours.cpu_seconds()
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(load, echo, "--unchecked", *AFTER_IDLING)
        time.sleep(2.5)
        alone, echoed = load(ours.address, *AFTER_IDLING)["p50_us"], beside.result()["p50_us"]
    yield Row("4 KiB gather, after 5 idle seconds", alone, "bare echo", echoed, "us", 1 / 1.5)
    ticks = max(ours.cpu_seconds() - used, 0.01)  # The kernel counts in hundredths.
    yield Row(
        "the idle server", 100 * ticks / (time.perf_counter() - start), "goal", 1, "% core", 1
    )


def beside_long_work(ours: str, echo: str) -> Iterator[Row]:
    """1,000 small calls a second, while a large solve and a large upload repeat.

    The echo's calls beside the same work show how much of the tail is the host's.
    """
    with headrace.connect(ours) as gpu:
        b = gpu.put(np.random.default_rng(0).random((8192, 8192), dtype=np.float32))
        gibibyte = np.ones(1 << 30, np.uint8)

        def solve() -> None:
            gpu.solve(headrace.Grid(b.shape), b, sweeps=2400, keep=True)

        def keep_uploading(until: Callable[[], bool]) -> None:
            while not until():
                gpu.put(gibibyte).free()

        def together(address: str, *flags: str) -> tuple[float, float]:
            """The small calls' p99 in microseconds, and the solve's milliseconds."""
            with ThreadPoolExecutor() as pool:
                small = pool.submit(load, address, "--rate", "1000", "--seconds", "3", *flags)
                uploads = pool.submit(keep_uploading, small.done)
                solves = []
                while not small.done():
                    solves.append(wall_ms(solve, runs=1))
                uploads.result()
            return small.result()["p99_us"], float(np.median(solves))

        undisturbed = wall_ms(solve, runs=3)
        p99, slowed = together(ours)
        echoed, _ = together(echo, "--unchecked")
    yield Row("p99 of small calls beside long work", p99, "goal", 2000, "us", 1)
    yield Row("p99 of small calls beside long work", p99, "bare echo", echoed, "us")
    yield Row("the solve beside them", slowed, "the same alone", undisturbed, target=0.5)


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if not on_gpu(gpu):
        return
    start = time.perf_counter()
    with server("--device-memory", "16GiB") as ours:
        yield Row("from start to ready", time.perf_counter() - start, "goal", 2, "s", 1)
        baseline = PROGRAMS / "headrace-baseline"
        with (
            serving(baseline, "echo") as echo,
            serving(baseline, "tuned") as tuned,
            serving(baseline, "plain") as plain,
        ):
            yield from small_calls(ours.address, echo.address, tuned.address, plain.address)
            yield from large_call(ours.address, plain.address)
            yield from after_idling(ours, echo.address)
            yield from beside_long_work(ours.address, echo.address)
