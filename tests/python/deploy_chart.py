"""The Helm chart, on a real API server that has no nodes."""

import base64
import json
import os
import secrets
import subprocess

import pytest
from deploy_support import DEPLOY, free_ports, needs, run, running
from servers import BIN, wait_until

pytestmark = needs("helm", "kubectl", "kube-apiserver", "etcd")

CHART = DEPLOY / "helm/headrace"
VARIANTS = {
    "default": [],
    "everything": [
        "--set=gpus=2,monitoring.enabled=true,autoscaling.enabled=true,runtimeClassName=nvidia",
        f"--set-file=monitoring.rules={DEPLOY}/prometheus/alerts.yml",
    ],
    "certificates": [
        "--set=tls.existingSecret=own,tls.requireClientCerts=true,tokens.enabled=false"
    ],
    "open": ["--set=gpus=0,tls.enabled=false,tokens.enabled=false,insecure=true"],
}


def stand_in_for(kind):
    """Declares one of the Prometheus Operator's kinds, without its schema."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Runs helm or kubectl against the API server, in a namespace for restricted pods."""
    folder = tmp_path_factory.mktemp("cluster")
    etcd, peer, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    trust = {"server": f"https://{api}", "certificate-authority": f"{folder}/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": trust}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    environment = {"PATH": os.environ["PATH"], "HOME": folder, "KUBECONFIG": folder / "config"}

    def command(*words, **options):
        return run(*words, env=environment, **options)

    def answers():
        ask = ("kubectl", "get", "namespace", "default")
        return subprocess.run(ask, env=environment, capture_output=True).returncode == 0

    etcd_command = f"""etcd --data-dir={folder}/etcd --listen-peer-urls=http://{peer}
        --listen-client-urls=http://{etcd} --advertise-client-urls=http://{etcd}
        --initial-advertise-peer-urls=http://{peer} --initial-cluster=default=http://{peer}"""
    api_command = f"""kube-apiserver --etcd-servers=http://{etcd} --cert-dir={folder}
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api.split(":")[1]}
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --token-auth-file={folder}/tokens.csv --authorization-mode=RBAC
        --service-account-issuer=test --service-account-key-file={folder}/accounts.key
        --service-account-signing-key-file={folder}/accounts.key"""
    with (
        running(folder / "etcd.log", *etcd_command.split()),
        running(folder / "api.log", *api_command.split()),
    ):
        wait_until(answers, seconds=180)
        command("kubectl", "label", "ns", "default", "pod-security.kubernetes.io/warn=restricted")
        for kind in ("ServiceMonitor", "PrometheusRule"):
            command("kubectl", "create", "--filename=-", input=json.dumps(stand_in_for(kind)))
        command("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield command


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_lints_and_the_api_server_takes_it_without_a_warning(cluster, variant):
    cluster("helm", "lint", "--strict", CHART, *VARIANTS[variant])
    rendered = cluster("helm", "template", variant, CHART, *VARIANTS[variant])
    strictly = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    taken = cluster("kubectl", "create", *strictly, "--filename=-", input=rendered)
    assert len(taken.splitlines()) == rendered.count("\nkind: ") >= 4


def test_it_refuses_to_serve_unguarded_unless_told_to(cluster):
    with pytest.raises(AssertionError, match="insecure=true"):
        cluster("helm", "template", CHART, "--set=tls.enabled=false")


def test_a_server_runs_on_the_pods_variables_and_secrets(
    cluster, start_server, tmp_path, monkeypatch
):
    def get(kind, name):
        return json.loads(cluster("kubectl", "get", kind, name, "--output=json"))

    cluster("helm", "install", "headrace", CHART)
    pod = get("deployment", "headrace")["spec"]["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    for volume in pod["volumes"]:
        (tmp_path / volume["name"]).mkdir()
        for name, data in get("secret", volume["secret"]["secretName"])["data"].items():
            (tmp_path / volume["name"] / name).write_bytes(base64.b64decode(data))
    first = [get("secret", f"headrace-{name}")["data"] for name in ("tls", "tokens")]

    changes = "gpus=0,server.timeLimitSeconds=20,server.env.HEADRACE_LEASE_SECONDS=77"
    cluster("helm", "upgrade", "headrace", CHART, f"--set={changes},server.hostMemory=256MiB")
    assert [get("secret", f"headrace-{name}")["data"] for name in ("tls", "tokens")] == first
    pod = get("deployment", "headrace")["spec"]["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] > 5 + 20 + 10 + 20
    [container] = pod["containers"]
    for variable in container["env"]:
        monkeypatch.setenv(
            variable["name"], variable["value"].replace("/etc/headrace", f"{tmp_path}")
        )
    server = start_server()

    token = (tmp_path / "tokens/tokens").read_text().split()[1]
    info = server.connect(token=token, tls_ca=tmp_path / "tls/ca.crt").info()
    assert (info.lease_seconds, info.limits["call_seconds"]) == (77, 20)
    program, *flags = container["readinessProbe"]["exec"]["command"]
    run(BIN / program, *flags, "--listen", server.address)
