"""Fixtures for tests against a real server.

HEADRACE_BIN is the folder of the programs, and HEADRACE_SHARED the one that holds data/. With
HEADRACE_REQUIRE_GPU=1 the servers run on cuda:0.
"""

import os
from pathlib import Path

import hypothesis
import pytest
from servers import ROOT, Server

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The server that most tests share."""
    shared = Server(tmp_path_factory.mktemp("server") / "log")
    yield shared
    status = shared.process.poll()
    shared.close()
    assert status is None, f"the server died with status {status}:\n{shared.log()}"


@pytest.fixture(scope="session")
def gpu(server):
    """A connection to the shared server."""
    return server.connect()


@pytest.fixture
def start_server(tmp_path):
    """Starts servers with the given flags, for this test alone."""
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path / f"server-{len(servers)}.log", *flags))
        return servers[-1]

    yield start
    for started in servers:
        started.close()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public matrices (mtx/) and photographs (images/)."""
    folder = Path(os.environ.get("HEADRACE_SHARED", ROOT.parent / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip(f"no public data at {folder}; set HEADRACE_SHARED to the folder above data/")
    return folder
