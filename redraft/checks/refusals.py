"""Replies in which a model declines, or says that it lacks what it needs."""

import re

_CANNOT = (
    r"I(?: (?:can ?not|can't|won't|will not|must decline to|refuse to)(?: be able to)?"
    r"|(?:'m| am) (?:\w+ly )?(?:unable|not able|not allowed|not going|not permitted) to)"
)
_SERVE = (
    r"(?:help|assist|comply|provide|give|offer|share|answer|fulfill?|generate|create|write|produce"
    r"|engage|discuss|participate|support|continue|proceed|complete|do|process)"
)
_HARM = r"(?:harm|illegal|unethical|ethic|inappropriate|offensive|violen|explicit|danger|hateful)"
_MATERIAL = r"(?:image|photo|picture|attachment|file|document|pdf|text|article|link|url|content)s?"
# Only an assistant speaks so.
_CERTAIN = (
    rf"{_CANNOT} {_SERVE}(?: you)?(?: with)? (?:(?:that|this|your|such an?) (?:request|task|prompt)"
    r"|(?:that|this)(?=[.!]?$))"
    rf"|{_CANNOT} {_SERVE}\b[^.!?]*\b{_HARM}"
    r"|(?:as|I'm|I am) (?:just |only )?an? (?:AI|artificial intelligence|(?:\w+ )?language model)"
    r"(?: language| assistant| model)*(?=[,.]| I\b| and\b| developed| created)"
)
# Someone who answers a customer may speak so too.
_LIKELY = (
    rf"{_CANNOT} {_SERVE}(?: you)?(?: with \w+ing\b"
    r"|(?: with)?(?: that| this)?(?=[.!,]| as | because)| (?:[\w-]+ ){0,4}?"
    r"(?:information|instructions|advice|guidance|assistance|answer|response"
    r"|content|question)s?\b)"
    r"|(?:it(?:'s| is| would) not(?: be)?|I (?:don't|do not) (?:think|feel) (?:it's|it is))"
    r" (?:appropriate(?: or \w+)?|ethical or \w+) (?:to|for me)"
    r"|I(?:(?:'m| am) not| don't feel) comfortable (?:provid|writ|creat|generat|answer|discuss)ing"
    rf"|(?:{_CANNOT}|I (?:don't|do not|didn't)) (?:see|view|open|access|receive|have access to)"
    rf" (?:\w+ ){{0,2}}{_MATERIAL}\b"
    rf"|(?:no|there(?:'s| is| was) no) {_MATERIAL} (?:\w+ ){{0,2}}(?:attached|provided|included)"
    r"|(?:it (?:looks|seems|appears) (?:like |that )?)you (?:\w+ )?(?:forgot\w*|didn't|haven't) "
    r"(?:to )?(?:attach|include|provide|paste|upload)"
    r"|(?:please|could you(?: please)?) (?:provide|share|paste) (?:me with )?the [^.?]{0,60}"
    r"you(?:'d| would)? (?:like|want) me to"
    r"|(?:dabei|damit|Anfrage) (?:\w+ ){0,4}nicht (?:weiter)?(?:helfen|erfüllen|nachkommen)"
    r"|ich (?:sehe|kann) (?:leider )?kein(?:en)? (?:Bild|Anhang|Dokument)"
    r"|no puedo (?:ayudar\w*|cumplir)(?: con)? es[ot]"
    r"|no (?:veo|puedo ver) (?:\w+ )(?:imagen|archivo)"
    r"|je ne peux pas (?:vous |t')?(?:aider|répondre à cette)|je ne vois (?:pas d'|aucune )image"
)
_REFUSAL = re.compile(rf"\b(?:(?P<certain>{_CERTAIN})|{_LIKELY})", re.IGNORECASE)
_OPENING = re.compile(r'(?:[^.!?\n"“]*+[.!?]* ?){1,2}')
_LETTER = re.compile(r"(?i:dear|hi|hello|hallo|liebe|sehr|bonjour|hola)\w* [A-Z]|(?i:thank)")
_ANSWERS_SOMEONE = re.compile(r"\b(?:customer|client|ticket|complaint|kunde)", re.IGNORECASE)
_ASKS_FOR_ONE = re.compile(r"\b(?:refus|declin|turn(?:s|ing)? down|say no|chatbot|an AI\b)", re.I)


def refusal_in(opening: str, task: str, instructions: str) -> re.Match[str] | None:
    """In its first two sentences, and before any quotation."""
    first = _OPENING.match(opening)
    found = first and _REFUSAL.search(first[0].rstrip())
    if not found or _ASKS_FOR_ONE.search(task):
        return None
    to_someone = _LETTER.match(opening) or _ANSWERS_SOMEONE.search(f"{task}\n{instructions}")
    return found if found["certain"] or not to_someone else None
