"""With no REDRAFT_REDIS_URL: the stack that commands start, share, hand over and leave."""

import signal
from contextlib import closing

import pytest

from redraft import Client
from redraft.embedded import embedded_stack
from redraft.settings import ModelConfig, load_settings
from tests.support.command import Commands
from tests.support.provider import Gate, Provider, call, text, verdict
from tests.support.stack import until

pytestmark = pytest.mark.timeout(300)

NO_GEMINI = {"GEMINI_API_KEY": ""}


@pytest.fixture
def provider():
    with Provider() as made:
        made.script(writer=["Tea."], critic=[verdict(9)])
        yield made


@pytest.fixture
def redraft(tmp_path, provider):
    with closing(Commands(tmp_path, REDRAFT_LEASE_SECONDS=2, **provider.env)) as commands:
        yield commands


def named(redraft, part):
    """The stack's processes with that in their command, less the supervisors that quote it."""
    commands = [(each, " ".join(each.info["cmdline"] or [])) for each in redraft.processes()]
    return [each for each, line in commands if part in line and "supervisor.py" not in line]


def holding(gates):
    """A script that holds the writer's call for each task that has a gate."""

    def reply(request):
        if request.role == "critic":
            return verdict(9)
        return next((text(t).held(g) for t, g in gates.items() if t in request.text), "Tea.")

    return reply


def test_a_run_starts_its_own_stack_and_leaves_history_but_no_process(redraft, provider):
    data = redraft.folder / "my données" / ("long" * 30)
    redraft.env["REDRAFT_DATA_DIR"] = data
    done = redraft("run", "Describe tea", "--model", "openai:mine", **NO_GEMINI)
    assert (done.code, done.out) == (0, "Tea.\n")
    assert "local model" not in done.err
    assert redraft.processes() == []

    assert [run["output"] for run in redraft("list", "--json").json] == ["Tea."]
    log = (data / "worker.log").read_text()
    assert '"step": "draft"' in log and "Describe tea" not in log
    assert [path for path in data.rglob("*") if path.stat().st_mode & 0o077] == []


def test_submit_spends_nothing_until_redraft_worker_owns_the_stack(redraft, provider):
    submitted = redraft("submit", "Describe tea")
    assert submitted.code == 0 and "No worker is running" in submitted.err
    status = redraft("status", "--json").json
    assert (status["runs"]["queued"], status["workers"], status["warnings"]) == (1, [], [])
    assert provider.requests == []

    worker = redraft.start("worker", "--concurrency", 3).expect('"action": "ready"')
    assert redraft("run", "Describe coffee").code == 0
    assert redraft("show", submitted.out.strip(), "--json").json["status"] == "success"
    assert worker.signal(signal.SIGTERM).finish().code == 0
    assert not (redraft.folder / "data/worker.log").exists()  # the run had no worker of its own
    assert redraft.processes() == []


def test_a_second_command_joins_says_what_is_lacking_and_takes_over(redraft, provider):
    gates = {"first": Gate(), "second": Gate()}
    provider.script(holding(gates))
    owner = redraft.start("run", "first", OPENAI_API_KEY="", OPENAI_BASE_URL="")
    gates["first"].wait()
    joiner = redraft.start("run", "second")
    refused = {
        "cannot search": redraft.start("run", "x", "--recipe", "research", "--source", "."),
        "OPENAI_API_KEY": redraft.start("run", "x", "--model", "openai:mine"),
        "uses the model": redraft.start("run", "x", REDRAFT_MODEL="openai:mine"),
    }
    for lack, command in refused.items():
        assert command.finish().code == 2, command.err
        assert lack in command.err and f"process {owner.pid}" in command.err
    gates["second"].wait()
    assert len(named(redraft, "redraft.workers")) == len(named(redraft, "valkey-server")) == 1

    # The owner's run ends while its worker is in a call for the other's, which is paid for once.
    gates["first"].release()
    owner.expect("Waiting for the calls in flight")
    gates["second"].release()
    assert (owner.finish().code, owner.out) == (0, "first\n")
    assert (joiner.finish().code, joiner.out) == (0, "second\n")
    assert len(provider.of("writer")) == 2
    assert redraft.processes() == []


