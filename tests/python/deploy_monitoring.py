"""The dashboard, the alerts and the autoscaler's metric, on a real Prometheus under load."""

import json
import math
import re
import urllib.parse
import urllib.request

import pytest
from deploy_support import DEPLOY, free_ports, needs, run, running
from servers import BIN, REQUIRE_GPU, Server, wait_until

pytestmark = needs("prometheus", "promtool")

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/headrace.json").read_text())
PANEL_QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}
ALERTS = re.findall(r"- alert: (\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())


class Prometheus:
    def __init__(self, address):
        self._address = address

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return json.load(reply)["data"]

    def numbers(self, query):
        values = [float(series["value"][1]) for series in self.get("query", query=query)["result"]]
        return [value for value in values if math.isfinite(value)]

    def expect_data(self, query):
        gpu_series = re.findall(r"headrace_gpu_\w+", query)
        if gpu_series and not REQUIRE_GPU:
            # test_metrics.py holds the manual to what a server on a GPU exports.
            manual = (DEPLOY.parent / "docs/metrics.md").read_text()
            assert all(f"| `{name}`" in manual for name in gpu_series)
            assert self.numbers(query) == []
        else:
            assert self.numbers(query), query


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("loaded") / "log")
    yield server
    server.close()


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, loaded):
    """Has scraped `loaded`, by the shipped configuration, through a few seconds of mixed calls."""
    folder = tmp_path_factory.mktemp("prometheus")
    target = urllib.parse.urlparse(loaded.metrics_url).netloc
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    config = config.replace("headrace:9464", target).replace(": 5s", ": 250ms")
    (folder / "prometheus.yml").write_text(config)
    (folder / "alerts.yml").symlink_to(DEPLOY / "prometheus/alerts.yml")
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = (f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data")
    with running(folder / "log", "prometheus", f"--web.listen-address={address}", *flags):
        wait_until(lambda: "ready to receive" in (folder / "log").read_text(), seconds=60)
        api = Prometheus(address)
        wait_until(lambda: api.numbers("up"), seconds=60)
        load = (BIN / "headrace-load", "--server", loaded.address, "--rate", "200")
        late = ("--mix", "solve", "--bytes", "256KiB", "--timeout-seconds", "0.002")
        with running(folder / "late", *load, *late):
            run(*load, "--mix", "gather,im2col,solve,run,invalid", "--seconds", "3")
        yield api


def test_promtool_passes_the_configuration_and_the_alerts_unit_tests():
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    tested = re.findall(r"- name: (\w+)", (DEPLOY / "prometheus/alerts_test.yml").read_text())
    assert tested == ALERTS


def test_promtool_finds_no_fault_with_the_metrics(prometheus, loaded):
    run("promtool", "check", "metrics", input=loaded.metrics())


@pytest.mark.parametrize("panel", PANEL_QUERIES)
def test_each_panel_has_data(prometheus, panel):
    query = PANEL_QUERIES[panel].replace("$__rate_interval", "1m").replace("$instance", ".*")
    prometheus.expect_data(query)


@pytest.mark.parametrize("alert", ALERTS)
def test_each_alert_has_a_number_to_compare_and_says_what_to_do(prometheus, alert):
    [group] = prometheus.get("rules")["groups"]
    [rule] = [rule for rule in group["rules"] if rule["name"] == alert]
    assert rule["annotations"].keys() == {"summary", "description"}
    prometheus.expect_data(re.fullmatch(r"(.+) [<>] [\d.e+]+", rule["query"])[1])


def test_the_autoscalers_metric_is_the_mean_wait_and_0_when_idle(prometheus):
    query = (DEPLOY / "helm/prometheus-adapter.yaml").read_text().partition("metricsQuery: |")[2]
    query = query.replace("<<.GroupBy>>", "instance").replace(
        "<<.LabelMatchers>>", 'job="headrace"'
    )

    [busy] = prometheus.numbers(query)
    assert 0 < busy < 10
    assert prometheus.numbers(query.replace("[2m]", "[1ms]")) == [0]
