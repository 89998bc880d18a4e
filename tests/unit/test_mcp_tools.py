"""The Toolbox against real MCP servers, on both transports."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from redraft.errors import CallFailed
from redraft.schemas.calls import ASK_TOOL
from redraft.settings import Settings, load_settings
from redraft.tools.toolbox import Toolbox, problems
from tests.support.mcp_server import KEY, SITES, Servers, page

BOTH = pytest.mark.parametrize("tool", ["http", "stdio"])


def settings_with(seconds=60, key=KEY, **tools):
    env = {"TOOL_KEY": key, "OTHER_SECRET": "kept back"}
    return Settings.model_validate({"tools": tools, "env": env, "call_timeout_seconds": seconds})


def http(servers, **more):
    return {"url": servers.url, "bearer_env": "TOOL_KEY", **more}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    servers = Servers(tmp_path_factory.mktemp("mcp"))
    stdio = {"command": servers.command, "env": ["TOOL_KEY"]}
    with closing(Toolbox(settings_with(http=http(servers), stdio=stdio))) as box:
        yield servers, box
    servers.stop()


@pytest.fixture
def servers(shared):
    shared[0].reset()
    return shared[0]


@pytest.fixture
def box(shared, servers):
    return shared[1]


def failure_of(function, *arguments):
    with pytest.raises(CallFailed) as raised:
        function(*arguments)
    assert raised.value.failure.tool
    return raised.value.failure


def wait_until_gone(pid):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail(f"process {pid} is still running")


@BOTH
def test_calls_from_many_threads_share_one_server(box, servers, tool):
    with ThreadPoolExecutor(10) as threads:
        texts = list(
            threads.map(lambda n: box.call(tool, "lookup", {"order": str(n)}).text, range(10))
        )
    assert texts == [f"Order {n} has shipped." for n in range(10)]
    assert len({call["pid"] for call in servers.calls()}) == 1


@BOTH
def test_a_tool_that_says_no_gives_a_result_and_a_huge_one_is_cut(box, tool):
    refusal = box.call(tool, "lookup", {"order": "unknown"})
    assert (refusal.is_error, refusal.passages) == (True, [])
    assert "No such order" in refusal.text
    assert box.call(tool, "absent", {}).is_error
    assert 19_000 < len(box.call(tool, "lookup", {"order": "huge"}).text) <= 20_000


def test_names_are_valid_and_unique_and_never_the_question_tool(box):
    alone = {spec.remote_name: spec.name for spec in box.specs(["http"])}
    assert (alone["lookup"], alone["env.names"]) == ("lookup", "env_names")
    assert alone[ASK_TOOL] == f"http_{ASK_TOOL}"
    together = [spec.name for spec in box.specs(["http", "stdio", "http"])]
    assert len(set(together)) == len(together) == 10
    assert {"http_lookup", "stdio_lookup"} < set(together)


def test_the_operators_rules_are_applied(servers):
    config = http(servers, allow=["lookup", "refund"], needs_approval=["refund"])
    with closing(Toolbox(settings_with(orders=config))) as box:
        specs = [(s.server, s.name, s.read_only, s.needs_approval) for s in box.specs(["orders"])]
        assert specs == [("orders", "lookup", False, False), ("orders", "refund", False, True)]
        assert failure_of(box.call, "orders", "tavily_search", {"query": "x"}).kind == "policy"
    assert not servers.calls()


@pytest.mark.parametrize("field", ["needs_approval", "allow"])
def test_a_misspelt_function_is_an_error(servers, field):
    with closing(Toolbox(settings_with(orders=http(servers, **{field: ["refunds"]})))) as box:
        failure = failure_of(box.specs, ["orders"])
    assert failure.kind == "fatal"
    assert f"tools.orders.{field} names 'refunds'" in failure.cause


def test_a_stdio_server_gets_only_the_variables_named_for_it(box):
    names = box.call("stdio", "env.names", {}).text.split()
    assert "TOOL_KEY" in names
    assert "OTHER_SECRET" not in names


def test_search_results_are_marked_with_their_urls(box):
    result = box.call("http", "tavily_search", {"query": "wal"})
    assert [passage.source for passage in result.passages] == list(SITES)
    for site, passage in enumerate(result.passages):
        assert result.text[passage.start : passage.end].endswith(page("wal", site))
    # A timing in the result would hide a repeated action.
    assert box.call("http", "tavily_search", {"query": "wal"}) == result


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "credentials"), (432, "quota"), (429, "throttled")]
)
def test_tavilys_failures_are_recognised_though_sent_as_successes(box, status, kind):
    assert failure_of(box.call, "http", "tavily_search", {"query": f"status {status}"}).kind == kind


def test_tavilys_refusal_of_a_key_is_recognised_without_a_status(box):
    assert failure_of(box.call, "http", "tavily_search", {"query": "bad key"}).kind == "credentials"


def test_structured_content_is_passed_on_only_where_the_text_lacks_it(box):
    text = box.call("http", "lookup", {"order": "structured"}).text
    assert text.startswith("Found 1 order.") and "Hermes" in text
    assert box.call("http", "lookup", {"order": "7"}).text == "Order 7 has shipped."


def test_a_401_names_the_tool_and_the_variable(servers):
    with closing(Toolbox(settings_with(key="wrong-key-0000", orders=http(servers)))) as box:
        failure = failure_of(box.specs, ["orders"])
    assert failure.kind == "credentials"
    assert failure.cause == "the tool 'orders' was refused (HTTP 401); check the key in TOOL_KEY"


@pytest.mark.parametrize(("status", "kind"), [(429, "throttled"), (503, "transient")])
def test_an_http_failure_is_classified_and_the_next_call_works(box, servers, status, kind):
    box.call("http", "lookup", {"order": "1"})
    servers.refuse(status)
    failure = failure_of(box.call, "http", "lookup", {"order": "2"})
    assert (failure.kind, failure.retry_after) == (kind, 7)
    servers.reset()
    assert not box.call("http", "lookup", {"order": "3"}).is_error


@BOTH
def test_a_call_that_kills_its_server_is_not_resent_and_the_next_one_reconnects(box, servers, tool):
    failure = failure_of(box.call, tool, "refund", {"order": "crash"})
    assert failure.kind == "transient"
    if tool == "http":
        servers.stop()
        assert failure_of(box.call, tool, "refund", {"order": "1"}).kind == "transient"
        assert servers.url
    assert box.call(tool, "refund", {"order": "2"}).text == "Refunded 2."
    assert [call["argument"] for call in servers.calls()] == ["crash", "2"]


def test_a_server_that_died_while_idle_costs_no_call(box, servers):
    box.call("stdio", "refund", {"order": "1"})
    psutil.Process(servers.calls()[0]["pid"]).kill()
    wait_until_gone(servers.calls()[0]["pid"])
    assert box.call("stdio", "refund", {"order": "2"}).text == "Refunded 2."


def test_a_hung_call_times_out_and_is_not_resent(servers):
    with closing(Toolbox(settings_with(2, orders=http(servers)))) as box:
        assert (
            "timed out after 2 s"
            in failure_of(box.call, "orders", "refund", {"order": "hang"}).cause
        )
        servers.release()
        box.call("orders", "refund", {"order": "1"})
    assert [call["argument"] for call in servers.calls()] == ["hang", "1"]


def test_a_server_that_will_not_start_is_quoted_without_its_key():
    code = "import os, sys; sys.exit('bad key ' + os.environ['TOOL_KEY'])"
    config = {"command": ["python", "-c", code], "env": ["TOOL_KEY"]}
    with closing(Toolbox(settings_with(orders=config))) as box:
        assert failure_of(box.specs, ["orders"]).cause.endswith("last said: bad key [hidden]")


def test_a_busy_stdio_server_does_not_outlive_a_killed_worker(servers):
    code = (
        "import sys; from redraft.settings import Settings\n"
        "from redraft.tools.toolbox import Toolbox\n"
        "box = Toolbox(Settings(tools={'t': {'command': sys.argv[1:]}}))\n"
        "box.call('t', 'refund', {'order': 'hang'})"
    )
    with subprocess.Popen([sys.executable, "-c", code, *servers.command]) as worker:
        try:
            (call,) = servers.wait_for(1)
        finally:
            worker.kill()
    wait_until_gone(call["pid"])


def test_the_example_server_works_with_its_config_and_stops_on_close(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    before = set(psutil.Process().children(recursive=True))
    with closing(Toolbox(load_settings({"REDRAFT_CONFIG": "examples/orders.toml"}))) as box:
        assert [spec.needs_approval for spec in box.specs(["orders"])] == [False, True]
        assert "kettle" in box.call("orders", "lookup_order", {"order_id": "A-1001"}).text
        refund = {"order_id": "A-1002", "reason": "broken"}
        assert [box.call("orders", "refund", refund).is_error for _ in range(2)] == [False, True]
        started = set(psutil.Process().children(recursive=True)) - before
    assert started
    for process in started:
        wait_until_gone(process.pid)


class OldServer(BaseHTTPRequestHandler):
    """The protocol before 2026: a handshake, a session that can be lost, and paged tools."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, page = message["method"], message.get("params", {}).get("cursor")
        tools = {"tools": [{"name": page or "first", "inputSchema": {"type": "object"}}]}
        result = {
            "initialize": {
                "protocolVersion": "2025-03-26",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "old", "version": "1"},
            },
            "tools/list": tools if page else tools | {"nextCursor": "second"},
            "tools/call": {"content": [{"type": "text", "text": "done"}]},
        }.get(method)
        status = 200 if result else 500 if "id" in message else 202
        if self.headers.get("mcp-session-id", self.server.session) != self.server.session:
            status = 404
        self.server.seen.append((method, status))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", self.server.session)
        self.end_headers()
        if status == 200:
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def test_an_older_server_is_paged_and_its_session_reused_then_reopened():
    with ThreadingHTTPServer(("127.0.0.1", 0), OldServer) as server:
        server.session, server.seen = "one", []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        with closing(Toolbox(settings_with(old={"url": url}))) as box:
            assert [spec.name for spec in box.specs(["old"])] == ["first", "second"]
            assert box.call("old", "first", {}).text == "done"
            server.session = "two"
            assert box.call("old", "first", {}).text == "done"
        server.shutdown()
    steps = [seen for seen in server.seen if seen[0] in ("initialize", "tools/call")]
    assert steps == [("initialize", 200), ("tools/call", 200)] * 2


def test_problems_are_found_with_no_connection(tmp_path):
    settings = settings_with(
        keyless={"url": "http://127.0.0.1:1/mcp", "bearer_env": "ABSENT_KEY"},
        nowhere={"folder": tmp_path / "absent"},
        unknown={"command": ["no-such-program"]},
        fine={"folder": tmp_path},
    )
    found = problems(settings)
    assert "ABSENT_KEY" in found["keyless"]
    assert "absent" in found["nowhere"]
    assert "no-such-program" in found["unknown"]
    assert found["fine"] is None
    assert failure_of(Toolbox(settings).specs, ["keyless"]).kind == "credentials"
    assert failure_of(Toolbox(settings).specs, ["unheard-of"]).kind == "fatal"
