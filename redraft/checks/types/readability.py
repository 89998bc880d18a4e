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
        level, per_sentence, long_words = grade(text)
        if level <= self.max_grade:
            return None
        examples = [word[:40] for word in long_words]
        simpler = f" and replace long words such as {quoted(examples, 'and')}" if examples else ""
        return Unmet(
            f"reading grade {level:g}; the limit is {self.max_grade:g}. Shorten the sentences "
            f"(now {per_sentence:.0f} words on average){simpler}",
            round(level - self.max_grade, 2),
        )


def syllables(word: str) -> int:
    """Estimated from the spelling."""
    word = word.lower().replace("'", "").replace("’", "")
    total = 0
    for part in _PART.findall(word):
        part = part[:60]
        count = len(_VOWELS.findall(part)) - len(_SILENT.findall(part))
        total += max(1, count + len(_SOUNDED.findall(part)))
    return max(1, total)


def grade(text: str) -> tuple[float, float, list[str]]:
    """The grade to one decimal, the words per sentence, and the longest words."""
    found = sentences(text)
    all_words = [word for sentence in found for word in words(sentence)]
    if not all_words:
        return 0.0, 0.0, []
    counts = {word: syllables(word) for word in dict.fromkeys(all_words)}
    per_sentence = len(all_words) / len(found)
    per_word = sum(counts[word] for word in all_words) / len(all_words)
    longest = sorted((w for w in counts if counts[w] > 2), key=lambda w: -counts[w])[:5]
    hard = [word.strip(".,;:!?\"'()*“”") for word in longest]
    return round(0.39 * per_sentence + 11.8 * per_word - 15.59, 1), per_sentence, hard
