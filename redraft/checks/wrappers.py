"""What a model puts around its text that is removed rather than failed."""

import re

from redraft.text.markup import unfence

_TAG = r"(think|thinking|thoughts?|reasoning|scratchpad)"
_OPENED = re.compile(rf"\s*(?:<{_TAG}>|\[(THINK)\])", re.IGNORECASE)
# A server whose template opens the block itself returns only its closing tag.
_CLOSED = re.compile(r"(?<![`\"'])</(think|thinking|thought)>", re.IGNORECASE)
_TEXT_FENCE = re.compile(
    r"(?:`{3,}|~{3,})[ \t]*(?:html|markdown|md|text|txt|plaintext)?[ \t]*\r?\n", re.I
)
_QUOTES = {'"': '"', "“": "”", "„": "“", "«": "»", "'": "'", "‘": "’", "「": "」"}
_NEGATED = r"(?P<no>\b(?:no|not|without|never|don't|avoid|omit)\b[^.\n]{0,30}?)?"
_NAMES_QUOTES = r"\b(?:quot(?:es?|ed|ation)|inverted commas|dialogue)\b"
_NAMES_A_FENCE = r"\bfence|\b(?:code|markdown) ?block|\bbackticks|```"


def without_reasoning(text: str, brief: str = "") -> str:
    """Empty if the reasoning never ends. A tag that the brief itself names is part of the text."""
    while opened := _OPENED.match(text):
        closing = f"</{opened[1]}>" if opened[1] else f"[/{opened[2]}]"
        if opened[0].strip() in brief:
            return text
        text = text.partition(closing)[2]
    closed = _CLOSED.search(text)
    if closed and f"<{closed[1]}>" not in text[: closed.start()] and closed[1] + ">" not in brief:
        return text[closed.end() :]
    return text


def unwrapped(text: str, brief: str) -> str:
    """Without a text fence or quotation marks around the whole, unless the brief asks for them."""
    if _TEXT_FENCE.match(text) and not asks_for(_NAMES_A_FENCE, brief):
        text = unfence(text)
    if len(text) > 2 and _QUOTES.get(text[0]) == text[-1] and not asks_for(_NAMES_QUOTES, brief):
        inside = text[1:-1]
        marks = re.sub(r"(?<=\w)['’](?=\w)", "", inside)  # apostrophes are not quotation marks
        if text[0] not in marks and text[-1] not in marks and inside.strip():
            return inside.strip()
    return text


def asks_for(naming: str, brief: str) -> bool:
    return any(not found["no"] for found in re.finditer(f"(?i){_NEGATED}(?:{naming})", brief))
