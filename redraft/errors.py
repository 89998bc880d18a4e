"""Every exception that Redraft raises on purpose. A message gives the value, rule and fix."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError

    from redraft.schemas.calls import FailureKind

_LONGEST_CAUSE = 500


class RedraftError(Exception):
    """The base of them all."""


class InvalidRequest(RedraftError, ValueError):
    """A request, reply, recipe or file breaks a rule. Nothing was spent."""


class TooLarge(InvalidRequest):
    """It is over a size limit."""


class BudgetSpent(InvalidRequest):
    """Its team's monthly budget is spent."""


class InvalidRow(InvalidRequest):
    """Rows of a batch break a rule. `problems` pairs each row's 0-based index with its fault."""

    def __init__(self, problems: list[tuple[int, str]], count: int) -> None:
        super().__init__(problems, count)
        self.problems, self.count = problems, count

    def __str__(self) -> str:
        lines = [f"row {index + 1}: {problem}" for index, problem in self.problems]
        more = self.count - len(self.problems)
        return "\n".join(lines + ([f"and {more:,} more rows"] if more else []))


class Conflict(RedraftError):
    """The id belongs to another request, or the reply is stale."""


class NotFound(RedraftError, LookupError):
    """No such run or batch, or it has expired."""


class Unavailable(RedraftError, ConnectionError):
    """Redis cannot be reached, or refuses writes."""


class WaitTimeout(RedraftError, TimeoutError):
    """The time given for waiting ran out. The run goes on."""


class SettingsError(RedraftError):
    """The settings cannot work."""


class UnknownFormat(SettingsError):
    """Stored data comes from another release."""


class CallFailed(RedraftError):
    """A model or tool attempt failed. Stays inside workers: the dispatcher decides what follows."""

    def __init__(self, kind: FailureKind, cause: str, **details: Any) -> None:
        from redraft.schemas.calls import Failure

        super().__init__(cause)
        self.failure = Failure(kind=kind, cause=cause, **details)

    def fit_to_show(self, secrets: Iterable[str | None], mask: str, **details: Any) -> CallFailed:
        """Its cause may quote a server, and so be of any length, or hold a key."""
        cause = self.failure.cause
        for secret in secrets:
            cause = cause.replace(secret, mask) if secret and len(secret) >= 8 else cause
        cause = shortened(cause, _LONGEST_CAUSE, "…")
        return CallFailed(**{**dict(self.failure), "cause": cause, **details})


@contextmanager
def at(place: object) -> Iterator[None]:
    """Names the place in a refusal."""
    try:
        yield
    except InvalidRequest as error:
        raise type(error)(f"{place}: {error}") from None


def to_stderr(notice: object) -> None:
    print(f"redraft: {notice}", file=sys.stderr, flush=True)


def missing_extra(extra: str, purpose: str) -> SettingsError:
    return SettingsError(
        f"{purpose} needs the `{extra}` extra, which is not installed. Install Redraft with it: "
        f"pip install '.[{extra}]' in its checkout, or 'redraft[{extra}] @ <its git URL>'."
    )


def shortened(text: str, longest: int = 80, mark: str = "...") -> str:
    return text if len(text) <= longest else text[: longest - len(mark)] + mark


def explain(error: ValidationError, prefix: str = "") -> str:
    """One line for a validation error, naming each field at fault."""
    problems = error.errors(include_url=False)
    lines = [explain_one(problem, prefix) for problem in problems[:5]]
    if len(problems) > 5:
        lines.append(f"and {len(problems) - 5} more")
    return "; ".join(lines)


def explain_one(problem: Mapping[str, Any], prefix: str = "") -> str:
    path = prefix
    for part in problem["loc"]:
        if isinstance(part, int):
            path += f"[{part}]"
        elif not part.startswith("<"):  # a union's tag, not a field
            path += f".{part}" if path else part
    kind, rule = problem["type"], problem["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden":
        rule = "unknown field; remove it or correct its spelling"
    elif kind == "missing":
        rule = "missing; add it"
    elif kind != "value_error":
        if kind == "model_type":
            rule = "Input should be an object of named fields"
        value = shortened(repr(problem["input"]), 60)
        rule = f"got {value}, but {rule[0].lower()}{rule[1:]}"
    return f"{path}: {rule}" if path else rule
