"""The options that several commands take, and what their values mean."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from typer import Argument, Option

from redraft.cli.terminal import say
from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import load_recipe, parse_check
from redraft.files.text import MAX_TEXT_BYTES, decode, read_bytes, with_newlines
from redraft.schemas.checks import Check, LengthCheck
from redraft.schemas.recipe import Recipe


def option(metavar: str, help: str, default: object = None, *names: str, **rules: Any) -> Any:
    """As the default of a command's parameter, whose name it takes unless it is given one."""
    return Option(default, *names, metavar=metavar, help=help, **rules)


def flag(name: str, help: str) -> Any:
    return Option(False, name, help=help)


RUN_ID = Argument(metavar="ID", help="The run's id.")
RECIPE = option("NAME|FILE", "A recipe's name, or a YAML or JSON file.")
CHECK = option("YAML", "Such as '{type: contains, terms: [tea]}'. Repeats.")
INPUT = option("K=V", "A value for the recipe's placeholders. Repeats.", None, "--input")
INPUT_FILE = option("K=FILE", "Likewise, from a text file; - is stdin.", None, "--input-file")
MODEL = option("M", "An alias, gemini-..., openai:NAME or local.")
SOURCE = option("DIR", "A folder to offer as the `search` tool.")
LINES = option("N", "Exactly N non-empty lines.", min=1)
MAX_WORDS = option("N", "At most N words.", min=1)
MAX_CHARS = option("N", "At most N characters.", min=1)
METADATA = option("K=V", "Stored with each run, to find it by. Repeats.")
TEAM = option("T", "Whose it is, and whose rules and budget hold.")
JSON = flag("--json", "Print JSON alone.")

RECIPE_ENDINGS = (".yaml", ".yml", ".json")


def choose_recipe(value: str | None) -> str | Recipe:
    """A file if it looks like a path; else a name, which the workers know or refuse."""
    if value is None:
        return "write"
    if os.sep in value or value.lower().endswith(RECIPE_ENDINGS):
        return load_recipe(Path(os.path.expanduser(value)))
    return value


def named_recipe(name: str | Recipe, known: Callable[[], dict[str, Recipe]]) -> Recipe:
    """`known` is asked only for a name."""
    if isinstance(name, Recipe):
        return name
    if name not in (recipes := known()):
        raise InvalidRequest(
            f"There is no recipe named {name!r}. Use one of {', '.join(recipes)}, or the path of "
            "a YAML or JSON file."
        )
    return recipes[name]


def parse_checks(
    values: Sequence[str] | None,
    lines: int | None = None,
    max_words: int | None = None,
    max_chars: int | None = None,
) -> list[Check]:
    checks = [check for value in values or () for check in parse_check(value)]
    if lines:
        checks.append(LengthCheck(type="length", unit="lines", min=lines, max=lines))
    if max_words:
        checks.append(LengthCheck(type="length", unit="words", max=max_words))
    if max_chars:
        checks.append(LengthCheck(type="length", unit="characters", max=max_chars))
    return checks


def parse_inputs(values: Sequence[str] | None, option: str = "--input") -> dict[str, str]:
    inputs: dict[str, str] = {}
    for value in values or ():
        name, equals, text = value.partition("=")
        if not equals or not name.strip():
            raise InvalidRequest(f"{option} {value[:60]!r}: write it as NAME=VALUE.")
        if name.strip() in inputs:
            raise InvalidRequest(f"{option} {name.strip()} is given twice; keep one.")
        inputs[name.strip()] = text
    return inputs


def read_inputs(values: Sequence[str] | None, files: Sequence[str] | None) -> dict[str, str]:
    """Those of --input and of --input-file."""
    inputs = parse_inputs(values)
    for name, file in parse_inputs(files, "--input-file").items():
        if name in inputs or not file:
            raise InvalidRequest(f"--input-file {name}: give it once, and as NAME=FILE.")
        # After `=`, not every shell expands `~`. Editors end a file with a line break.
        inputs[name] = read_file(os.path.expanduser(file)).rstrip("\n")
        if not inputs[name].strip():
            raise InvalidRequest(
                f"--input-file: {'standard input' if file == '-' else file} is empty. Put the text "
                "there, or leave the option out."
            )
    return inputs


def check_stdin(input_files: Sequence[str] | None, *others: str | None) -> None:
    """A second reader would find it empty."""
    readers = sum(value.partition("=")[2] == "-" for value in input_files or ())
    if readers and readers + others.count("-") > 1:
        raise InvalidRequest("Standard input (-) can be read only once. Name a file for the rest.")


def read_file(name: str) -> str:
    return with_newlines(read_exactly(name))


def read_exactly(name: str) -> str:
    """With its own line endings. `-` is standard input."""
    if name != "-":
        return decode(read_bytes(Path(name)), name, notify=say)
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidRequest(f"Standard input is over {MAX_TEXT_BYTES:,} bytes, the limit.")
    return decode(data, "standard input", notify=say)
