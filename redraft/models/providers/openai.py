"""Any server that speaks OpenAI's chat completions, the local model's included."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from redraft.models.answers import Answer, Tokens, count, loads
from redraft.models.profile import Profile
from redraft.models.provider import Provider, opening
from redraft.models.refusals import body_of
from redraft.models.schema_keywords import fit_for_a_grammar, is_strict
from redraft.models.target import Target
from redraft.schemas.attachments import Attachment, file_name, kind_of
from redraft.schemas.calls import FailureKind, ModelCall, ModelTurn, ToolCall, Turn, UserTurn
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network

_OPENAI_URL = "https://api.openai.com/v1"
_THOUGHTS = ("reasoning", "reasoning_content", "reasoning_details")
_WHOLE = {"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn"}
_FAULTS: dict[str, tuple[FailureKind, str]] = {
    "length": ("cut_off", "the reply was cut off at the token limit"),
    "content_filter": ("policy", "the provider blocked the reply"),
    "error": ("transient", "the provider failed part-way through the reply"),
}


class OpenAIChat(Provider):
    takes_grammars = True
    reads = frozenset({"image", "pdf"})

    @classmethod
    def default_url(cls, settings: Settings) -> str | None:
        return settings.env.get("OPENAI_BASE_URL")

    @classmethod
    def key_variable(cls, settings: Settings, usual_server: bool) -> str | None:
        # This key belongs to OPENAI_BASE_URL's server; an alias's other server never gets it.
        return "OPENAI_API_KEY" if usual_server else None

    @classmethod
    def needs_key(cls, settings: Settings, target: Target) -> bool:
        return not target.base_url

    @classmethod
    def profile(cls, settings: Settings, config: ModelConfig, is_default: bool) -> Profile:
        official = _is_official(config.base_url or cls.default_url(settings))
        return Profile(may_drop_files=not official and config.attachments is None)

    def __init__(self, settings: Settings, target: Target, network: "Network") -> None:
        from openai import OpenAI

        self._network = network
        url, _, query = (target.base_url or _OPENAI_URL).partition("?")
        key = self._key(settings, target)
        self._client = OpenAI(
            base_url=url,
            api_key=key,
            # Azure's dated APIs read the key from this header.
            default_headers={"api-key": key} if "api-version=" in query else None,
            max_retries=0,
            timeout=None,
            http_client=network.client(not self.on_this_machine, query),
        )
        self._create = self._client.chat.completions.with_raw_response.create

    def _key(self, settings: Settings, target: Target) -> str:
        return target.api_key(settings) or "none"  # The SDK insists on one.

    def ask(self, target: Target, call: ModelCall) -> Answer:
        from openai import APIConnectionError

        messages = [message for turn in call.turns for message in _messages(turn)]
        if call.attachments:
            messages[0]["content"] = list(map(_part, opening(call)))
        if call.system:
            messages.insert(0, {"role": "system", "content": call.system})
        request: dict[str, Any] = {"model": target.model or "local", "messages": messages}
        params = target.params_for(call)
        request |= params.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True)
        if limit := params.max_output_tokens:
            # OpenAI's newer models refuse the old name, and many other servers know no other.
            newer = _is_official(target.base_url) != call.renames_limit
            request["max_completion_tokens" if newer else "max_tokens"] = limit
        if level := params.thinking_level:
            request["reasoning_effort"] = level.lower()
        if target.flex:
            request["service_tier"] = "flex"
        if call.tools:
            fields = {"name", "description", "parameters"}
            request["tools"] = [
                {"type": "function", "function": tool.model_dump(include=fields)}
                for tool in call.tools
            ]
        elif call.grammar and target.profile.grammar:
            request["extra_body"] = {"grammar": call.grammar}
        elif schema := call.response_schema:
            schema = schema if _is_official(target.base_url) else fit_for_a_grammar(schema)
            request["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": is_strict(schema), "schema": schema},
            }
        elif call.json_mode:
            request["response_format"] = {"type": "json_object"}
        try:
            response = self._network.run(lambda: self._create(**request), target.timeout_seconds)
        except APIConnectionError as error:  # The SDK's wrapper for whatever its client raised.
            raise (error.__cause__ or error) from None
        body = body_of(response.text)
        return replace(_answer(body), tier=str(body.get("service_tier") or ""))


def _is_official(url: str | None) -> bool:
    return (urlsplit(url or _OPENAI_URL).hostname or "").endswith((".openai.com", ".azure.com"))


def _part(given: str | Attachment) -> dict[str, Any]:
    if isinstance(given, str):
        return {"type": "text", "text": given}
    url = f"data:{given.media_type};base64,{base64.b64encode(given.data).decode()}"
    if kind_of(given.media_type) == "pdf":
        return {"type": "file", "file": {"filename": file_name(given), "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _messages(turn: Turn) -> Iterator[dict[str, Any]]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": turn.text}
    elif isinstance(turn, ModelTurn):
        message: dict[str, Any] = {"role": "assistant", "content": turn.text}
        if turn.calls:
            message["content"] = turn.text or None
            message["tool_calls"] = [_wire_call(call, n) for n, call in enumerate(turn.calls)]
        yield message | (turn.native or {}).get("openai", {})
    else:
        for index, (call, result) in enumerate(turn.answers):
            text = f"Error: {result.text}" if result.is_error else result.text
            if turn.note and index == len(turn.answers) - 1:
                # Some chat templates refuse a user's message straight after a tool's.
                text += f"\n\n{turn.note}"
            yield {"role": "tool", "tool_call_id": call.id or f"call_{index}", "content": text}


def _wire_call(call: ToolCall, index: int) -> dict[str, Any]:
    # Servers parse the history's arguments again, and refuse the request if they are broken.
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id or f"call_{index}", "type": "function", "function": function}


def _answer(body: dict[str, Any]) -> Answer:
    usage, model = body.get("usage") or {}, str(body.get("model") or "")
    read = count(usage, "prompt_tokens")
    # Some servers count thinking only in the total.
    written = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - read)
    cache = usage.get("prompt_tokens_details")
    tokens = Tokens(
        read, written, count(cache, "cached_tokens"), count(cache, "cache_write_tokens")
    )
    if not body.get("choices"):
        return Answer(fault=("unusable", "the reply had no choices"), tokens=tokens, model=model)

    choice = body["choices"][0]
    message = choice.get("message") or {}
    reason = choice.get("finish_reason") or "stop"
    turn = _turn(message)
    fault: tuple[FailureKind, str] | None = None
    if refusal := message.get("refusal"):
        fault = "policy", f"the model refused: {refusal}"
    elif reason == "length" and written and not turn.text and not turn.calls:
        fault = "overthought", f"thinking used all the tokens, leaving no answer ({reason})"
    elif reason not in _WHOLE:
        kind, cause = _FAULTS.get(reason, ("unusable", "the reply stopped early"))
        fault = kind, f"{cause} ({reason})"
    return Answer(turn, fault, tokens if read or written else None, model)


def _turn(message: dict[str, Any]) -> ModelTurn:
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if text.lstrip().startswith("<think>"):  # A server with no reasoning parser leaves it in.
        text = text.partition("</think>")[2]
    if not message.get("tool_calls"):
        return ModelTurn(text=text)
    calls, replayed = [], []
    for index, given in enumerate(message["tool_calls"]):
        function = given["function"]
        arguments = _arguments(function.get("arguments"))
        calls.append(ToolCall(id=given.get("id"), name=function["name"], arguments=arguments))
        signed = {"extra_content": given["extra_content"]} if "extra_content" in given else {}
        replayed.append(_wire_call(calls[-1], index) | signed)
    thoughts = {n: message[n] for n in _THOUGHTS if message.get(n)}
    return ModelTurn(
        text=text, calls=calls, native={"openai": {"tool_calls": replayed, **thoughts}}
    )


def _arguments(given: Any) -> Any:
    if not isinstance(given, str) or not given.strip():
        return given or {}
    try:
        return loads(given)
    except ValueError:
        return given
