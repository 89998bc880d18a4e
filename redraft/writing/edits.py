"""Making a model's edits to a text: all of them or none, and no other byte changes.

ValueError says why they do not apply, for the model to be told.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple
from unicodedata import is_normalized, normalize

from redraft.checks.wording import quote
from redraft.schemas.records import EDITS
from redraft.schemas.result import Edit
from redraft.writing.parsing import read_object

_FAULTS_TOLD = 10
_KEY_OF_EDITS = re.compile(r"""\b(?:edits|find)["']\s*:""")
_JSON_TOKEN = re.compile(r'(?P<value>"(?:[^"\\]|\\.)*+"|[^\s,:\[\]{}"]+)(?P<is_key>\s*:)?')
_JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_JSON_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null")


def read(reply: str) -> list[Edit]:
    try:
        return EDITS.adapter.validate_python(read_object(reply).get("edits"))
    except ValueError:
        form = '{"edits": [{"find": "…", "replace": "…"}]}'
        raise ValueError(f"the reply is not valid JSON of the form {form}") from None


def is_whole_text(reply: str, draft: str, asked_for_edits: bool) -> bool:
    """Whether the model wrote the text anew. Edits that cannot be read are no text, and a short
    answer to a request for edits may be only the mended sentence, or a word about it."""
    keys, long = len(_KEY_OF_EDITS.findall(reply)), len(reply) >= len(draft) / 2
    if keys:  # unless they are the draft's own
        return long and keys == len(_KEY_OF_EDITS.findall(draft))
    return long or not asked_for_edits


class _Splice(NamedTuple):
    start: int
    end: int
    text: str
    number: int
    """Of its edit, from 1."""


class _Value(NamedTuple):
    """A stretch of the draft that an edit may lie in: the whole, or one value of a JSON draft."""

    text: str
    """As it reads."""
    start: int = 0
    field: str | None = None
    escaped: str | None = None
    """As it is written, if it is a JSON string."""

    def spelt(self, words: str) -> str:
        """A model cannot see how line ends and accents are encoded, so it follows this text."""
        if 0 < self.text.count("\r\n") == self.text.count("\n"):
            words = re.sub(r"\r?\n", "\r\n", words)
        decomposed = is_normalized("NFD", self.text) and not is_normalized("NFC", self.text)
        return normalize("NFD", words) if decomposed else words

    def occurrences(self, words: str) -> Iterator[int]:
        """Those that overlap count too: "aa" is twice in "aaa"."""
        words, at = self.spelt(words), -1
        while (at := self.text.find(words, at + 1)) >= 0:
            yield at

    def splice(self, at: int, edit: Edit, number: int) -> _Splice:
        end, new = at + len(self.spelt(edit.find)), self.spelt(edit.replace)
        if self.escaped is not None:
            offsets = [0, *accumulate(map(len, _JSON_CHARACTER.findall(self.escaped)))]
            at, end, new = offsets[at], offsets[end], json.dumps(new, ensure_ascii=False)[1:-1]
        elif self.field is not None:
            at, end, new = 0, len(self.text), self.text[:at] + new + self.text[end:]
            if not _JSON_LITERAL.fullmatch(new):
                raise ValueError(f"{quote(new, 200)} is not a JSON number, true, false or null")
        return _Splice(self.start + at, self.start + end, new, number)


def apply(draft: str, edits: Sequence[Edit]) -> str:
    """Each edit is found in the draft as it stands, so their order does not matter."""
    values = json_values(draft) or [_Value(draft)]
    splices, faults = [], []
    for number, edit in enumerate(edits, 1):
        try:
            splices.append(_place(values, edit, number))
        except ValueError as error:
            faults.append(f"edit {number}: {error}")
    splices.sort()
    faults += [
        f"edits {one.number} and {other.number} overlap, so join them into one"
        for one, other in pairwise(splices)
        if other.start < one.end
    ]
    if faults:
        raise ValueError(f"no edit was made ({'; '.join(faults[:_FAULTS_TOLD])})")
    for start, end, text, _ in reversed(splices):
        draft = draft[:start] + text + draft[end:]
    if not draft.strip():
        raise ValueError("the edits would leave no text")
    return draft


def _place(values: Sequence[_Value], edit: Edit, number: int) -> _Splice:
    if not edit.find:
        raise ValueError("its find is empty, so give the words beside the place")
    among, where, fix = values, "the text", "add the words around it"
    if values[0].field is not None:
        among = [value for value in values if edit.field in (None, "", value.field)]
        where = f"the field {quote(edit.field, 200)}" if edit.field else "the JSON's values"
        fix += "" if edit.field else ", or name its field"
    found = list(islice(((v, at) for v in among for at in v.occurrences(edit.find)), 2))
    if not found:
        raise ValueError(f"{quote(edit.find, 200)} does not occur in {where}, so copy it exactly")
    if len(found) > 1:
        raise ValueError(f"{quote(edit.find, 200)} occurs more than once in {where}, so {fix}")
    value, at = found[0]
    return value.splice(at, edit, number)


def json_values(draft: str) -> list[_Value]:
    """Empty unless the draft is a JSON object or list."""
    try:
        # As pairs, since a repeated key would put the paths out of step with the tokens.
        data = json.loads(draft, object_pairs_hook=tuple)
        paths = list(_paths(data)) if isinstance(data, tuple | list) else []
    except (ValueError, RecursionError):
        return []
    tokens = (token for token in _JSON_TOKEN.finditer(draft) if not token["is_key"])
    return [
        _Value(json.loads(token[0]), token.start() + 1, path, token[0][1:-1])
        if token[0].startswith('"')
        else _Value(token[0], token.start(), path)
        for path, token in zip(paths, tokens, strict=False)
    ]


def _paths(data: Any, *before: str) -> Iterator[str]:
    if isinstance(data, tuple | list):
        for key, item in data if isinstance(data, tuple) else enumerate(data):
            yield from _paths(item, *before, str(key))
    else:
        yield ".".join(before)
