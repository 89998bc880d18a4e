"""The local model, through the OpenAI-compatible server that runs it."""

import httpx2

from redraft.models.answers import Answer
from redraft.models.local import SLOTS, LocalModel
from redraft.models.names import Target
from redraft.models.openai_chat import OpenAIChat
from redraft.schemas.calls import ModelCall
from redraft.settings import Settings


class LocalChat:
    def __init__(self, settings: Settings, target: Target, transport: httpx2.BaseTransport) -> None:
        self._transport = transport
        self._model = LocalModel(
            target.model or None,
            settings.cache_dir,
            settings.local_threads,
            slots=target.profile.calls_at_once or SLOTS,
        )
        self._chats: dict[tuple[str, str], OpenAIChat] = {}
        self._chat()

    def ask(self, target: Target, call: ModelCall) -> Answer:
        return self._chat().ask(target, call)

    def close(self) -> None:
        self._model.close()

    def _chat(self) -> OpenAIChat:
        self._model.start()  # A server that died starts again, on another port.
        address = self._model.base_url, self._model.api_key
        chat = self._chats.get(address)
        if chat is None:
            chat = OpenAIChat(*address, None, self._transport)
            self._chats = {address: chat}
        return chat
