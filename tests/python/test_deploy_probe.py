"""headrace-server --probe, the health check of a container."""

import signal
import subprocess

import pytest
from servers import BIN, wait_until
from test_access import files, tls_flags  # noqa: F401


def probe(server, *flags):
    address = server.address.replace("127.0.0.1", "0.0.0.0")  # As the image has it.
    command = [BIN / "headrace-server", "--probe", "--listen", address, *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=30)


def test_it_passes_only_while_the_server_serves(start_server):
    server = start_server("--drain-delay-seconds", 60)
    assert probe(server).returncode == 0

    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "is draining" in probe(server).stderr)
    server.kill()
    assert (gone := probe(server)).returncode == 1
    assert "no answer" in gone.stderr


@pytest.mark.parametrize(
    ("flag", "file"), [("--token-file", "tokens"), ("--tls-client-ca", "ca.pem")]
)
def test_it_needs_only_the_servers_own_flags_under_tls(start_server, files, flag, file):  # noqa: F811
    flags = (*tls_flags(files), flag, files / file)
    assert probe(start_server(*flags), *flags).returncode == 0


def test_it_takes_a_certificate_where_the_servers_own_is_refused(start_server, files):  # noqa: F811
    flags = (*tls_flags(files), "--tls-client-ca", files / "stranger.pem")
    server = start_server(*flags)
    own = ("--probe-cert", files / "stranger.pem", "--probe-key", files / "stranger.key")

    assert probe(server, *flags).returncode == 1
    assert probe(server, *flags, *own).returncode == 0
