"""How well a source supports each sentence of a text."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

from redraft.errors import missing_extra
from redraft.verifier import scoring
from redraft.verifier.model import EntailmentModel
from redraft.verifier.passages import Passages, split_to_fit
from redraft.verifier.words import (
    capitalised,
    content_words,
    refers_back,
    spelled_alike,
    with_subject,
)


class _Claim(NamedTuple):
    """A sentence, or a part of one that is too long for the model."""

    sentence: int
    text: str
    named: str  # with its subject in place of "It"
    words: frozenset[str]  # by which its passages are found
    room: int  # the tokens left for them


def is_installed() -> bool:
    """Whether the `verify` extra is there. Nothing is imported."""
    return all(find_spec(module) for module in ("torch", "transformers"))


class Verifier:
    """`name` is a hub id or a folder. One instance serves all the threads of a worker."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._model: EntailmentModel | None = None
        self._loading = threading.Lock()

    def load(self) -> None:
        """Load the model, once. After a SettingsError the next call tries again."""
        self._loaded()

    def support(self, source: str, sentences: Sequence[str]) -> list[float]:
        """From 0 to 1 for each sentence of one text, in order. From 0.5 up, it is supported."""
        model = self._loaded()
        passages = Passages(spelled_alike(source), model.size)
        claims = list(_claims(sentences, passages, model))
        first = {c: (passages.narrow(c.words, c.room), c.text) for c in claims}
        scores = self._scores(first, passages, is_excerpt=not passages.is_short)

        # A sentence is turned down only after a second look, where there is more to show.
        second = {c: (passages.wide(c.words, c.room), c.named) for c in claims if scores[c] < 0.5}
        second = {claim: pair for claim, pair in second.items() if pair != first[claim]}
        for claim, score in self._scores(second, passages, is_excerpt=False).items():
            scores[claim] = max(scores[claim], score)

        weakest = [1.0] * len(sentences)
        for claim, score in scores.items():
            weakest[claim.sentence] = min(weakest[claim.sentence], score)
        return weakest

    def _scores(
        self, pairs: dict[_Claim, tuple[str, str]], passages: Passages, *, is_excerpt: bool
    ) -> dict[_Claim, float]:
        # Shown no premise, the model would answer from what it believes about the world.
        scores = dict.fromkeys(pairs, 0.0)
        asked = [claim for claim, (premise, _) in pairs.items() if premise]
        answers = self._loaded().ask([pairs[claim] for claim in asked])
        for claim, answer in zip(asked, answers, strict=True):
            odds = answer.log_odds
            if scoring.is_calibrated(self.name):
                new_words = len(passages.lacks(content_words(claim.text)))
                odds = scoring.adjusted(answer, new_words=new_words, is_excerpt=is_excerpt)
            scores[claim] = scoring.probability(odds)
        return scores

    def _loaded(self) -> EntailmentModel:
        with self._loading:
            if self._model is None:
                if not is_installed():
                    raise missing_extra("verify", "The `grounded` check")
                self._model = EntailmentModel(self.name)
            return self._model


def _claims(
    sentences: Sequence[str], passages: Passages, model: EntailmentModel
) -> Iterator[_Claim]:
    subject = passages.subject
    for index, sentence in enumerate(sentences):
        for text in split_to_fit(spelled_alike(sentence), model.window // 3, model.size):
            named = with_subject(text, subject)
            room = model.window - max(model.size(text), model.size(named))
            yield _Claim(index, text, named, content_words(named), room)
        if not (passages.subject or refers_back(sentence)):
            subject = _first_name(sentence, passages) or subject


def _first_name(sentence: str, passages: Passages) -> str:
    """The first that the source knows: the best guess at what a later "It" means."""
    for name in capitalised(sentence[:100]):
        if (words := content_words(name)) and not passages.lacks(words):
            return name
    return ""
