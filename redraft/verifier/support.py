"""How well a source supports each sentence of a text."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from importlib.util import find_spec

from redraft.errors import missing_extra
from redraft.verifier.model import EntailmentModel
from redraft.verifier.passages import Passages, split_to_fit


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
        passages = Passages(source, model.size)
        claims = [list(split_to_fit(s, model.window // 3, model.size)) for s in sentences]
        pairs = [
            (passages.premise(claim, model.window - model.size(claim)), claim)
            for parts in claims
            for claim in parts
        ]
        odds = iter(model.log_odds(pairs))
        return [1 / (1 + math.exp(-min(next(odds) for _ in parts))) for parts in claims]

    def _loaded(self) -> EntailmentModel:
        with self._loading:
            if self._model is None:
                if not is_installed():
                    raise missing_extra("verify", "The `grounded` check")
                self._model = EntailmentModel(self.name)
            return self._model
