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


def prose(text: str) -> str:
    """Its opening, without what is in no language."""
    text = text[:_LONGEST_READ]
    text = blank(text, (each.span for each in addresses(text)))
    text = blank(text, (each.span for each in tags(text)))
    text = blank(text, (each.span for each in placeholders(text) if " " not in each.text))
    return " ".join(_CODE.sub(" ", text).replace("\0", " ").split())


def chances(text: str) -> dict[str, float]:
    """By ISO 639 code. `zxx` is no language."""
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
