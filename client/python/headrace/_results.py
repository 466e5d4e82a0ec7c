"""What the server reports."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace._options import Choice
from headrace.v1 import service_pb2
from headrace.v1.solve_pb2 import SolveReport, SolveRequest

METHOD = Choice("method", SolveRequest.Method)
_REASON = Choice("reason", SolveReport.Reason)


class Timing(NamedTuple):
    """Seconds that an operation spent in each phase on the server."""

    queue: float
    upload: float
    compute: float
    download: float


class CallInfo(NamedTuple):
    """How an operation ran."""

    timing: Timing
    device: str
    batch_size: int  # Operations that shared its launch, itself included.


@dataclass(frozen=True, eq=False)
class Solution:
    """How a solve ended. With many systems, the worst of them.

    Attributes:
        x: An array, or a stored tensor with `keep`.
        reason: "converged", "sweeps" (done as asked, and nothing tested), "max_iterations",
            "stagnated" or "diverged".
        residual: ‖r‖₂ / ‖b‖₂; NaN after a fixed number of sweeps.
        history: The residual at the start, every `history_stride` iterations, and at the end.
        method: The one that ran.
    """

    x: Any
    reason: str
    iterations: int
    residual: float
    history: NDArray[np.float64]
    history_stride: int
    method: str
    timing: Timing

    @property
    def converged(self) -> bool:
        return self.reason == "converged"


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    model: str
    memory_limit_bytes: int
    memory_used_bytes: int


@dataclass(frozen=True)
class ServerInfo:
    version: str
    devices: list[DeviceInfo]
    limits: dict[str, int]
    lease_seconds: float


def call_info(result: service_pb2.Result) -> CallInfo:
    t = result.timing
    timing = Timing(t.queue, t.upload, t.compute, t.download)
    return CallInfo(timing, result.device, result.batch_size)


def solution(x: Any, result: service_pb2.Result) -> Solution:
    report = result.solve
    return Solution(
        x=x,
        reason=_REASON.name(report.reason),
        iterations=report.iterations,
        residual=report.residual,
        history=np.array(report.history[:], np.float64),
        history_stride=report.history_stride,
        method=METHOD.name(report.method),
        timing=call_info(result).timing,
    )


def server_info(info: service_pb2.ServerInfo) -> ServerInfo:
    devices = [
        DeviceInfo(d.name, d.model, d.memory_limit_bytes, d.memory_used_bytes) for d in info.devices
    ]
    return ServerInfo(info.version, devices, dict(sorted(info.limits.items())), info.lease_seconds)
