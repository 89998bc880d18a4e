"""Runs that mend a text by edits, through real workers."""

import json
from contextlib import closing

import pytest

from redraft import InvalidRequest
from tests.support.command import Commands
from tests.support.provider import edits, verdict

FILLER = " ".join(
    f"We {verb} the {thing} with care."
    for verb in ("pack", "weigh", "post", "check")
    for thing in ("kettle", "lid", "base", "cable", "box")
)
WRONG, RIGHT = (f"{FILLER}\n\nReturns close after {days} days." for days in (30, 45))
MEND = edits(("30", "45"))
SOURCED = {"checks": [{"type": "from_source"}]}


def run(client, recipe=SOURCED, task="Returns close after 45 days", **fields):
    handle = client.submit(task, recipe=recipe, **fields)
    handle.wait(60)
    return handle.get()


def asks_for_edits(provider):
    return ["edits" in (each.schema or {}).get("properties", ()) for each in provider.of("writer")]


@pytest.mark.parametrize("model", ["gemini-4-hydrogen", "openai:any"])
def test_a_fault_with_a_place_in_a_long_draft_is_edited_by_default(client, provider, model):
    provider.script(writer=[WRONG, MEND])
    full = run(client, model=model)
    assert (full.reason, full.output) == ("approved", RIGHT)
    shown = [draft["edits"] for draft in full.model_dump()["drafts"]]
    assert shown == [None, [{"find": "30", "replace": "45"}]]
    assert asks_for_edits(provider) == [False, True]


@pytest.mark.parametrize(
    ("recipe", "draft"),
    [
        (SOURCED, "Returns close after 30 days."),
        ({**SOURCED, "refiner": {"mode": "rewrite"}}, WRONG),
        ({"checks": [*SOURCED["checks"], {"type": "contains", "terms": ["45"]}]}, WRONG),
        (
            {"checks": [{"type": "contains", "field": "absent", "terms": ["45"]}]},
            json.dumps([WRONG]),
        ),
    ],
)
def test_any_other_fault_is_rewritten(client, provider, recipe, draft):
    provider.script(writer=[RIGHT])
    run(client, recipe, draft=draft, limits={"max_iterations": 2})
    assert asks_for_edits(provider) == [False]


def test_edits_that_do_not_apply_are_sent_back_and_use_no_draft(client, provider):
    provider.script(writer=[edits(("30", "45"), ("kettle", "pot")), "45 days.", MEND])
    full = run(client, draft=WRONG, limits={"max_iterations": 2})
    assert (full.output, full.iterations, full.usage.model_calls) == (RIGHT, 2, 3)
    assert 'edit 2: "kettle" occurs more than once' in provider.requests[1].text


def test_auto_takes_a_whole_text_and_edit_does_not(client, provider):
    provider.script(writer=[RIGHT])
    full = run(client, draft=WRONG)
    assert (full.output, full.drafts[1].edits, full.usage.model_calls) == (RIGHT, None, 1)

    full = run(client, {**SOURCED, "refiner": {"mode": "edit"}}, draft=WRONG)
    assert (full.reason, full.output, full.usage.model_calls) == ("retries_exhausted", WRONG, 4)


def test_the_last_attempt_of_auto_is_a_rewrite(client, provider):
    provider.script(writer=[edits(("60", "45")), RIGHT])
    assert run(client, draft=WRONG, limits={"max_attempts": 2}).output == RIGHT
    assert asks_for_edits(provider) == [True, False]


def test_small_repairs_are_progress_and_are_all_kept(client, provider):
    numbers = ["11", "12", "13", "14"]
    provider.script(writer=[edits((f" {number}", "")) for number in numbers])
    full = run(client, draft=f"{RIGHT} Yes {' and '.join(numbers)}.")
    assert (full.reason, full.output) == ("approved", f"{RIGHT} Yes and and and.")
    assert asks_for_edits(provider) == [True] * 4


@pytest.mark.parametrize("mode", ["auto", "edit"])
@pytest.mark.parametrize(
    "replies", [[edits()], [edits(("30", "31")), edits(("31", "30")), edits(("30", "31"))]]
)
def test_edits_that_get_nowhere_are_repeats(client, provider, mode, replies):
    provider.script(writer=replies)
    full = run(client, {**SOURCED, "refiner": {"mode": mode}}, draft=WRONG)
    assert full.reason == "repeated_draft"
    assert all(draft.text.startswith(FILLER) for draft in full.drafts)
    assert asks_for_edits(provider)[-1] is (mode == "edit")


