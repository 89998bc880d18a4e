"""Each attempt's prompt and reply. They are kept in the run's hash, and so go when it goes.

A message is stored once under its hash, however many of the run's prompts repeat it.
"""

import base64
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import from_json, to_json

from redraft.schemas.state import Step
from redraft.schemas.transcript import Message
from redraft.store import keys
from redraft.store.connection import Command, Part, setting
from redraft.store.runs import no_such_run

FIELDS_AT_ONCE = 50
_WORTH_COMPRESSING = 300


class CallLog(Part):
    def note(self, run_id: str, step: Step, fields: Mapping[str, bytes]) -> bool:
        """False if the step is no longer this claim's."""
        return bool(self._redis.atomic(("NOTE", run_id, step.owner or "", fields))[0])

    def read(self, run_id: str) -> list[dict[str, Any]]:
        """Oldest first, each with the fields of a Call but its `prompt`."""
        names = self._redis.names("HKEYS", keys.run(run_id)) or no_such_run(run_id)
        attempts = self._values(run_id, [n for n in names if n.startswith(keys.ATTEMPT_FIELD)])
        named = (d for a in attempts for d in (*a["parts"], a.get("answer"), a.get("quote")))
        digests = list(set(filter(None, named)))
        values = self._values(run_id, [keys.PART_FIELD + digest for digest in digests])
        parts = dict(zip(digests, values, strict=True))
        for each in attempts:
            each["options"], *each["messages"] = (parts[digest] for digest in each.pop("parts"))
            if quote := parts.get(each.pop("quote", None)):
                last, at = each["messages"].pop(), each.pop("quote_at")
                text = last.get("text", "")
                each["messages"].append(last | {"text": text[:at] + quote["text"] + text[at:]})
            if answer := parts.get(each.pop("answer", None)):
                each["reply"] = answer.get("text", "")
                each["tool_calls"] = answer.get("tool_calls", [])
        return sorted(attempts, key=lambda each: each["started_at"])

    def _values(self, run_id: str, names: Sequence[str]) -> list[Any]:
        some = (names[at : at + FIELDS_AT_ONCE] for at in range(0, len(names), FIELDS_AT_ONCE))
        replies = (self._redis.call("HMGET", keys.run(run_id), *part) for part in some)
        return [_unpacked(value or no_such_run(run_id)) for reply in replies for value in reply]


def prompt_fields(
    options: Mapping[str, Any], messages: Sequence[Message], draft: str | None
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What an attempt says of its prompt, and the fields that hold the parts of that.

    A `draft` that the last message quotes is cut out, being stored already as its writer's reply.
    """
    *earlier, last = messages
    facts: dict[str, Any] = {}
    fields: dict[str, bytes] = {}
    if draft and len(draft) >= _WORTH_COMPRESSING and (at := last.text.find(draft)) >= 0:
        facts["quote"], fields = part_field(Message(role="model", text=draft))
        facts["quote_at"] = at
        last = last.model_copy(update={"text": last.text.replace(draft, "", 1)})
    parts = [_part(to_json(options)), *map(part_field, (*earlier, last))]
    fields |= {name: value for _, field in parts for name, value in field.items()}
    return facts | {"parts": [digest for digest, _ in parts]}, fields


def part_field(message: Message) -> tuple[str, dict[str, bytes]]:
    return _part(message.model_dump_json(exclude_defaults=True).encode())


def attempt_field(step: Step, facts: Mapping[str, Any]) -> dict[str, bytes]:
    return {f"{keys.ATTEMPT_FIELD}{step.id}.{step.ticket}": _packed(to_json(facts))}


def writing(run_id: str, fields: Mapping[str, bytes]) -> Command:
    return setting(keys.run(run_id), fields)


def _part(body: bytes) -> tuple[str, dict[str, bytes]]:
    digest = hashlib.blake2b(body, digest_size=8).hexdigest()
    return digest, {keys.PART_FIELD + digest: _packed(body)}


def _packed(body: bytes) -> bytes:
    if len(body) < _WORTH_COMPRESSING:
        return body
    # At the usual sizes, setting up its tables costs more than packing a prompt does.
    packer = zlib.compressobj(1, wbits=13, memLevel=4)
    # In base64, because scripts take their arguments as JSON.
    return base64.b64encode(packer.compress(body) + packer.flush())


def _unpacked(value: bytes) -> Any:
    return from_json(value if value.startswith(b"{") else zlib.decompress(base64.b64decode(value)))
