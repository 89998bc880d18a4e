"""Loading and running an entailment model. torch is imported only when one is loaded."""

import math
import re
import threading
from contextlib import suppress
from typing import Any

from redraft.errors import SettingsError
from redraft.unicode import whole

# Longer windows exist, but attention's cost grows with the square of the length.
_MAX_WINDOW = 512


class EntailmentModel:
    """Safe to share between threads. torch releases the GIL while it computes."""

    def __init__(self, name: str) -> None:
        import torch
        from transformers.utils import logging

        logging.disable_progress_bar()
        # One core for each text. The worker decides how many are verified at once.
        torch.set_num_threads(1)
        try:
            self._tokenizer, self._model = _load(name)
        except Exception as error:  # the errors of the hub and the file formats share no base
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            raise SettingsError(
                f"Cannot load the verifier {name}: {cause}. Check the connection and the free "
                "disk space, or set REDRAFT_VERIFIER_MODEL to the hub id or folder of an "
                "entailment model."
            ) from None
        self._labels: dict[int, str] = self._model.config.id2label
        entailing = [at for at, label in self._labels.items() if label.lower().startswith("entail")]
        if not entailing:
            raise SettingsError(
                f"The verifier {name} has no class called entailment, only "
                f"{', '.join(list(self._labels.values())[:5])}. Set REDRAFT_VERIFIER_MODEL to a "
                "model trained for natural language inference."
            )
        self._entailment = entailing[0]
        self._special = re.compile("|".join(map(re.escape, self._tokenizer.all_special_tokens)))
        # Each call rewrites the tokenizer's padding settings.
        self._tokenizing = threading.Lock()
        window = min(self._tokenizer.model_max_length, _MAX_WINDOW)
        self.window: int = window - self._tokenizer.num_special_tokens_to_add(pair=True)

    def size(self, text: str) -> int:
        """In tokens. A premise and its claim must fit in `window` together."""
        with self._tokenizing:
            found = self._tokenizer(self._plain(text), add_special_tokens=False, verbose=False)
        return len(found["input_ids"])

    def ask(self, premise: str, claim: str) -> tuple[float, bool]:
        """The log odds that the claim follows from the premise, and whether it is contradicted."""
        import torch

        with self._tokenizing:
            tokens = self._tokenizer(self._plain(premise), self._plain(claim), return_tensors="pt")
        with torch.inference_mode():
            chances: list[float] = self._model(**tokens).logits.softmax(-1)[0].tolist()
        chance = min(max(chances[self._entailment], 1e-6), 1 - 1e-6)
        likeliest = self._labels[chances.index(max(chances))].lower()
        return math.log(chance / (1 - chance)), likeliest.startswith("contradict")

    def _plain(self, text: str) -> str:
        """A "[SEP]" in the text must not act as one."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", whole(text))


def _load(name: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    def read(**how: bool) -> tuple[Any, Any]:
        how["trust_remote_code"] = False
        # Some models are stored as float16, which is ten times slower on a CPU.
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, **how)
        tokenizer = AutoTokenizer.from_pretrained(name, **how)
        if len(tokenizer) < model.config.vocab_size / 2:  # it is made up if its files are missing
            raise OSError("its tokenizer's files are missing")
        return tokenizer, model

    # The cache comes first: no wait for the hub, and no new verdicts when its copy changes. A
    # download that was cut short may have left files missing, or else damaged.
    for attempt in ({"local_files_only": True}, {}):
        with suppress(Exception):
            return read(**attempt)
    return read(force_download=True)
