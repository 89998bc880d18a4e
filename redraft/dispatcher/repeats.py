"""Telling when a draft or an action is one that the run has had before."""

import hashlib
import json

from pydantic import JsonValue

from redraft.schemas.result import Review
from redraft.schemas.state import Run
from redraft.text.characters import nfc

IDENTICAL_ACTIONS = 3


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in Unicode form, line endings and outer or trailing space.

    NFC, not NFKC: changing "m2" to "m²" is a real fix.
    """
    lines = nfc(text).strip().splitlines()
    return digest("\n".join(line.rstrip() for line in lines))


def review(feedback: str) -> Review:
    return Review(source="repeat", kind="repeat", passed=False, feedback=feedback)


def action_of(name: str, arguments: JsonValue) -> str:
    """Whatever the order of its keys, and with 5.0 as 5."""
    same = json.loads(json.dumps(arguments), parse_float=lambda n: _plain(float(n)))
    return digest(name, json.dumps(same, sort_keys=True))


def note_action(run: Run, action: str, result: str) -> bool:
    """Remember a finished action, and say whether it has now been repeated too often."""
    outcome = digest(result)
    if outcome not in run.results_seen:
        run.results_seen.append(outcome)
        run.actions = []
    run.actions.append(digest(action, outcome))
    return run.actions.count(run.actions[-1]) >= IDENTICAL_ACTIONS


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
