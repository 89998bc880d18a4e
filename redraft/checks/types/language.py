"""The `language` check."""

import re
import threading
from functools import cache
from typing import Any

from redraft.checks.base import CheckType, Unmet
from redraft.checks.cpu_budget import spend
from redraft.checks.wording import quote, several
from redraft.schemas.checks import LanguageCheck
from redraft.text.addresses import addresses
from redraft.text.characters import blank
from redraft.text.locales import language_name
from redraft.text.sentences import sentence_spans
from redraft.text.words import words

# Names and loanwords sway a short text, so it fails only where another language is far likelier.
_FEWEST_WORDS = 3
_SURE = 0.5
_TIMES_LIKELIER = 50
_NO_LANGUAGE = re.compile(
    r"<[^<>]{0,500}>|\{[^{}\s]{0,80}\}|%[\d$]{0,4}[a-z]|\"[\w.-]{1,60}\":|`[^`\n]*`"
)
# The model's finer labels, and the codes under which people ask for them.
_KIN = {"nb": "no", "nn": "no", "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}
_loading = threading.Lock()


class Language(LanguageCheck, CheckType):
    estimate = True
    templated = ("value",)

    def describe(self) -> str:
        return f"Write in {_named(self._code)}."

    def fault_in_options(self) -> str | None:
        if "{{" in self.value or (len(self._code) == 2 and self._code in _chances("")):
            return None
        return (
            f".value: {self.value[:40]!r} is not a language that can be told apart; "
            "use an ISO 639-1 code, such as de or en"
        )

    def run(self, text: str) -> Unmet | None:
        parts = {span: self._other(text[slice(*span)]) for span in sentence_spans(text)}
        foreign = {span: other for span, other in parts.items() if other}
        if not foreign and (other := self._other(text)):  # many parts, each too short to tell
            foreign = {(0, len(text)): other}
        faults = [f"{quote(text[slice(*at)], 80)} is in {_named(c)}" for at, c in foreign.items()]
        if not faults:
            return None
        fix = f"write it in {_named(self._code)}"
        return Unmet(f"{several(faults, 3)}; {fix}", len(faults), list(foreign))

    @property
    def _code(self) -> str:
        """A region, as in `pt-BR`, is ignored."""
        code = re.split("[-_]", self.value.strip().lower())[0]
        return _KIN.get(code, code)

    def _other(self, text: str) -> str | None:
        """The language that it is plainly in, if that is not the one wanted."""
        spend()
        text = blank(text[:5_000], ((each.start, each.end) for each in addresses(text[:5_000])))
        prose = _NO_LANGUAGE.sub(" ", text).replace("\0", "")
        if len(words(prose)) < _FEWEST_WORDS and sum(map(str.isalpha, prose)) < 30:
            return None
        chances = _chances(prose)
        best = max(chances, key=chances.__getitem__)
        sure = chances[best] >= max(_SURE, _TIMES_LIKELIER * chances[self._code])
        return best if sure and best != "zxx" else None


def _named(code: str) -> str:
    return language_name(code) or f"the language whose ISO 639 code is {code}"


def _chances(text: str) -> dict[str, float]:
    with _loading:
        identifier = _identifier()
    chances: dict[str, float] = {}
    for label, chance in identifier.rank(text):
        code = _KIN.get(label, label)
        chances[code] = chances.get(code, 0) + chance
    return chances


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
