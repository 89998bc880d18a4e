"""The `readability` check: the Flesch-Kincaid grade of English text."""

import re

from redraft.checks.base import CheckType, Unmet
from redraft.checks.wording import quoted
from redraft.schemas.checks import ReadabilityCheck
from redraft.text.sentences import sentences
from redraft.text.words import words

_PART = re.compile(r"[^\W\d_]+")
_VOWELS = re.compile(r"[aeiouyà-æè-ïò-öù-ü]+")
_SILENT = re.compile(
    r"(?:[^aeiouyl]|[aeiouylr]l|[gq]u)e$"  # make, whole, league; not table
    r"|(?:[^aeiouylscxzgh]|[aeiouylr]l|[gq]u|th)es$"  # makes; not boxes
    r"|(?:[^aeiouytdlr]|[aeiouylr][lr]|[gq]u)ed$"  # walked; not wanted, hundred
    r"|[aeiouy][^aeiouy]{1,2}(?<![^aeiouy]l)e(?=ly$|ments?$|ful|less|ness)"  # lately
    r"|^(?:some|there|where|home|life|time|fire|base)(?=[^aeiouynrsd]|t)"  # something
)
_SOUNDED = re.compile(
    r"[^cstg]i(?=[aou])(?!ons?$)|[cstg]i(?=at|o$)|[^gq]u(?=[ao])|[^pg]e(?=o)"  # piano, video
    r"|[aeiouy](?=ing)|[aeiou]y(?=[aio]|er)(?!ing)|(?:sm|thm)s?$"  # being, player, rhythm
    r"|[^aeiouy]i(?=ers?$|est$|et)|[aeiou][^aeiou]+e(?=as?$)|^sci|cre(?=at[eio])"  # easier, idea
)


class Readability(ReadabilityCheck, CheckType):
    def describe(self) -> str:
        return (
            f"Use short sentences and short words, for a reading grade of {self.max_grade:g} "
            "or lower (Flesch-Kincaid)."
        )

    def run(self, text: str) -> Unmet | None:
        found = sentences(text)
        if not (used := [word for sentence in found for word in words(sentence)]):
            return None
        counts = {word: syllables(word) for word in dict.fromkeys(used)}
        per_sentence, per_word = len(used) / len(found), sum(counts[w] for w in used) / len(used)
        level = round(0.39 * per_sentence + 11.8 * per_word - 15.59, 1)
        if level <= self.max_grade:
            return None
        longest = sorted((word for word in counts if counts[word] > 2), key=lambda w: -counts[w])
        examples = [word.strip(".,;:!?\"'()*“”")[:40] for word in longest[:5]]
        simpler = f" and replace long words such as {quoted(examples, 'and')}" if examples else ""
        return Unmet(
            f"reading grade {level:g}; the limit is {self.max_grade:g}. Shorten the sentences "
            f"(now {per_sentence:.0f} words on average){simpler}",
            round(level - self.max_grade, 2),
        )


def syllables(word: str) -> int:
    """Estimated from the spelling."""
    total = 0
    for part in (part[:60] for part in _PART.findall(re.sub("['’]", "", word.lower()))):
        vowels, silent, sounded = (len(p.findall(part)) for p in (_VOWELS, _SILENT, _SOUNDED))
        total += max(1, vowels - silent + sounded)
    return max(1, total)
