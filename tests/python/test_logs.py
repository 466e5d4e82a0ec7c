"""The log: its two formats, and what does and does not reach it."""

import json
import re
import signal

import grpc
import numpy as np
import pytest
from servers import wait_until

import headrace
from headrace.v1 import service_pb2

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
AWKWARD = 'a" b=\\n%v{}'


def final_log(server):
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "draining" in server.log())  # Lines keep their order.
    return server.log()


def call_with(server, metadata):
    server.raw("GetServerInfo")(service_pb2.GetServerInfoRequest(), metadata=metadata)


def json_lines(log, **wanted):
    lines = [json.loads(line) for line in log.splitlines()]
    return [line for line in lines if wanted.items() <= line.items()]


def test_a_slow_call_gets_a_line_and_a_quick_one_gets_none(start_server):
    server = start_server("--log-format", "json", "--slow-call-seconds", 0.3)
    gpu = server.connect()
    with pytest.raises(headrace.Error):
        gpu.solve(headrace.Grid((256, 256)), 1.0, sweeps=10**9, timeout=0.8)
    wait_until(lambda: "solve" in server.log())
    log = final_log(server)

    [line] = json_lines(log, op="solve")
    assert (line["level"], line["message"]) == ("warning", "slow call")
    assert line["code"] != "OK"
    assert line["seconds"] >= 0.3
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", line["time"])
    assert json_lines(log, message="call") == []


def test_a_calls_line_says_where_its_time_went(start_server):
    server = start_server("--log-format", "json", "--log-level", "debug")
    gpu = server.connect()
    timing = gpu.solve(headrace.Grid((64, 64)), 1.0, sweeps=50).timing

    [line] = json_lines(final_log(server), op="solve")
    assert (line["code"], line["device"], line["steps"]) == ("OK", gpu.last_call.device, 1)
    assert line["compute_seconds"] == pytest.approx(timing.compute, abs=2e-6)


def test_request_and_trace_ids_arrive_as_text_and_cut_short(start_server):
    server = start_server("--log-format", "json", "--log-level", "debug")
    call_with(
        server, [("x-request-id", AWKWARD), ("traceparent", f"00-{TRACE}-00f067aa0ba902b7-01")]
    )
    call_with(server, [("x-request-id", "x" * 5000), ("traceparent", "00-nonsense-00-01")])

    first, second = json_lines(final_log(server), op="get_server_info")
    assert (first["request_id"], first["trace_id"]) == (AWKWARD, TRACE)
    assert second["request_id"] == "x" * 200
    assert "trace_id" not in second


def test_the_text_format_quotes_what_callers_send(start_server):
    server = start_server("--slow-call-seconds", 0)
    call_with(server, [("x-request-id", AWKWARD)])
    assert 'slow call op="get_server_info" code="OK"' in (log := final_log(server))
    assert f" request_id={json.dumps(AWKWARD)} " in log


def test_tokens_ids_and_data_stay_out_of_the_fullest_log(start_server, tmp_path):
    (tmp_path / "tokens").write_text("zoë secret-of-zoe\n", encoding="utf-8")
    server = start_server("--token-file", tmp_path / "tokens", "--log-level", "debug")
    with pytest.raises(headrace.Error):
        server.connect(token="secret-guess")
    with server.connect(token="secret-of-zoe") as gpu:
        stored = gpu.put(np.arange(4))
        with pytest.raises(headrace.Error, match="987654321"):
            gpu.gather("secret[i]", {"secret": stored, "i": [987654321]})
    log = final_log(server)

    assert 'code="OUT_OF_RANGE"' in log
    assert r'caller="zo\u00eb"' in log
    assert not re.search(r"secret|987654321|[0-9a-f]{16}", log)


def test_grpcs_own_complaints_are_json_too(start_server):
    server = start_server("--log-format", "json")
    with grpc.insecure_channel(server.address) as channel:
        run = channel.unary_unary("/headrace.v1.Compute/Run")
        with pytest.raises(grpc.RpcError):
            run(bytes(1000), compression=grpc.Compression.Gzip)
    wait_until(lambda: "gRPC: " in server.log())
    assert json_lines(final_log(server), level="warning")
