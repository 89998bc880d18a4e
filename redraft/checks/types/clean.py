"""The `clean` check: a reply is the text that was asked for.

Each test wants two signs at once, since an apology, a chorus or a proofread text shows one.
"""

import re
from collections import Counter
from itertools import filterfalse

from redraft.checks.base import CheckType, Unmet
from redraft.checks.refusals import refusal_in
from redraft.checks.wording import quote, quoted
from redraft.checks.wrappers import asks_for
from redraft.schemas.checks import CleanCheck
from redraft.text.slots import omission, slots
from redraft.text.words import covered, plain_words, runs_of

_EDGE = 400
"""Characters at either end of a text in which chat or a refusal is looked for."""

_TEXTS = (
    r"(?:descriptions?|versions?|drafts?|rewrite|revision|attempt|text|copy|poem|haiku|limerick"
    r"|essay|tweets?|post|story|summary|translation|e-?mail|letter|message|response|reply|answer"
    r"|riddle|song|rap|joke|paragraph|sentences?|lines|greeting|article|explanation|outline|ad"
    r"|advertisement|caption|headline|slogan|JSON|template|critique|dialogue|bullet points)\b"
)
_HERE_IS = r"(?:here(?:'s| is| are| you go| it is)|below is)"
_OPENING_CHAT = re.compile(
    r"\W*(?:(?:Sure(?: thing)?|Certainly|Of course|Absolutely|Okay|OK|Alright|Got it|No problem)"
    rf"[!,.]+\s+(?:{_HERE_IS}|I(?:'d| would) be (?:happy|glad) to (?:help|write|assist)"
    r"|I(?:'ll| will| can) (?:write|rewrite|draft|create"
    r"|help (?:you )?with that))[^\n]{0,200}?(?:[:.!]|\n)"
    r"|(?:Sure|Certainly|Of course|Absolutely)[!.]\s*\n"
    rf"|{_HERE_IS} (?:an?|the|your|my"
    rf"|\w+) (?:[\w'-]+,? ){{0,4}}?{_TEXTS}[^\n.:]{{0,200}}(?::|\.\s*\n\n)"
    r"|I(?:'ve| have) (?:rewritten|revised|shortened) (?:the|your|it)\b[^\n]{0,200}:"
    r"|(?:Natürlich|Gerne|Klar|Claro|Por supuesto|Bien sûr) ?[!,.] (?:hier ist"
    r"|aquí (?:está|tienes)|voici)"
    r"[^\n]{0,200}:"
    r"|(?:\w+ )?(?:translation|translated text|Übersetzung|traduction|traducción)"
    r"(?: \(\w+\))?\W{0,2}:(?![\s\S]*\n\W*\w+\W{0,2}:)"  # not one of several labelled parts
    r"|(?:(?:Okay|OK|Alright|So|Hmm),? (?:so )?)?the user (?:wants me|is asking|asked me)\b"
    r"|(?:Okay|OK|Alright|Hmm), (?:so )?(?:I need to|let me) (?:write|think|plan|figure)\b)",
    re.IGNORECASE,
)
_CLOSING_CHAT = re.compile(
    r"(?:^|(?<=[.!?] ))[(*_ ]*(?:"
    r"(?:Please )?(?:Let me know if you(?:'d| would)? (?:like|want|need)|Would you like|Do you want"
    r"|Want) (?:me to (?:adjust|revise|rewrite|shorten|tweak|expand|make it)|any (?:\w+ )?"
    r"(?:changes|adjustments|revisions|edits|tweaks)|(?:another|a \w+) (?:version|tone|draft))"
    r"|Feel free to (?:adjust|modify|customi[sz]e|tweak) (?:it|this|the (?:text|wording|tone))"
    rf"|I hope (?:this|that|you (?:like|enjoy) (?:this|the)) {_TEXTS} ?(?:helps|meets"
    rf"|is what|works|[.!])"
    r"|I hope (?:this|that) (?:meets|is what) you"
    r"|\[?(?:Translat\w+(?:'s)? note|(?:Note|N\.?B\.?|Anmerkung)\W{0,2}:"
    r"(?=[^\n]*(?:translat|übersetz|\b(?:in)?formal\b|\bliteral|placeholder"
    r"|\bI(?:'ve| have)? (?:used|kept|chose|left) [^\n]{0,30}[\"“])))"
    r"|(?:Word|Character) count: ?\d"
    rf"|(?:Note: )?(?:This|The above) {_TEXTS} [^\n]{{0,80}}"
    r"(?:\d+ (?:words|characters)|(?:word|character) limit|as requested|your requirements)"
    r")[^\n]*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_DESCRIBES_ITS_REWRITE = re.compile(
    rf"^[(*_ ]*(?:This|The) ((?:rewritten|revised) {_TEXTS}) (?:now |\w+ly )?"
    r"(?:presents|provides|addresses|maintains|keeps|meets|incorporates|includes|is more)\b",
    re.IGNORECASE | re.MULTILINE,
)
_RULE = re.compile(
    r"(?:^|(?<=[.!?] ))\W*(?:Your|The|My) (?:entire |whole )?(?:response|reply|answer) "
    r"(?:should|must|has to|needs to)\b[^.\n]{0,120}?"
    r"\b(?:characters|words|lines|sentences|paragraphs|bullet|lowercase|capital|commas?"
    r"|JSON)\b[^.\n]*",
    re.IGNORECASE | re.MULTILINE,
)
_LIMIT = r"(?:character|word|length|line|sentence) (?:limit|count|requirement|constraint)"
_REPORTS_ON_ITSELF = re.compile(
    rf"\b(?:I|(?:the|this|my|your) (?:\w+ )?(?:task|{_TEXTS}))\b[^.!?\n]{{0,80}}?"
    r"\b(?:within|under|compl(?:y|ies|ied)|meets?|met|fits?|adher\w+|exceed\w*)\b"
    rf"[^.!?\n]{{0,30}}?\b{_LIMIT}",
    re.IGNORECASE,
)
_IS_ABOUT_LIMITS = re.compile(r"\blimits?\b|\b(?:character|word) count|too long", re.IGNORECASE)

