"""Runs examples/, each of which checks its own answer. The C++ one is in test_installing.py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from servers import ROOT

import headrace

EXAMPLES = ROOT / "examples"
SCRIPTS = sorted(path.name for path in EXAMPLES.glob("*.py") if path.name != "common.py")


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_python_example_gets_its_answer(server, tmp_path, script):
    environment = os.environ | {"PYTHONPATH": str(Path(headrace.__file__).parents[1])}
    flags = ["--server", server.address, "--plot", tmp_path / "picture.png"]
    subprocess.run([sys.executable, EXAMPLES / script, *flags], env=environment, check=True)


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on the PATH")
def test_grpcurl_needs_no_client_and_no_proto(server):
    subprocess.run([EXAMPLES / "grpcurl.sh", server.address], check=True)
