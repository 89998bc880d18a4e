"""The `preserves` check: a translation or a rewrite keeps what a program will read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from redraft.checks.base import CheckType, Unmet
from redraft.checks.cpu_budget import spend
from redraft.checks.wording import counted, listed, quote, several
from redraft.schemas.checks import KeptKind, PreservesCheck
from redraft.text import messages
from redraft.text.addresses import addresses
from redraft.text.characters import blank, in_script, normalise, plain
from redraft.text.locales import fault_in_code, locale
from redraft.text.messages import Choice, Message
from redraft.text.numbers import readings
from redraft.text.placeholders import Kept, placeholders, tags, tags_nest

_NUMBER = re.compile(r"&#\w+;|(?P<value>\d++(?:[.,'’\u00a0\u202f]\d++)*+)")
_AS_NUMBER = re.compile(r"\{\s*(\w+)\s*,\s*number\s*\}")
_REORDERED = "the arguments are in another order; keep their order, or number them, as in %2$s"
_FORMS = {"zero", "one", "two", "few", "many", "other"}
_SCRIPTS_WITHOUT_PLURALS = ("Han", "Hiragana", "Hangul", "Thai")


class Preserves(PreservesCheck, CheckType):
    templated = ("source", "locale")
    compares_versions = True

    @property
    def _kinds(self) -> list[KeptKind]:
        return self.kinds or ["placeholders", "tags"]

    def fault_in_options(self) -> str | None:
        return fault_in_code("locale", self.locale) if self.locale else None

    def describe(self) -> str:
        if given := self._message():
            rule = "Keep the ICU syntax, its names and keywords, and every placeholder."
            counts = [c for c, _ in messages.choices(given) if c.kind != "select"]
            if counts and self.locale:
                needed = dict.fromkeys([*_forms(counts[0], self.locale), "other"])
                return f"{rule} Give each plural the branches {listed(list(needed), 'and')}."
            return rule
        kept = list(dict.fromkeys(each.text for each in self._found(self.source)))
        if not kept or len(kept) > 20:
            kinds = listed([kind.replace("urls", "links") for kind in self._kinds], "or")
            return f"Do not add, drop or change any {kinds}."
        return f"Keep these exactly as they are: {' '.join(kept)}"

    def run(self, text: str) -> Unmet | None:
        if not (given := self._message(text)):
            return self._compared(text)
        try:
            faults = list(dict.fromkeys(self._icu_faults(messages.parse(text), given, text)))
        except ValueError as error:
            return Unmet(f"it is not a valid ICU message: {error}", 100)
        return Unmet(several(faults), len(faults)) if faults else None

    def _message(self, text: str = "") -> Message | None:
        """The source as an ICU message, if it or the text is one."""
        if "placeholders" not in self._kinds or not messages.HEAD.search(self.source + text):
            return None
        try:
            return messages.parse(normalise(self.source))
        except ValueError:
            return None

    def _compared(self, text: str) -> Unmet | None:
        given, written = list(self._found(normalise(self.source))), list(self._found(text))
        wanted, has = (Counter(each.identity for each in found) for found in (given, written))
        if has == wanted:
            crossed = "tags" in self._kinds and tags_nest(self.source) and not tags_nest(text)
            return Unmet("its tags do not nest; close each after it opens") if crossed else None
        gap = (has - wanted).total() + (wanted - has).total()
        wrong = [e for e in [*written, *given] if has[e.identity] != wanted[e.identity]]
        ours, theirs = (Counter(each.text for each in found) for found in (written, given))
        shown = dict.fromkeys(each.text for each in wrong if ours[each.text] != theirs[each.text])
        faults = [_fault(each, ours[each], theirs[each]) for each in shown] or [_REORDERED]
        extra = [each.span for each in written if has[each.identity] > wanted[each.identity]]
        return Unmet(several(faults), gap, extra)

    def _icu_faults(self, own: Message, given: Message, text: str) -> Iterator[str]:
        """A translation may move words in and out of branches, so whole renderings are compared."""
        theirs, ours = list(messages.choices(given)), list(messages.choices(own))
        by_name = {choice.name: choice for choice, _ in theirs}
        counts = {choice.name for choice, _ in [*theirs, *ours] if choice.kind != "select"}
        paths = [{}, *({**path, c.name: key} for c, path in [*theirs, *ours] for key in c.branches)]

        def kept(message: Message, path: dict[str, str]) -> dict[str, str]:
            spend()
            said = _AS_NUMBER.sub(r"{\1}", messages.rendered(message, path))
            return {each.identity: each.text for each in self._found(said)}

        known = {key for path in paths for key in kept(given, path)} | {f"{{{n}}}" for n in by_name}
        for choice, _ in ours:
            yield from _branch_faults(choice, by_name.get(choice.name), self.locale)
            if not any(key.strip("{}").split(",")[0] == choice.name for key in known):
                yield _fault(choice.name, 1, 0)
        for name in sorted(by_name.keys() - {choice.name for choice, _ in ours}):
            if name not in counts or not self._has_one_form(by_name[name], text):
                yield f"the {by_name[name].kind} by {name} is missing; keep it"
        hint = " (ICU reads '{ as the start of quoted text; write ’{)" * ("'{" in text)
        for path in paths:
            has, wanted = kept(own, path), kept(given, path)
            yield from (_fault(has[key], 1, 0) for key in sorted(has.keys() - known))
            for name in counts & path.keys():  # only an exact count may be said in a word
                wanted.pop(count := f"{{{name}}}", None)
                if not self._is_exact(path[name]) and count in kept(given, path | {name: "other"}):
                    wanted[count] = count
            place = f" from the branch {' > '.join(path.values())}" * bool(path)
            for key in sorted(wanted.keys() - has.keys()):
                yield f"{quote(wanted[key], 200)} is missing{place}{hint}"

    def _has_one_form(self, choice: Choice, text: str) -> bool:
        if self.locale:
            return len(_forms(choice, self.locale)) == 1
        return any(in_script(text, script) for script in _SCRIPTS_WITHOUT_PLURALS)

    def _is_exact(self, key: str) -> bool:
        """Whether a branch may say its count in a word. Russian's `one` also stands for 21."""
        if self.locale and key in ("zero", "one", "two"):
            return locale(self.locale).plural_form(21 if key == "one" else 22) != key
        return key[0] == "=" or key in ("zero", "one", "two")

    def _found(self, text: str) -> Iterator[Kept]:
        links = (each for each in addresses(text) if each.is_explicit)
        found = {
            "placeholders": list(placeholders(text, self.source)),
            "tags": list(tags(text)),
            "urls": [Kept(each.text, each.text, each.span) for each in links],
        }
        for kept in list(found.values()):  # so that `%1$d` and `<h2>` hold no number
            text = blank(text, (each.span for each in kept))
        numbers = (each for each in _NUMBER.finditer(text) if each["value"])
        found["numbers"] = [Kept(_value(each[0]), each[0], each.span()) for each in numbers]
        return (each for kind in dict.fromkeys(self._kinds) for each in found[kind])


