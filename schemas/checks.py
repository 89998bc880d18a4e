"""The rules that code decides, as a recipe or request states them."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, GetCoreSchemaHandler, model_validator
from pydantic.types import Discriminator, GetPydanticSchema, JsonValue, Tag
from pydantic_core.core_schema import CoreSchema, tagged_union_schema

from redraft.schemas.base import Given
from redraft.schemas.calls import Params

CLIENTS_CLASS = "python:"
"""Starts the name of a validator that is a Python client's `output_type`."""

Count = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(min_length=1)]
Unit = Literal[
    "characters", "tweet", "words", "sentences", "lines", "paragraphs", "bullets", "items"
]
Bound = Annotated[
    Annotated[Count, Tag("<count>")] | Annotated[str, Tag("<placeholder>")],
    Discriminator(lambda value: "<placeholder>" if "{{" in str(value) else "<count>"),
]
# A whole number stays one, since a request's identity tells 1 from 1.0.
Share = Annotated[
    Annotated[int, Field(ge=0, le=1), Tag("<whole>")]
    | Annotated[float, Field(ge=0, le=1), Tag("<part>")],
    Discriminator(lambda value: "<whole>" if isinstance(value, int) else "<part>"),
]
Source = Annotated[str, Field(coerce_numbers_to_str=True)]
ValueKind = Literal["numbers", "urls", "emails", "phones", "names"]
KeptKind = Literal["placeholders", "tags", "numbers", "urls"]

BUILT_IN_CHECKS: dict[str, type["CommonOptions"]] = {}


class CommonOptions(Given):
    """Every check takes these. A subclass that narrows `type` is a built-in check."""

    type: str
    field: Text | None = None
    """A dotted path into a JSON text. The check reads that value, and each item of a list."""
    message: Text | None = None
    """The rule in the user's words, in place of the generated ones."""

    def __init_subclass__(cls) -> None:
        BUILT_IN_CHECKS.update(dict.fromkeys(get_args(cls.__annotations__.get("type")), cls))


class LengthCheck(CommonOptions):
    type: Literal["length"] = "length"
    unit: Unit
    min: Bound | None = None
    max: Bound | None = None
    markup: Literal["html", "markdown"] | None = None
    """Count what a reader sees of it."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a length check needs min, max or both")
        return self


class _Counted(CommonOptions):
    min: Count = 1
    max: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _never(cls, given: Any) -> Any:
        """`max: 0` alone means "never", not a conflict with the default `min`."""
        if isinstance(given, dict) and given.get("max") in (0, "0"):
            return {"min": 0, **given}
        return given


class TermOptions(CommonOptions):
    terms: list[Text] = Field(min_length=1)
    whole_words: bool = True
    case_sensitive: bool = False
    forms: Text | None = None
    """A language, whose inflections of each term count too."""

    @model_validator(mode="before")
    @classmethod
    def _no_file(cls, given: Any) -> Any:
        """Loading a recipe's file has replaced it. Anywhere else it would name a worker's file."""
        if isinstance(given, dict) and "terms_file" in given:
            raise ValueError("terms_file works only in a recipe's file; give terms here")
        return given


class ContainsCheck(_Counted, TermOptions):
    type: Literal["contains"] = "contains"


class ExcludesCheck(TermOptions):
    type: Literal["excludes"] = "excludes"


class EdgeCheck(CommonOptions):
    type: Literal["starts_with", "ends_with"]
    text: Text
    case_sensitive: bool = False


class CaseCheck(CommonOptions):
    type: Literal["case"] = "case"
    value: Literal["lower", "upper"]


class RegexCheck(_Counted):
    type: Literal["regex"] = "regex"
    pattern: Text
    case_sensitive: bool = True


class JsonCheck(CommonOptions):
    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["json"] = "json"
    json_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    formats: bool = False
    """Enforce the schema's `format` keywords."""


class ReadabilityCheck(CommonOptions):
    type: Literal["readability"] = "readability"
    max_grade: float


class CoverageCheck(CommonOptions):
    type: Literal["coverage"] = "coverage"
    min_facts: Count = 5
    min_sources: Count = 2
    min_specific: Count = 1


class CitationsCheck(CommonOptions):
    type: Literal["citations"] = "citations"


# A request's identity leaves out whatever is at its default, but has always held the `type` of the
# checks below and every option that was written. So their options default to None.


class CleanCheck(CommonOptions):
    type: Literal["clean"]


class _Sourced(CommonOptions):
    source: Source | None = None
    """Left out, what the writer was given for this run."""


class FromSourceCheck(_Sourced):
    type: Literal["from_source"]
    kinds: list[ValueKind] | None = Field(default=None, min_length=1)
    """Left out, all but `names`."""


class MentionsCheck(_Sourced):
    type: Literal["mentions"]
    min_share: Share | None = None
    """Of the source's facts. Left out, 0.7."""


class GroundedCheck(_Sourced):
    type: Literal["grounded"]
    threshold: Share | None = None
    """The least support that the verifier may give a sentence. Left out, 0.5."""
    by: Literal["model", "verifier"] | None = None
    """Left out, the verifier if `threshold` is given or the writer is a small model."""
    model: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """Left out, the writer's."""
    params: Params | None = None
    complete: bool = False
    """Also fail a text that leaves out something that the source says."""

    def decided(self, writer: str | None, small: bool) -> Self:
        """With what was left out filled in, for this writer's model."""
        if self.by == "model" or not (self.by or small or self.threshold is not None):
            return self.model_copy(update={"by": "model", "model": self.model or writer})
        return self.model_copy(update={"by": "verifier"})


class PreservesCheck(CommonOptions):
    type: Literal["preserves"]
    source: Source
    kinds: list[KeptKind] | None = Field(default=None, min_length=1)
    """Left out, placeholders and tags."""
    locale: Text | None = None
    """The text's language. Each ICU plural must then have that language's forms."""


class LanguageCheck(CommonOptions):
    type: Literal["language"]
    value: str
    """An ISO 639-1 code, perhaps with a region or a script: `de`, `zh-TW`, `sr-Latn`."""


class ValidatorCheck(CommonOptions):
    type: Literal["validator"]
    name: Source
    """One of the operator's `[validators]`, or a Python client's `output_type`."""


class CustomCheck(Given):
    """A plugin's. It stays open here because the class that declares its options may be installed
    only where the workers run."""

    model_config = ConfigDict(extra="allow")

    type: Text


@cache
def plugins() -> dict[str, EntryPoint]:
    """Those installed here. One keeps its name when a release builds in a check of that name."""
    return {entry.name: entry for entry in entry_points(group="redraft.checks")}


def _options_of(value: Any) -> type[Given]:
    if not isinstance(value, dict):
        return type(value) if isinstance(value, CommonOptions) else CustomCheck
    name = str(value.get("type"))
    return CustomCheck if name in plugins() else BUILT_IN_CHECKS.get(name, CustomCheck)


def _by_type(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    # Tags are in angle brackets so that error messages can leave them out of a field's path.
    kinds: list[type[Given]] = [*BUILT_IN_CHECKS.values(), CustomCheck]
    choices: dict[Any, CoreSchema] = {f"<{k.__name__}>": handler.generate_schema(k) for k in kinds}
    return tagged_union_schema(choices, lambda value: f"<{_options_of(value).__name__}>")


Check = Annotated[CommonOptions | CustomCheck, GetPydanticSchema(_by_type)]
