"""The rules that code decides, as a recipe or request states them."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, JsonValue, Tag, model_validator

from redraft.schemas.base import Given, added

Count = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(min_length=1)]
Unit = Literal[
    "characters", "tweet", "words", "sentences", "lines", "paragraphs", "bullets", "items"
]


def _bound_tag(value: Any) -> str:
    return "<placeholder>" if isinstance(value, str) and "{{" in value else "<count>"


Bound = Annotated[
    Annotated[Count, Tag("<count>")] | Annotated[str, Tag("<placeholder>")],
    Discriminator(_bound_tag),
]


class CommonOptions(Given):
    """Every check takes these."""

    field: Text | None = added(None)
    """A dotted path into a JSON text. The check reads that value, and each item of a list."""
    message: Text | None = added(None)
    """The rule in the user's words, in place of the generated ones."""


class LengthCheck(CommonOptions):
    type: Literal["length"] = "length"
    unit: Unit
    min: Bound | None = None
    max: Bound | None = None
    markup: Literal["html", "markdown"] | None = added(None)
    """Count what a reader sees of it."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a length check needs min, max or both")
        return self


class _Counted(CommonOptions):
    @model_validator(mode="before")
    @classmethod
    def _never(cls, given: Any) -> Any:
        """`max: 0` alone means "never", not a conflict with the default `min`."""
        if isinstance(given, dict) and given.get("max") in (0, "0"):
            return {"min": 0, **given}
        return given


class _Terms(CommonOptions):
    @model_validator(mode="before")
    @classmethod
    def _no_file(cls, given: Any) -> Any:
        """Loading a recipe's file has replaced it. Anywhere else it would name a worker's file."""
        if isinstance(given, dict) and "terms_file" in given:
            raise ValueError("terms_file works only in a recipe's file; give terms here")
        return given


class ContainsCheck(_Counted, _Terms):
    type: Literal["contains"] = "contains"
    terms: list[Text] = Field(min_length=1)
    min: Count = 1
    max: Count | None = None
    whole_words: bool = True
    case_sensitive: bool = False
    forms: Text | None = added(None)
    """A language, whose inflections of each term count too."""


class ExcludesCheck(_Terms):
    type: Literal["excludes"] = "excludes"
    terms: list[Text] = Field(min_length=1)
    whole_words: bool = True
    case_sensitive: bool = False
    forms: Text | None = added(None)
    """A language, whose inflections of each term count too."""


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
    min: Count = 1
    max: Count | None = None
    case_sensitive: bool = True


class JsonCheck(CommonOptions):
    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["json"] = "json"
    json_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    formats: bool = added(False)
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


class CustomCheck(Given):
    """Any type beyond those above, built in or a plugin. Its class declares its options.

    It stays open here because only the workers know whether a plugin of theirs has the name.
    """

    model_config = ConfigDict(extra="allow")

    type: Text


BUILT_IN_CHECKS = (
    "length", "contains", "excludes", "starts_with", "ends_with", "case", "regex", "json",
    "readability", "coverage", "citations",
)  # fmt: skip


def _tag(value: Any) -> str:
    name = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
    return f"<{name}>" if name in BUILT_IN_CHECKS else "<custom>"


# Tags are in angle brackets so that error messages can leave them out of a field's path.
Check = Annotated[
    Annotated[LengthCheck, Tag("<length>")]
    | Annotated[ContainsCheck, Tag("<contains>")]
    | Annotated[ExcludesCheck, Tag("<excludes>")]
    | Annotated[EdgeCheck, Tag("<starts_with>")]
    | Annotated[EdgeCheck, Tag("<ends_with>")]
    | Annotated[CaseCheck, Tag("<case>")]
    | Annotated[RegexCheck, Tag("<regex>")]
    | Annotated[JsonCheck, Tag("<json>")]
    | Annotated[ReadabilityCheck, Tag("<readability>")]
    | Annotated[CoverageCheck, Tag("<coverage>")]
    | Annotated[CitationsCheck, Tag("<citations>")]
    | Annotated[CustomCheck, Tag("<custom>")],
    Discriminator(_tag),
]
