"""Each attempt's prompt and reply. They are kept in the run's hash, and so go when it goes.

A message is stored once under its hash, however many of the run's prompts repeat it.
"""

import base64
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from redraft.schemas.calls import Message
from redraft.schemas.state import Step
from redraft.store import keys
from redraft.store.connection import Command, Part, setting
from redraft.store.runs import no_such_run

FIELDS_AT_ONCE = 50
_WORTH_COMPRESSING = 300
_part: TypeAdapter[Any] = TypeAdapter(Any)


class Attempt:
    """What is known of one call so far, with the parts of it that are not yet stored.

    A `draft` that the last message quotes is cut out, being stored already as its writer's reply.
    """

    def __init__(
        self, options: Mapping[str, Any], messages: Sequence[Message], draft: str | None
    ) -> None:
        self.facts: dict[str, Any] = {}
        self.unwritten: dict[str, bytes] = {}
        *earlier, last = messages
        if draft and len(draft) >= _WORTH_COMPRESSING and (at := last.text.find(draft)) >= 0:
            self.facts = {"quote": self.part(Message(role="model", text=draft)), "quote_at": at}
            last = last.model_copy(update={"text": last.text.replace(draft, "", 1)})
        self.facts["parts"] = [self.part(options), *map(self.part, (*earlier, last))]

    def part(self, value: Message | Mapping[str, Any]) -> str:
        """Add it, and return the digest by which a fact can name it."""
        body = _part.dump_json(value, exclude_defaults=True)
        digest = hashlib.blake2b(body, digest_size=8).hexdigest()
        self.unwritten[keys.PART_FIELD + digest] = _packed(body)
        return digest

    def fields(self, step: Step) -> dict[str, bytes]:
        name = f"{keys.ATTEMPT_FIELD}{step.id}.{step.ticket}"
        return self.unwritten | {name: _packed(to_json(self.facts))}


class CallLog(Part):
    def note(self, run_id: str, step: Step, attempt: Attempt) -> None:
        """Unless the step is no longer this claim's."""
        if self._redis.atomic(("NOTE", run_id, step.owner or "", attempt.fields(step)))[0]:
            attempt.unwritten.clear()

    def noting(self, run_id: str, step: Step, attempt: Attempt) -> Command:
        return setting(keys.run(run_id), attempt.fields(step))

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
        values = self._redis.fields(keys.run(run_id), names, FIELDS_AT_ONCE)
        return [_unpacked(value or no_such_run(run_id)) for value in values]


def _packed(body: bytes) -> bytes:
    if len(body) < _WORTH_COMPRESSING:
        return body
    # At the usual sizes, setting up its tables costs more than packing a prompt does.
    packer = zlib.compressobj(1, wbits=13, memLevel=4)
    # In base64, because scripts take their arguments as JSON.
    return base64.b64encode(packer.compress(body) + packer.flush())


def _unpacked(value: bytes) -> Any:
    return from_json(value if value.startswith(b"{") else zlib.decompress(base64.b64decode(value)))
