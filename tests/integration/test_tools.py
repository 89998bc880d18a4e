"""Tools through real workers and real MCP servers."""

import base64
import json

import pytest

from redraft.errors import InvalidRequest
from tests.conftest import Fleet
from tests.support.mcp_server import KEY, Servers
from tests.support.provider import call, calls, data, verdict
from tests.support.provider_wire import SIGNATURE

BOTH = pytest.mark.parametrize("tool", ["http", "stdio"])


def config_for(servers):
    http = f'url = "{servers.url}"\nallow = ["lookup", "refund"]\nbearer_env'
    return f"""
        [models.plain]
        model = "openai:m"
        tool_calls = "json"
        [tools.http]
        {http} = "TOOL_KEY"
        [tools.reading]
        {http} = "TOOL_KEY"
        read_only = true
        [tools.guarded]
        {http} = "TOOL_KEY"
        needs_approval = ["refund"]
        [tools.wrong_key]
        {http} = "WRONG_KEY"
        [tools.no_key]
        {http} = "ABSENT_KEY"
        [tools.stdio]
        command = {json.dumps(servers.command)}
        allow = ["lookup", "refund"]
    """


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    servers = Servers(tmp_path_factory.mktemp("mcp"))
    fleet = Fleet(tmp_path_factory.mktemp("tools"))
    try:
        fleet.worker(config=config_for(servers), TOOL_KEY=KEY, WRONG_KEY="wrong-key-0000")
        yield fleet, servers
    finally:
        fleet.close()
        servers.stop()
    fleet.assert_no_internal_errors()


@pytest.fixture
def servers(stack):
    stack[1].reset()
    return stack[1]


@pytest.fixture
def provider(stack):
    stack[0].provider.reset()
    return stack[0].provider


@pytest.fixture
def client(stack, servers):
    return stack[0].client


def submit(client, tool, **options):
    return client.submit("Where is order 7?", recipe={"writer": {"tools": [tool]}}, **options)


def ending(run):
    result = run.result(90)
    return result.status, result.reason


@BOTH
@pytest.mark.parametrize("model", [None, "openai:m"])
def test_a_result_returns_to_the_writer_in_the_same_iteration(client, provider, tool, model):
    provider.script(writer=[call("lookup", order="7"), "It has shipped."])
    run = submit(client, tool, model=model)
    result = run.result(90)
    assert (result.reason, result.output, result.iterations) == ("answered", "It has shipped.", 1)
    assert (result.usage.model_calls, result.usage.tool_calls) == (2, 1)
    assert provider.requests[1].tool_results[0].startswith("Order 7 has shipped.")
    (made,) = run.get().tool_calls
    assert (made.iteration, made.arguments, made.status) == (1, {"order": "7"}, "done")


def test_a_model_with_no_native_tools_uses_them_through_json(client, provider):
    wanted = data({"tool": "lookup", "arguments": {"order": "7"}})
    provider.script(writer=[wanted, data({"answer": "It has shipped."})])
    assert submit(client, "stdio", model="plain").result(90).output == "It has shipped."
    assert "Order 7 has shipped." in provider.requests[1].text
    assert not provider.requests[0].tools


def test_read_only_calls_run_together_and_are_answered_in_order(client, provider, servers):
    both = calls(("lookup", {"order": "hang"}), ("lookup", {"order": "8"}))
    provider.script(writer=[both, "Done."])
    run = submit(client, "reading")
    servers.wait_for(2)
    servers.release()
    assert ending(run) == ("success", "answered")
    assert provider.requests[1].tool_results == ["Order hang has shipped.", "Order 8 has shipped."]


@BOTH
def test_bad_arguments_never_reach_the_server_and_the_model_is_told(
    client, provider, servers, tool
):
    provider.script(writer=[call("lookup", order=7), call("lookup", order="7"), "Done."])
    result = submit(client, tool).result(90)
    assert (result.status, result.usage.model_calls, result.usage.tool_calls) == ("success", 3, 1)
    assert "schema" in provider.requests[1].tool_results[0]
    assert [made["argument"] for made in servers.calls()] == ["7"]


def test_a_second_call_to_a_tool_that_was_not_offered_is_denied(client, provider, servers):
    provider.script(writer=[call("tavily_search", query="wal")])
    run = submit(client, "http")
    assert ending(run) == ("denied", "policy")
    assert provider.requests[0].tools == ["lookup", "refund"]
    assert "offered" in provider.requests[1].tool_results[0]
    assert (len(provider.requests), servers.calls(), run.get().usage.tool_calls) == (2, [], 0)


def test_a_tool_that_says_no_and_one_that_says_too_much_do_not_end_the_run(client, provider):
    provider.script(
        writer=[calls(*(("lookup", {"order": o}) for o in ("unknown", "huge"))), "Done."]
    )
    assert ending(submit(client, "stdio")) == ("success", "answered")
    refusal, huge = provider.requests[1].tool_results
    assert "No such order" in refusal
    assert len(huge) <= 20_000


def test_three_identical_actions_stall(client, provider, servers):
    provider.script(writer=[call("lookup", order="7")])
    assert ending(submit(client, "http")) == ("stalled", "repeated_action")
    assert len(servers.calls()) == 3