_REWORKS_ITS_INPUT = re.compile(
    r"\b(?:proofread|correct|fix|edit|extract|quote|copy|repeat|format|convert|sort|redact|choose"
    r"|pick|which|select|capitali[sz]e|punctuat|polish|improve|tidy|shorten|replace|verbatim|say\b"
    r"|reply with (?:exactly|the words?)|(?:lower|upper) ?case (?:this|the))",
    re.IGNORECASE,
)
_ASKS_FOR_REPETITION = re.compile(
    r"\b(?:repeat|times\b|song|chorus|lyric|chant|refrain|rap\b|mantra|lullaby|villanelle)",
    re.IGNORECASE,
)
_NAMES_SLOTS = (
    r"\b(?:template|placeholder|square bracket|boilerplate|mail merge|fill.in.the|vorlage)"
)


class Clean(CleanCheck, CheckType):
    estimate = True

    def describe(self) -> str:
        return "Reply with the text alone, with no words of your own around it."

    def run(self, text: str) -> Unmet | None:
        text = text.replace("’", "'")
        task, instructions = self._evidence.task, self._evidence.instructions
        brief = f"{task}\n{instructions}"
        refusal = refusal_in(text[:_EDGE], task, instructions)
        if refusal and not self._given(refusal[0]):
            return Unmet("it is a refusal; write the text that was asked for", 1, [refusal.span()])
        words = plain_words(text)
        if _is_echo(words, task, instructions):
            return Unmet("it only repeats the request; write the text that was asked for")
        if rule := self._talk_of_rules(text):
            return Unmet("it states the rules; follow them without saying so", 1, [rule.span()])
        if not text.startswith(("{", "[")) and _runs_away(words, brief):
            return Unmet("it says the same thing over and over; say each thing once")
        chat = _OPENING_CHAT.match(text[:_EDGE]) or _CLOSING_CHAT.search(text, len(text) - _EDGE)
        chat = chat or _DESCRIBES_ITS_REWRITE.search(text)  # a list of the changes may follow it
        # A group names another text, which the brief may be about, as a letter that sends it is.
        if chat and not any(map(self._given, (chat[0], *chat.groups()))):
            said = quote(chat[0].strip(), 80)
            return Unmet(f"{said} is chat; reply with the text alone", 1, [chat.span()])
        if (left_out := omission(text)) and not self._given(left_out[0]):
            said = quote(left_out[0], 80)
            return Unmet(f"{said} leaves part out; write the whole text", 1, [left_out.span()])
        found = slots(text)
        if not found or slots(self._material()) or asks_for(_NAMES_SLOTS, brief):
            return None
        names = list(dict.fromkeys(each[0] for each in found))
        said = f"you left {quoted(names[:5], 'and')} for someone to fill in"
        fix = "use what you were given, or write the text so that it needs no such detail"
        return Unmet(f"{said}; {fix}", len(names), [each.span() for each in found])

    def _given(self, phrase: str) -> bool:
        """The brief has these words, so they may be wanted: as a set opening, say."""
        evidence, words = self._evidence, plain_words(phrase)
        given = plain_words(f"{evidence.source()}\n{evidence.task}\n{evidence.instructions}")
        run = min(4, len(words))
        # "Here is a short poem about tea" is mostly the task's words, but its opening is not.
        return covered(words[:run], given, run) > 0 and covered(words, given, run) > 0.6

    def _talk_of_rules(self, text: str) -> re.Match[str] | None:
        """Not one sentence among a text's own, as in an exam's instructions, nor its subject."""
        rule = _RULE.search(text[:_EDGE])
        if rule and (len(rule[0]) > len(text) / 2 or self._given(rule[0])):
            return rule
        report = _REPORTS_ON_ITSELF.search(text) if len(text) < _EDGE else None
        return report if report and not _IS_ABOUT_LIMITS.search(self._material()) else None

    def _material(self) -> str:
        return f"{self._evidence.task}\n{self._evidence.source()}"


