"""The local model, through the OpenAI-compatible server that runs it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from redraft.models.answers import Answer
from redraft.models.local.server import LocalModel
from redraft.models.providers.openai import OpenAIChat
from redraft.schemas.calls import ModelCall
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network

_MOST_SLOTS = 16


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
        settings, slots = self.settings, self.calls_at_once or 1
        server = LocalModel(self.model, settings.cache_dir, settings.local_threads, slots)
        network.callback(server.close)
        server.start()
        return server, self._client(network, server.base_url, server.api_key)

    def ask(self, client: Any, call: ModelCall) -> Answer:
        server, sdk = client
        server.start()  # A server that died starts again, on another port.
        sdk.base_url = server.base_url
        return replace(super().ask(sdk, call), model="")  # The server gives a file's path.
