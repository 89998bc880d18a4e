"""The local model, through the OpenAI-compatible server that runs it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from redraft.models.answers import Answer
from redraft.models.local import LocalModel
from redraft.models.profile import Profile
from redraft.models.providers.openai import OpenAIChat
from redraft.models.target import Target
from redraft.schemas.calls import ModelCall
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network

_MOST_SLOTS = 16


class Local(OpenAIChat):
    on_this_machine = True
    reads = frozenset()

    @classmethod
    def profile(cls, settings: Settings, config: ModelConfig, is_default: bool) -> Profile:
        # Calls that share a small CPU would each run past the timeout, so more than one slot must
        # be asked for. Under a hosted default model, the worker's concurrency is meant for that.
        slots = settings.concurrency if is_default else None
        return Profile(
            small=True,
            grammar=True,
            calls_at_once=min(slots or 1, _MOST_SLOTS),
            json_tools=True,
            result_chars=12_000,  # About half of its context.
            max_output_tokens=768,  # An essay, yet inside the usual timeout at 10 tokens a second.
            critic_temperature=0,  # Sampled, its scores for like texts swing from 2 to 9.
        )

    def __init__(self, settings: Settings, target: Target, network: "Network") -> None:
        slots = target.profile.calls_at_once or 1
        self._model = LocalModel(target.model, settings.cache_dir, settings.local_threads, slots)
        network.callback(self._model.close)
        self._model.start()
        super().__init__(settings, replace(target, base_url=self._model.base_url), network)

    def _key(self, settings: Settings, target: Target) -> str:
        return self._model.api_key

    def ask(self, target: Target, call: ModelCall) -> Answer:
        self._model.start()  # A server that died starts again, on another port.
        self._client.base_url = self._model.base_url
        return replace(super().ask(target, call), model="")  # The server gives a file's path.
