"""Whether a quotation occurs in a text, white space and typography aside."""

import re
import unicodedata

_LOOKALIKES = {
    "'": '‘’‚‛′"“”„‟″«»',
    "-": "‐‑‒–—―−",
    "": "`\u00ad\u200b\u2060\ufeff",
    "...": "…",
    "fi": "ﬁ",
    "fl": "ﬂ",
    "ff": "ﬀ",
}
_TABLE = {ord(mark): plain for plain, marks in _LOOKALIKES.items() for mark in marks}
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def flatten(text: str) -> str:
    if not text.isascii():
        # By character: Python takes quadratic time over a long run of accents.
        text = "".join(unicodedata.normalize("NFD", character) for character in text)
    return " ".join(text.translate(_TABLE).replace("**", "").replace("--", "-").split())


def core(quotation: str) -> str:
    """Flattened, without the marks that a writer puts around what it quotes."""
    return flatten(quotation).lstrip("' ").removeprefix("...").lstrip().rstrip("'., ")


def is_trivial(quotation: str) -> bool:
    """So short that it would occur in almost anything."""
    words = len(quotation.split()) + len(_UNSPACED.findall(quotation)) // 2
    return words < 3 or len(quotation.encode()) < 12


def occurs(quotation: str, text: str) -> bool:
    """Both are flattened. It may not split a word or number: "up to 10" is not in "up to 100"."""
    start = text.find(quotation)
    while start >= 0:
        if not _splits(text, start) and not _splits(text, start + len(quotation)):
            return True
        start = text.find(quotation, start + 1)
    return False


def _splits(text: str, at: int) -> bool:
    before, after = text[max(at - 2, 0) : at], text[at : at + 2]
    if not before or not after or _UNSPACED.search(before[-1] + after[0]):
        return False
    if re.fullmatch(r"\d[.,]\d", before[-1] + after) or re.fullmatch(
        r"\d[.,]\d", before + after[0]
    ):
        return True
    return before[-1].isalnum() and after[0].isalnum()
