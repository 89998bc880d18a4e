"""JSON Lines, or one JSON array: an object for each row."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from redraft.errors import InvalidRequest
from redraft.files.tables.table import Shown, Table
from redraft.files.text import unique_keys

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json_lines(path: Path, text: str) -> Table:
    is_array = re.match(r"\s*\[\s*[{\]]", text)
    table = Table(path, unit="record" if is_array else "line")
    for number, record in enumerate(_parse(path, text, 1), 1) if is_array else _lines(path, text):
        if not isinstance(record, dict):
            raise InvalidRequest(
                f"{path}, {table.unit} {number}: {json.dumps(record)[:40]} is not an object; "
                'write each row like {"task": "..."}'
            )
        if record:
            table.columns = list(dict.fromkeys([*table.columns, *record]))
            table.add(number, record)
    return table


def _lines(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Blank ones are passed over by the pattern, since there may be millions."""
    number, counted = 1, 0
    for line in re.finditer(r"\S.*", text):
        number, counted = number + text.count("\n", counted, line.start()), line.start()
        yield number, _parse(path, line[0].rstrip(), number)


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
        return _plain_inside(value, 2 if isinstance(value, list) else 1)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        cause = f"not valid JSON ({cause}); each row is one whole object on a line of its own"
    except UnicodeEncodeError:
        cause = "a \\u escape is half of a character; complete it or remove it"
    except RecursionError:
        cause = "nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise InvalidRequest(f"{path}, line {line}: {cause}.")


def _plain_inside(value: Any, levels: int) -> Any:
    """A cell keeps its spelling (39.50); a number inside a cell's list or object is a number."""
    if isinstance(value, Shown):
        return value if levels >= 0 else value.number
    if isinstance(value, dict):
        return {key: _plain_inside(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_inside(item, levels - 1) for item in value]
    return value


def _float(text: str) -> float | Shown:
    number = float(text)
    if not math.isfinite(number):
        _refuse(text)
    return number if repr(number) == text else Shown(text, number)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant[:40]} is not a number that JSON allows; write null, or quote it")


_DECODER = json.JSONDecoder(
    parse_float=_float, parse_constant=_refuse, object_pairs_hook=unique_keys
)
