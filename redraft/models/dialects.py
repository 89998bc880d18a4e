"""Learning what a server refuses, and asking again without it. A refusal is not billed.

No list could say what each server behind each gateway takes, but its refusal names the culprit.
"""

import json
import logging
import math
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from redraft.checks.schema_keywords import constraints_in, is_strict, without
from redraft.models import json_tools
from redraft.models.replies import TOO_LARGE, Answer, Refusal
from redraft.models.target import Target
from redraft.schemas.calls import ModelCall, Params

log = logging.getLogger("redraft")

Send = Callable[[Target, ModelCall], Answer]
_Place = tuple[str, str | None, bool, int | None]

_MOST_REMEMBERED = 1_000
_STEP_DOWN = {"schema": "json", "json": "prompt"}
_ABOUT_THE_MODE = re.compile(
    r"response.?format|json.?schema|json.object|json mode|structured.output|response.?mime", re.I
)
_ABOUT_THIS_SCHEMA = re.compile(
    r"invalid (json )?schema|\.schema\b|(the|specified|response) schema|schema (is|conversion)"
    r"|grammar|contains an invalid argument",
    re.I,
)
_ABOUT_THE_LIMIT = re.compile(
    r"max.?(output.?|completion.?|new.?)?tokens|context (length|size|window)", re.I
)
_ABOUT_THINKING = re.compile(r"reasoning|thinking", re.I)
_NOT_SUPPORTED = re.compile(r"not (supported|permitted|allowed)|unsupported|unknown", re.I)


@dataclass(frozen=True, slots=True)
class Dialect:
    output: str
    """How a schema is sent: a value of `structured_output`."""
    dropped: frozenset[str] = frozenset()
    """Keywords left out of schemas. The checks still hold a draft to them."""
    thinks_with_tools: bool = True
    json_tools: bool = False
    takes_default_thinking: bool = True
    renames_limit: bool = False
    keeps_withheld_tools: bool = True
    refused_limit: int | None = None
    """The least default limit on output tokens that was too much for it."""

    def spoken(self, call: ModelCall, target: Target) -> ModelCall:
        if self.json_tools and json_tools.applies(call):
            call = json_tools.to_plain(call, target.result_chars)
        limit = call.default_limit if self.takes_limit(call) else None
        thinking = call.default_thinking if self.takes_default_thinking else None
        thinking = "none" if call.tools and not self.thinks_with_tools else thinking
        defaults = Params(max_output_tokens=limit, thinking_level=thinking)
        changes: dict[str, Any] = {
            "params": defaults.over(call.params).over(target.params),
            "withheld": call.withheld if self.keeps_withheld_tools else [],
            "renames_limit": self.renames_limit,
        }
        if (schema := _schema_of(call)) and self.output != "schema":
            text = json.dumps(schema, ensure_ascii=False)
            ask = f"Reply with JSON that fits this JSON Schema, and with nothing else:\n{text}"
            changes |= {
                "system": f"{call.system}\n\n{ask}".lstrip(),
                "response_schema": None,
                # JSON mode can only write an object.
                "json_mode": self.output == "json" and schema.get("type", "object") == "object",
            }
        elif schema and self.dropped:
            changes["response_schema"] = without(schema, self.dropped)
        return call.model_copy(update=changes)

    def takes_limit(self, call: ModelCall) -> bool:
        return 0 < (call.default_limit or 0) < (self.refused_limit or math.inf)


class Dialects:
    """One worker's memory: by model, or by model and schema where only that schema was at fault."""

    def __init__(self) -> None:
        self._known: dict[_Place, Dialect] = {}

    def ask(self, send: Send, target: Target, call: ModelCall) -> Answer:
        fixed = target.config.structured_output
        place: _Place = (target.key, fixed, target.json_tools, None)
        for_schema = (*place[:3], hash(repr(call.response_schema)))
        if for_schema in self._known:
            place = for_schema
        usual = Dialect(fixed or "schema", json_tools=target.json_tools)
        dialect = first = self._known.get(place, usual)
        while True:
            sent = dialect.spoken(call, target)
            try:
                answer = send(target, sent)
                break
            except Refusal as refusal:
                lesson = _lesson(refusal, dialect, sent, fixed is None)
                if not lesson:
                    raise
                dialect, about_this_schema = lesson
                place = for_schema if about_this_schema else place
        # Only an answer proves that the refusal was read rightly.
        if dialect != first and self._known.get(place) != dialect:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[place] = dialect
            changed = {n: v for n, v in asdict(dialect).items() if v != getattr(first, n)}
            log.warning("stepped_down", extra={"model": target.key, "outcome": changed})
        usable = not answer.fault and answer.turn.text.strip()
        if usable and dialect.json_tools and json_tools.applies(call):
            json_tools.read_plain(call, answer)
        return answer


def _schema_of(call: ModelCall) -> dict[str, Any] | None:
    """Tools and grammars take its place."""
    return None if call.tools or call.grammar else call.response_schema


def _lesson(
    refusal: Refusal, dialect: Dialect, sent: ModelCall, may_step_down: bool
) -> tuple[Dialect, bool] | None:
    """The next dialect to try, and whether the refusal was about this schema alone."""
    said = f"{refusal.message} {refusal.param}"
    kind, _ = meaning = refusal.meaning()
    about_limit = _ABOUT_THE_LIMIT.search(said)
    # Only if the name itself is refused: a server may ignore the other, and so drop the limit.
    by_name = re.search(r"(unsupported|unknown|unrecognized) (request )?(param|arg)", said, re.I)
    if about_limit and by_name and not dialect.renames_limit:
        return replace(dialect, renames_limit=True), False
    # A gateway counts the limit against the credit that is left, and so may say 402.
    too_much = meaning == TOO_LARGE or (about_limit and kind in ("fatal", "quota"))
    if too_much and dialect.takes_limit(sent):
        return replace(dialect, refused_limit=sent.default_limit), False
    if kind != "fatal":
        return None
    if _ABOUT_THINKING.search(said):
        if sent.tools and not dialect.thinks_with_tools:  # It must think, but not beside tools.
            return replace(dialect, thinks_with_tools=True, json_tools=True), False
        if sent.tools and "tools" in said:
            return replace(dialect, thinks_with_tools=False), False
        if sent.default_thinking and dialect.takes_default_thinking:
            return replace(dialect, takes_default_thinking=False), False
    if sent.withheld and "function calling" in said.lower():
        return replace(dialect, keeps_withheld_tools=False), False
    schema = _schema_of(sent)
    if not (schema or sent.json_mode):
        return None
    constraints = constraints_in(schema)
    if _NOT_SUPPORTED.search(said) and (named := constraints & set(re.findall(r"[$\w]+", said))):
        return replace(dialect, dropped=dialect.dropped | named), False
    this_schema = bool(schema and _ABOUT_THIS_SCHEMA.search(said))
    if this_schema and constraints:
        return replace(dialect, dropped=dialect.dropped | constraints), True
    loose = bool(schema) and not is_strict(schema)  # The server may yet take a strict one.
    if may_step_down and (this_schema or _ABOUT_THE_MODE.search(said)):
        return replace(dialect, output=_STEP_DOWN[dialect.output]), this_schema or loose
    return None
