"""YAML's structure, from PyYAML's parser, with no guess yet at any value's type."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from redraft.errors import InvalidRequest, TooLarge
from redraft.schemas.base import MAX_DEPTH

TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"

_MAX_MERGED = 100_000
_HASHTAG = re.compile(r"[ \t]+(#\w+)")
_REST_OF_NUMBER = re.compile(r",\d{2,3}(?![\d,])|,\d{3},")


class Bare(str):
    """A value without quotes."""

    doubt: str | None = None
    """Why, if it is meant as text, YAML has probably cut it short."""


def parse_yaml(text: str) -> Any:
    """Dicts, lists, strings and `Bare`s. An alias is its anchor's own object, not a copy."""
    _refuse_fixed_space(text, r"^ *\u00a0")
    try:
        builder = _Builder(text)
        documents = [
            builder.build(next(builder.events), 0, "")
            for event in builder.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        _refuse_fixed_space(text, r"^ *+(?:-|(?:- )?\w++:)\u00a0")
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InvalidRequest(f"not valid YAML{where}: {error.problem}{_hint(error)}") from None
    except (yaml.YAMLError, ValueError) as error:
        if isinstance(error, InvalidRequest):
            raise
        raise InvalidRequest(f"not valid YAML: {str(error).splitlines()[0]}") from None
    documents = [document for document in documents if document != ""]
    if len(documents) > 1:
        raise InvalidRequest("it holds several documents, separated by ---; keep one to a file")
    return documents[0] if documents else None


def _refuse_fixed_space(text: str, pattern: str) -> None:
    """Text copied from a web page has them, and they look like spaces."""
    if odd := re.search(pattern, text, re.MULTILINE):
        line = text.count("\n", 0, odd.start()) + 1
        raise InvalidRequest(f"line {line} has no-break spaces where YAML needs plain ones")


def _hint(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if "'\\t'" in problem:
        return "; use spaces, not tabs"
    if "escape" in problem:
        return "; put text with backslashes in 'single quotes'"
    return "; check the indentation, and put text that has : # { or [ in quotes"


class _Builder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.events: Iterator[Any] = yaml.parse(text, yaml.SafeLoader)
        self.anchors: dict[str, Any] = {}
        self.merged = 0

    def build(self, event: Any, depth: int, key: str) -> Any:
        if depth > MAX_DEPTH:
            raise TooLarge(TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _at(event, f"*{event.anchor} is no earlier anchor; if it is text, quote it")
            return self.anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _at(event, f"the tag {event.tag} is not allowed; if it is text, quote it")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else self._bare(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._item(item, depth + 1, key) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _item(self, event: Any, depth: int, key: str) -> Any:
        item = self.build(event, depth, "")
        if key in ("criteria", "terms") and isinstance(item, dict) and len(item) == 1:
            # "- Tone: friendly" is a phrase with a colon in it.
            [(before, after)] = item.items()
            if isinstance(after, Bare) and self.text[event.start_mark.index] != "{":
                item = Bare(f"{before}: {after}".rstrip())
                item.doubt = after.doubt
        return item

    def _mapping(self, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for event in self._children():
            key = self.build(event, depth, "")
            if not isinstance(key, str):
                raise _at(event, 'text that starts with {{ needs quotes: "{{ name }}"')
            if key in fields:
                raise _at(event, f"{key!r} is given twice; keep one")
            fields[str(key)] = self.build(next(self.events), depth, key)
        bases = fields.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise InvalidRequest("<< must be followed by the alias of a mapping")
            self.merged += len(base) + len(fields)
            if self.merged > _MAX_MERGED:
                raise TooLarge("it is over the limit of 1 MB once its aliases are expanded")
            fields = {**base, **fields}
        return fields

    def _bare(self, event: Any) -> Bare:
        value, end = Bare(event.value), event.end_mark.index
        if tag := _HASHTAG.match(self.text, end):
            value.doubt = (
                f"YAML reads {tag[1]} as a comment; put the text in quotes, "
                "or a space after the # of a comment"
            )
        elif value[-1:].isdigit() and (rest := _REST_OF_NUMBER.match(self.text, end)):
            value.doubt = (
                f"YAML splits {value}{rest[0].rstrip(',')} at the comma; put it in quotes, "
                "or a space after the comma"
            )
        return value


def _at(event: Any, problem: str) -> InvalidRequest:
    return InvalidRequest(f"line {event.start_mark.line + 1}: {problem}")
