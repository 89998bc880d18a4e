"""Any server that speaks OpenAI's chat completions, the local model's included."""

import base64
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from redraft.checks.schema_keywords import fit_for_a_grammar, is_strict
from redraft.models.replies import BLOCKED, CUT_OFF, Answer, Fault, Tokens, body_of, count, loads
from redraft.models.target import Target, opening
from redraft.schemas.attachments import Attachment, file_name, kind_of
from redraft.schemas.calls import ModelCall, ModelTurn, ToolCall, Turn, UserTurn
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network

_OPENAI_URL = "https://api.openai.com/v1"
_THOUGHTS = ("reasoning", "reasoning_content", "reasoning_details")
_WHOLE = {"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn"}
_FAULTS: dict[str, Fault] = {
    "length": CUT_OFF,
    "content_filter": BLOCKED,
    "error": ("transient", "the provider failed part-way through the reply"),
}


class OpenAIChat(Target):
    provider = "openai"
    takes_grammars = True

    def __init__(self, settings: Settings, config: ModelConfig, model: str) -> None:
        super().__init__(settings, config, model, settings.env.get("OPENAI_BASE_URL", ""))
        # This key belongs to OPENAI_BASE_URL's server; an alias's other server never gets it.
        if self.key == config.model:
            self.key_variable = config.api_key_env or "OPENAI_API_KEY"
        host = urlsplit(self.base_url or _OPENAI_URL).hostname or ""
        self._official = host.endswith((".openai.com", ".azure.com")) and not self.on_this_machine
        self.needs_key = not self.base_url
        self.may_drop_files = not self._official and config.attachments is None

    def connect(self, network: "Network") -> Any:
        # The SDK insists on a key.
        return self._client(network, self.base_url or _OPENAI_URL, self.api_key or "none")

    def _client(self, network: "Network", base_url: str, key: str) -> Any:
        from openai import OpenAI

        url, _, query = base_url.partition("?")
        return OpenAI(
            base_url=url,
            api_key=key,
            # Azure's dated APIs read the key from this header.
            default_headers={"api-key": key} if "api-version=" in query else None,
            max_retries=0,
            timeout=None,
            http_client=network.client(not self.on_this_machine, query),
        )

    def ask(self, client: Any, call: ModelCall) -> Answer:
        from openai import APIConnectionError

        messages = [message for turn in call.turns for message in self._messages(turn)]
        if call.attachments:
            messages[0]["content"] = list(map(_part, opening(call)))
        if call.system:
            messages.insert(0, {"role": "system", "content": call.system})
        request: dict[str, Any] = {"model": self.model or "local", "messages": messages}
        params = call.params
        request |= params.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True)
        if limit := params.max_output_tokens:
            # OpenAI's newer models refuse the old name, and many other servers know no other.
            newer = self._official != call.renames_limit
            request["max_completion_tokens" if newer else "max_tokens"] = limit
        if level := params.thinking_level:
            request["reasoning_effort"] = level.lower()
        if self.flex:
            request["service_tier"] = "flex"
        if call.tools:
            fields = {"name", "description", "parameters"}
            request["tools"] = [
                {"type": "function", "function": tool.model_dump(include=fields)}
                for tool in call.tools
            ]
        elif call.grammar and self.grammar:
            request["extra_body"] = {"grammar": call.grammar}
        elif schema := call.response_schema:
            schema = schema if self._official else fit_for_a_grammar(schema)
            request["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": is_strict(schema), "schema": schema},
            }
        elif call.json_mode:
            request["response_format"] = {"type": "json_object"}
        try:
            response = client.chat.completions.with_raw_response.create(**request)
        except APIConnectionError as error:  # The SDK's wrapper for whatever its client raised.
            raise (error.__cause__ or error) from None
        return self._answer(body_of(response.text))

    def _messages(self, turn: Turn) -> Iterator[dict[str, Any]]:
        if isinstance(turn, UserTurn):
            yield {"role": "user", "content": turn.text}
        elif isinstance(turn, ModelTurn):
            message: dict[str, Any] = {"role": "assistant", "content": turn.text}
            if turn.calls:
                message["content"] = turn.text or None
                message["tool_calls"] = [_wire_call(call, n) for n, call in enumerate(turn.calls)]
            yield message | (self.native(turn) or {})
        else:
            for index, (call, result) in enumerate(turn.answers):
                text = f"Error: {result.text}" if result.is_error else result.text
                if turn.note and index == len(turn.answers) - 1:
                    # Some chat templates refuse a user's message straight after a tool's.
                    text += f"\n\n{turn.note}"
                yield {"role": "tool", "tool_call_id": call.id or f"call_{index}", "content": text}

    def _answer(self, body: dict[str, Any]) -> Answer:
        usage = body.get("usage") or {}
        read, cache = count(usage, "prompt_tokens"), usage.get("prompt_tokens_details")
        # Some servers count thinking only in the total.
        written = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - read)
        cached = count(cache, "cached_tokens"), count(cache, "cache_write_tokens")
        model, tier = str(body.get("model") or ""), str(body.get("service_tier") or "")
        answer = Answer(Tokens(read, written, *cached), model, tier)
        answer.may_cut_prompts = body.get("system_fingerprint") == "fp_ollama"
        if not body.get("choices"):
            answer.fault = "unusable", "the reply had no choices"
            return answer
        choice = body["choices"][0]
        answer.turn = self._turn(message := choice.get("message") or {})
        if refusal := message.get("refusal"):
            answer.fault = "policy", f"the model refused: {refusal}"
        elif (reason := choice.get("finish_reason") or "stop") not in _WHOLE:
            answer.stop(reason, _FAULTS, thought=written > 0)
        return answer

    def _turn(self, message: dict[str, Any]) -> ModelTurn:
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
            arguments = function.get("arguments") or {}
            arguments = loads(arguments) if isinstance(arguments, str) else arguments
            calls.append(ToolCall(id=given.get("id"), name=function["name"], arguments=arguments))
            signed = {"extra_content": given["extra_content"]} if "extra_content" in given else {}
            replayed.append(_wire_call(calls[-1], index) | signed)
        thoughts = {n: message[n] for n in _THOUGHTS if message.get(n)}
        native = {"openai": {"tool_calls": replayed, **thoughts}, "by": self.key}
        return ModelTurn(text=text, calls=calls, native=native)


def _part(given: str | Attachment) -> dict[str, Any]:
    if isinstance(given, str):
        return {"type": "text", "text": given}
    url = f"data:{given.media_type};base64,{base64.b64encode(given.data).decode()}"
    if kind_of(given.media_type) == "pdf":
        return {"type": "file", "file": {"filename": file_name(given), "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _wire_call(call: ToolCall, index: int) -> dict[str, Any]:
    # Servers parse the history's arguments again, and refuse the request if they are broken.
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id or f"call_{index}", "type": "function", "function": function}
