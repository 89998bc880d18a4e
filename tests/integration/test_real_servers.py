"""The `openai:` adapter against Ollama and llama.cpp, each serving the real 135M model.

Each is skipped unless its program, `ollama` or `llama-server`, is on PATH. conda-forge has both;
give each an environment of its own, since Ollama's runner crashes in one that they share.
"""

import json
import os
import shutil
import signal
import subprocess
from contextlib import closing, contextmanager

import httpx2
import pytest

from redraft import Attachment
from redraft.errors import CallFailed
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import ModelCall, ToolSpec, UserTurn, object_of
from redraft.settings import Settings
from tests.integration.test_local_model import weights  # noqa: F401
from tests.support.files import image, pdf
from tests.support.stack import clean_env, free_port, until

pytestmark = pytest.mark.timeout(600)
KEY = "key-of-the-test-server"


@contextmanager
def serving(command, url, env):
    def answers():
        assert process.poll() is None, f"{command[0]} exited"
        try:
            return httpx2.get(url, trust_env=False).is_success
        except httpx2.TransportError:
            return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, process_group=0, **quiet) as process:
        try:
            until(answers, 120)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # with Ollama's runner


@pytest.fixture(scope="module", params=["ollama", "llama-server"])
def alias(request, tmp_path_factory):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"{request.param} is not on PATH")
    path, home = request.getfixturevalue("weights"), tmp_path_factory.mktemp("server")
    port = free_port()
    url, env = f"http://127.0.0.1:{port}", clean_env(HOME=home)
    made = {"model": "openai:small", "base_url": f"{url}/v1", "api_key_env": "SERVER_KEY"}
    made["params"] = {"temperature": 0, "max_output_tokens": 100}
    if request.param == "ollama":
        env |= {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(home / "models")}
        (home / "Modelfile").write_text(f"FROM {path}\nPARAMETER num_thread 1\n")
        with serving([program, "serve"], url, env):
            create = [program, "create", "small"]
            subprocess.run(create, env=env, cwd=home, check=True, capture_output=True)
            yield made
    else:
        options = f"--host 127.0.0.1 --port {port} -t 1 -c 2048 -np 1 --offline --api-key {KEY}"
        with serving([program, "-m", path, *options.split()], f"{url}/health", env):
            yield made


def ask(alias, text, key=KEY, **call):
    settings = Settings.model_validate({"models": {"it": alias}, "env": {"SERVER_KEY": key}})
    with closing(Models(1)) as models:
        return models.call(resolve(settings, "it"), ModelCall(turns=[UserTurn(text=text)], **call))


def test_a_worker_takes_a_run_through_it(alias, fleet):
    config = '[models.it]\nprofile = "small"\nparams = {temperature = 0, max_output_tokens = 100}\n'
    config += "".join(f'{k} = "{v}"\n' for k, v in alias.items() if k != "params")
    fleet.worker(config=config, SERVER_KEY=KEY)
    schema = object_of(city={"enum": ["Paris", "Rome"]})
    recipe = {"writer": {"instructions": "Answer."}, "checks": [{"type": "json", "schema": schema}]}
    result = fleet.client.submit("The capital of France?", recipe=recipe, model="it").result(300)
    assert (result.status, result.data.keys()) == ("success", {"city"})
    assert result.usage.input_tokens > 20 and result.usage.output_tokens > 3


@pytest.mark.parametrize(
    "hard", [{"pattern": r"^[A-Z]\d+$"}, {"maxLength": 5_000}, {"pattern": "unanchored"}]
)
def test_a_schema_that_it_cannot_compile_still_shapes_the_reply(alias, hard):
    schema = object_of(ok={"type": "boolean"}, never={"type": "array", "maxItems": 0})
    schema["properties"]["never"]["items"] = {"type": "string", **hard}
    reply = json.loads(ask(alias, "Is water wet?", response_schema=schema).turn.text)
    assert reply.keys() == {"ok", "never"}


def test_a_tool_is_called_in_the_json_form(alias):
    tool = ToolSpec(name="track", parameters=object_of(order={"enum": ["7"]}))
    reply = ask(alias | {"tool_calls": "json"}, "Where is order 7?", tools=[tool], needs_tool=True)
    assert [(call.name, call.arguments) for call in reply.turn.calls] == [("track", {"order": "7"})]


def test_it_refuses_a_pdf_and_an_image_never_goes_unseen(alias):
    sheet = Attachment(name="a.pdf", media_type="application/pdf", data=pdf("Hello"))
    with pytest.raises(CallFailed, match="refused the request"):
        ask(alias, "What is this?", attachments=[sheet])
    picture = Attachment(name="a.png", media_type="image/png", data=image())
    schema = object_of(red={"type": "boolean"})
    # Ollama drops the image, and llama.cpp refuses it.
    with pytest.raises(CallFailed, match=r"saw the attached images|reads no images"):
        ask(alias, "Is it red?", response_schema=schema, attachments=[picture])


def test_a_prompt_longer_than_the_context_yields_no_reply(alias):
    schema = object_of(wet={"type": "boolean"})
    with pytest.raises(CallFailed, match="context"):
        ask(alias, "Water is wet. " * 3_000, response_schema=schema)


def test_its_refusals_are_named(alias):
    with pytest.raises(CallFailed, match="cut off"):
        ask(alias | {"params": {"max_output_tokens": 1, "temperature": 0}}, "Tell a long story.")
    # Ollama knows its models and takes any key; llama.cpp is the other way round.
    with pytest.raises(CallFailed, match=r"check its name|refused the key in SERVER_KEY"):
        ask(alias | {"model": "openai:absent"}, "Hello", key="another-key")
