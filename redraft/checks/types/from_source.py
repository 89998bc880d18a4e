"""The `from_source` check: no value that the writer was not given."""

from redraft.checks.base import CheckType, Unmet
from redraft.checks.wording import listed, quoted
from redraft.schemas.checks import FromSourceCheck, ValueKind
from redraft.text.values import CONTACTS, not_in_source

_NOUNS = {"urls": "link", "emails": "e-mail address", "phones": "phone number"}


class FromSource(FromSourceCheck, CheckType):
    templated = ("source",)

    @property
    def _kinds(self) -> list[ValueKind]:
        return self.kinds or ["numbers", *CONTACTS]

    def describe(self) -> str:
        nouns = listed([_NOUNS.get(kind, kind.removesuffix("s")) for kind in self._kinds], "or")
        return f"Use no {nouns} that you were not given."

    def run(self, text: str) -> Unmet | None:
        source = self.source
        if source is None:
            # A recipe's own numbers, such as a limit on words, are no facts. Its addresses are.
            contacts = not_in_source(self._evidence.instructions, "", CONTACTS)
            source = "\n".join([self._evidence.source(), *(each.text for each in contacts)])
        invented = not_in_source(text, source, self._kinds)
        if not invented:
            return None
        values = list(dict.fromkeys(each.text[:200] for each in invented))
        verb, them = ("is", "it") if len(values) == 1 else ("are", "them")
        return Unmet(
            f"{quoted(values[:10], 'and')} {verb} not in what you were given; leave {them} out",
            len(values),
            [each.span for each in invented],
        )
