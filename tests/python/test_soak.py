"""A long mixed load. It runs only when HEADRACE_SOAK_SECONDS says for how long."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from servers import BIN, REQUIRE_GPU, wait_until

import headrace

SECONDS = float(os.environ.get("HEADRACE_SOAK_SECONDS", "0"))
MIX = "gather=4,im2col=2,solve=2,invalid=1,cancelled=1"

# Stores data and works on it, until it is killed in the middle of something.
DOOMED_CLIENT = """
import sys, numpy as np, headrace
gpu = headrace.connect(sys.argv[1])
for _ in range(10_000):
    b = gpu.put(np.ones((700, 900)))
    gpu.solve(headrace.Grid(b.shape), b, keep=True).x.numpy()
"""

# What may be gained between the second quarter of the run and the last.
ALLOWED_GROWTH = {"host bytes": 64 << 20, "GPU bytes": 64 << 20, "descriptors": 8}


def usage(server):
    return (
        server.metric("headrace_process_resident_memory_bytes"),
        server.metric("headrace_gpu_memory_used_bytes"),
        len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())),
    )


@pytest.mark.skipif(not SECONDS, reason="set HEADRACE_SOAK_SECONDS to soak")
def test_every_answer_is_right_and_nothing_grows(start_server):
    server = start_server("--lease-seconds", "3")
    flags = f"--mix {MIX} --connections 4 --depth 8 --seconds {SECONDS} --json"
    command = [BIN / "headrace-load", "--server", server.address, *flags.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(headrace.__file__).parents[1])}
    samples = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
        while load.poll() is None:
            doomed = [sys.executable, "-c", DOOMED_CLIENT, server.address]
            with subprocess.Popen(doomed, env=environment) as client:
                time.sleep(1 + len(samples) % 7 / 10)
                assert client.poll() is None
                client.kill()
            samples.append(usage(server))
        [summary] = json.load(load.stdout)

    quarters = [np.median(quarter, axis=0) for quarter in np.array_split(samples, 4)]
    print(summary, f"{len(samples)} clients killed", *quarters, sep="\n")
    assert summary["right"] > (10**6 if REQUIRE_GPU and SECONDS >= 300 else 0)
    assert summary["wrong"] == summary["failed"] == summary["refused"] == 0
    assert (quarters[3] - quarters[1] <= list(ALLOWED_GROWTH.values())).all()
    wait_until(lambda: server.metric("headrace_memory_used_bytes") == 0)
