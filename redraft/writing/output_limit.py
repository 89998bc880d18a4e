"""How long a reply may be where nobody has said. A model that loops pays for every token."""

from collections.abc import Sequence

from redraft.schemas.calls import ModelCall, UserTurn
from redraft.schemas.checks import Check, LengthCheck, Unit

USUAL_TOKENS = 16_384
"""For a few thousand words and the thinking before them. Twice this at a high thinking level."""
LARGEST_TOKENS = 65_536
"""Few models can write more, so beyond it their own limit is the only one."""

_STEP = 4_096
_THINKS_HARD = ("high", "xhigh", "max")
# On the large side: these must hold for languages that tokenise badly, and for markup.
_TOKENS_EACH: dict[Unit, int] = {
    "characters": 1,
    "tweet": 1,
    "words": 3,
    "lines": 30,
    "sentences": 50,
    "bullets": 50,
    "items": 100,
    "paragraphs": 150,
}


def generous(
    call: ModelCall, checks: Sequence[Check] | None, thinking: str | None, cramped: bool
) -> int | None:
    """`checks` are those on the text that the call writes, or None if it writes none. It is
    `cramped` if thinking took all of the last attempt's limit."""
    limit = USUAL_TOKENS * 2 ** (((thinking or "").lower() in _THINKS_HARD) + cramped)
    if checks is not None:
        # A translation or a rewrite is as long as what it was given.
        given = sum(len(turn.text.encode()) for turn in call.turns if isinstance(turn, UserTurn))
        longest = max(given // 2, _asked(checks, "min"), _asked(checks, "max"))
        limit += longest // _STEP * _STEP
    return limit if limit <= LARGEST_TOKENS else None


def frugal(usual: int, checks: Sequence[Check] | None) -> int:
    """For a slow model, which gets more than its usual limit only if the checks demand it."""
    return min(max(usual, _asked(checks or (), "min")), LARGEST_TOKENS)


def _asked(checks: Sequence[Check], bound: str) -> int:
    lengths = [(getattr(c, bound), c.unit) for c in checks if isinstance(c, LengthCheck)]
    return max((n * _TOKENS_EACH[unit] for n, unit in lengths if isinstance(n, int)), default=0)
