"""A server under ten times the work that it can do, and calls given up while it is busy."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

import headrace
from bench.harness import Row, Server, load, on_gpu, server
from headrace.v1.solve_pb2 import SolveRequest

HOST_BYTES = 2 << 30
FLAGS = ("--host-memory", str(HOST_BYTES), "--device-memory", "16GiB")

# The GPU limits the solves, which are sent at ten times the rate that it serves. The wire limits
# the gathers and could not carry that, so ten times as many as saturate it are kept in flight.
SOLVES = ("--mix", "heavy", "--bytes", "128MiB")
GATHERS = ("--mix", "gather", "--bytes", "8MiB")


def flood(
    ours: Server,
    gpu: headrace.Connection,
    name: str,
    work: tuple[str, ...],
    excess: Callable[[float], str],
) -> Iterator[Row]:
    """`excess` gives the flag for ten times the load, from the peak rate."""
    send = partial(load, ours.address, *work, "--connections", "4")
    peak = max(send("--depth", depth, "--seconds", "1")["calls_per_second"] for depth in "28")
    stored = [gpu.put([1]) for _ in range(20)]
    with ThreadPoolExecutor() as pool:
        flooded = pool.submit(send, excess(peak), "--seconds", "3")
        light = pool.submit(load, ours.address, "--rate", "200", "--seconds", "2")
        frees = [after_a_pause_ms(tensor.free) for tensor in stored]
    goodput = flooded.result()["calls_per_second"]
    yield Row(f"{name} at 10x capacity", goodput, "their peak", peak, "calls/s", 0.8)
    served = light.result()
    sent = served["right"] + served["refused"]
    yield Row(
        "a light caller beside them, served", served["right"] / 2, "sent", sent / 2, "calls/s", 1
    )
    yield Row("that caller's p99", served["p99_us"] / 1e3, "goal", 50)
    yield Row("the slowest Free beside them", max(frees), "goal", 50)


def after_a_pause_ms(call: Callable[[], object]) -> float:
    time.sleep(0.1)
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def giving_up(ours: Server, gpu: headrace.Connection) -> Iterator[Row]:
    """Until a solve's memory is free again, while 24 others keep every stream busy."""

    def used() -> int:
        return gpu.info().devices[0].memory_used_bytes

    with grpc.insecure_channel(ours.address) as channel:
        solve: grpc.UnaryUnaryMultiCallable[SolveRequest, bytes] = channel.unary_unary(
            "/headrace.v1.Compute/Solve", SolveRequest.SerializeToString
        )

        def start_endless(side: int, timeout: float = 60) -> "grpc.Future[bytes]":
            request = SolveRequest(sweeps=10**18)
            request.a.grid.shape[:] = side, side
            request.b.constant = 1
            request.delivery.keep = True
            return solve.future(request, timeout)

        others = [start_endless(3000 + i) for i in range(24)]
        time.sleep(0.5)
        by_others = used()

        def lag_ms(cancel: bool) -> float:
            end = time.perf_counter() + 0.2
            call = start_endless(4000, 60 if cancel else 0.2)
            time.sleep(0.15)
            if used() == by_others:
                raise RuntimeError("the solve is not running")
            time.sleep(end - time.perf_counter())
            if cancel:
                call.cancel()
            while used() > by_others and time.perf_counter() < end + 10:
                pass
            return 1e3 * (time.perf_counter() - end)

        for name, cancel in (("a cancellation", True), ("a deadline", False)):
            worst = max(lag_ms(cancel) for _ in range(8))
            yield Row(f"{name} on a busy GPU, the slowest of 8", worst, "goal", 50, target=1)
        for call in others:
            call.cancel()


def rows(gpu: headrace.Connection) -> Iterator[Row]:
    if not on_gpu(gpu):
        return
    with server(*FLAGS) as ours, headrace.connect(ours.address) as own:
        idle = ours.peak_bytes()
        yield from giving_up(ours, own)
        yield from flood(ours, own, "solves", SOLVES, lambda peak: f"--rate={10 * peak}")
        yield from flood(ours, own, "8 MiB gathers", GATHERS, lambda _: "--depth=80")
        gained = ours.peak_bytes() - idle
        yield Row("host memory under those", gained / 2**20, "budget", HOST_BYTES >> 20, "MiB", 1)
