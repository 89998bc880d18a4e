"""How well a source supports each sentence of a text."""

import math
import re
import threading
from collections.abc import Sequence
from importlib.util import find_spec

from redraft.checks import CannotRun
from redraft.errors import missing_extra
from redraft.text.languages import chances, prose
from redraft.text.locales import language_name, locale
from redraft.text.values import not_in_source
from redraft.verifier.model import EntailmentModel
from redraft.verifier.passages import PRONOUN, Passages, content_words, split_to_fit

# The weights are in log odds, and were chosen for this model (docs/measurements.md).
_CALIBRATED_MODEL = "nli-deberta-v3-base"
# It doubts any rewording, and far more so when it is shown only an excerpt of the source.
_BENEFIT_OF_DOUBT = 3.0
_BENEFIT_OF_DOUBT_IN_EXCERPT = 6.0
# It also overlooks a detail added to a sentence that is otherwise true.
_NEW_WORD = 0.5
_MOST_NEW_WORDS = 12
_NEW_NAME_OR_NUMBER = 5.0

_ISO_DATE = re.compile(r"(?<![\w-])(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_PRICE = re.compile(r"([€£]) ?(\d++(?:[.,]\d++)*+)|(?<=\d) ?([€£])")
_CURRENCIES = {"€": "EUR", "£": "GBP"}
_FLAG_OFF = re.compile(r"^(.{1,60}): (?:0|false|n)$", re.IGNORECASE | re.MULTILINE)


def is_installed() -> bool:
    """Whether the `verify` extra is there. Nothing is imported."""
    return all(find_spec(module) for module in ("torch", "transformers"))


class Verifier:
    """`name` is a hub id or a folder. One instance serves all the threads of a worker."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._model: EntailmentModel | None = None
        self._loading = threading.Lock()

    def load(self) -> EntailmentModel:
        """Once. After a SettingsError the next call tries again."""
        with self._loading:
            if self._model is None:
                if not is_installed():
                    raise missing_extra("verify", "The `grounded` check")
                self._model = EntailmentModel(self.name)
            return self._model

    def support(self, source: str, sentences: Sequence[str]) -> list[float]:
        """From 0 to 1 for each sentence of one text, in order. From 0.5 up, it is supported."""
        if _CALIBRATED_MODEL in self.name:
            _refuse_other_languages(source, " ".join(sentences))
        model = self.load()
        passages = Passages(_spelled_alike(source), model.size)
        parts = (split_to_fit(_spelled_alike(s), model.window // 3, model.size) for s in sentences)
        return [min(self._of_claim(claim, passages) for claim in each) for each in parts]

    def _of_claim(self, claim: str, passages: Passages) -> float:
        model, named = self.load(), claim
        if passages.subject and (pronoun := PRONOUN.match(claim)):  # in place of "It" or "Its"
            named = passages.subject + ("'s" if pronoun[1] else "") + claim[pronoun.end() :]
        room = model.window - max(model.size(claim), model.size(named))
        narrow, wide = passages.premises(content_words(named), room)
        new_words = len(passages.lacks(content_words(claim)))
        if not narrow:  # the model would answer from what it believes about the world
            return 0
        score = self._score(narrow, claim, new_words, is_excerpt=not passages.is_short)
        if score >= 0.5 or (wide, named) == (narrow, claim):
            return score
        # A sentence is turned down only after a second look, where there is more to show.
        return max(score, self._score(wide, named, new_words, is_excerpt=False))

    def _score(self, premise: str, claim: str, new_words: int, *, is_excerpt: bool) -> float:
        """Another model's probabilities stand as they are."""
        odds, contradicted = self.load().ask(premise, claim)
        if _CALIBRATED_MODEL in self.name:
            odds -= _NEW_WORD * min(new_words, _MOST_NEW_WORDS)
            if not_in_source(claim, premise, ("numbers", "names")):
                odds -= _NEW_NAME_OR_NUMBER
            if not contradicted:
                odds += _BENEFIT_OF_DOUBT_IN_EXCERPT if is_excerpt else _BENEFIT_OF_DOUBT
        return 1 / (1 + math.exp(-odds))


def _spelled_alike(text: str) -> str:
    """The model does not know that 2024-03-05 is in March, €39 is 39 EUR, or 0 is no."""

    def date(found: re.Match[str]) -> str:
        month = locale("en").months["format"]["wide"][int(found[2])]
        return f"{month} {int(found[3])}, {found[1]}" + " at " * found[0].endswith("T")

    text = _ISO_DATE.sub(date, _FLAG_OFF.sub(r"\1: no, it is not \1", text))
    return _PRICE.sub(lambda price: f"{price[2] or ''} {_CURRENCIES[price[1] or price[3]]}", text)


def _refuse_other_languages(*texts: str) -> None:
    """There it is no better than a coin. Names mislead, so only lower-case words count."""
    for text in texts:
        plain = [word for word in text[:5_000].split() if not word[0].isupper()]
        likely = chances(prose(" ".join(plain)))
        language = max(likely, key=likely.__getitem__)
        if likely[language] > 0.9 and language not in ("en", "zxx"):
            raise CannotRun(
                f"the verifier reads only English, and this is {language_name(language)}. Say "
                "by: model, or name a multilingual verifier in REDRAFT_VERIFIER_MODEL",
                lasting=True,
            )
