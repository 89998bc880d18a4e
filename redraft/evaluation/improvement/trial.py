"""Which texts the rules may learn from, and how the old and new judges do on the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from math import hypot, sqrt

from redraft.errors import InvalidRequest
from redraft.evaluation.calibration.labelled import Labelled, judge_texts
from redraft.evaluation.calibration.report import Agreement, agreement
from redraft.evaluation.figures import Paired, difference
from redraft.evaluation.improvement.rules import Case
from redraft.evaluation.runner import Runner
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.service.admission.parsing import short_hash
from redraft.service.projection import student


class Trial(Made):
    old: Agreement
    new: Agreement
    difference: Paired | None
    """In balanced accuracy. Null if no good text, or no bad one, got both verdicts."""
    better: bool
    """The whole of that interval is above zero."""


def split(texts: Sequence[Labelled], most: int) -> tuple[list[Case], list[Labelled]]:
    """Cases to learn from, and the texts of others to test on, where each edit is a good text."""
    grouped = defaultdict(list)
    for text in texts:
        grouped[short_hash(text.group)].append(text)
    cases: list[Case] = [grouped[group] for group in sorted(grouped)]
    cases = cases[: 1 + sum(size < most for size in accumulate(map(len, cases)))]
    # Dealt in turn, kind by kind, so that both halves get their share of each.
    cases.sort(key=lambda case: sorted({text.good for text in _to_judge(case)}))
    learn, test = cases[::2], [text for case in cases[1::2] for text in _to_judge(case)]
    faulted = sum(not all(text.good for text in case) for case in learn)
    if faulted < 2 or len(cases) < 4 or len({text.good for text in test}) < 2:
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


def try_out(runner: Runner, old: Recipe, new: Recipe, texts: Sequence[Labelled]) -> Trial:
    pairs = zip(judge_texts(runner, old, texts), judge_texts(runner, new, texts), strict=True)
    rows = [
        (before.text, before.passed, after.passed)
        for before, after in pairs
        if before.passed is not None and after.passed is not None
    ]
    gap = gain([(t.group, t.good, (now == t.good) - (was == t.good)) for t, was, now in rows])
    return Trial(
        old=agreement([(text.good, was) for text, was, _ in rows]),
        new=agreement([(text.good, now) for text, _, now in rows]),
        difference=gap,
        better=gap is not None and gap.interval[0] > 0,
    )


def gain(leads: Sequence[tuple[str, bool, int]]) -> Paired | None:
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
    errors = defaultdict[str, float](float)
    for case, good, lead in leads:
        errors[case] += (lead - kinds[good].value) / (2 * sizes[good])
    freedom = max(1, len(errors) - 1)
    by_case = student(freedom) * hypot(*errors.values()) * sqrt(len(errors) / freedom)
    low, high = min(centre - plain, value - by_case), max(centre + plain, value + by_case)
    won, lost = (tally[True, lead] + tally[False, lead] for lead in (1, -1))
    interval = round(max(-1, low), 4), round(min(1, high), 4)
    return Paired(value=value, interval=interval, won=won, lost=lost)
