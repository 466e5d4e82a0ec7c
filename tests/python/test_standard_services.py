"""Health and reflection, in bytes as gRPC's protocols give them."""

import threading

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from servers import fails_with, wait_until

CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
REFLECT = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"
EMPTY_FIELDS = b"\x7a\x00" * (8 << 20)


def text(field, value):
    return bytes([field << 3 | 2, len(value)]) + value.encode()


def values(message, field):
    found = UnknownFieldSet(Empty.FromString(message))
    return [each.data for each in found if each.field_number == field]


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        yield channel


def test_health_knows_the_server_and_compute(channel):
    check = channel.unary_unary(CHECK)
    assert check(b"") == check(text(1, "headrace.v1.Compute")) == SERVING
    with fails_with("NOT_FOUND"):
        check(text(1, "other"))
    assert next(channel.unary_stream(WATCH)(text(1, "other"))) == SERVICE_UNKNOWN


def test_watchers_hear_of_a_drain_and_do_not_hold_it_up(start_server):
    server = start_server("--drain-delay-seconds", "0.2")
    with grpc.insecure_channel(server.address) as channel:
        watchers = [channel.unary_stream(WATCH)(b"", timeout=30) for _ in range(20)]
        assert [next(watcher) for watcher in watchers] == [SERVING] * 20
        for watcher in watchers[10:]:
            watcher.cancel()
        server.process.terminate()

        assert [next(watcher) for watcher in watchers[:10]] == [NOT_SERVING] * 10
        assert server.process.wait(20) == 0


@pytest.mark.parametrize("method", [REFLECT, REFLECT.replace("v1", "v1alpha")])
def test_reflection_gives_a_file_with_its_imports_and_outlasts_a_miss(channel, method):
    requests = [
        text(4, "absent"),
        text(7, "*"),
        text(4, "headrace.v1.Compute.Solve"),
        text(3, "headrace/v1/tensor.proto"),
    ]
    missed, listed, *described = channel.stream_stream(method)(iter(requests))
    service, tensor = (
        list(map(FileDescriptorProto.FromString, values(*values(reply, 4), 1)))
        for reply in described
    )

    assert values(*values(missed, 7), 1) == [grpc.StatusCode.NOT_FOUND.value[0]]
    assert text(1, "headrace.v1.Compute") in values(*values(listed, 6), 1)
    assert service[0].service[0].name == "Compute"
    imported = {name for file in service for name in file.dependency}
    assert sorted(file.name for file in service[1:]) == sorted(imported)
    assert tensor[0] in service


def test_an_unknown_method_is_unimplemented(channel):
    with fails_with("UNIMPLEMENTED"):
        channel.unary_unary("/headrace.v1.Compute/Absent")(b"")


@pytest.mark.parametrize("method", [CHECK, WATCH, REFLECT])
def test_a_large_request_is_refused_unparsed(channel, method):
    with fails_with("RESOURCE_EXHAUSTED", "limit"):
        next(channel.unary_stream(method)(EMPTY_FIELDS))


def test_nothing_is_read_from_a_caller_without_a_token(start_server, tmp_path):
    (tmp_path / "tokens").write_text("ann secret")
    server = start_server("--token-file", tmp_path / "tokens")
    with grpc.insecure_channel(server.address) as channel:
        reflect = channel.unary_stream(REFLECT)
        assert next(reflect(text(7, "*"), metadata=[("authorization", "Bearer secret")]))
        before = server.peak_bytes()

        assert channel.unary_unary(CHECK)(EMPTY_FIELDS) == SERVING
        with fails_with("UNAUTHENTICATED"):
            next(reflect(EMPTY_FIELDS))
    assert server.peak_bytes() - before < len(EMPTY_FIELDS) / 2


def test_idle_reflection_streams_are_bounded(start_server):
    released = threading.Event()
    with grpc.insecure_channel(start_server().address) as channel:
        reflect = channel.stream_stream(REFLECT)
        streams = [reflect(iter(lambda: released.wait(30) or True, True)) for _ in range(40)]
        refused = wait_until(lambda: next((s for s in streams if s.done()), None))
        assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert channel.unary_unary(CHECK)(b"") == SERVING
        released.set()
