"""Gemini and Vertex, through google-genai's `generate_content`."""

import math
import os
import re
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from redraft.errors import CallFailed
from redraft.models.answers import Answer, Tokens, count, failed
from redraft.models.profile import Profile
from redraft.models.provider import Provider, opening
from redraft.models.refusals import BARRED, body_of
from redraft.models.target import Target
from redraft.schemas.attachments import Attachment
from redraft.schemas.calls import (
    Failure,
    FailureKind,
    ModelCall,
    ModelTurn,
    ToolCall,
    ToolTurn,
    Turn,
    UserTurn,
)
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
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
_FAULTS: dict[str, tuple[FailureKind, str]] = {
    "MAX_TOKENS": ("cut_off", "the reply was cut off at the token limit"),
    "CONTINUATION": ("cut_off", "the reply was cut off at the token limit"),
    "RECITATION": ("unusable", "the reply was stopped for reciting published text"),
    "LANGUAGE": ("unusable", "the reply was stopped for using an unsupported language"),
    "MALFORMED_FUNCTION_CALL": ("unusable", "the reply held a malformed tool call"),
    "MALFORMED_RESPONSE": ("unusable", "the reply was malformed"),
    "UNEXPECTED_TOOL_CALL": ("unusable", "the reply called a tool when none was offered"),
    "TOO_MANY_TOOL_CALLS": ("unusable", "the reply held too many tool calls"),
    "MISSING_THOUGHT_SIGNATURE": ("fatal", "the provider missed a thought signature"),
}


class Gemini(Provider):
    price_list = "google"
    reads = frozenset({"image", "pdf"})

    @classmethod
    def profile(cls, settings: Settings, config: ModelConfig, is_default: bool) -> Profile:
        vertex, flex = _uses_vertex(settings), config.service_tier == "flex"
        return Profile(
            thinks_hard=not re.search(r"lite|^gemini-[12]\b", config.model),
            most_attached=_VERTEX_FLEX_BYTES if vertex and flex else math.inf,
            traced_as="gcp.vertex_ai" if vertex else "gcp.gemini",
        )

    @classmethod
    def default_url(cls, settings: Settings) -> str | None:
        return settings.env.get(
            "GOOGLE_VERTEX_BASE_URL" if _uses_vertex(settings) else "GOOGLE_GEMINI_BASE_URL"
        )

    @classmethod
    def key_variable(cls, settings: Settings, usual_server: bool) -> str | None:
        if _uses_vertex(settings) and (
            "GOOGLE_CLOUD_PROJECT" in settings.env
            or not settings.env.keys() & {"GOOGLE_API_KEY", "GEMINI_API_KEY"}
        ):
            return None  # Google Cloud's own credentials are used.
        return "GOOGLE_API_KEY" if "GOOGLE_API_KEY" in settings.env else "GEMINI_API_KEY"

    @classmethod
    def needs_key(cls, settings: Settings, target: Target) -> bool:
        return not _uses_vertex(settings)

    def __init__(self, settings: Settings, target: Target, network: "Network") -> None:
        from google.auth.exceptions import GoogleAuthError
        from google.genai import Client, types

        env, key, vertex = settings.env, target.api_key(settings), _uses_vertex(settings)
        version = env.get("GOOGLE_GENAI_API_VERSION")
        url, _, query = (target.base_url or "").partition("?")
        options = types.HttpOptions(
            base_url=url or None,
            api_version={"beta": "v1beta1" if vertex else "v1beta"}.get(version or "", version),
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_client=network.client(query=query),
        )
        self._network = network
        try:
            access = {"api_key": key} if key else _cloud_access(env)
            self._client = Client(vertexai=vertex, http_options=options, **access)
        except (GoogleAuthError, ValueError) as error:
            raise failed("credentials", f"Google's credentials are not usable: {error}") from None

    def ask(self, target: Target, call: ModelCall) -> Answer:
        from google.auth.exceptions import GoogleAuthError, TransportError

        contents: Any = [_content(turn) for turn in call.turns]
        if call.attachments:
            contents[0]["parts"] = list(map(_part, opening(call)))
        config = _config(target, call) | _flex(target, bool(self._client.vertexai))
        typed = list(map(_typed, contents))
        system = _typed({"role": "user", "parts": [{"text": call.system}]}) if call.system else None
        settings = _quick("GenerateContentConfig")(system_instruction=system, **config)
        generate = self._client.models.generate_content
        request = partial(generate, model=target.model, contents=typed, config=settings)
        try:
            response = self._network.run(request, target.timeout_seconds)
        except GoogleAuthError as error:
            passing = error.retryable or isinstance(error, TransportError)
            kind: FailureKind = "transient" if passing else "credentials"
            raise failed(kind, f"no access token could be had from Google: {error}") from None
        body = body_of((response.sdk_http_response and response.sdk_http_response.body) or "")
        retires = (body.get("modelStatus") or {}).get("retirementTime")
        usage = body.get("usageMetadata") or {}
        tier = "flex" if usage.get("trafficType") == "ON_DEMAND_FLEX" else usage.get("serviceTier")
        return replace(
            _answer(body, usage),
            retires_at=datetime.fromisoformat(retires) if retires else None,
            tier=(tier or "").lower(),
        )


