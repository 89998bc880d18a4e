"""Reading a model's structured reply. ValueError says what was wrong, for the retry to be told."""

import json
import math
import re
from typing import Any

from pydantic_core import from_json

from redraft.schemas.calls import Verdict
from redraft.schemas.result import Plan
from redraft.text.markup import unfence
from redraft.unicode import whole_json

MAX_SUBQUERIES = 8

_MOST_BRACES_TRIED = 50
_SCORE_KEY = re.compile(r"""\bscore["']?\s*:""", re.IGNORECASE)
_SCORE = re.compile(r"\s*(\d{1,2}(?:\.\d+)?)\s*(?:(?:/|out of)\s*10)?\s*")
_NOTHING = re.compile(
    r"\W*(?:none|n/?a|nil|null|nothing|not applicable"
    r"|(?:none\W+)?all (?:the )?criteria (?:are |were )?met"
    r"|no (?:unmet criteria|issues|problems)|none (?:identified|found|unmet))?\W*",
    re.IGNORECASE,
)


def read_object(text: str) -> dict[str, Any]:
    try:
        value = from_json(unfence(text.strip()), allow_inf_nan=False)
    except ValueError as error:
        raise ValueError(f"the reply is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ValueError("the reply is not a JSON object")
    return value


def read_verdict(text: str) -> Verdict:
    """Untidy forms are read, but nothing is guessed in the draft's favour."""
    verdicts = [_verdict(fields) for fields in _scored_objects(whole_json(text))]
    if len({(verdict.score, bool(verdict.unmet)) for verdict in verdicts}) > 1:
        raise ValueError("the reply holds two verdicts that disagree; give one")
    return verdicts[-1]


def _scored_objects(text: str) -> list[dict[str, Any]]:
    """Each JSON object that has a score, wherever it stands among other words."""
    decoder, found, rest, at = json.JSONDecoder(strict=False), [], "", 0
    for _ in range(_MOST_BRACES_TRIED):
        if (start := text.find("{", at)) < 0:
            break
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            rest, at = rest + text[at : start + 1], start + 1
        else:
            found.append(value)
            rest, at = rest + text[at:start], end
    rest += text[at:]
    if "{" in rest and (unread := _SCORE_KEY.search(rest)):
        found.append(_repaired(rest[rest.rfind("{", 0, unread.start()) :]))
    elif re.search(r"""\{\s*["']""", rest):  # an object that never closes, and what it quotes
        raise ValueError("the reply is not valid JSON (it is cut off)")
    found = [{key.lower(): item for key, item in each.items()} for each in found]
    if scored := [each for each in found if "score" in each]:
        return scored
    raise ValueError("score: missing; add it" if found else "the reply is not valid JSON")


def _repaired(text: str) -> dict[str, Any]:
    """A stray comma or the wrong quotation marks are mended. A missing end never is."""
    import json_repair

    whole = text.count("{") == text.count("}") == len(_SCORE_KEY.findall(text)) == 1
    value = json_repair.loads(text[: text.index("}") + 1]) if whole else None
    if not isinstance(value, dict):
        raise ValueError("the reply is not valid JSON (it is cut off or malformed)")
    return value


def _verdict(fields: dict[str, Any]) -> Verdict:
    score = fields["score"]
    written = _SCORE.fullmatch(str(score))
    if not written or not 1 <= float(written[1]) <= 10:
        raise ValueError(f"score: got {score!r:.40}, but it must be a number from 1 to 10")
    return Verdict(
        feedback=" ".join(_texts(fields.get("feedback"))),
        unmet=[each for each in _texts(fields.get("unmet")) if not _NOTHING.fullmatch(each)],
        score=math.floor(float(written[1])),
    )


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [i if isinstance(i, str) else json.dumps(i, ensure_ascii=False) for i in items if i]


def read_plan(text: str, needs_subqueries: bool) -> Plan:
    fields = read_object(text)
    plan = Plan.model_validate({**fields, "text": fields.get("plan") or ""})
    subqueries = list(dict.fromkeys(filter(None, map(str.strip, plan.subqueries))))
    if not subqueries and (needs_subqueries or not plan.text.strip()):
        raise ValueError(f"{'subqueries' if needs_subqueries else 'plan'}: it is empty")
    # A suggestion of no passes at all is no suggestion.
    suggested = plan.max_iterations if (plan.max_iterations or 0) > 0 else None
    return Plan(text=plan.text, subqueries=subqueries[:MAX_SUBQUERIES], max_iterations=suggested)
