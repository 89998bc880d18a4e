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
        return _check(text, findings.sources if findings else [])


def _check(text: str, sources: list[str]) -> Unmet | None:
    known = {_key(source) for source in sources}
    faults: list[str] = []
    cited = False
    for line, in_code, in_list in _lines(text):
        spend()
        addresses = links(line)
        prose = "" if in_code else CODE_SPAN.sub("", line)
        targets = [(n, to) for n, to in _LINK.findall(prose) if not to.startswith("#")]
        addresses += [to for _, to in targets]
        faults += [
            f"{url[:200]} is not one of the sources; remove it"
            for url in addresses
            if _key(url) not in known
        ]
        numbers = [int(n) for run in REFERENCE.findall(prose) for n in re.findall(r"\d+", run)]
        labelled = [(int(n), to) for n, to in targets if n and _key(to) in known]
        entry = None if in_code else _list_entry(line, in_list, known)
        if entry:
            labelled.append(entry)
        elif not in_list and (numbers or addresses):
            cited = True
        for number in [*numbers, *(n for n, _ in labelled)]:
            if not 1 <= number <= len(sources):
                faults.append(_no_such_source(number, len(sources)))
        for number, label in labelled:
            if 1 <= number <= len(sources) and not _names(label, sources[number - 1]):
                faults.append(
                    f"[{number}] is listed as something else; it must be {sources[number - 1]}"
                )
    if sources and not cited:
        faults.append(
            f"no source is cited; put its number ({_numbers(len(sources))}) after each claim"
        )
    faults = list(dict.fromkeys(faults))
    return Unmet(several(faults), len(faults)) if faults else None


def _no_such_source(number: int, sources: int) -> str:
    if not sources:
        return f"[{number}] refers to nothing, as there are no sources; remove it"
    return f"[{number}] is not a source; cite only {_numbers(sources)}"


def _numbers(sources: int) -> str:
    return "[1]" if sources == 1 else f"[1] to [{sources}]"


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


def _list_entry(line: str, in_list: bool, known: set[str]) -> tuple[int, str] | None:
    """The number and label of a line that says which source a number stands for."""
    entry = _ENTRY.match(line)
    if not entry:
        return None
    names = _NAME.findall(entry[3])
    is_source = bool(entry[1] and names and _key(trim_url(names[-1])) in known)
    if in_list or is_source or _key(trim_url(entry[3])) in known:
        return int(entry[1] or entry[2]), entry[3]
    return None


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
