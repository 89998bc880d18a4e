"""Gemini and Vertex, through google-genai's `generate_content`."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from redraft.errors import CallFailed
from redraft.models.replies import BARRED, BLOCKED, CUT_OFF, Answer, Fault, Tokens, body_of, count
from redraft.models.target import Target, opening
from redraft.schemas.attachments import Attachment
from redraft.schemas.calls import ModelCall, ModelTurn, ToolCall, ToolSpec, ToolTurn, Turn
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from google.genai import Client

    from redraft.models.network import Network

_BLOCKS = {
    "SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
    "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT",
}  # fmt: skip
# What is sent back of a turn. The SDK refuses a field that it does not know.
_REPLAYED = {"text", "thought", "thoughtSignature", "functionCall", "id", "name", "args"}
_VERTEX_FLEX = {
    "X-Vertex-AI-LLM-Request-Type": "shared",
    "X-Vertex-AI-LLM-Shared-Request-Type": "flex",
}
_VERTEX_FLEX_BYTES = 14_500_000  # It takes 20 MB in all, and base64 adds a third.
_FAULTS: dict[str, Fault] = {
    **dict.fromkeys(_BLOCKS, BLOCKED),
    "MAX_TOKENS": CUT_OFF,
    "CONTINUATION": CUT_OFF,
    "RECITATION": ("unusable", "the reply was stopped for reciting published text"),
    "LANGUAGE": ("unusable", "the reply was stopped for using an unsupported language"),
    "MALFORMED_FUNCTION_CALL": ("unusable", "the reply held a malformed tool call"),
    "MALFORMED_RESPONSE": ("unusable", "the reply was malformed"),
    "UNEXPECTED_TOOL_CALL": ("unusable", "the reply called a tool when none was offered"),
    "TOO_MANY_TOOL_CALLS": ("unusable", "the reply held too many tool calls"),
    "MISSING_THOUGHT_SIGNATURE": ("fatal", "the provider missed a thought signature"),
}


class Gemini(Target):
    provider, price_list = "gemini", "google"

    def __init__(self, settings: Settings, config: ModelConfig, model: str) -> None:
        env = settings.env
        use = env.get("GOOGLE_GENAI_USE_ENTERPRISE") or env.get("GOOGLE_GENAI_USE_VERTEXAI", "")
        self._vertex = vertex = use.strip().lower() in ("true", "1")
        variable = "GOOGLE_API_KEY" if "GOOGLE_API_KEY" in env else "GEMINI_API_KEY"
        # Otherwise Google Cloud's own credentials are used.
        if not vertex or (variable in env and "GOOGLE_CLOUD_PROJECT" not in env):
            self.key_variable = variable
        url = env.get("GOOGLE_VERTEX_BASE_URL" if vertex else "GOOGLE_GEMINI_BASE_URL", "")
        super().__init__(settings, config, model, url)
        self.needs_key, self.traced_as = not vertex, "gcp.vertex_ai" if vertex else "gcp.gemini"
        self.thinks_hard = not re.search(r"lite|^gemini-[12]\b", model)
        self.most_attached = _VERTEX_FLEX_BYTES if vertex and self.flex else math.inf

    def connect(self, network: "Network") -> "Client":
        from google.auth.exceptions import GoogleAuthError
        from google.genai import Client, types

        url, _, query = (self.base_url or "").partition("?")
        options = types.HttpOptions(
            base_url=url or None,
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_client=network.client(query=query),
        )
        # The SDK finds its API version and Google Cloud's credentials in the worker's environment.
        env = self.settings.env
        cloud = {"project": env.get("GOOGLE_CLOUD_PROJECT")}
        cloud["location"] = env.get("GOOGLE_CLOUD_LOCATION", "global")
        access: dict[str, Any] = {"api_key": self.api_key} if self.api_key else cloud
        try:
            return Client(vertexai=self._vertex, http_options=options, **access)
        except (GoogleAuthError, ValueError) as error:
            cause = f"Google's credentials are not usable: {error}"
            raise CallFailed("credentials", cause) from None

    def ask(self, client: "Client", call: ModelCall) -> Answer:
        from google.auth.exceptions import GoogleAuthError, TransportError

        contents: Any = [_content("user", map(_part, opening(call)))]
        for turn in call.turns[1:]:
            role = "model" if isinstance(turn, ModelTurn) else "user"
            contents.append(_content(role, self._parts(turn)))
        config = _quick("GenerateContentConfig")(**self._config(call))
        generate = client.models.generate_content
        try:
            reply = generate(model=self.model, contents=contents, config=config).sdk_http_response
        except GoogleAuthError as error:
            passing = error.retryable or isinstance(error, TransportError)
            cause = f"no access token could be had from Google: {error}"
            raise CallFailed("transient" if passing else "credentials", cause) from None
        return self._answer(body_of((reply and reply.body) or ""))

    def _config(self, call: ModelCall) -> dict[str, Any]:
        config: dict[str, Any] = call.params.model_dump(exclude_none=True) | {
            # Either of these would make further billed requests behind the dispatcher's back.
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,
            "should_return_http_response": True,
        }
        if call.system:
            config["system_instruction"] = _content("user", [{"text": call.system}])
        if level := config.pop("thinking_level", None):
            config["thinking_config"] = {"thinking_level": level.upper()}
        used_some = any(isinstance(turn, ToolTurn) for turn in call.turns)
        if declared := call.tools or (call.withheld if used_some else []):
            config["tools"] = [{"function_declarations": list(map(_function, declared))}]
            if not call.tools:  # With them simply gone, the model goes on calling them.
                config["tool_config"] = {"function_calling_config": {"mode": "NONE"}}
        # Only Vertex is known to take a schema beside functions that may be called.
        if not call.tools and (call.response_schema or call.json_mode):
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = call.response_schema
        if self.flex:
            headers = {"X-Server-Timeout": str(math.ceil(self.timeout_seconds))}
            # Vertex refuses the field that the SDK would send.
            config["service_tier"] = None if self._vertex else "flex"
            config["http_options"] = {"headers": headers | (_VERTEX_FLEX if self._vertex else {})}
        return config

    def _parts(self, turn: Turn) -> list[dict[str, Any]]:
        if isinstance(turn, ModelTurn):
            return self.native(turn) or _unsigned(turn)
        if not isinstance(turn, ToolTurn):
            return [{"text": turn.text}]
        answers: list[dict[str, Any]] = [
            {"id": c.id, "name": c.name, "response": {"error" if r.is_error else "output": r.text}}
            for c, r in turn.answers
        ]
        if turn.note:  # Not a part of its own: this turn must hold exactly one part for each call.
            answers[-1]["response"]["note"] = turn.note
        return [{"functionResponse": answer} for answer in answers]

    def _answer(self, body: dict[str, Any]) -> Answer:
        usage = body.get("usageMetadata") or {}
        read = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
        thought = count(usage, "thoughtsTokenCount")
        written = count(usage, "candidatesTokenCount") + thought
        tokens = Tokens(read, written, count(usage, "cachedContentTokenCount"))
        tier = "flex" if usage.get("trafficType") == "ON_DEMAND_FLEX" else usage.get("serviceTier")
        answer = Answer(tokens, str(body.get("modelVersion") or ""), (tier or "").lower())
        if retires := (body.get("modelStatus") or {}).get("retirementTime"):
            answer.retires_at = datetime.fromisoformat(retires)
        if block := (body.get("promptFeedback") or {}).get("blockReason"):
            answer.fault = "policy", f"the provider blocked the prompt ({block})"
        elif not body.get("candidates"):
            answer.fault = "unusable", "the reply had no candidates"
        else:
            candidate = body["candidates"][0]
            answer.turn = self._turn((candidate.get("content") or {}).get("parts") or [])
            reason = candidate.get("finishReason") or "STOP"
            if reason == "PUP_LIMITED_DISABLED":  # The account, not this prompt, broke the policy.
                kind, words = BARRED
                raise CallFailed(kind, f"{words} ({reason})", declared=True)
            if reason != "STOP":
                answer.stop(reason, _FAULTS, thought > 0)
        return answer

    def _turn(self, parts: list[dict[str, Any]]) -> ModelTurn:
        text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
        calls = [
            ToolCall(id=c.get("id"), name=c.get("name") or "", arguments=c.get("args") or {})
            for part in parts
            if (c := part.get("functionCall"))
        ]
        native = {"gemini": list(filter(None, map(_replayed, parts))), "by": self.key}
        return ModelTurn(text=text, calls=calls, native=native if calls else None)


@cache
def _quick(name: str) -> Any:
    """That type of the SDK's, with the same answer to `"field" in value` found at once.

    The SDK asks this twice for each field, and a pydantic model answers by listing all of its
    (name, value) pairs, none of which is a string. That was a sixth of a worker's CPU.
    """
    from google.genai import types

    return type(name, (getattr(types, name),), {"__contains__": lambda self, field: False})


def _content(role: str, parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {"role": role, "parts": list(map(_quick("Part").model_validate, parts))}


def _function(t: ToolSpec) -> dict[str, Any]:
    return {"name": t.name, "description": t.description, "parameters_json_schema": t.parameters}


def _part(given: str | Attachment) -> dict[str, Any]:
    if isinstance(given, str):
        return {"text": given}
    return {"inline_data": {"mime_type": given.media_type, "data": given.data}}


def _unsigned(turn: ModelTurn) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"text": turn.text}] if turn.text or not turn.calls else []
    for call in turn.calls:
        args = call.arguments if isinstance(call.arguments, dict) else {}
        parts.append({"functionCall": {"id": call.id, "name": call.name, "args": args}})
    if turn.calls:  # Google's stand-in, for calls that another model made.
        parts[-len(turn.calls)]["thoughtSignature"] = "skip_thought_signature_validator"
    return parts


def _replayed(part: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _replayed(value) if name == "functionCall" else value
        for name, value in part.items()
        if name in _REPLAYED and value is not None
    }