def test_a_rewrite_remembers_what_the_tools_said(client, provider, servers):
    provider.script(
        writer=[call("lookup", order="7"), "Hm.", "Shipped."], critic=[verdict(3), verdict(9)]
    )
    recipe = {"writer": {"tools": ["http"]}, "critics": [{}]}
    assert client.submit("Where is order 7?", recipe=recipe).result(90).output == "Shipped."
    assert "Order 7 has shipped." in provider.of("writer")[2].text
    assert len(servers.calls()) == 1


def test_a_missing_key_is_reported_before_any_spend(client, provider):
    try:
        said = submit(client, "no_key").result(90).error
    except InvalidRequest as error:
        said = str(error)
    assert "ABSENT_KEY" in said
    assert not provider.requests


def test_a_401_blocks_the_run_and_names_the_tool_and_the_variable(client, provider):
    run = submit(client, "wrong_key")
    assert ending(run) == ("blocked", "credentials")
    assert "'wrong_key'" in run.get().error
    assert "WRONG_KEY" in run.get().error
    assert (provider.requests, run.get().usage.model_calls) == ([], 0)


@pytest.mark.parametrize("approved", [True, False])
def test_a_guarded_call_waits_for_a_person(client, provider, servers, approved):
    provider.script(writer=[call("refund", order="7"), "Refunded."])
    run = submit(client, "guarded")
    waiting = run.wait(90).waiting
    assert (waiting.kind, servers.calls()) == ("tool", [])
    assert "refund" in waiting.text
    (run.approve if approved else run.reject)()
    assert ending(run) == (("success", "answered") if approved else ("denied", "rejected"))
    assert len(servers.calls()) == approved


def test_a_call_that_may_have_changed_something_is_not_retried(client, provider, servers):
    provider.script(writer=[call("refund", order="crash")])
    assert ending(submit(client, "stdio")) == ("failed", "tool_error")
    assert len(servers.calls()) == 1


def test_a_read_only_call_is_retried_after_a_timeout_and_that_is_no_repeat(fleet, servers):
    fleet.worker(config=config_for(servers), TOOL_KEY=KEY, REDRAFT_CALL_TIMEOUT_SECONDS=2)
    hung = call("lookup", order="hang")
    fleet.provider.script(writer=[hung, hung, "Done."])
    run = submit(fleet.client, "reading", limits={"max_attempts": 9})
    servers.wait_for(2)
    servers.release()
    assert ending(run) == ("success", "answered")
    assert len(servers.calls()) >= 3


def test_after_kill_9_another_worker_replays_signatures_and_repeats_only_reads(fleet, servers):
    options = {"config": config_for(servers), "TOOL_KEY": KEY, "REDRAFT_LEASE_SECONDS": 2}
    first = fleet.worker(**options)
    proposals = {
        "read": calls(("lookup", {"order": "hang"}), ("lookup", {"order": "8"})),
        "write": call("refund", order="hang"),
    }
    fleet.provider.script(
        lambda request: "Done." if request.tool_results else proposals[request.turns[0].split()[0]]
    )
    runs = [
        fleet.client.submit(task, recipe={"writer": {"tools": [tool]}})
        for task, tool in [("read", "reading"), ("write", "http"), ("write", "stdio")]
    ]
    servers.wait_for(4)
    first.kill()
    servers.release()
    fleet.worker(**options)

    assert [ending(run) for run in runs] == [
        ("success", "answered"),
        *[("failed", "tool_error")] * 2,
    ]
    assert len(servers.calls("refund")) == 2
    assert [made["argument"] for made in servers.calls("lookup")].count("hang") == 2
    _, called, answered = (turn["parts"] for turn in fleet.provider.requests[-1].body["contents"])
    assert base64.urlsafe_b64decode(called[0]["thoughtSignature"]) == base64.b64decode(SIGNATURE)
    assert [part["functionCall"]["id"] for part in called] == ["c0", "c1"]
    assert [part["functionResponse"]["id"] for part in answered] == ["c0", "c1"]


def test_the_agent_has_the_configured_tools_leave_to_ask_and_a_step_budget(fleet, servers):
    config = f'[tools.orders]\nurl = "{servers.url}"\nbearer_env = "TOOL_KEY"\nallow = ["lookup"]'
    fleet.worker(config=config, TOOL_KEY=KEY)

    def agent(request):
        if "is 7" not in request.text:
            return call("ask_person", question="Which order?")
        if "lookup" in request.tools:
            return call("lookup", order=str(len(request.tool_results)))
        return "That is all I could find."

    fleet.provider.script(agent)
    run = fleet.client.submit("Where is my order?", recipe="agent")
    assert run.wait(90).waiting.text == "Which order?"
    run.answer("It is 7.")
    result = run.result(90)
    assert (result.status, result.output) == ("success", "That is all I could find.")
    assert (result.usage.model_calls, result.usage.tool_calls) == (5, 3)
    assert fleet.provider.requests[0].tools == ["lookup", "ask_person"]
    assert "Steps left: 8" in fleet.provider.requests[0].text
    assert not fleet.provider.requests[-1].tools
