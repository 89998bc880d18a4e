"""The counts that a task plainly demands of its reply, as `length` checks. English only.

A wrong inference is worse than none, so only a few plain forms are read, and anything that may
make the count one of a part, of the material or of quoted words rules it out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from redraft.checks.fields import reads_json
from redraft.schemas.checks import Check, LengthCheck, Unit
from redraft.text.numbers import spelled
from redraft.text.sentences import sentences

_LONGEST_READ = 4_000
_EXACT_WORDS = 12
"""Above this, "in 100 words" means about that many."""

_NUMBER = r"(?:(?:a )?single|[1-9]\d{0,2},\d{3}|[1-9]\d{0,3})"
_UNITS: dict[str, Unit] = {
    "word": "words", "line": "lines", "sentence": "sentences", "paragraph": "paragraphs",
    "bullet": "bullets", "character": "characters", "char": "characters",
}  # fmt: skip
_AT_MOST = (
    r"at most|no more than|not more than|no longer than|up to|within|(?:a )?max(?:imum|\.)?(?: of)?"
    r"|(?:do not|don't|not|never) (?:exceed|(?:use|write) more than)"
)
_COUNT = re.compile(
    rf"\b(?:(?P<exactly>exactly|precisely|just|only) |(?P<most>{_AT_MOST}) "
    r"|(?P<under>under|below|(?:less|fewer|shorter) than) "
    r"|(?P<least>at least|no (?:less|fewer) than|(?:a )?min(?:imum)?(?: of)?) "
    r"|(?P<over>(?:more|longer) than) |(?P<between>between) )?"
    rf"(?P<number>{_NUMBER})(?:(?: to |(?(between) and | or )| ?[-–] ?)(?P<upper>{_NUMBER}))?"
    r"(?P<or_first> or (?:more|less|fewer)|\+)?(?P<joint>[- ])"
    r"(?:(?:short|long|brief|simple|plain|clear|concise|complete|full|rhyming|very),? ){0,2}"
    rf"(?P<unit>{'|'.join(_UNITS)})(?P<plural>s| points?)?\b(?![-'’])"
    r"(?P<or_last>,? (?:or (?:more|less|fewer)|max(?:imum)?|at most|tops|at least|minimum)\b)?"
)

_ASK = r"(?:(?:please|now|(?:can|could|would) you(?: please)?|i (?:want|need) you to) )*"
_MAKE = (
    r"(?:write|give|draft|compose|create|generate|produce|provide|make|craft"
    r"|suggest|propose|come up with|i need|i want)(?: me| us)?"
)
_REPLY = r"(?:it|this|(?:your|the) (?:entire |whole )?(?:answer|response|reply|text|output|length))"
_ORDER = (
    rf"{_ASK}(?:{_MAKE}|explain|describe|summari[sz]e|sum up|answer|reply|respond|tell|say|rewrite"
    r"|define|announce|introduce|compare|outline|state|pitch|review|greet|thank|wish|condense"
    r"|shorten|rephrase|reword|paraphrase|translate|list)\b"
)
# What may stand before the count in its sentence. The first needs no word such as "at most".
_PLAIN_LEAD = re.compile(
    rf"{_ASK}(?:in|using|with) |{_ASK}(?:{_MAKE}|use) |{_ORDER}(?P<middle>.*) (?:in|using|as) "
    rf"|(?:wh\w+|how)\b.*, in |{_REPLY} (?:must|should) (?:be|have|contain)(?: in)? "
)
_KEEP = rf"(?:keep(?:ing)? {_REPLY}(?: to| short,)?|stay(?:ing)?|make (?:it|sure it(?: is|'s)))"
_BOUNDED_LEAD = re.compile(
    rf"{_ASK}|{_ORDER}.*(?:,? (?:and|but)|[,;]) {_KEEP} "
    rf"|{_ORDER}(?P<middle>.*)(?:,| \(| of| with| that (?:is|has)) ?"
    rf"|{_ORDER}(?P<direct>.*) |{_ASK}{_KEEP} "
    rf"|{_REPLY} (?:must|should|can|may) "
)
_LIMITING_LEAD = re.compile(
    rf"(?:{_ORDER}.*(?:,? and|,) )?{_ASK}(?:(?:limit|keep) {_REPLY}|limit yourself) to "
)
_COMPOUND_LEAD = re.compile(
    rf"(?:{_ASK}{_MAKE} |{_ORDER}.* (?:in|as|with) )?(?:an?|1) (?:\w+,? )??"
)
_FOLLOWS = re.compile(
    r"\W*$|[,)]|,? (?:about|on|to|for|why|how|what|please|long|in total|explaining|describing"
    r"|and (?:use|keep|avoid|do|be|make)|without|with no|in (?:the )?markdown|as if|like)\b"
)

_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`]*`|\"[^\"]*(?:\"|\Z)|“[^”]*(?:”|\Z)|«[^»]*»|‘.*?’(?!\w)"
    r"|(?<!\w)'.*?'(?!\w)|^>[^\n]*|<(\w+)>.*?</\1>",
    re.DOTALL | re.MULTILINE,
)
# "A review of Love in Three Words": a count in title case, in a task that is not.
_TITLE = re.compile(
    rf"(?:(?<=[a-z] )(?:[A-Z][\w'’]*+ (?:[a-z]{{1,4}} ){{0,2}}){{1,8}}(?:\d++ )?|(?<=[a-z] )\d++ )"
    rf"(?:{'|'.join(unit.title() for unit in _UNITS)})s?\b"
)
_MATERIAL = re.compile(
    r":(?!\d)|\n-{3,}|\b(?:following|below(?! \d)|attached|(?:this|these) (?:\w+ )?(?:text|e-?mail"
    r"|message|article|passage|note|letter|review|prompt|post)s?)\b[^.!?:\n]*"
)
_PARTS = re.compile(
    r"\b(?:each|every|per|apiece|then|followed by|plus|also|as well as|p\.s|postscript"
    r"|versions|options|variants|alternatives|both|json|html"
    r"|code|function|script|table|stanzas?|sections?|sign-off|signature)\b|(?:^|[.!?] "
    r"|\n)(?:add|append|follow)\b"
    # Unless it is the one thing asked for.
    rf"|(?:\b(?:with|and|including|include|under)|,) (?:\w+ ){{0,3}}"
    r"(?:(?:sub)?title[ds]?|headline|heading|subject line)"
    rf"|\band (?:an?|add|give|write|list|explain|translate"
    rf"|{_NUMBER})\b(?! (?:{'|'.join(_UNITS)}))"
    rf"|\b{_MAKE} (?:{_NUMBER}|some|several"
    rf"|a few) (?:\w+ )?(?!(?:{'|'.join(_UNITS)})s\b)[a-z]+(?<!point)(?<!les)s\b"
)
_OF_SOMETHING_ELSE = re.compile(
    r"\b(?:who|which|that|whose|where|if|unless|not|never|how to|whether)\b"
    r"|\b(?:is|are|was|were|be|written|told|said|comes?|fits?|\w+ed|errors?|mistakes?|typos?)$"
    r"|\b(?:why|how|what|when|about)\b.*\b(?:ha(?:s|ve)|uses?|needs?|speaks?|talks?|\w{3,}ing)$"
)
_UNSPACED_LANGUAGE = re.compile(
    r"\b(?:thai|lao|khmer|burmese|chinese|mandarin|cantonese|japanese)\b"
    r"|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]"
)


class Inferred(NamedTuple):
    check: LengthCheck
    words: str
    """Those of the task that demand it."""


def infer_checks(task: str, stated: Sequence[Check] = ()) -> list[Inferred]:
    """At most one for each unit that the `stated` checks do not count."""
    if any(map(reads_json, stated)):
        return []
    # Characters and a tweet's length are one limit, counted in two ways.
    counted = {c.unit.replace("tweet", "characters") for c in stated if isinstance(c, LengthCheck)}
    own = _QUOTED.sub("¤", _TITLE.sub("¤", task[:_LONGEST_READ]).lower())
    typed = {}
    for start, end, value, is_ordinal, _ in reversed(list(spelled(own, ("en",)))):
        if not is_ordinal:
            digits = str(value)
            start -= 2 * own.startswith(("a hundred", "a thousand"), max(0, start - 2))
            typed[digits], own = own[start:end], own[:start] + digits + own[end:]
    if material := _MATERIAL.search(own):
        own = own[: material.start() if material[0][0] in ":\n" else material.end()]
    elif len(task) > _LONGEST_READ:
        return []
    if _PARTS.search(_COUNT.sub("#", own)):
        return []
    found: dict[Unit, list[Inferred]] = {}
    for sentence in (s for line in own.replace("’", "'").splitlines() for s in sentences(line)):
        for count in _COUNT.finditer(sentence):
            if (check := _demanded(count, sentence)) and check.unit not in counted:
                words = re.sub(r"\d+", lambda digits: typed.get(digits[0], digits[0]), count[0])
                found.setdefault(check.unit, []).append(Inferred(check, words))
    if _UNSPACED_LANGUAGE.search(own):
        found.pop("words", None)
    return [merged for group in found.values() if (merged := _merged(group))]


def _demanded(count: re.Match[str], sentence: str) -> LengthCheck | None:
    before, after = sentence[: count.start()].lstrip("("), sentence[count.end() :]
    unit, (low, high) = _UNITS[count["unit"]], _bounds(count)
    if (lead := _LIMITING_LEAD.fullmatch(before)) and low == high and not count["exactly"]:
        low = None
    elif count["joint"] == "-" or (not count["plural"] and (high or low or 0) > 1):
        lead, after = _COMPOUND_LEAD.fullmatch(before), ""  # "a two-line greeting"
    else:
        lead = _PLAIN_LEAD.fullmatch(before)
        if not lead and (low != high or count["exactly"] or not before):
            lead = _BOUNDED_LEAD.fullmatch(before)
    if not lead or not _FOLLOWS.match(after):
        return None
    middle = lead.groupdict().get("middle") or lead.groupdict().get("direct") or ""
    if _OF_SOMETHING_ELSE.search(middle) or (lead.groupdict().get("direct") and not count["under"]):
        return None
    roughly = low == high and count["exactly"] not in ("exactly", "precisely")
    if unit == "words" and roughly and (low or 0) > _EXACT_WORDS:
        return None
    if unit == "characters" and (roughly or (high or low or 0) < 20):  # a story has characters too
        return None
    if high is not None and high < max(low or 1, 1):
        return None
    return LengthCheck(unit=unit, min=low, max=high)


def _bounds(count: re.Match[str]) -> tuple[int | None, int | None]:
    digits = (each.replace(",", "") for each in count.group("number", "upper") if each)
    numbers = [int(each) if each.isdigit() else 1 for each in digits]  # or else it is "single"
    low, high, trailing = numbers[0], numbers[-1], count["or_first"] or count["or_last"] or ""
    is_one = not count["upper"]
    if count["least"] or re.search(r"more|\+|least|min", trailing):
        return low, None
    if count["most"] or trailing:
        return None, high
    if count["under"]:
        return None, high - is_one
    return (low + is_one, None) if count["over"] else (low, high)


def _merged(group: list[Inferred]) -> Inferred | None:
    """A lower and an upper bound make one check. Any other pair is of two different things."""
    lows = {each.check.min for each in group if isinstance(each.check.min, int)}
    highs = {each.check.max for each in group if isinstance(each.check.max, int)}
    low, high = min(lows, default=None), min(highs, default=None)
    if len(lows) > 1 or len(highs) > 1 or (low and high and low > high):
        return None
    words = " and ".join(dict.fromkeys(each.words for each in group))
    return Inferred(LengthCheck(unit=group[0].check.unit, min=low, max=high), words)