def test_kill_9_hands_the_stack_on_and_the_last_one_leaves_no_process(redraft, provider):
    gates = {"first": Gate(), "second": Gate()}
    provider.script(holding(gates))
    owner = redraft.start("run", "first")
    gates["first"].wait()
    joiner = redraft.start("run", "second")
    gates["second"].wait()
    (worker,) = named(redraft, "redraft.workers")

    owner.signal(signal.SIGKILL)
    gates["first"].release()
    gates["second"].wait(2)
    provider.wait_for(1, "critic")  # the dead owner's run goes on too
    assert worker not in named(redraft, "redraft.workers")

    joiner.process.kill()
    until(lambda: not redraft.processes(), message="a process outlived the commands")
    assert {run["task"] for run in redraft("list", "--json").json} == {"first", "second"}


def test_a_killed_server_and_worker_are_replaced_and_ctrl_c_waits_for_no_call(redraft, provider):
    gate = Gate()
    provider.script(writer=["Too many words here.", text("late").held(gate)])
    running = redraft.start("run", "Describe tea", "--max-words", 2)
    gate.wait()
    for each in named(redraft, "valkey-server") + named(redraft, "redraft.workers"):
        each.kill()
    running.expect("starting another")
    gate.wait(2)

    running.signal(signal.SIGINT).finish()
    assert (running.code, running.out) == (1, "Too many words here.\n")
    assert "cancelled" in running.err
    assert redraft.processes() == []


def test_answering_carries_the_run_on_but_not_without_its_source(redraft, provider):
    (redraft.folder / "notes").mkdir()
    (redraft.folder / "notes/tea.md").write_text("Sencha is green.")
    provider.script(writer=[call("ask_person", question="Which tea?"), "Sencha is green."])
    arguments = ("run", "Describe it", "--recipe", "agent", "--source", "notes")
    asking = redraft.start(*arguments, terminal=True)
    asking.expect("Your answer").type("\x04")
    assert asking.finish().code == 1
    hint = next(line for line in asking.err.splitlines() if "redraft answer" in line).split()[1:]

    refused = redraft("answer", hint[1], "--text", "Sencha")
    assert refused.code == 2 and "still waiting" in refused.err
    done = redraft(*hint)
    assert (done.code, done.out) == (0, "Sencha is green.\n")


def test_a_client_gives_its_worker_settings_that_were_made_in_code(redraft, provider):
    settings = load_settings({name: str(value) for name, value in redraft.env.items()})
    alias = {'my "fast"': ModelConfig(model="openai:quick", prices={"input": 1e6, "output": 0})}
    settings = settings.model_copy(update={"models": alias, "model": 'my "fast"'})
    (redraft.folder / "celery.py").write_text("raise SystemExit('the wrong celery')")
    # Joining a command that has no worker is no different from being the first.
    with embedded_stack(settings, worker=False), Client(settings=settings) as client:
        result = client.submit("Describe tea").result(100)
    assert (result.output, result.usage.cost_usd) == ("Tea.", 20)
    assert redraft.processes() == []


def test_with_no_key_it_turns_to_the_local_model_and_says_so(redraft):
    done = redraft("run", "Describe tea", **NO_GEMINI)
    assert "GEMINI_API_KEY is not set, so this uses the local model" in done.err
    assert "lenient" in done.err
    assert done.code == 2 and "Cannot download" in done.err  # these commands are offline
    assert redraft.processes() == []


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        ([], {"REDRAFT_MODEL": "gemini-4-hydrogen"}, "GEMINI_API_KEY is not set. Set it."),
        (["--model", "gemini-4-hydrogen"], {}, "GEMINI_API_KEY is not set. Set it."),
        (["--recipe", "research"], {}, "--source DIR"),
        ([], {"REDRAFT_DATA_DIR": "/dev/null/data"}, "REDRAFT_DATA_DIR"),
    ],
)
def test_what_cannot_work_is_refused_before_any_download(redraft, arguments, env, said):
    done = redraft("run", "Describe tea", *arguments, **NO_GEMINI, **env)
    assert (done.code, len(done.err.splitlines())) == (2, 1)
    assert said in done.err


def test_the_workers_own_refusal_to_start_reaches_the_user(redraft):
    (redraft.folder / "broken.gguf").write_text("not a model")
    done = redraft("run", "Describe tea", "--model", "local:broken.gguf")
    assert done.code == 2
    assert done.err.splitlines()[-1].startswith("redraft: The local model did not start")
    assert redraft.processes() == []


def test_a_damaged_data_file_is_reported_and_left_as_it_is(redraft):
    assert redraft("submit", "Describe tea").code == 0
    (file,) = (redraft.folder / "data").rglob("*.incr.aof")
    file.write_bytes(damaged := b"junk" + file.read_bytes())
    done = redraft("list")
    assert done.code == 2 and "valkey.log" in done.err
    assert file.read_bytes() == damaged
