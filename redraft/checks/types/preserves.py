"""The `preserves` check: a translation or a rewrite keeps what a program will read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from redraft.checks.base import CheckType, Unmet
from redraft.checks.wording import counted, listed, quote, several
from redraft.schemas.checks import KeptKind, PreservesCheck
from redraft.text.addresses import addresses
from redraft.text.characters import blank, normalise

_ICU = r"\{ *\w+ *, *(?:plural|selectordinal|select)\b"
_PLACEHOLDER = (
    rf"{_ICU}|\{{\{{[^{{}}]*+\}}\}}|[$%]\{{[^{{}}]*+\}}|\{{[\w.$-]*+(?:[:!,][^{{}}]*+)?\}}|%%"
    r"|%(?:\d+\$|\(\w+\))?[-+0#]?\d*+(?:\.\d+)?l{0,2}[sdiufgx@]"
)
_TAG = r"</?(?:[A-Za-z][\w:-]*+(?:\s[^<>]{0,2000}+)?|\d+)/?>"
_NUMBER = r"\d++(?:[.,'’\u00a0\u202f]\d++)*+"
_PATTERNS: dict[KeptKind, re.Pattern[str]] = {
    "placeholders": re.compile(_PLACEHOLDER),
    "tags": re.compile(_TAG),
    # What the other patterns match is passed over, so that `%1$d` and `<h2>` hold no number.
    "numbers": re.compile(rf"{_PLACEHOLDER}|{_TAG}|&#\w+;|(?P<value>{_NUMBER})"),
}
# In `{n, plural, one {file} other {files}}` the inner braces hold words to translate.
_ICU_BRANCH = re.compile(r"(?<=[\w] )\{(?=[^\W\d][\w-]*\} *(?:[=\w]+ *\{|\}))")
_WORDS_OF_A_TAG = re.compile(r"""\b(title|alt|placeholder|aria-label)=(?:"[^"]*"|'[^']*')""")
_THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")


class _Kept(NamedTuple):
    identity: str
    text: str
    span: tuple[int, int]


class Preserves(PreservesCheck, CheckType):
    templated = ("source",)
    compares_versions = True

    @property
    def _kinds(self) -> list[KeptKind]:
        return self.kinds or ["placeholders", "tags"]

    def describe(self) -> str:
        kept = list(dict.fromkeys(each.text for each in self._found(self.source)))
        if not kept or len(kept) > 20:
            kinds = listed([kind.replace("urls", "links") for kind in self._kinds], "or")
            return f"Do not add, drop or change any {kinds}."
        return f"Keep these exactly as they are: {' '.join(kept)}"

    def run(self, text: str) -> Unmet | None:
        given, written = list(self._found(normalise(self.source))), list(self._found(text))
        wanted, has = (Counter(each.identity for each in found) for found in (given, written))
        wrong = {
            e.identity: e.text for e in [*written, *given] if has[e.identity] != wanted[e.identity]
        }
        if not wrong:
            return None
        faults = [_fault(shown, has[key], wanted[key]) for key, shown in wrong.items()]
        extra = [each.span for each in written if has[each.identity] > wanted[each.identity]]
        return Unmet(several(faults), sum(abs(has[key] - wanted[key]) for key in wrong), extra)

    def _found(self, text: str) -> Iterator[_Kept]:
        if re.search(_ICU, text):
            text = _ICU_BRANCH.sub("(", text)
        explicit = [each for each in addresses(text) if each.is_explicit]
        bare = blank(text, ((each.start, each.end) for each in explicit))
        for kind in dict.fromkeys(self._kinds):
            if kind == "urls":
                yield from (_Kept(a.text, a.text, (a.start, a.end)) for a in explicit)
                continue
            for match in _PATTERNS[kind].finditer(bare if kind == "numbers" else text):
                value = match.groupdict().get("value", match[0])
                if value and value != "%%":
                    span = (match.start(), match.start() + len(value))
                    yield _Kept(_identity(kind, value), value, span)


def _identity(kind: KeptKind, value: str) -> str:
    """What two ways of writing the same thing share."""
    if kind == "tags":
        plain = _WORDS_OF_A_TAG.sub(r"\1", value).replace("'", '"')
        return " ".join(re.sub(r"\s*/?>$", ">", plain).split())
    if kind == "numbers":
        digits = "".join(str(unicodedata.decimal(c, c)) for c in value)
        number = re.sub(r"\D", ".", _THOUSANDS.sub("", digits))
        return number.rstrip("0").rstrip(".") if number.count(".") == 1 else number
    return "".join(value.split())


def _fault(shown: str, count: int, wanted: int) -> str:
    if not wanted:
        return f"{quote(shown, 200)} is not in the source; leave it out"
    if not count:
        return f"{quote(shown, 200)} is missing; keep it exactly as it is"
    return f"{quote(shown, 200)} appears {counted(count, 'time')}; the source has {wanted}"
