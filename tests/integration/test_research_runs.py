"""The `research` recipe through a real worker, a real MCP server and a real folder."""

import json
from contextlib import closing

import pytest

from redraft.errors import InvalidRequest
from tests.conftest import Fleet
from tests.support.command import Commands
from tests.support.mcp_server import KEY, SITES, Servers, fact
from tests.support.provider import call, calls, data, verdict

SUBQUERIES = ["slots", "lag"]
SEARCH = calls(*(("tavily_search", {"query": subquery}) for subquery in SUBQUERIES))
REPORT = "Slots keep WAL [1], and lag is small [2]."


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")
    (folder / "slots.md").write_text("# Slots\n\nReplication slots came in version 9.4.")
    (folder / "lag.html").write_text("<p>Replication lag is <b>usually</b> under 1 second.</p>")
    servers = Servers(tmp_path_factory.mktemp("mcp"))
    fleet = Fleet(tmp_path_factory.mktemp("research"))
    try:
        config = f"""
            [tools.search]
            url = "{servers.url}"
            bearer_env = "TOOL_KEY"
            allow = ["tavily_search"]
            read_only = true
            [tools.notes]
            folder = "{folder}"
        """
        fleet.worker(config=config, TOOL_KEY=KEY)
        yield fleet
    finally:
        fleet.close()
        servers.stop()
    fleet.assert_no_internal_errors()


@pytest.fixture
def research(stack):
    def research(*replies, cap=None, critic=None, **options):
        plan = data({"plan": "Search.", "subqueries": SUBQUERIES, "max_iterations": cap})
        stack.provider.reset()
        stack.provider.script(writer=[plan, *replies], critic=critic or [verdict(9)])
        run = stack.client.submit("How does replication work?", **{"recipe": "research", **options})
        run.result(90)
        return run.get()

    return research


def found(numbers, subqueries=SUBQUERIES, **changes):
    """Facts 0-2 are on one site, and 3-8 on two hosts of another."""
    findings = [
        {"subquery": q, "claim": fact(q, n), "source": SITES[n // 3], "quotation": fact(q, n)}
        for q in subqueries
        for n in numbers
    ]
    return data({"findings": [finding | changes for finding in findings]})


def facts(draft):
    return len(json.loads(draft.text)["findings"])


def test_a_covered_question_gives_a_cited_report_in_one_pass(research):
    run = research(SEARCH, found(range(5)), REPORT)
    assert (run.status, run.iterations, run.plan.subqueries) == ("success", 1, SUBQUERIES)
    assert run.output == f"{REPORT}\n\n## Sources\n\n- [1] {SITES[0]}\n- [2] {SITES[1]}"
    assert (run.usage.model_calls, run.usage.tool_calls) == (6, 2)
    assert run.composed[0].reviews[-1].evidence  # the sixth held the report to its sources


def test_gaps_go_back_to_the_researcher_and_no_finding_is_lost(research, stack):
    run = research(SEARCH, found(range(5), ["slots"]), found(range(5), ["lag"]), REPORT)
    assert (run.status, [facts(draft) for draft in run.drafts]) == ("success", [5, 10])
    assert len(stack.provider.of("critic")) == 1
    assert run.drafts[0].reviews[0].feedback in stack.provider.of("writer")[3].text


def test_the_command_line_lists_only_the_new_findings_of_a_pass(research, stack, tmp_path):
    run = research(SEARCH, found(range(5), ["slots"]), found(range(5), ["lag"]), REPORT)
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=stack.url)) as redraft:
        first, _, second = redraft("show", run.run_id).out.partition("Draft 2: new findings")
    assert fact("slots", 0) in first and '"quotation"' not in first
    assert fact("lag", 0) in second and fact("slots", 0) not in second


def test_two_hosts_of_one_domain_are_one_source(research):
    run = research(SEARCH, found(range(3, 9)), REPORT, cap=1)
    assert (run.reason, facts(run.drafts[0])) == ("iterations", 12)
    assert run.unmet[0].startswith("coverage")


@pytest.mark.parametrize(
    "lie", [{"source": "https://invented.org/wal"}, {"quotation": "Nobody ever wrote this line."}]
)
def test_an_unproven_finding_does_not_count_and_the_researcher_is_told(research, stack, lie):
    run = research(SEARCH, found(range(5), **lie), found(range(5)), REPORT)
    assert (run.status, [facts(draft) for draft in run.drafts]) == ("success", [0, 10])
    assert "was dropped" in stack.provider.of("writer")[3].text


def test_the_report_is_written_at_the_cap_too_and_states_its_gaps(research):
    run = research(SEARCH, found([0]), found([1]), found([3]), REPORT, cap=50)
    assert (run.status, run.reason, run.iterations) == ("budget_exceeded", "iterations", 3)
    assert run.output.startswith(f"{REPORT}\n\n## Gaps")
    assert "lag" in run.output.partition("## Gaps")[2]


def test_a_critic_can_send_covered_findings_back(research):
    replies = SEARCH, found(range(5)), found([8]), REPORT
    run = research(*replies, critic=[verdict(3, "Off the point."), verdict(9)])
    assert (run.status, run.iterations) == ("success", 2)


@pytest.mark.parametrize("bad", ["It is so [1] [4].", "It is so [1]: https://invented.org/wal"])
def test_a_report_with_a_false_citation_is_rewritten_once_and_never_a_success(research, bad):
    mended = research(SEARCH, found(range(5)), bad, REPORT)
    assert (mended.status, len(mended.composed)) == ("success", 2)
    stubborn = research(SEARCH, found(range(5)), bad)
    assert (stubborn.reason, stubborn.output, len(stubborn.composed)) == ("compose_failed", None, 2)


def test_research_that_finds_nothing_says_so(research):
    run = research(SEARCH, *[found([])] * 3, "Nothing was found.")
    assert run.status in ("budget_exceeded", "stalled")
    assert "## Gaps" in run.output


def test_findings_in_prose_are_asked_for_again_under_their_schema(research, stack):
    run = research(SEARCH, "Here is what I found.", found(range(5)), REPORT)
    assert (run.status, run.iterations) == ("success", 1)
    assert "findings" in stack.provider.of("writer")[3].schema["properties"]


def test_a_folders_files_are_sources_and_the_thresholds_are_the_recipes(research):
    recipe = {
        "plan": {},
        "writer": {"tools": ["notes"], "output": "findings"},
        "checks": [{"type": "coverage", "min_facts": 1, "min_sources": 1}],
        "compose": {"checks": [{"type": "citations"}]},
    }
    quotations = {"slots.md": "slots came in version 9.4", "lag.html": "is usually under 1 second"}
    findings = [
        {"subquery": source.partition(".")[0], "claim": text, "source": source, "quotation": text}
        for source, text in quotations.items()
    ]
    search = call("notes", query="replication")
    run = research(search, data({"findings": findings}), REPORT, recipe=recipe)
    assert run.status == "success"
    assert run.output.endswith("- [1] slots.md\n- [2] lag.html")


def test_with_no_search_tool_research_is_refused_with_the_fix(client, provider):
    with pytest.raises(InvalidRequest, match="TAVILY_API_KEY"):
        client.submit("How does replication work?", recipe="research")
    assert not provider.requests
