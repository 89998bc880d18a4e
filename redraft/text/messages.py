"""ICU messages, such as `{n, plural, one {# file} other {# files}}`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

HEAD = re.compile(r"\{\s*(\w+)\s*,\s*(plural|selectordinal|select)\s*,\s*(?:offset:\s*(\d+))?")
_KEY = re.compile(r"\s*(=?[\w.-]+)\s*\{")
_END = re.compile(r"\s*\}")
# An apostrophe before a brace starts quoted text, in which a brace is no syntax.
_PIECE = re.compile(
    r"(?P<quoted>'[{}](?:[^']|'')*+'?)|\{\{[^{}]*+\}\}|\{[^{}]*+\}|''|[^{}'#]++|['#]"
)
_DEEPEST = 10


class Choice(NamedTuple):
    name: str
    kind: str
    offset: int
    branches: dict[str, "Message"]


Message = list[str | Choice]


def parse(text: str) -> Message:
    """Raises ValueError, with what is broken."""
    message, end = _message(text, 0, None, 0)
    if end < len(text):
        raise ValueError(f"the brace in {text[max(0, end - 15) : end + 15]!r} has no partner")
    return message


def _message(text: str, at: int, count: str | None, depth: int) -> tuple[Message, int]:
    """`count` is the argument that `#` stands for."""
    message: Message = []
    while True:
        if (head := HEAD.match(text, at)) and depth < _DEEPEST:
            choice = Choice(head[1], head[2], int(head[3] or 0), {})
            at, inner = head.end(), count if choice.kind == "select" else choice.name
            while key := _KEY.match(text, at):
                if key[1] in choice.branches:
                    raise ValueError(f"{choice.name} has the branch {key[1]} twice")
                choice.branches[key[1]], at = _message(text, key.end(), inner, depth + 1)
                at = _closed(text, at, choice)
            at = _closed(text, at, choice)
            if "other" not in choice.branches:
                raise ValueError(f"{choice.name} has no branch named other; keywords stay English")
            message.append(choice)
        elif piece := _PIECE.match(text, at):
            plain = f"{{{count}}}" if count and piece[0] == "#" else piece[0]
            message.append(re.sub("[{}]", "", plain) if piece["quoted"] else plain)
            at = piece.end()
        else:
            return message, at


def _closed(text: str, at: int, choice: Choice) -> int:
    if not (end := _END.match(text, at)):
        near = text[max(0, at - 15) : at + 15]
        raise ValueError(f"a brace is missing in {choice.name}, near {near!r}")
    return end.end()


def choices(
    message: Message, path: Mapping[str, str] = {}
) -> Iterator[tuple[Choice, Mapping[str, str]]]:
    """Each at any depth, with the branches that lead to it."""
    for part in message:
        if isinstance(part, Choice):
            yield part, path
            for key, branch in part.branches.items():
                yield from choices(branch, {**path, part.name: key})


def rendered(message: Message, keys: Mapping[str, str]) -> str:
    """The plain message that these branches give, with `other` for the rest."""

    def chosen(choice: Choice) -> Message:
        key = keys.get(choice.name, "other")
        twin = {"one": "=1", "=1": "one", "zero": "=0", "=0": "zero"}.get(key, key)
        return next(choice.branches[k] for k in (key, twin, "other") if k in choice.branches)

    return "".join(p if isinstance(p, str) else rendered(chosen(p), keys) for p in message)