@cache
def _quick(name: str) -> Any:
    """That type of the SDK's, with the same answer to `"field" in value` found at once.

    The SDK asks this twice for each field, and a pydantic model answers by listing all of its
    (name, value) pairs, none of which is a string. That was a sixth of a worker's CPU.
    """
    from google.genai import types

    return type(name, (getattr(types, name),), {"__contains__": lambda self, field: False})


def _typed(content: dict[str, Any]) -> Any:
    return content | {"parts": list(map(_quick("Part").model_validate, content["parts"]))}


def _uses_vertex(settings: Settings) -> bool:
    env = settings.env
    value = env.get("GOOGLE_GENAI_USE_ENTERPRISE") or env.get("GOOGLE_GENAI_USE_VERTEXAI", "")
    return value.strip().lower() in ("true", "1")


def _cloud_access(env: dict[str, str]) -> dict[str, Any]:
    from google.auth import load_credentials_from_file

    access: dict[str, Any] = {
        "project": env.get("GOOGLE_CLOUD_PROJECT"),
        "location": env.get("GOOGLE_CLOUD_LOCATION", "global"),
    }
    variable = "GOOGLE_APPLICATION_CREDENTIALS"
    if variable in env and variable not in os.environ:  # The SDK does not read `.env`.
        access["credentials"], project = load_credentials_from_file(  # type: ignore[no-untyped-call]
            env[variable], scopes=["https://www.googleapis.com/auth/cloud-platform"]
        )
        access["project"] = access["project"] or project
    return access


def _config(target: Target, call: ModelCall) -> Any:
    config = target.params_for(call).model_dump(exclude_none=True)
    if level := config.pop("thinking_level", None):
        config["thinking_config"] = {"thinking_level": level.upper()}
    used_some = any(isinstance(turn, ToolTurn) for turn in call.turns)
    if declared := call.tools or (call.withheld if used_some else []):
        functions = [
            {"name": t.name, "description": t.description, "parameters_json_schema": t.parameters}
            for t in declared
        ]
        config["tools"] = [{"function_declarations": functions}]
        if not call.tools:  # With them simply gone, the model goes on calling them.
            config["tool_config"] = {"function_calling_config": {"mode": "NONE"}}
    # Only Vertex is known to take a schema beside functions that may be called.
    if not call.tools and (call.response_schema or call.json_mode):
        config["response_mime_type"] = "application/json"
        config["response_json_schema"] = call.response_schema
    return config | {
        # Either of these would make further billed requests behind the dispatcher's back.
        "automatic_function_calling": {"disable": True},
        "automatic_continuation": False,
        "should_return_http_response": True,
    }


