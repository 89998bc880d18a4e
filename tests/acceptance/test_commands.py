"""The commands that talk to a fleet: what they print, where, and how they exit."""

import getpass
import signal
import sys
from contextlib import closing

import pytest
import yaml

from redraft.files.recipes.loader import available_recipes, load_recipe
from tests.support.command import Commands
from tests.support.provider import Gate, call, http_error, text, throttled, verdict
from tests.support.stack import free_port

APPROVED = {"approval": {"when": "passed"}, "checks": [{"type": "excludes", "terms": ["cheap"]}]}


@pytest.fixture
def redraft(shared, tmp_path):
    (tmp_path / "approved.yaml").write_text(yaml.safe_dump(APPROVED))
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as commands:
        yield commands


def test_run_shows_each_draft_as_it_comes_and_prints_only_the_text_on_stdout(redraft, provider):
    gate = Gate()
    provider.script(
        writer=["One two three four five.", text("Short. But dull.").held(gate), "Short. Bright."],
        critic=[verdict(5, "It is flat.", ["Has some life"]), verdict(9)],
    )
    running = redraft.start("run", "Describe tea", "--max-words", 3)
    running.expect("One two three four five.").expect("✗ length: 5 words")
    gate.release()
    running.expect("Draft 2").expect("editor: 5/10 (bar 8)").expect("It is flat.")
    running.expect("unmet: Has some life").expect("success / approved").expect("5 model calls")
    running.expect("cost $0.").finish()
    assert (running.code, running.out) == (0, "Short. Bright.\n")

    shown = redraft("show", running.err.split()[-1])
    assert "    - But dull.\n    + Bright.\n" in shown.out
    assert "Describe tea" in shown.out and "It is flat." in shown.out


def test_falling_scores_print_the_first_draft_and_exit_with_1(redraft, provider):
    provider.script(writer=["A", "B", "C"], critic=[verdict(7), verdict(5), verdict(3)])
    done = redraft("run", "Describe tea", "--max-iterations", 3)
    assert (done.code, done.out) == (1, "A\n")
    assert "budget_exceeded / iterations: No draft passed" in done.err
    assert "draft 1 of 3" in done.err


def test_every_option_reaches_the_run_and_json_is_printed_alone(redraft, provider, client):
    (redraft.folder / "mine.txt").write_bytes(b"\xef\xbb\xbfMy own\r\ndraft")
    provider.script(writer=[http_error(), "Tea\nfor 3 EUR"], critic=[verdict(6)])
    done = redraft(
        *("run", "-", "--recipe", "tweet", "--input", "price=3=EUR", "--draft", "mine.txt"),
        *("--check", "type: contains, terms: [tea]", "--lines", 2, "--max-chars", 50),
        *("--bar", 6, "--max-steps", 9, "--model", "openai:other", "--json"),
        stdin=b"Sell {tea}\n",
    )
    assert (done.code, done.err) == (0, "")
    assert done.json == client.run(done.json["run_id"]).result().model_dump(mode="json")
    run = client.get(done.json["run_id"])
    assert (run.task, run.recipe, run.inputs) == ("Sell {tea}", "tweet", {"price": "3=EUR"})
    assert [draft.text for draft in run.drafts] == ["My own\ndraft", "Tea\nfor 3 EUR"]
    assert [review.passed for review in run.drafts[0].reviews] == [True, False, True, True]
    assert {request.model for request in provider.requests} == {"other"}


def test_escape_sequences_and_markup_stay_text(redraft, provider):
    hostile = "[bold]x[/nope] \x1b]0;title\x07\x1b[2J \x9b31m over\rwrite"
    provider.script(writer=[hostile], critic=[verdict(9, hostile)])
    done = redraft("run", hostile)
    run_id = done.err.split()[-1]
    as_json = redraft("show", run_id, "--json")
    for each in (done, redraft("show", run_id), redraft("list", "--limit", 1), as_json):
        assert "[bold]x[/nope]" in each.out
        assert not set(each.out + each.err) & set("\x1b\x07\x9b\r")
    assert as_json.json["task"] == hostile


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_closed_terminal_cancels_the_run(redraft, provider, client, number):
    gate = Gate()
    provider.script(writer=[text("late").held(gate)])
    running = redraft.start("run", "Describe tea", "--json")
    gate.wait()
    running.signal(number).finish()
    assert (running.code, running.json["status"]) == (1, "cancelled")
    assert client.get(running.json["run_id"]).status == "cancelled"


def test_submit_prints_an_id_that_list_status_and_cancel_know(redraft, provider, client):
    gate = Gate()
    provider.script(writer=[text("late").held(gate)])
    submitted = redraft("submit", "Describe tea")
    run_id = submitted.out.strip()
    assert (submitted.code, submitted.err) == (0, "")
    gate.wait()
    assert [run["run_id"] for run in redraft("list", "--status", "running", "--json").json] == [
        run_id
    ]
    status = redraft("status").out
    assert "1 running" in status and "of 20 busy" in status
    assert redraft("cancel", run_id).code == 0
    assert client.get(run_id).status == "cancelled"


