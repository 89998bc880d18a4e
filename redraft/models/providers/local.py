"""The local model, through an OpenAI-compatible server that the worker starts for itself."""

import os
import secrets
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.errors import SettingsError
from redraft.models.local import serve
from redraft.models.local.weights import fetch_weights
from redraft.models.providers.openai import OpenAIChat
from redraft.models.replies import Answer
from redraft.processes import Supervised
from redraft.schemas.calls import ModelCall
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network

_MOST_SLOTS = 16
_START_SECONDS = 300


class Local(OpenAIChat):
    provider = "local"
    on_this_machine = small = grammar = json_tools = True
    reads = frozenset()
    result_chars = 12_000  # About half of its context.
    max_output_tokens = 768  # An essay, yet inside the usual timeout at 10 tokens a second.
    critic_temperature = 0  # Sampled, its scores for like texts swing from 2 to 9.

    def __init__(self, settings: Settings, config: ModelConfig, model: str) -> None:
        super().__init__(settings, config, model)
        # Calls that share a small CPU would each run past the timeout, so more than one slot must
        # be asked for. Under a hosted default model, the worker's concurrency is meant for that.
        is_default = settings.config_of(settings.model).model.partition(":")[0] == self.provider
        self.calls_at_once = min(settings.concurrency or 1, _MOST_SLOTS) if is_default else 1

    def connect(self, network: "Network") -> Any:
        server = network.enter_context(closing(Server(self)))
        return server, self._client(network, server.start(), server.api_key)

    def ask(self, client: Any, call: ModelCall) -> Answer:
        server, sdk = client
        sdk.base_url = server.start()  # A server that died starts again, on another port.
        return replace(super().ask(sdk, call), model="")  # The server gives a file's path.


class Server:
    """One llama.cpp server, private to this process: on loopback, and behind a random key."""

    def __init__(self, target: Local) -> None:
        self.api_key = secrets.token_urlsafe(24)
        self._target, self._lock = target, threading.Lock()
        self._process: Supervised | None = None

    def start(self) -> str:
        """Its base URL, once it answers. It is started unless it is already running."""
        with self._lock:
            if not self._process or self._process.gone():
                self._launch()
            return self._url

    def close(self) -> None:
        """Takes no lock, so that it can also end a start that is under way."""
        if self._process:
            self._process.kill()

    def _launch(self) -> None:
        target, settings = self._target, self._target.settings
        path = fetch_weights(target.model, settings.cache_dir)
        arguments = path, target.calls_at_once, settings.local_threads or 0
        command = [sys.executable, "-P", serve.__file__, *map(str, arguments)]
        # By default OpenMP's threads spin for milliseconds while they wait for one another,
        # which on shared cores takes the time from the very thread they wait for.
        env = {"GOMP_SPINCOUNT": "3000", **os.environ, "SERVE_KEY": self.api_key}
        process = self._process = Supervised(command, env=env, ready=serve.READY)
        if not process.started(_START_SECONDS):
            process.kill()
            raise _failed_to_start(path, "\n".join(process.said).strip())
        self._url = f"{process.said.pop().removeprefix(serve.READY)}/v1"


def _failed_to_start(path: Path, said: str) -> SettingsError:
    if "libgomp" in said:
        return SettingsError(
            "The local model needs the OpenMP library, libgomp. Install it: `apt install libgomp1` "
            "or `dnf install libgomp`."
        )
    cause = said.splitlines()[0][:300] if said else "its process ended without a word"
    return SettingsError(
        f"The local model did not start from {path}: {cause}. It needs a whole GGUF file and "
        "enough free memory (about 4 GB for the default). Delete a damaged file to fetch it again."
    )
