"""Stored runs: what a request may be, and reading runs back."""

import pytest

from redraft import InvalidRequest, NotFound
from tests.support.provider import verdict


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"task": " "}, "task is empty"),
        ({"tsak": "x"}, "tsak: unknown field"),
        ({"limits": {"max_iterations": 101}}, r"limits\.max_iterations: got 101.*100"),
        ({"limits": {"max_steps": 1001}}, r"limits\.max_steps: got 1001.*1000"),
        ({"limits": {"max_iterations": True}}, r"limits\.max_iterations: got True"),
        ({"bar": 11}, "bar: got 11"),
        ({"recipe": "twet"}, "none named 'twet'.*tweet"),
        ({"recipe": {"critics": [{"bar": 0}]}}, r"recipe\.critics\[0\]\.bar"),
        ({"recipe": {"writer": {"tools": ["shell"]}}}, "'shell' is not configured"),
        ({"recipe": "research"}, "TAVILY_API_KEY"),
        ({"recipe": {"plan": {}, "limits": {"max_steps": 1}}}, "needs 2"),
        ({"checks": [{"type": "lenght"}]}, "lenght"),
        ({"checks": [{"type": "regex", "pattern": "("}]}, r"checks\[0\]"),
        ({"model": "gpt"}, "model: 'gpt' is not known"),
        ({"model": "local:/etc/weights.gguf"}, "only the operator"),
        ({"run_id": "a b"}, "run_id: got 'a b'"),
        ({"task": "\ud83d"}, "U\\+D83D"),
        ({"metadata": {"x": float("nan")}}, "JSON"),
    ],
)
def test_a_bad_request_is_refused_naming_its_fault(client, fields, named):
    with pytest.raises(InvalidRequest, match=named):
        client.submit_request({"task": "Write", **fields})


def test_any_text_is_stored_and_returned_whole(client, provider):
    text = 'nul\x00 "quote" \\ back\u2028line 😀 \x7f' + "é" * 100_000
    provider.script(writer=[text], critic=[verdict(9, text)])
    metadata = {text[:30]: [1.5, 2**70, None, {"a": []}, {}]}
    run = client.submit(text, recipe={"critics": [{}], "clean": False}, metadata=metadata)
    result, full = run.result(60), run.get()
    assert (result.output, result.metadata, full.task) == (text, metadata, text)
    assert full.drafts[0].reviews[0].feedback == text


def test_pages_hold_every_run_once_while_more_arrive(fleet):
    client = fleet.client
    ids = [client.submit("Write").id for _ in range(7)]
    client.run(ids[3]).cancel()
    seen, cursor = [], None
    while True:
        page = client.runs(cursor=cursor, limit=3)
        seen += [run.run_id for run in page.runs]
        client.submit("Later")
        if not (cursor := page.cursor):
            break
    assert seen == ids[::-1]
    assert [run.run_id for run in client.runs("cancelled").runs] == [ids[3]]
    with pytest.raises(InvalidRequest, match="cursor"):
        client.runs(cursor="nan_x")
    with pytest.raises(NotFound, match="nope"):
        client.get("nope")
