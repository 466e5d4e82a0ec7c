"""The Compose files, as Compose itself reads them. No container is started."""

import json
from pathlib import Path

import pytest
from deploy_support import DEPLOY, needs, run

pytestmark = needs("docker-compose")


def services(*files):
    flags = [f"--file={DEPLOY / 'compose' / file}" for file in files]
    return json.loads(run("docker-compose", *flags, "config", "--format", "json"))["services"]


@pytest.mark.parametrize("name", ["headrace", "prometheus", "grafana"])
def test_ports_are_on_loopback_and_mounted_files_exist(name):
    service = services("compose.yaml")[name]
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
    assert service["read_only"]
    for volume in service.get("volumes", []):
        assert volume["type"] == "volume" or Path(volume["source"]).exists()


def test_only_the_cpu_variant_asks_for_no_gpu():
    assert "gpu" in json.dumps(services("compose.yaml")["headrace"]["deploy"])
    assert "deploy" not in services("compose.yaml", "compose.cpu.yaml")["headrace"]
