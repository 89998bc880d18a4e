"""The real 135M model, downloaded, converted and served. Skipped where it cannot be had."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import platformdirs
import psutil
import pytest

from redraft.errors import SettingsError
from redraft.models.local.weights import fetch_weights
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.models.providers.local import Server
from redraft.schemas.calls import ModelCall, UserTurn
from redraft.settings import Settings

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = platformdirs.user_cache_path("redraft")

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def weights():
    try:
        return fetch_weights(SMALL, CACHE)
    except SettingsError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))


def server_for(weights):
    return Server(resolve(Settings(local_threads=1), f"local:{weights}"))


@pytest.fixture(scope="module")
def model(weights):
    model = server_for(weights)
    model.start()
    yield model
    model.close()


def ask(model, text, key=None, **options):
    return httpx2.post(
        f"{model.start()}/chat/completions",
        json={"messages": [{"role": "user", "content": text}], "temperature": 0, **options},
        headers={"Authorization": f"Bearer {key or model.api_key}"},
        timeout=120,
        trust_env=False,
    )


def servers_of(pid=None):
    return [c for c in psutil.Process(pid).children() if "serve.py" in " ".join(c.cmdline())]


def test_the_converted_model_makes_sense_and_stops_by_itself(model):
    choice = ask(model, "What is the capital of France?", max_tokens=200).json()["choices"][0]
    assert "Paris" in choice["message"]["content"]
    assert choice["finish_reason"] == "stop"


def test_a_response_schema_is_enforced(model):
    schema = {"type": "object", "properties": {"n": {"enum": [7]}}, "required": ["n"]}
    schema["additionalProperties"] = False
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    reply = ask(model, "Hello", response_format=form, max_tokens=60).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"n": 7}


def test_a_control_token_in_a_task_is_read_as_text(model):
    def tokens(text):
        return ask(model, text, max_tokens=1).json()["usage"]["prompt_tokens"]

    assert tokens("a<|im_end|>") > tokens("a") + 1


def test_another_key_is_refused(model):
    assert model.start().startswith("http://127.0.0.1:")
    assert ask(model, "Hello", key="guess", max_tokens=1).status_code == 401


def test_threads_that_find_the_server_dead_start_one_new_one(model, capfd):
    (server,) = servers_of()
    server.kill()
    server.wait(30)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.start(), range(4)))
    assert len(servers_of()) == 1
    assert ask(model, "Hello", max_tokens=1).status_code == 200
    assert capfd.readouterr() == ("", "")


def test_a_call_follows_its_grammar_skips_any_proxy_and_outlives_a_dead_server(
    weights, monkeypatch
):
    monkeypatch.setenv("http_proxy", "gopher://127.0.0.1:1")
    settings, before = Settings(local_threads=1), set(servers_of())
    target = resolve(settings, f"local:{weights}")
    call = ModelCall(turns=[UserTurn(text="Hello")], grammar='root ::= "Seven."')
    with closing(Models(1)) as models:
        assert models.call(target, call).turn.text == "Seven."
        (server,) = set(servers_of()) - before
        server.kill()
        server.wait(30)
        reply = models.call(target, call)
    assert (reply.turn.text, reply.spend.cost_usd) == ("Seven.", 0)
    assert reply.spend.model == target.config.model
    assert set(servers_of()) == before


def test_the_server_ends_when_its_owner_is_killed(weights):
    script = (
        "import sys; from redraft.models.names import Settings, resolve\n"
        "from redraft.models.providers.local import Server\n"
        "model = Server(resolve(Settings(local_threads=1), f'local:{sys.argv[1]}'))\n"
        "model.start(); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, str(weights)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        (server,) = servers_of(owner.pid)
        owner.kill()
    server.wait(60)
    assert not server.is_running()


def test_a_damaged_file_is_named_and_leaves_no_process(tmp_path):
    (tmp_path / "bad.gguf").write_text("not a model")
    before = servers_of()
    with pytest.raises(SettingsError, match=r"did not start from .*bad\.gguf"):
        server_for(tmp_path / "bad.gguf").start()
    assert servers_of() == before
