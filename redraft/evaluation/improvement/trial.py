"""Which texts the rules may learn from, and how the old and new judges do on the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from math import hypot, sqrt

from redraft.errors import InvalidRequest
from redraft.evaluation.calibration.labelled import Labelled, groups_of
from redraft.evaluation.calibration.report import Agreement, agreement
from redraft.evaluation.figures import Paired, added, difference
from redraft.evaluation.improvement.rules import Case
from redraft.evaluation.judge import Judge, Verdicts
from redraft.evaluation.runner import Marks, Runner
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Usage
from redraft.service.admission.parsing import short_hash
from redraft.service.projection import student


class Trial(Made):
    old: Agreement
    new: Agreement
    difference: Paired | None
    """In balanced accuracy. Null if no good text, or no bad one, got both verdicts."""
    better: bool
    """The whole of that interval is above zero."""
    usage: Usage
    errors: list[str]


def split(texts: Sequence[Labelled], recipe: Recipe, most: int) -> tuple[list[Case], list[Case]]:
    """Cases to learn from, and cases to test on, in which each edit is a good text of its own."""
    grouped = defaultdict(list)
    for text, group in zip(texts, groups_of(texts, recipe), strict=True):
        grouped[short_hash(group)].append(text)
    cases: list[Case] = [grouped[group] for group in sorted(grouped)]
    cases = cases[: 1 + sum(size < most for size in accumulate(map(len, cases)))]
    # Dealt in turn, kind by kind, so that both halves get their share of each.
    cases.sort(key=lambda case: sorted({text.good for text in _to_judge(case)}))
    learn, test = cases[::2], list(map(_to_judge, cases[1::2]))
    faulted = sum(not all(text.good for text in case) for case in learn)
    if faulted < 2 or len(test) < 2 or len({text.good for case in test for text in case}) < 2:
        raise InvalidRequest(
            f"There is too little to learn from and to test on: {len(texts):,} texts, of "
            f"{len(grouped):,} requests or groups. It takes at least four with a text that was "
            "edited or not accepted, and two with one that was edited or approved; 40 is a start."
        )
    return learn, test


def _to_judge(case: Case) -> Case:
    """A draft counts once, however many editors objected to it."""
    edits = [text._replace(draft=text.edit, good=True) for text in case if text.edit]
    return list({(text.draft, text.good): text for text in (*case, *edits)}.values())


def try_out(runner: Runner, old: Recipe, new: Recipe, cases: Sequence[Case]) -> Trial:
    judges = Judge(runner, old), Judge(runner, new)
    texts = [(number, text) for number, case in enumerate(cases) for text in case]

    def both(text: Labelled) -> tuple[bool, list[Verdicts]]:
        return text.good, [judge.verdicts(text.as_task(old)) for judge in judges]

    def marks(done: tuple[bool, list[Verdicts]]) -> Marks:
        return {"old": done[1][0].passed is done[0], "new": done[1][1].passed is done[0]}

    done = runner.each(both, [text for _, text in texts], "agreed with the editors", marks)
    rows = [
        (case, good, before.passed, after.passed)
        for (case, _), (good, (before, after)) in zip(texts, done, strict=True)
        if before.passed is not None and after.passed is not None
    ]
    gap = gain(
        [(case, good, (after == good) - (before == good)) for case, good, before, after in rows]
    )
    found = [verdicts for _, pair in done for verdicts in pair]
    return Trial(
        old=agreement([(good, before) for _, good, before, _ in rows]),
        new=agreement([(good, after) for _, good, _, after in rows]),
        difference=gap,
        better=gap is not None and gap.interval[0] > 0,
        usage=added({run: used for each in found for run, used in each.usage.items()}.values()),
        errors=[error for each in found for error in each.errors],
    )


def gain(leads: Sequence[tuple[int, bool, int]]) -> Paired | None:
    """In balanced accuracy, from each text's case, whether it is good, and 1, 0 or -1 as it was
    won or lost.

    The texts of one case stand or fall together, so the interval is the wider of two: the paired
    one that takes them as independent, and Student's over the cases.
    """
    tally, sizes = Counter(lead[1:] for lead in leads), Counter(good for _, good, _ in leads)
    if len(sizes) < 2:
        return None
    kinds = {good: difference(tally[good, 1], tally[good, -1], sizes[good]) for good in sizes}
    value = (kinds[True].value + kinds[False].value) / 2
    centre = sum(sum(kind.interval) for kind in kinds.values()) / 4
    plain = hypot(*(kind.interval[1] - kind.interval[0] for kind in kinds.values())) / 4
    errors = defaultdict[int, float](float)
    for case, good, lead in leads:
        errors[case] += (lead - kinds[good].value) / (2 * sizes[good])
    freedom = max(1, len(errors) - 1)
    by_case = student(freedom) * hypot(*errors.values()) * sqrt(len(errors) / freedom)
    low, high = min(centre - plain, value - by_case), max(centre + plain, value + by_case)
    won, lost = (tally[True, lead] + tally[False, lead] for lead in (1, -1))
    interval = round(max(-1, low), 4), round(min(1, high), 4)
    return Paired(value=value, interval=interval, won=won, lost=lost)
