"""The server as a client with neither a library nor the protos sees it."""

from deploy_support import needs, run
from servers import ROOT

pytestmark = needs("grpcurl")


def test_the_example_gets_its_answer(server):
    assert '"DTYPE_UINT8"' in run(ROOT / "examples/grpcurl.sh", server.address)


def test_reflection_describes_the_service(server):
    described = run("grpcurl", "-plaintext", server.address, "describe", "headrace.v1.Compute")
    assert "rpc GatherTransform" in described
