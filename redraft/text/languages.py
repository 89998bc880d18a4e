"""The language that a text is in."""

import re
import threading
from functools import cache
from typing import Any

from redraft.text.addresses import addresses
from redraft.text.characters import blank
from redraft.text.placeholders import placeholders, tags

# The model's finer labels, and the codes under which people ask for them.
KIN = {"nb": "no", "nn": "no", "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}
_CODE = re.compile(r"\"[\w.-]{1,60}\":|`[^`\n]*`|\b(?:plural|select|one|few|many|other)(?=,? *\{)")
_LONGEST_READ = 5_000
_loading = threading.Lock()


def language_of(text: str) -> str | None:
    """Its ISO 639 code, or None if the model is not sure."""
    found = chances(prose(text))
    best = max(found, key=found.__getitem__)
    return best if found[best] > 0.9 and best != "zxx" else None


def prose(text: str) -> str:
    """Its opening, without what is in no language."""
    text = text[:_LONGEST_READ]
    text = blank(text, ((each.start, each.end) for each in addresses(text)))
    for read in (tags, placeholders):
        text = blank(
            text, (each.span for each in read(text) if " " not in each.text or read is tags)
        )
    return " ".join(_CODE.sub(" ", text).replace("\0", " ").split())


def chances(text: str) -> dict[str, float]:
    with _loading:
        identifier = _identifier()
    found: dict[str, float] = {}
    for label, chance in identifier.rank(text):
        code = KIN.get(label, label)
        found[code] = found.get(code, 0) + chance
    return found


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
