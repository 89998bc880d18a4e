"""Whole runs on the real 135M model. Its text varies, so only what code ensures is tested."""

from contextlib import closing

import platformdirs
import pytest

from redraft.errors import SettingsError
from redraft.models.local.weights import fetch_weights
from redraft.schemas.findings import Findings
from tests.support.command import Commands
from tests.support.stack import until

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = ("--model", f"local:{SMALL}")

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def redraft(tmp_path):
    kept, cache = platformdirs.user_cache_path("redraft"), tmp_path / "cache"
    try:
        fetch_weights(SMALL, kept)
    except SettingsError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    cache.mkdir(exist_ok=True)
    (cache / "models").symlink_to(kept / "models")  # share the weights, but not a folder's index
    with closing(Commands(tmp_path, REDRAFT_CACHE_DIR=cache, REDRAFT_LOCAL_THREADS=1)) as commands:
        yield commands
        # The model's supervisor looks for its worker ten times a second.
        until(lambda: not commands.processes(), 10, "it left a process behind")


def test_the_loop_ends_true_to_what_the_model_wrote(redraft):
    (redraft.folder / "short.yaml").write_text("checks: [{type: contains, terms: [Paris]}]")
    arguments = ["--recipe", "short.yaml", "--max-iterations", 2, "--max-steps", 3, "--json"]
    task = "What is the capital of France? Answer in one short sentence."
    done = redraft.start("run", task, *MODEL, *arguments).finish(800)
    assert done.code in (0, 1), done.err
    result = done.json
    assert result["iterations"] >= 1
    assert (result["status"] == "success") == ("paris" in (result["output"] or "").lower())
    assert done.code == (result["status"] != "success")
    assert result["usage"]["output_tokens"] > 0 and result["usage"]["cost_usd"] == 0
    assert "lenient" in done.err


def test_research_searches_first_and_finds_only_what_the_folder_says(redraft):
    fact = "The Eiffel Tower in Paris is 330 metres tall."
    (redraft.folder / "notes").mkdir()
    (redraft.folder / "notes" / "tower.md").write_text(fact)
    (redraft.folder / "look.yaml").write_text(
        "writer: {tools: [search], output: findings, params: {temperature: 0}}\n"
        "compose: {checks: [{type: citations}]}\n"
        "limits: {max_iterations: 1, max_steps: 7}\n"
    )
    arguments = ["--recipe", "look.yaml", "--source", "notes", "--json", *MODEL]
    done = redraft.start("run", "How tall is the Eiffel Tower?", *arguments).finish(800)
    assert done.code in (0, 1), done.err
    assert "error in the worker" not in (done.json["error"] or "")
    run = redraft("show", done.json["run_id"], "--json").json
    [draft] = run["drafts"]
    found = Findings.read(draft["text"]).findings
    assert run["tool_calls"]
    assert {(each.claim, each.source) for each in found} == {(fact, "tower.md")}
    assert f"- {fact} [1]" in run["output"]