def test_with_no_terminal_a_question_ends_the_run_and_is_shown(redraft, provider):
    provider.script(writer=[call("ask_person", question="Which order?")])
    done = redraft("run", "Refund it", "--recipe", "agent")
    assert (done.code, done.out) == (1, "")
    assert "blocked / input_needed" in done.err and "Which order?" in done.err


def test_at_a_terminal_a_question_is_asked_and_its_answer_reaches_the_writer(redraft, provider):
    provider.script(writer=[call("ask_person", question="Which order?"), "Refunded."])
    running = redraft.start("run", "Refund it", "--recipe", "agent", terminal=True)
    running.expect("Which order?").expect("Your answer").type("A-17")
    assert (running.finish().code, running.out) == (0, "Refunded.\n")
    assert "A-17" in str(provider.requests[-1].body)


def test_at_a_terminal_a_draft_is_sent_back_and_then_edited(redraft, provider, client):
    provider.script(writer=["First", "Second"])
    editor = redraft.folder / "editor.py"  # its first edit breaks a check; its second mends that
    editor.write_text(
        "import pathlib, sys\npath = pathlib.Path(sys.argv[1])\ntext = path.read_text().strip()\n"
        "path.write_text(text.replace('cheap', 'fair') if 'cheap' in text else text + ', cheap')"
    )
    arguments = ("run", "Describe tea", "--recipe", "approved.yaml", "--json")
    running = redraft.start(*arguments, terminal=True, VISUAL=f"{sys.executable} editor.py")
    running.expect("First").expect("[a]pprove").type("s")
    running.expect("What should change?").type("Warmer")
    running.expect("Second").expect("[a]pprove").type("e")
    running.expect("an edit must pass the checks").expect("[a]pprove").type("e")
    assert (running.finish().code, running.json["output"]) == (0, "Second, fair")
    replies = client.get(running.json["run_id"]).replies
    assert [(r.action, r.by) for r in replies] == [
        ("revise", getpass.getuser()),
        ("approve", getpass.getuser()),
    ]


def test_with_no_terminal_an_approval_waits_for_the_commands_that_it_names(
    redraft, provider, client
):
    provider.script(writer=["First", "Second"])
    left = redraft("run", "Describe tea", "--recipe", "approved.yaml")
    assert (left.code, left.out) == (1, "")
    approve, revise, _ = [
        line.split()[1:] for line in left.err.splitlines() if line.startswith("  redraft ")
    ]
    run = client.run(approve[1])

    assert redraft(*revise).code == 0
    assert run.wait(60).waiting.text == "Second"
    stale = redraft(*approve)
    assert stale.code == 2 and "stale" in stale.err

    done = redraft("approve", run.id, "--text", "-", "--by", "Kim", stdin=b"Mine\n")
    assert (done.code, done.out) == (0, "Mine\n")
    assert run.get().replies[-1].by == "Kim"


def test_answer_and_reject_reply_to_a_waiting_run(redraft, provider, client):
    provider.script(writer=[call("ask_person", question="Which?"), "Done"])
    run = client.submit("Refund it", recipe={"writer": {"can_ask": True}, **APPROVED})
    assert run.wait(60).waiting.kind == "question"
    assert redraft("answer", run.id, "--text", "A-17").code == 0
    assert run.wait(60).waiting.kind == "approval"
    rejected = redraft("reject", run.id, "--json")
    assert (rejected.code, rejected.json["reason"]) == (0, "rejected")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", " "], "task is empty"),
        (["run", "x", "--recipe", "haiku"], "no recipe named 'haiku'"),
        (["run", "x", "--input", "price"], "NAME=VALUE"),
        (["run", "x", "--draft", "absent.txt"], "absent.txt"),
        (["submit", "x", "--model", "gpt"], "'gpt' is not known"),
        (["run", "x", "--recipe", "research", "--source", "."], "redraft worker --source"),
        (["show", "absent"], "absent"),
        (["list", "--status", "done"], "'done' is not one of"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(redraft, provider, arguments, named):
    done = redraft(*arguments)
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert named in done.err
    assert provider.requests == []


def test_a_redis_that_is_down_is_reported_without_its_password(redraft):
    done = redraft("run", "x", REDRAFT_REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}/0")
    assert done.code == 2 and "cannot be reached" in done.err
    assert "hunter2" not in done.err


def test_a_stand_alone_worker_with_no_key_refuses_to_start(redraft):
    done = redraft("worker")
    assert done.code == 2 and "GEMINI_API_KEY" in done.err


def test_a_printed_recipe_loads_as_the_same_recipe(redraft):
    assert [line.split()[0] for line in redraft("recipes").out.splitlines()] == list(
        available_recipes(None)
    )
    (redraft.folder / "copy.yaml").write_text(redraft("recipes", "research").out)
    assert load_recipe(redraft.folder / "copy.yaml") == available_recipes(None)["research"]


def test_run_says_why_it_is_waiting(redraft, provider):
    provider.script(writer=[throttled(600)])
    running = redraft.start("run", "Describe tea", "--model", "gemini-limited-in-a-terminal")
    running.expect("Waiting for the rate limit").signal(signal.SIGINT).finish()
    assert "Waiting for a worker" not in running.err
