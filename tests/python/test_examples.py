"""Runs examples/, each of which checks its own answer.

The C++ one is in test_installing.py, and the one that needs grpcurl in deploy_grpcurl.py.
"""

import os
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