def _branch_faults(choice: Choice, given: Choice | None, language: str | None) -> Iterator[str]:
    """`given` is the source's choice by that argument, if it has one."""
    name, keys = choice.name, set(choice.branches)
    if given and (given.kind, given.offset) != (choice.kind, choice.offset):
        yield f"{name} must stay a {given.kind}" + f", offset:{given.offset}" * bool(given.offset)
        return
    allowed = needed = set(given.branches if given else keys)
    if choice.kind != "select":
        allowed = _FORMS | {key for key in keys if key[0] == "=" and key[1:].isdecimal()}
        needed = {key for key in needed if key[0] == "=" and key != "=1"}
        if language:
            # French has a form for millions, and Czech one for fractions.
            allowed -= _FORMS - {"other", *_forms(choice, language, [*range(200), 10**6, 0.5])}
            needed |= {form for form, exact in _forms(choice, language).items() if exact - keys}
    if extra := sorted(keys - allowed):
        yield f"{name} can have no branch named {listed(extra, 'or')}"
    if missing := sorted(needed - keys):
        yield f"{name} needs a branch for {listed(missing, 'and')}"


def _forms(choice: Choice, code: str, counts: Iterable[float] = range(200)) -> dict[str, set[str]]:
    """Each that these counts take, with the keys of its counts. By default, the everyday ones."""
    where, found = locale(code), defaultdict(set)
    rule = where.ordinal_form if choice.kind == "selectordinal" else where.plural_form
    for count in counts:
        found[rule(count)].add(f"={count}")
    return found


def _value(number: str) -> str:
    values = readings(plain(number))
    return str(max(values).normalize()) if values else number


def _fault(shown: str, count: int, wanted: int) -> str:
    if shown == "%":
        return 'a lone "%" breaks the format; write "%%"'
    if not wanted:
        return f"{quote(shown, 200)} is not in the source; leave it out"
    if not count:
        return f"{quote(shown, 200)} is missing; keep it exactly as it is"
    return f"{quote(shown, 200)} appears {counted(count, 'time')}; the source has {wanted}"