def test_a_field_of_json_is_edited_and_the_whole_is_judged_again(client, provider):
    draft = f'{{"title":"Caf\\u00e9 kettle",  "body": "{FILLER}"}}'
    checks = [
        {"type": "length", "field": "title", "unit": "words", "max": 1},
        {"type": "excludes", "field": "title", "terms": ["pot"]},
    ]
    provider.script(writer=[edits(("Café kettle", "Pot")), edits(("Pot", 'Kettle"'))])
    full = run(client, {"checks": checks}, draft=draft)
    assert (full.iterations, full.output) == (3, draft.replace("Caf\\u00e9 kettle", 'Kettle\\"'))


ORIGINAL = "\r\n  Sure! Here is the policy:\r\nReturns close after 30 days.  \r\n"


def test_the_recipe_edit_changes_only_what_is_asked_and_its_critic_sees_all_of_it(client, provider):
    provider.script(
        writer=[edits(("30", "45"), ("policy", "rule")), edits(("rule", "policy"))],
        critic=[verdict(4, "It also changed the first line."), verdict(9)],
    )
    checks = [{"type": "from_source"}, {"type": "ends_with", "text": "days."}]
    full = run(client, "edit", "Make it 45 days", draft=ORIGINAL, checks=checks)
    assert (full.reason, full.output) == ("approved", ORIGINAL.replace("30", "45"))
    assert (full.original, full.iterations, full.given_draft) == (ORIGINAL, 2, False)
    last = provider.of("critic")[-1].text.partition("<changes>")[2]
    assert 'Before: "Returns close after 30 days. "' in last
    assert "policy" not in last

    provider.script(writer=[MEND], critic=[verdict(9)])
    assert client.run(full.run_id).rerun().result(60).output == full.output


def test_words_at_fault_are_marked_in_the_text_as_it_is_stored(client, provider):
    provider.script(writer=[edits(("30", "99"))])
    full = run(client, "edit", draft=ORIGINAL, **SOURCED, limits={"max_iterations": 1})
    [span] = full.drafts[0].reviews[0].spans
    assert full.output[span.start : span.end].split()[0] == "99"


def test_a_change_that_was_not_made_is_no_success(client, provider):
    provider.script(writer=[edits()], critic=[verdict(10)])
    full = run(client, "edit", draft=ORIGINAL)
    assert (full.approved_by, full.output) == (None, ORIGINAL)
    assert full.unmet == ["edit: nothing in the text was changed"]


def test_nor_is_a_rewrite_that_gives_the_original_back(client, provider):
    provider.script(writer=[edits(("30", "44")), WRONG])
    recipe = {"writer": {"mode": "edit"}, "refiner": {"mode": "rewrite"}, **SOURCED}
    full = run(client, recipe, draft=WRONG, limits={"max_iterations": 2})
    assert full.status != "success"
    assert full.drafts[1].reviews[-1].feedback == "nothing in the text was changed"


def test_an_edit_needs_a_draft_and_a_task(client, provider):
    with pytest.raises(InvalidRequest, match="draft is missing"):
        client.submit("Make it 45 days", recipe="edit")
    with pytest.raises(InvalidRequest, match="task is missing"):
        client.submit_batch([{"text": "A text."}], recipe="edit", draft_column="text")
    with pytest.raises(InvalidRequest, match="findings cannot be edited"):
        client.submit(
            "Why?", recipe={"writer": {"output": "findings"}, "refiner": {"mode": "edit"}}
        )


def test_the_command_gives_the_file_back_byte_for_byte(shared, provider, tmp_path):
    provider.script(writer=[MEND], critic=[verdict(9)])
    (tmp_path / "policy.txt").write_bytes(ORIGINAL.encode())
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        done = redraft("run", "Make it 45 days", "--recipe", "edit", "--draft", "policy.txt")
        assert done.out == ORIGINAL.replace("30", "45")
        for said in done.err, redraft("show", done.err.split()[-1]).out:
            assert 'Draft 1: 1 edit\n  - "30"\n  + "45"' in said
