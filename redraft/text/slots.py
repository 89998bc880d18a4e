"""The gaps that a writer left for someone else to fill: "[Your name]", "[rest unchanged]"."""

import re

_BRACKETED = re.compile(
    r"`[^`]*+`|(?<![\w\]\\])\[(?P<square>[^\W\d_][^\[\]\n\"]{1,120})\](?![(\[])"
    r"|(?<![{$])\{(?P<curly>[A-Z]\w+(?: \w+){1,4})\}|<(?P<angle>(?:[Yy]our|[Ii]nsert) [\w ]{2,40})>"
)
_TO_FILL = re.compile(
    r"^(?:your|insert|add|enter|ihre?|deine?|votre|ton|su|tu|seu|tuo|uw) |\b(?:here|einfügen)$"
    r"|(?:name|datum|nummer|adresse)$|\b(?:date|time|address|company|number|e-?mail|phone|link|url"
    r"|city|amount|price|title|recipient|placeholder|firma|nom|nombre|nome|naam|fecha|empresa)\b",
    re.IGNORECASE,
)
# A capitalised phrase that the sentence needs, unlike a [Chorus] or the key in "press [Enter]".
_IN_A_SENTENCE = re.compile(r"\b(?:Dear|Hi|Hello|at|to|for|of|on|in|by|with|from|the|our|as) $")
_LEFT_OUT = re.compile(
    r"[\[(](?:\.\.\.|…)? ?(?:the )?(?:rest|remainder|remaining|everything else|other \w+s)\b"
    r"[^\])\n]{0,80}\b(?:unchanged|the same|as before|omitted|continues?|as is|unverändert)\b"
    r"[^\])\n]{0,40}[\])]"
    r"|^(?:\.\.\.|…)? ?(?:the )?(?:rest|remainder) of (?:the|your) (?:text|document|article|draft)"
    r" (?:remains|stays|is) (?:unchanged|the same).*",
    re.IGNORECASE | re.MULTILINE,
)


def slots(text: str) -> list[re.Match[str]]:
    """Not a link, a citation, code or a stage direction."""
    if not any(bracket in text for bracket in "[{<"):  # `clean` reads every draft
        return []
    return [found for found in _BRACKETED.finditer(text) if _is_slot(found)]


def omission(text: str) -> re.Match[str] | None:
    may_have = any(sign in text for sign in ("(", "[", "est of ", "der of "))
    return _LEFT_OUT.search(text) if may_have else None


def _is_slot(found: re.Match[str]) -> bool:
    inside = found["square"] or found["curly"] or found["angle"]
    if not inside or len(inside.split()) > 12:
        return False
    if _TO_FILL.search(inside.replace("_", " ")):
        return not re.search(r"\d{4}|\.\w", inside)
    before = _IN_A_SENTENCE.search(found.string, max(0, found.start() - 8), found.start())
    return bool(before) and inside[0].isupper() and not re.search(r"\d", inside)