def _is_echo(words: list[str], task: str, instructions: str) -> bool:
    asked = plain_words(task)
    if len(words) < 6:
        return len(words) > 2 and words == asked
    brief = [*asked, "", *plain_words(instructions)]
    known = sum(map(set(brief).__contains__, words))  # far cheaper, and settles most texts
    if known < 0.8 * len(words) or covered(words, brief, 4) < 0.8:
        return False
    if not _REWORKS_ITS_INPUT.search(f"{task}\n{instructions}"):
        return True
    # A corrected text is mostly the task's own words, but it leaves the order to correct it out.
    order = plain_words(next(filter(_REWORKS_ITS_INPUT.search, re.split(r"[.!?:\n]", task)), ""))
    repeated = bool(order) and covered(order, words, min(4, len(order))) > 0.8
    return repeated or covered(words, plain_words(instructions), 4) >= 0.8


def _runs_away(words: list[str], brief: str) -> bool:
    runs = runs_of(list(filterfalse(str.isdigit, words)), 4)
    if len(set(runs)) > len(runs) / 2 and len(set(runs[-60:])) > 10:
        return False
    counts = Counter(runs)
    most = max(counts.values(), default=0)
    if most < 3:
        return False
    if _ASKS_FOR_REPETITION.search(brief):
        return most > 30 and len(counts) < len(runs) / 20
    # The whole text, or its last part: a model that starts to loop goes on until it is stopped.
    tail = runs[-60:]
    whole = len(counts) <= len(runs) * {3: 0.36, 4: 0.4}.get(most, 0.5)
    return whole or (len(tail) == 60 and len(set(tail)) <= 10)
