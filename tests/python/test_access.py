"""TLS, client certificates and tokens."""

import subprocess

import grpc
import numpy as np
import pytest
from servers import BIN, python

import headrace
from headrace.v1 import service_pb2, tensor_pb2

TOKENS = {"ann": "token-of-ann-7f3a", "bob": "token-of-bob-91c4"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """An authority, what it signed, a stranger's certificate, and tokens as Windows saves them."""
    folder = tmp_path_factory.mktemp("credentials")
    for name in ("ca", "stranger", "server", "ann", "bob"):
        signed = [] if name in ("ca", "stranger") else ["-CA", "ca.pem", "-CAkey", "ca.key"]
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.pem"
        )
        subprocess.run([*command.split(), *signed], cwd=folder, check=True, capture_output=True)
    lines = ["\ufeff# name, token", "", *(f"{name}\t {token}" for name, token in TOKENS.items())]
    (folder / "tokens").write_bytes("\r\n".join(lines).encode())
    return folder


def tls_flags(files):
    return "--tls-cert", files / "server.pem", "--tls-key", files / "server.key"


def code_of(call):
    with pytest.raises((headrace.Error, grpc.RpcError)) as caught:
        call()
    return caught.value.code if isinstance(caught.value, headrace.Error) else caught.value.code()


def test_only_a_known_token_gets_in_and_is_checked_before_parsing(start_server, files):
    server = start_server(*tls_flags(files), "--token-file", files / "tokens")
    ca = files / "ca.pem"

    assert server.connect(token=TOKENS["ann"], tls_ca=ca).gather("x + 1", {"x": [1]}) == [2]
    for token in (None, "guess", TOKENS["ann"][:-1]):
        code = code_of(lambda token=token: server.connect(token=token, tls_ca=ca).info())
        assert code == grpc.StatusCode.UNAUTHENTICATED
    assert (
        code_of(lambda: server.connect(token=TOKENS["ann"]).info()) == grpc.StatusCode.UNAVAILABLE
    )
    with grpc.secure_channel(server.address, grpc.ssl_channel_credentials(ca.read_bytes())) as raw:
        garbage = raw.unary_unary("/headrace.v1.Compute/Run")
        assert code_of(lambda: garbage(b"\xff\xff\xff")) == grpc.StatusCode.UNAUTHENTICATED
        assert raw.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"


def test_the_command_line_and_the_load_generator_get_in(start_server, files, monkeypatch):
    server = start_server(*tls_flags(files), "--token-file", files / "tokens")
    flags = ["--server", server.address, "--tls-ca", files / "ca.pem"]

    def statuses():
        load = [BIN / "headrace-load", *flags, "--seconds", "0.1"]
        with python("-m", "headrace", *flags, "info") as command:
            return command.wait(60), subprocess.run(load, capture_output=True).returncode

    assert statuses() == (1, 1)
    monkeypatch.setenv("HEADRACE_TOKEN", TOKENS["ann"])
    assert statuses() == (0, 0)


def test_only_the_authoritys_certificates_get_in(start_server, files):
    server = start_server(*tls_flags(files), "--tls-client-ca", files / "ca.pem")

    def connect(name):
        own = {"tls_cert": files / f"{name}.pem", "tls_key": files / f"{name}.key"} if name else {}
        return server.connect(tls_ca=files / "ca.pem", **own)

    stored = connect("ann").put(np.arange(3))
    assert connect("ann").gather("x", {"x": stored}).tolist() == [0, 1, 2]
    assert code_of(lambda: connect("bob").gather("x", {"x": stored})) == grpc.StatusCode.NOT_FOUND
    for name in (None, "stranger"):
        assert code_of(lambda name=name: connect(name).info()) == grpc.StatusCode.UNAVAILABLE


def test_an_id_is_nothing_to_another_caller_and_no_secret_is_published(start_server, files):
    server = start_server("--token-file", files / "tokens")
    stored = server.connect(token=TOKENS["ann"]).put(np.array([271828182]))
    as_bob = [("authorization", f"Bearer {TOKENS['bob']}")]

    download = server.raw("Download", "unary_stream")
    request = service_pb2.DownloadRequest(id=stored.id)
    assert code_of(lambda: list(download(request, metadata=as_bob))) == grpc.StatusCode.NOT_FOUND
    reply = server.raw("Free")(service_pb2.Ids(ids=[stored.id]), metadata=as_bob)
    assert service_pb2.UnknownIds.FromString(reply).ids == [stored.id]
    # Not even by choosing the same key.
    key = bytes.fromhex(stored.id.split("-")[1])
    header = service_pb2.UploadRequest.Header(dtype=tensor_pb2.DTYPE_UINT8, key=key)
    upload = server.raw("Upload", "stream_unary")
    upload(iter([service_pb2.UploadRequest(header=header, data=b"x")]), metadata=as_bob)

    assert stored.numpy() == [271828182]
    published = server.log() + server.metrics()
    assert not any(secret in published for secret in (*TOKENS.values(), stored.id, "271828182"))


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--listen 0.0.0.0:0 --token-file tokens", "needs --tls-cert"),
        ("--listen 0.0.0.0:0 --tls-cert server.pem --tls-key server.key", "--token-file"),
        ("--tls-cert server.pem", "requires --tls-key"),
        ("--tls-cert server.pem --tls-key ann.key", "ann.key is not the unencrypted PEM key"),
        ("--tls-cert tokens --tls-key server.key", "tokens holds no certificate"),
        ("--token-file server.key", "server.key, line 1: expected a name"),
        ("--token-file /dev/null", "holds no token"),
    ],
)
def test_an_unsafe_or_broken_set_up_is_refused(files, monkeypatch, flags, reason):
    monkeypatch.setenv("HEADRACE_LISTEN", "127.0.0.1:0")
    monkeypatch.setenv("HEADRACE_METRICS_LISTEN", "127.0.0.1:0")
    command = [BIN / "headrace-server", "--devices", "cpu", *flags.split()]
    ended = subprocess.run(command, cwd=files, capture_output=True, text=True, timeout=60)
    assert ended.returncode != 0
    assert reason in ended.stderr
