"""The `language` check: by script where that tells, and otherwise by a model of languages."""

import re

from redraft.checks.base import CheckType, Unmet
from redraft.checks.cpu_budget import spend
from redraft.checks.wording import quote, several
from redraft.schemas.checks import LanguageCheck
from redraft.text.characters import in_script
from redraft.text.languages import KIN, chances, prose
from redraft.text.locales import fault_in_code, language_name, locale, script_of
from redraft.text.sentences import sentence_spans

_WRITTEN_WITH = {"Jpan": "Han Hira Kana", "Kore": "Hang Han", "Hans": "Han", "Hant": "Han"}
# Each of these old encodings holds the characters that one written language uses.
_HAN = {"Hans": "gb2312", "Hant": "cp950", "Jpan": "cp932"}
_KINDS_OF_HAN: dict[str | None, str] = {"Hans": "Simplified ", "Hant": "Traditional "}
_WORD = re.compile(r"[^\W\d_]{2,}+(?:[-'’][^\W\d_]++)*+")


class Language(LanguageCheck, CheckType):
    estimate = True
    templated = ("value",)

    def describe(self) -> str:
        return f"Write in {self._name}."

    def fault_in_options(self) -> str | None:
        return fault_in_code("value", self.value)

    def run(self, text: str) -> Unmet | None:
        parts = {span: self._other(text[slice(*span)]) for span in sentence_spans(text)}
        foreign = {span: other for span, other in parts.items() if other}
        if not foreign and len(parts) != 1 and (other := self._other(text)):
            foreign = {(0, len(text)): other}  # many parts, each too short to tell
        faults = [f"{quote(text[slice(*at)], 80)} is in {other}" for at, other in foreign.items()]
        if not faults:
            return None
        return Unmet(f"{several(faults, 3)}; write it in {self._name}", len(faults), list(foreign))

    @property
    def _name(self) -> str:
        kind = _KINDS_OF_HAN.get(script_of(self.value), "")
        return f"{kind}{language_name(locale(self.value).language)}"

    def _other(self, text: str) -> str | None:
        """What it is plainly in, if that is not the language wanted."""
        spend()
        said, script = prose(text), script_of(self.value)
        code = KIN.get(language := locale(self.value).language, language)
        # Not "PDF", "iPhone" or "Wi-Fi", which every language writes so.
        words = [word for word in _WORD.findall(said) if word[1:] == word[1:].lower()]
        is_copied = text in self._evidence.source()
        is_name = 1 < len(words) < 4 and all(map(str.istitle, words)) and not is_copied
        scripts = _WRITTEN_WITH.get(script or "", script) or {"zh": "Han", "sr": "Cyrl Latn"}[code]
        if not any(in_script(said, each) for each in scripts.split()):
            is_prose = words or len(_WORD.findall(said)) > 2
            return "another script" if is_prose and not is_name else None
        if script in _HAN and _lacking(said, script) > min(_lacking(said, each) for each in _HAN):
            return "the characters of another written language"
        if is_name:
            return None
        likely = chances(f" {said} ")
        best = max(likely, key=likely.__getitem__)
        # What is left untranslated is mostly English, or the very words that were given.
        least, times = (0.1, 3) if is_copied else (0.15, 5) if best == "en" else (0.35, 10)
        if best == "zxx" or likely[best] < max(least, times * likely.get(code, 1)):
            return None
        # Names and loanwords sway the whole, but then some words are plainly of the language.
        each = [chances(f" {word}" * 3 + " ") for word in words[:40]]
        own, other = (sum(c[a] > 2 * c[b] for c in each) for a, b in ((code, best), (best, code)))
        return None if own and 3 * own + 2 >= other else language_name(best) or best


def _lacking(text: str, script: str) -> int:
    """How many of its Chinese characters that written language does not use."""
    han = "".join(character for character in text if in_script(character, "Han"))
    return han.encode(_HAN[script], "replace").decode(_HAN[script]).count("?")