def _flex(target: Target, vertex: bool) -> dict[str, Any]:
    if not target.flex:
        return {}
    headers = {"X-Server-Timeout": str(math.ceil(target.timeout_seconds))}
    if vertex:  # It refuses the field that the SDK would send.
        return {"http_options": {"headers": headers | _VERTEX_FLEX}}
    return {"http_options": {"headers": headers}, "service_tier": "flex"}


def _part(given: str | Attachment) -> dict[str, Any]:
    if isinstance(given, str):
        return {"text": given}
    return {"inline_data": {"mime_type": given.media_type, "data": given.data}}


def _content(turn: Turn) -> dict[str, Any]:
    if isinstance(turn, UserTurn):
        return {"role": "user", "parts": [{"text": turn.text}]}
    if isinstance(turn, ModelTurn):
        parts = (turn.native or {}).get("gemini")
        if parts is None:
            parts = [{"text": turn.text}] if turn.text or not turn.calls else []
            for call in turn.calls:
                args = call.arguments if isinstance(call.arguments, dict) else {}
                parts.append({"functionCall": {"id": call.id, "name": call.name, "args": args}})
            if turn.calls:  # Google's stand-in, for calls that another model made.
                parts[-len(turn.calls)]["thoughtSignature"] = "skip_thought_signature_validator"
        return {"role": "model", "parts": parts}
    answers: list[dict[str, Any]] = [
        {"id": c.id, "name": c.name, "response": {"error" if r.is_error else "output": r.text}}
        for c, r in turn.answers
    ]
    if turn.note:  # Not a part of its own: this turn must hold exactly one part for each call.
        answers[-1]["response"]["note"] = turn.note
    return {"role": "user", "parts": [{"functionResponse": answer} for answer in answers]}


def _answer(body: dict[str, Any], usage: dict[str, Any]) -> Answer:
    model, thought = str(body.get("modelVersion") or ""), count(usage, "thoughtsTokenCount")
    read = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
    written = count(usage, "candidatesTokenCount") + thought
    tokens = Tokens(read, written, count(usage, "cachedContentTokenCount"))
    if block := (body.get("promptFeedback") or {}).get("blockReason"):
        cause = f"the provider blocked the prompt ({block})"
        return Answer(fault=("policy", cause), tokens=tokens, model=model)
    if not body.get("candidates"):
        return Answer(fault=("unusable", "the reply had no candidates"), tokens=tokens, model=model)

    candidate = body["candidates"][0]
    turn = _turn((candidate.get("content") or {}).get("parts") or [])
    reason = candidate.get("finishReason") or "STOP"
    if reason == "PUP_LIMITED_DISABLED":  # The account, and not this prompt, broke Google's policy.
        raise CallFailed(
            Failure(kind=BARRED.kind, cause=f"{BARRED.words} ({reason})", declared=True)
        )
    fault: tuple[FailureKind, str] | None = None
    if reason in _BLOCKS:
        fault = "policy", f"the provider blocked the reply ({reason})"
    elif reason == "MAX_TOKENS" and thought and not turn.text:
        fault = "overthought", f"thinking used all the tokens, leaving no answer ({reason})"
    elif reason != "STOP":
        kind, cause = _FAULTS.get(reason, ("unusable", "the reply stopped early"))
        fault = kind, f"{cause} ({reason})"
    return Answer(turn, fault, tokens if read or written else None, model)


def _turn(parts: list[dict[str, Any]]) -> ModelTurn:
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    calls = [
        ToolCall(id=call.get("id"), name=call.get("name") or "", arguments=call.get("args") or {})
        for part in parts
        if (call := part.get("functionCall"))
    ]
    native = {"gemini": list(filter(None, map(_replayed, parts)))} if calls else None
    return ModelTurn(text=text, calls=calls, native=native)


def _replayed(part: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _replayed(value) if name == "functionCall" else value
        for name, value in part.items()
        if name in _REPLAYED and value is not None
    }
