"""Parts of speech for what checks say to a writer."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("sh") else "s")


def between(low: int | None, high: int | None, noun: str) -> str:
    if high is None:
        return f"at least {counted(low or 0, noun)}"
    if low == high:
        return f"exactly {counted(high, noun)}"
    return f"{low} to {counted(high, noun)}" if low else f"at most {counted(high, noun)}"


def quote(text: str, longest: int | None = None) -> str:
    text = text if longest is None or len(text) <= longest else text[: longest - 1] + "…"
    return '"' + text.replace("\n", "\\n") + '"'


def quoted(terms: Sequence[str], conjunction: str) -> str:
    return listed([quote(term) for term in terms], conjunction)


def listed(items: Sequence[str], conjunction: str) -> str:
    *rest, last = items
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def several(faults: Sequence[str], shown: int = 10) -> str:
    more = [f"And {len(faults) - shown} more"] if len(faults) > shown else []
    return ". ".join([*faults[:shown], *more])
