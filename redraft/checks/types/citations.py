"""The `citations` check: a report refers to the findings' sources and to nothing else."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from redraft.checks.base import CheckType, Unmet
from redraft.checks.cpu_budget import spend
from redraft.checks.wording import several
from redraft.schemas.checks import CitationsCheck
from redraft.text.addresses import links, trim_url
from redraft.text.references import CODE_SPAN, REFERENCE, SOURCES_HEADING

_LINK = re.compile(r"(?:\[(\d{1,9})\]?)?\]\(<?((?:[^\s()<>\[]|\([^\s()]*+\))++)")
_ENTRY = re.compile(r"(?:[-*+] +)?\**(?:\[\^?(\d{1,9})\]|(\d{1,9})[.)](?= ))\**:?\s*+(.*)")
_NAME = re.compile(r"[^\s<>\"`|()\[\]*]+")


class Citations(CitationsCheck, CheckType):
    needs_findings = True

    def describe(self) -> str:
        return (
            "Cite the numbered sources by their numbers, like [1]. "
            "Use no other number, source or URL."
        )

    def run(self, text: str) -> Unmet | None:
        findings = self._evidence.findings
        faults = list(dict.fromkeys(_faults(text, findings.sources if findings else [])))
        return Unmet(several(faults), len(faults)) if faults else None


def _faults(text: str, sources: list[str]) -> Iterator[str]:
    known, numbered, cited = set(map(_key, sources)), dict(enumerate(sources, 1)), False
    allowed = "[1]" if len(sources) == 1 else f"[1] to [{len(sources)}]"
    unknown = f"is not a source; cite only {allowed}"
    if not sources:
        unknown = "refers to nothing, as there are no sources; remove it"
    for line, in_code, in_list in _lines(text):
        spend()
        prose = "" if in_code else CODE_SPAN.sub("", line)
        targets = [(n, to) for n, to in _LINK.findall(prose) if not to.startswith("#")]
        for url in (addresses := [*links(line), *(to for _, to in targets)]):
            if _key(url) not in known:
                yield f"{url[:200]} is not one of the sources; remove it"
        numbers = [int(n) for run in REFERENCE.findall(prose) for n in re.findall(r"\d+", run)]
        labelled = [(int(n), to) for n, to in targets if n and _key(to) in known]
        if not in_code and (entry := _ENTRY.match(line)) and (in_list or _lists(entry, known)):
            labelled.append((int(entry[1] or entry[2]), entry[3]))
        elif not in_list and (numbers or addresses):
            cited = True
        numbers += (number for number, _ in labelled)
        yield from (f"[{number}] {unknown}" for number in numbers if number not in numbered)
        for number, label in labelled:
            if number in numbered and not _names(label, numbered[number]):
                yield f"[{number}] is listed as something else; it must be {numbered[number]}"
    if sources and not cited:
        yield f"no source is cited; put its number ({allowed}) after each claim"


def _lines(text: str) -> Iterator[tuple[str, bool, bool]]:
    """Each line, with whether it is in a code block, and whether under a heading of sources."""
    in_code = in_list = False
    for line in map(str.strip, text.splitlines()):
        # A fence around the whole report is no reason to skip its references.
        if line.startswith("```") and not text.startswith("```"):
            in_code = not in_code
        elif not in_code and (line.startswith(("#", "**")) or SOURCES_HEADING.fullmatch(line)):
            in_list = bool(SOURCES_HEADING.fullmatch(line) or (in_list and _ENTRY.match(line)))
        yield line, in_code, in_list


def _lists(entry: re.Match[str], known: set[str]) -> bool:
    """Whether a numbered line under no heading says which source its number stands for."""
    last_name = _NAME.findall(entry[3])[-1:] if entry[1] else []
    return any(_key(trim_url(label)) in known for label in (entry[3], *last_name))


def _names(label: str, source: str) -> bool:
    key = _key(source)
    if addresses := links(label):
        return any(_key(url) == key for url in addresses)
    name = key if "://" in source else key.rpartition("/")[2]
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", unquote(label)))


def _key(address: str) -> str:
    """The same page, however it is spelt: scheme, host's case, fragment and last slash aside."""
    address = unquote(address.strip().partition("#")[0])
    scheme, found, rest = address.partition("://")
    if not found and not address.lower().startswith("www."):
        return address.removeprefix("./")
    host, _, path = (rest if found else scheme).partition("/")
    return f"{host.lower().removeprefix('www.')}/{path}".rstrip("/")
