"""Gemini and Vertex, through google-genai's `generate_content`."""

import json
import os
from functools import lru_cache
from typing import Any

import httpx2
from google import genai
from google.auth import exceptions as auth_errors
from google.auth import load_credentials_from_file
from google.genai import errors, types

from redraft.models import names
from redraft.models.answers import Answer, count, failed, http_failure, read_body
from redraft.models.names import Target
from redraft.models.prices import Tokens
from redraft.schemas.calls import FailureKind, ModelCall, ModelTurn, ToolCall, Turn, UserTurn
from redraft.settings import Settings

_BLOCKS = {
    "SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
    "PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT",
}  # fmt: skip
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
_REPLAYED = ("text", "thought", "thoughtSignature", "functionCall")
_url = lru_cache(maxsize=64)(httpx2.URL)


class _Client(httpx2.Client):
    """Goes straight to the transport: the SDK needs no cookies, redirects or auth flow."""

    def __init__(self, transport: httpx2.BaseTransport) -> None:
        super().__init__(transport=transport, trust_env=False)
        self._send = transport.handle_request

    def build_request(self, method: str, url: httpx2.URL | str, **given: Any) -> httpx2.Request:
        return httpx2.Request(method, _url(url), content=given["content"], headers=given["headers"])

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        return self._send(request)


class _Quick:
    """The SDK asks `name in model` about a hundred times a call, which for a pydantic model walks
    every field to answer no, and it probes each turn of a list for dozens of fields that it lacks.
    Answering at once halves the call's CPU, and changes nothing else."""

    def __contains__(self, name: object) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class _Config(_Quick, types.GenerateContentConfig): ...


class _Content(_Quick, types.Content): ...


class _Part(_Quick, types.Part): ...


class Gemini:
    def __init__(self, settings: Settings, target: Target, transport: httpx2.BaseTransport) -> None:
        env, key = settings.env, names.api_key(settings, target)
        vertex = names.uses_vertex(settings)
        version = env.get("GOOGLE_GENAI_API_VERSION")
        options = types.HttpOptions(
            base_url=names.base_url(settings, target),
            api_version={"beta": "v1beta1" if vertex else "v1beta"}.get(version or "", version),
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_client=_Client(transport),
        )
        access: dict[str, Any] = {"api_key": key}
        try:
            if (
                vertex
                and not target.config.api_key_env
                and ("GOOGLE_CLOUD_PROJECT" in env or not key)
            ):
                access = _cloud_access(env)
            self._client = genai.Client(vertexai=vertex, http_options=options, **access)
        except (auth_errors.GoogleAuthError, ValueError) as error:
            raise failed("credentials", f"Google's credentials are not usable: {error}") from None
        self._variable = names.key_variable(settings, target) if access.get("api_key") else None

    def ask(self, target: Target, call: ModelCall) -> Answer:
        tools = [(tool.name, tool.description, tool.parameters) for tool in call.tools]
        config = _config(
            call.system,
            json.dumps(tools) if tools else None,
            # Only Vertex is known to take a schema beside functions.
            json.dumps(call.response_schema) if call.response_schema and not tools else None,
            **target.params_for(call).model_dump(exclude_none=True),
        )
        turns = [_content(turn) for turn in call.turns]
        contents: Any = turns if len(turns) > 1 else turns[0]  # The SDK inspects a list's items.
        try:
            response = self._client.models.generate_content(
                model=target.model, contents=contents, config=config
            )
        except errors.APIError as error:
            assert isinstance(error.response, httpx2.Response)
            raise http_failure(error.response, self._variable) from None
        except auth_errors.GoogleAuthError as error:
            passing = error.retryable or isinstance(error, auth_errors.TransportError)
            kind: FailureKind = "transient" if passing else "credentials"
            raise failed(kind, f"no access token could be had from Google: {error}") from None
        raw = response.sdk_http_response
        return _answer(read_body((raw and raw.body) or "", self._variable))


def _cloud_access(env: dict[str, str]) -> dict[str, Any]:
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


@lru_cache(maxsize=64)
def _config(
    system: str, tools: str | None, schema: str | None, thinking_level: str = "", **sampling: Any
) -> types.GenerateContentConfig:
    functions = [
        types.FunctionDeclaration(name=name, description=about, parameters_json_schema=parameters)
        for name, about, parameters in json.loads(tools or "[]")
    ]
    level = types.ThinkingLevel(thinking_level.upper()) if thinking_level else None
    return _Config(
        system_instruction=_content(UserTurn(text=system)) if system else None,
        tools=[types.Tool(function_declarations=functions)] if functions else None,
        response_mime_type="application/json" if schema else None,
        response_json_schema=json.loads(schema) if schema else None,
        thinking_config=types.ThinkingConfig(thinking_level=level) if level else None,
        **sampling,
        # Either of these would make further billed requests behind the dispatcher's back.
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        automatic_continuation=False,
        # The SDK's typed reply is costly to build, and hides an error sent with status 200.
        should_return_http_response=True,
    )


def _content(turn: Turn) -> types.Content:
    if isinstance(turn, UserTurn):
        return _Content(role="user", parts=[_Part(text=turn.text)])
    if isinstance(turn, ModelTurn):
        parts = (turn.native or {}).get("gemini")
        if parts is None:
            parts = [{"text": turn.text}] if turn.text or not turn.calls else []
            for call in turn.calls:
                arguments = call.arguments if isinstance(call.arguments, dict) else {}
                parts.append(
                    {"functionCall": {"id": call.id, "name": call.name, "args": arguments}}
                )
        return _Content.model_validate({"role": "model", "parts": parts})
    responses = [
        {"error" if result.is_error else "output": result.text} for _, result in turn.answers
    ]
    if turn.note:
        # Not a part of its own: this turn must hold exactly one part for each call.
        responses[-1]["note"] = turn.note
    answers = [
        types.FunctionResponse(id=call.id, name=call.name, response=response)
        for (call, _), response in zip(turn.answers, responses, strict=True)
    ]
    return _Content(role="user", parts=[_Part(function_response=a) for a in answers])


def _answer(body: dict[str, Any]) -> Answer:
    usage, model = body.get("usageMetadata"), str(body.get("modelVersion") or "")
    read = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
    thought = count(usage, "thoughtsTokenCount")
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
    fault: tuple[FailureKind, str] | None = None
    if reason in _BLOCKS:
        fault = "policy", f"the provider blocked the reply ({reason})"
    elif reason == "MAX_TOKENS" and thought and not turn.text:
        fault = "cut_off", f"thinking used all the tokens, leaving no answer ({reason})"
    elif reason != "STOP":
        kind, cause = _FAULTS.get(reason, ("unusable", "the reply stopped early"))
        fault = kind, f"{cause} ({reason})"
    return Answer(turn, fault, tokens if read or written else None, model)


def _turn(parts: list[dict[str, Any]]) -> ModelTurn:
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    if not any(part.get("functionCall") for part in parts):
        return ModelTurn(text=text)
    calls, native = [], []
    for part in parts:
        # The SDK refuses to send fields that it does not know.
        kept = {name: part[name] for name in _REPLAYED if part.get(name) is not None}
        if function := part.get("functionCall"):
            arguments = function.get("args") or {}
            call = ToolCall(id=function.get("id"), name=function["name"], arguments=arguments)
            calls.append(call)
            arguments = arguments if isinstance(arguments, dict) else {}
            kept["functionCall"] = {"id": call.id, "name": call.name, "args": arguments}
        if kept:
            native.append(kept)
    return ModelTurn(text=text, calls=calls, native={"gemini": native})
