"""From a file or a command-line option to a validated recipe or checks."""

import re
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from redraft.checks.validation import validate_checks
from redraft.errors import InvalidRequest, SettingsError, at, explain, shortened
from redraft.files.recipes.document import parse_document
from redraft.files.text import read_text
from redraft.schemas.base import MAX_REQUEST_BYTES
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Recipe
from redraft.text.markup import unfence

_SUFFIXES = (".yaml", ".yml", ".json")
_EXAMPLE = "{type: length, unit: words, max: 60}"
_AROUND = re.compile(r"^(?:[-*+–]\s+|[•◦▪●]\s*|\d{1,4}[.)]\s+)|(?<=[^\s,;])[\s,;]+$")
_QUOTED = re.compile(r"\"([^\"]+)\"|'(.+)'|[“„]([^“”]+)[”“]|‘(.+)’|«([^»]+)»|`([^`]+)`")
_SEVERAL = re.compile(r"(?<!\d),|,(?!\d)|[;\t|→]|[-=]>|\s{2}| [#=] |: ")


def load_recipe(path: Path, text: str | None = None) -> Recipe:
    """Read YAML or JSON. Errors name the file and the field; `name` defaults to the file's stem.

    Given its `text`, the file need not exist.
    """
    text = read_text(path, MAX_REQUEST_BYTES) if text is None else text
    if text.lstrip().startswith("```"):  # copied from a chat; the blank line keeps line numbers
        text = "\n" + unfence(text)
    with at(path):
        fields = parse_document(text, is_json=path.suffix.lower() == ".json")
        if not isinstance(fields, dict):
            found = "is empty" if fields is None else "holds no named fields"
            raise InvalidRequest(f"it {found}; a recipe has fields such as writer and checks")
        _read_terms_files(fields, path.parent, "")
        _read_terms_files(fields.get("compose"), path.parent, "compose.")
        try:
            recipe = Recipe.model_validate({"name": path.stem, **fields})
        except ValidationError as error:
            raise InvalidRequest(explain(error)) from None
        # Only the workers know their plugins, so a type is judged when a run is submitted.
        for field, checks in recipe.check_lists.items():
            validate_checks(checks, {check.type for check in checks}, field)
    return recipe


def _read_terms_files(part: object, folder: Path, place: str) -> None:
    """Each `terms_file` becomes `terms`, so that a run never depends on a file."""
    checks = part.get("checks") if isinstance(part, dict) else None
    for index, check in enumerate(checks if isinstance(checks, list) else ()):
        takes_terms = isinstance(check, dict) and check.get("type") in ("contains", "excludes")
        if not (takes_terms and "terms_file" in check):
            continue
        with at(f"{place}checks[{index}].terms_file"):
            terms = read_terms(folder / str(check.pop("terms_file")))
        if isinstance(check.setdefault("terms", []), list):
            check["terms"] = check["terms"] + terms


def read_terms(file: Path) -> list[str]:
    """One a line, bulleted, quoted or bare. A line that may hold several is refused."""
    terms = []
    for number, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        term = _AROUND.sub("", line)
        if not term or term.startswith("# "):
            continue
        quoted = _QUOTED.fullmatch(term)
        if quoted and not re.search("['’],", term):
            term = quoted[quoted.lastindex or 0].strip()
        elif (between := _SEVERAL.search(term)) and any(map(str.isalnum, term)):
            raise InvalidRequest(
                f"{file}, line {number}: {line[:60]!r} has {between[0]!r} in it, and so may be "
                "several terms or columns. Give one term a line, or put the whole term in quotes."
            )
        terms.append(term)
    if not terms:
        raise InvalidRequest(f"{file} is empty; give one term a line")
    return list(dict.fromkeys(terms))


def parse_check(text: str, given_as: str = "--check") -> list[Check]:
    """One check or a list of them, in YAML or JSON. The braces around one may be left out."""
    one_line = "\n" not in text.strip() and not text.lstrip().startswith(("{", "[", "-"))
    try:
        try:
            given = parse_document(text)
        except InvalidRequest:
            if not one_line:
                raise
            given = parse_document(f"{{{text}}}")
        if not given or not isinstance(given, dict | list):
            raise InvalidRequest(f"it is not a check; write one like '{_EXAMPLE}'")
        given = given if isinstance(given, list) else [given]
        checks = TypeAdapter(list[Check]).validate_python(given)
        validate_checks(checks, {check.type for check in checks}, "")  # any type, as in a recipe
    except (ValidationError, InvalidRequest) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        if not text.lstrip().startswith(("[", "-")):
            cause = cause.removeprefix("[0].").removeprefix("[0]: ").replace("; [0].", "; ")
        raise InvalidRequest(f"{given_as} {shortened(text)!r}: {cause}") from None
    return checks


def available_recipes(recipes_dir: Path | None) -> dict[str, Recipe]:
    """By name: the built-in ones, then the operator's, which replace those of the same name."""
    return {**_built_in(), **(_load_folder(recipes_dir) if recipes_dir else {})}


@cache
def _built_in() -> dict[str, Recipe]:
    return _load_folder(Path(__file__).with_name("builtin"))


def _load_folder(folder: Path) -> dict[str, Recipe]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise SettingsError(
            f"REDRAFT_RECIPES_DIR is {folder}, which cannot be read: {error.strerror}."
        ) from None
    recipes: dict[str, Recipe] = {}
    origins: dict[str, Path] = {}
    for path in paths:
        if path.suffix.lower() not in _SUFFIXES or path.name.startswith((".", "~")):
            continue
        recipe = load_recipe(path)
        if recipe.name in recipes:
            raise InvalidRequest(
                f"{origins[recipe.name]} and {path} are both named {recipe.name!r}; rename one"
            )
        recipes[recipe.name], origins[recipe.name] = recipe, path
    return recipes
