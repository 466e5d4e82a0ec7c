"""The Python examples of the README and the manual run as they stand."""

import re

import numpy as np
import pytest
from servers import ROOT

import headrace

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, server, gpu, monkeypatch, tmp_path):
    """A page's examples share their names, and whatever they connect to is the test's server."""
    connect = headrace.connect
    monkeypatch.setattr(headrace, "connect", lambda *_, **__: connect(server.address))
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"np": np, "headrace": headrace}

    for example in EXAMPLE.finditer(text):
        lines_before = "\n" * text.count("\n", 0, example.start(1))
        names["gpu"] = gpu  # An example may have closed its own.
        exec(compile(lines_before + example[1], page, "exec"), names)
