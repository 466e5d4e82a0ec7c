"""Both clients, installed and used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2
from servers import BIN, ROOT

import headrace.v1.service_pb2

# Appended to the example, so that one compilation covers both.
MANUALS_PROGRAM = """
using namespace headrace;
using namespace headrace::client;
absl::Status FollowTheManual() {
  const Array images = Array::Of(std::vector<float>(16, 1), {1, 1, 4, 4});
  const Array weights = Array::Of(std::vector<float>(9, 1));
%s
  std::cout << x->size() << ' ' << (*results)[sums.step].outputs.at(0).ToVector<float>()->at(0);
  return absl::OkStatus();
}
int main(int argc, char** argv) { return ExampleMain(argc, argv) || !FollowTheManual().ok(); }
"""


def run(*command, **settings):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def _in_a_checkout():
    if not (ROOT / "CMakeLists.txt").exists():
        pytest.skip("needs the whole checkout")


def test_the_committed_messages_are_those_of_the_protos(tmp_path):
    protos = (ROOT / "proto").glob("headrace/v1/*.proto")
    run("protoc", "-I", ROOT / "proto", "-o", tmp_path / "set", *protos)
    pool = headrace.v1.service_pb2.DESCRIPTOR.pool

    def forget_json_names(messages):
        for message in messages:
            forget_json_names(message.nested_type)
            for field in message.field:
                field.ClearField("json_name")

    for fresh in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        forget_json_names(fresh.message_type)
        committed = fresh.FromString(pool.FindFileByName(fresh.name).serialized_pb)
        assert committed == fresh, "run scripts/generate-python"


def test_the_python_package_installs_with_its_types_and_its_command(server, tmp_path):
    """pip builds a wheel on the way."""
    source, site = shutil.copytree(ROOT / "client/python", tmp_path / "source"), tmp_path / "site"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    shutil.rmtree(source)

    environment = os.environ | {"PYTHONPATH": str(site), "HEADRACE_SERVER": server.address}
    assert "\n42\n" in run(site / "bin/headrace", "gather", "6 * 7", env=environment, cwd=tmp_path)
    assert (site / "headrace/py.typed").exists()
    assert (site / "headrace/v1/service_pb2.pyi").exists()


def test_the_cpp_example_and_manual_build_against_the_installed_package(server, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    source = shutil.copytree(ROOT / "examples/permutation", tmp_path / "example")
    snippets = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
    manual = MANUALS_PROGRAM % "".join(snippets).replace("127.0.0.1:50051", server.address)
    main = source / "main.cc"
    main.write_text(main.read_text().replace("int main(", "int ExampleMain(") + manual)
    run("cmake", "--install", BIN.parent, "--component", "client", "--prefix", prefix)
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)

    assert run(build / "example", server.address) == "250000 of 250000 are right\n4096 9"
