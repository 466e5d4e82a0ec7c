"""Runs real servers for the tests, on loopback ports of their own choosing."""

import contextlib
import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import grpc
import pytest

import headrace

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("HEADRACE_BIN", ROOT / "build/bin"))
REQUIRE_GPU = os.environ.get("HEADRACE_REQUIRE_GPU", "") not in ("", "0")

_SERVING = re.compile(r"serving gRPC on (\S+) and metrics on (\S+)")


def wait_until(condition, seconds=20):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.01)
    return value


class Server:
    """A headrace-server process with the given flags."""

    def __init__(self, log_path, *flags):
        defaults = {"--listen": "127.0.0.1:0", "--metrics-listen": "127.0.0.1:0"}
        if REQUIRE_GPU and "cpu" not in flags:
            defaults |= {"--devices": "cuda:0", "--device-memory": "8GiB"}
        flags = [str(flag) for flag in flags]
        given = {flag.partition("=")[0] for flag in flags}
        flags += [f"{flag}={value}" for flag, value in defaults.items() if flag not in given]
        self._log_path = log_path
        self._opened = []
        with log_path.open("w") as log:
            self.process = subprocess.Popen([BIN / "headrace-server", *flags], stderr=log)
        try:
            self.address, self.metrics_url = wait_until(self._serving, seconds=60).groups()
        except BaseException:
            self.kill()
            raise

    def _serving(self):
        assert self.process.poll() is None, f"the server did not start:\n{self.log()}"
        return _SERVING.search(self.log())

    def log(self):
        return self._log_path.read_text()

    def connect(self, **options):
        """A connection that closes with the server."""
        self._opened.append(headrace.connect(self.address, **options))
        return self._opened[-1]

    def raw(self, method, kind="unary_unary"):
        """The bare gRPC method, from messages to serialised replies."""
        channel = grpc.insecure_channel(self.address, [("grpc.max_receive_message_length", -1)])
        self._opened.append(channel)
        return getattr(channel, kind)(
            f"/headrace.v1.Compute/{method}", lambda message: message.SerializeToString()
        )

    def metrics(self):
        """The text of /metrics."""
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(self.metrics_url, timeout=10) as page:
            return page.read().decode()

    def metric(self, name, **labels):
        """The sum of the series called `name` that have these labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.metrics(), re.MULTILINE)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for has, value in series if all(w in has for w in wanted))

    def peak_bytes(self):
        """The most host memory that the process has occupied."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def kill(self):
        """Ends the process at once. A graceful stop takes seconds."""
        self.process.kill()
        self.process.wait()

    def close(self):
        for opened in self._opened:
            opened.close()
        self.kill()


def python(*arguments, **settings):
    """Starts another Python that finds this package."""
    environment = os.environ | {"PYTHONPATH": str(Path(headrace.__file__).parents[1])}
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | settings
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **settings)


@contextlib.contextmanager
def fails_with(code, text=""):
    """Expects the status named `code`, from the package or from bare gRPC."""
    with pytest.raises((headrace.Error, grpc.RpcError)) as caught:
        yield
    error = caught.value
    is_ours = isinstance(error, headrace.Error)
    assert (error.code if is_ours else error.code()).name == code, error
    assert text in (error.message if is_ours else error.details())
