"""YAML or JSON as plain data, in which text stays as it was typed.

YAML's own rules would turn `no` into false, `007` into 7 and `1.10` into 1.1. Here an unquoted
value becomes a number, a boolean or null only in a field that does not hold text.
"""

import json
import re
from functools import partial
from typing import Any

import yaml

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.text import unique_keys
from redraft.schemas.base import MAX_DEPTH, MAX_REQUEST_BYTES

_TEXT_FIELDS = frozenset(
    {"name", "description", "instructions", "prompt", "model", "tools", "criteria"}
    | {"terms", "terms_file", "text", "pattern", "field", "message"}
)
_SCHEMA_TEXT = frozenset({"type", "required", "pattern", "title", "description"})
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,30})?([eE][-+]?\d{1,2})?")
_HASHTAG = re.compile(r"[ \t]+(#\w+)")
_REST_OF_NUMBER = re.compile(r",\d{2,3}(?![\d,])|,\d{3},")
_TAG = re.compile(r"(?:&\S+\s+)?(!\S*)")


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.flow_level > MAX_DEPTH:  # each open bracket slows all further scanning
            raise RecursionError
        return super().compose_node(parent, index)


def parse_document(text: str, is_json: bool = False) -> Any:
    try:
        return _Reader(text).read(_parse(text, is_json), "", "", 0, in_schema=False)
    except RecursionError:
        raise TooLarge(f"it is nested more than {MAX_DEPTH} deep") from None


def _parse(text: str, is_json: bool) -> Any:
    """YAML's nodes, or JSON's values with a node for each number."""
    # JSON is nearly YAML, but not with tabs for indentation or emoji as surrogate pairs.
    if is_json or text.lstrip().startswith(("{", "[")):
        bare = partial(yaml.ScalarNode, "")
        try:
            return json.loads(
                text, object_pairs_hook=unique_keys, parse_int=bare, parse_float=bare, strict=False
            )
        except json.JSONDecodeError as error:
            if is_json and text.strip():
                raise InvalidRequest(
                    f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
                ) from None
    _refuse_fixed_space(text, r"^ *\u00a0")
    try:
        documents = [each for each in yaml.compose_all(text, _Loader) if each.value != ""]
    except yaml.MarkedYAMLError as error:
        _refuse_fixed_space(text, r"^ *+(?:-|(?:- )?\w++:)\u00a0")
        mark, problem = error.problem_mark, error.problem or ""
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InvalidRequest(f"not valid YAML{where}: {problem}; {_hint(problem)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidRequest(f"not valid YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise InvalidRequest("it holds several documents, separated by ---; keep one to a file")
    return documents[0] if documents else None


def _refuse_fixed_space(text: str, pattern: str) -> None:
    """Text copied from a web page has them, and they look like spaces."""
    if odd := re.search(pattern, text, re.MULTILINE):
        line = text.count("\n", 0, odd.start()) + 1
        raise InvalidRequest(f"line {line} has no-break spaces where YAML needs plain ones")


def _hint(problem: str) -> str:
    if "'\\t'" in problem:
        return "use spaces, not tabs"
    if "escape" in problem:
        return "put text with backslashes in 'single quotes'"
    return "check the indentation, and put text that has : # * { or [ in quotes"


class _Reader:
    """Copies the tree, which expands its aliases, so this is where size and depth are bounded."""

    def __init__(self, text: str) -> None:
        self._text, self._size = text, 0

    def read(self, node: Any, key: str, path: str, depth: int, in_schema: bool) -> Any:
        value = self._opened(node) if isinstance(node, yaml.Node) else node
        self._count(2 + len(key) + (len(value) if isinstance(value, str) else 0))
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, list):
            items = map(self._phrase, value) if key in ("criteria", "terms") else value
            return [
                self.read(item, key, f"{path}[{index}]", depth + 1, in_schema)
                for index, item in enumerate(items)
            ]
        if isinstance(value, dict):
            in_schema = in_schema or key == "schema"
            fields = {
                name: self.read(item, name, f"{path}.{name}".lstrip("."), depth + 1, in_schema)
                for name, item in value.items()
            }
            # A field left empty has its default.
            return {name: item for name, item in fields.items() if in_schema or item is not None}
        if not isinstance(node, yaml.ScalarNode) or node.style:
            return value
        if key not in (_SCHEMA_TEXT if in_schema else _TEXT_FIELDS):
            return _typed(value, in_schema)
        self._refuse_if_cut_short(node, path)
        may_be_null = not (in_schema or path.endswith("]") or key in ("text", "pattern"))
        return None if may_be_null and value in _NULLS else value

    def _opened(self, node: Any) -> Any:
        """Its text, its list of nodes, or its nodes by name."""
        if node.start_mark and (tag := _TAG.match(self._text, node.start_mark.index)):
            raise _at(node, f"the tag {tag[1][:60]} is not allowed; if it is text, quote it")
        if not isinstance(node, yaml.MappingNode):
            return node.value
        fields: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _at(key, 'text that starts with {{ needs quotes: "{{ name }}"')
            if fields.setdefault(self._opened(key), item) is not item:
                raise _at(key, f"{key.value!r} is given twice; keep one")
        merged = fields.pop("<<", None)
        bases = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        for base in filter(None, bases):
            if not isinstance(base, yaml.MappingNode):
                raise _at(base, "<< must be followed by the alias of a mapping")
            self._count(10 * (1 + len(base.value) + len(fields)))
            fields = self._opened(base) | fields
        return fields

    def _phrase(self, node: Any) -> Any:
        """`- Tone: friendly` is a phrase with a colon in it."""
        match node:
            case yaml.MappingNode(value=[(yaml.ScalarNode() as key, yaml.ScalarNode() as rest)]):
                if not rest.style and self._text[node.start_mark.index] != "{":
                    phrase = f"{key.value}: {rest.value}".rstrip()
                    return yaml.ScalarNode("", phrase, key.start_mark, rest.end_mark)
        return node

    def _refuse_if_cut_short(self, node: Any, path: str) -> None:
        end = node.end_mark.index if node.end_mark else len(self._text)
        if tag := _HASHTAG.match(self._text, end):
            raise InvalidRequest(
                f"{path}: YAML reads {tag[1]} as a comment; put the text in quotes, or a space "
                "after the # of a comment"
            )
        if node.value[-1:].isdigit() and (rest := _REST_OF_NUMBER.match(self._text, end)):
            raise InvalidRequest(
                f"{path}: YAML splits {node.value}{rest[0].rstrip(',')} at the comma; put it in "
                "quotes, or a space after the comma"
            )

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > 2 * MAX_REQUEST_BYTES:
            raise TooLarge("it is over the limit of 1 MB once its aliases are expanded")


def _typed(text: str, in_schema: bool) -> Any:
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not _NUMBER.fullmatch(text):
        return text
    number = json.loads(text)
    # Left as text, 1.10 still serves a field that wants a number, and one that wants "1.10".
    return number if in_schema or str(number) == text else text


def _at(node: Any, problem: str) -> InvalidRequest:
    return InvalidRequest(f"line {node.start_mark.line + 1}: {problem}")
