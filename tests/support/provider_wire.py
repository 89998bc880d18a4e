"""Gemini's and OpenAI's wire formats, for the scripted provider."""

import base64
import json
import time
from dataclasses import dataclass, field

SIGNATURE = "c2lnbmVk+/+/"
"""The thought signature on a turn's first call. The SDK sends it back as URL-safe base64."""


@dataclass
class Request:
    path: str
    headers: dict
    """Names in lower case."""
    body: dict
    at: float = field(default_factory=time.time)
    answered_at: float | None = None
    connection: int = 0
    """The client's port."""

    @property
    def wire(self):
        return "openai" if "chat/completions" in self.path else "gemini"

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def schema(self):
        if self.wire == "openai":
            return self.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return self.body.get("generationConfig", {}).get("responseJsonSchema")

    @property
    def role(self):
        schema = self.schema or {}
        if not schema and "this JSON Schema, and with nothing else:\n" in self.system:
            schema = json.loads(self.system.rpartition("\n")[2])  # the server takes none
        fields = schema.get("properties", {})
        return "critic" if "score" in fields else "judge" if "omitted" in fields else "writer"

    @property
    def output(self):
        """How JSON was asked for: a value of `structured_output`."""
        given = self.body.get("response_format") or self.body.get("generationConfig", {})
        in_json_mode = given.get("type") == "json_object" or "responseMimeType" in given
        return "schema" if self.schema else "json" if in_json_mode else "prompt"

    @property
    def system(self):
        if self.wire == "openai":
            return "".join(m["content"] for m in self.body["messages"] if m["role"] == "system")
        return "".join(p["text"] for p in self.body.get("systemInstruction", {}).get("parts", []))

    @property
    def turns(self):
        """The text of each turn, tools' results included."""
        if self.wire == "openai":
            contents = [m["content"] or "" for m in self.body["messages"] if m["role"] != "system"]
            return [c if isinstance(c, str) else "\n".join(map(_part_text, c)) for c in contents]
        return ["\n".join(map(_part_text, turn["parts"])) for turn in self.body["contents"]]

    @property
    def opening(self):
        """The first turn's parts: a string for text, and (media type, bytes) for a file."""
        if self.wire == "gemini":
            return list(map(_part, self.body["contents"][0]["parts"]))
        content = next(m["content"] for m in self.body["messages"] if m["role"] == "user")
        return [content] if isinstance(content, str) else list(map(_part, content))

    @property
    def files(self):
        return [part for part in self.opening if not isinstance(part, str)]

    @property
    def text(self):
        """Everything that the model was told."""
        return "\n".join([self.system, *self.turns])

    @property
    def tools(self):
        """The names of the functions offered."""
        forbidden = self.body.get("toolConfig") == {"functionCallingConfig": {"mode": "NONE"}}
        tools = [] if forbidden else self.body.get("tools", [])
        if self.wire == "openai":
            return [tool["function"]["name"] for tool in tools]
        return [function["name"] for tool in tools for function in tool["functionDeclarations"]]

    @property
    def tool_results(self):
        """The text of every tool result in the conversation, in order."""
        if self.wire == "openai":
            return [m["content"] for m in self.body["messages"] if m["role"] == "tool"]
        parts = [part for turn in self.body["contents"] for part in turn["parts"]]
        answers = [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]
        return [answer.get("output", answer.get("error")) for answer in answers]


def _part(part):
    if inline := part.get("inlineData"):
        media_type = inline.get("mimeType") or inline["mime_type"]
        return media_type, base64.urlsafe_b64decode(inline["data"])
    if "text" in part:
        return part["text"]
    url = part["file"]["file_data"] if part["type"] == "file" else part["image_url"]["url"]
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return media_type, base64.b64decode(data, validate=True)


def _part_text(part):
    if "functionResponse" in part:
        return "\n".join(map(str, part["functionResponse"]["response"].values()))
    return part.get("text", "")


def _gemini_body(reply, request):
    parts = [] if reply.text is None else [{"text": reply.text}]
    for index, (name, arguments) in enumerate(reply.calls):
        signed = {} if index else {"thoughtSignature": SIGNATURE}
        parts.append(
            {"functionCall": {"id": f"c{index}", "name": name, "args": arguments}} | signed
        )
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    body = {
        "candidates": [{"content": content, "finishReason": reply.finish}],
        "modelVersion": reply.model or request.model,
    }
    if reply.usage:
        counts = {
            "promptTokenCount": reply.usage[0],
            "candidatesTokenCount": reply.usage[1],
            "thoughtsTokenCount": reply.thinking,
            "cachedContentTokenCount": reply.cached,
            "totalTokenCount": sum(reply.usage) + reply.thinking,
            "serviceTier": reply.tier,
        }
        body["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return body


def _openai_body(reply, request):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"c{index}",
                "type": "function",
                "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
            }
            for index, (name, a) in enumerate(reply.calls)
        ]
    stop = "tool_calls" if reply.calls else "stop"
    words = {"STOP": stop, "MAX_TOKENS": "length", "SAFETY": "content_filter"}
    choice = {"message": message, "finish_reason": words.get(reply.finish, reply.finish)}
    body = {"choices": [choice], "model": reply.model or request.model}
    if reply.tier:
        body["service_tier"] = reply.tier
    if reply.usage:
        body["usage"] = {
            "prompt_tokens": reply.usage[0],
            "completion_tokens": reply.usage[1] + reply.thinking,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
        }
    return body


def encode(reply, request):
    if reply.bodies:
        body = reply.bodies[request.wire]
    else:
        body = (_openai_body if request.wire == "openai" else _gemini_body)(reply, request)
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}
    lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
    return "\r\n".join([f"HTTP/1.1 {reply.status} Scripted", *lines, "", ""]).encode(), body
