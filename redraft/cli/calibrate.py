"""`redraft calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from redraft.cli.measuring import TRIAL, runner_for, spent
from redraft.cli.options import JSON, MODEL, choose_recipe, flag, option
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit, emit_json, say, shorten, table
from redraft.errors import InvalidRequest
from redraft.evaluation.calibration import labelled
from redraft.evaluation.calibration.report import ENOUGH, Agreement, JudgeReport, Report, measure
from redraft.evaluation.calibration.tuning import Holding
from redraft.evaluation.figures import Interval
from redraft.evaluation.judge import as_judge
from redraft.schemas.recipe import Recipe

DRAFT_COLUMN = option("C", "Holds the text.", "draft")
LABEL_COLUMN = option("C", "Holds true/false, yes/no, accept/reject or 1/0.", "label")
FROM_REVIEWS = flag("--from-reviews", "Use people's decisions on the recipe's runs.")
ENCODING = option("E", "The file's, such as cp1250.")

HEAD = ["", "good passed", "bad caught", "approvals wrong", "balanced accuracy"]
_ERRORS_SHOWN = 3


def calibrate(
    file: Annotated[Path | None, Argument(help="A table of texts, labels and inputs.")] = None,
    recipe: str = option("NAME|FILE", "Whose judges to measure.", ...),
    draft_column: str = DRAFT_COLUMN,
    label_column: str = LABEL_COLUMN,
    from_reviews: bool = FROM_REVIEWS,
    max_wrong: float | None = option("SHARE", "Find a bar that holds this, such as 0.05."),
    model: str | None = MODEL,
    encoding: str | None = ENCODING,
    trial: int = TRIAL,
    as_json: bool = JSON,
) -> None:
    """Measure a recipe's checks and critics against texts that people have judged."""
    if max_wrong is not None and not 0 < max_wrong < 1:
        raise InvalidRequest(f"--max-wrong {max_wrong:g}: give a share between 0 and 1, as 0.05.")
    choice = choose_recipe(recipe)
    with open_session() as session:
        chosen = session.recipe(choice)
        layout = draft_column, label_column, encoding
        texts = texts_of(session, chosen, file, from_reviews, layout)
        labelled.require_measurable(texts, chosen)
        if from_reviews and chosen.approval and chosen.approval.when != "always":
            notice(
                f"With `approval.when: {chosen.approval.when}`, people saw only texts that the "
                "judges had picked, which skews these figures. `always` gives a fairer sample."
            )
        if chosen.compose:
            notice(
                "Only the checks under `compose` judge the final text, so only they are measured."
            )
        runner = runner_for(session, [as_judge(chosen)], model, trial)
        good = sum(text.good for text in texts)
        say(f"Judging {good:,} good and {count(len(texts) - good, 'bad text')} by {chosen.name}.")
        report = measure(runner, chosen, texts, max_wrong)
    if as_json:
        emit_json(report)
    else:
        emit(_in_words(report))
        if report.max_wrong:
            emit(f"\n{_holding_in_words(report.max_wrong)}", wrap=True)
    exit_on(report.errors)


def texts_of(
    session: Session, recipe: Recipe, file: Path | None, from_reviews: bool, layout: labelled.Layout
) -> list[labelled.Labelled]:
    if from_reviews == (file is not None):
        raise InvalidRequest("Give either a FILE of texts or --from-reviews, but not both.")
    if file is None:
        return labelled.from_reviews(session.client, recipe)
    return labelled.read_labelled(file, recipe, layout, notice)


def exit_on(errors: list[str]) -> None:
    if errors:
        notice(f"{count(len(errors), 'run')} gave no verdict. The same command retries them.")
        for error in errors[:_ERRORS_SHOWN]:
            say(error, "warn", indent="  ")
        raise Exit(1)


def _holding_in_words(held: Holding) -> str:
    limit = f"the limit of {held.max_wrong * 100:g}%"
    setting = f"`bar: {held.bar}`" if held.bar else "The recipe"
    found = (
        f"{setting} passed {held.passed:,} of {count(held.tested, 'text')}"
        f"{' that had no say in its choice' if held.bar else ''}, and {held.wrong:,} of those were "
        f"bad: at most {held.wrong_at_most:.1%}, with 95% confidence."
    )
    if held.to_people is not None:
        return f"{found} It holds {limit}, and {held.to_people:.0%} of texts would go to people."
    more = " More labels may show that one does." * (held.wrong < held.max_wrong * held.passed)
    return f"No bar is shown to hold {limit}, so people would read every text. {found}{more}"


def _in_words(report: Report) -> str:
    rows = [*report.judges.items(), ("overall", report.overall)]
    parts = [
        table([HEAD, *([name, *figures(judge)] for name, judge in rows)]),
        "In brackets are 95% intervals. A coin has a balanced accuracy of 50%.",
    ]
    notes = [note for name, judge in rows for note in _notes(name, judge)]
    if report.overall.too_few:
        notes.append(
            f"The sample is too small to rely on: label at least {ENOUGH} good texts and {ENOUGH} "
            "bad ones, and 100 of each to compare settings."
        )
    parts.append("\n".join(notes))
    for good, title in ((False, "Bad, but passed:"), (True, "Good, but failed:")):
        lines = []
        for each in report.overall.disagreements:
            if each.good == good:
                said = [shorten(words, 100) for words in (each.draft, each.feedback) if words]
                lines += [f"  {each.place}", *(f"    {words}" for words in said)]
        parts.append("\n".join([title, *lines]) if lines else "")
    return "\n\n".join(filter(None, [*parts, spent(report.usage)]))


def figures(judge: Agreement) -> list[str]:
    missed = judge.bad_total - judge.bad_caught
    return [
        _share(judge.good_passed, judge.good_total, judge.good_interval),
        _share(judge.bad_caught, judge.bad_total, judge.bad_interval),
        _share(missed, missed + judge.good_passed, judge.wrong_approvals_interval),
        _rate(judge.balanced_accuracy, judge.balanced_interval),
    ]


def _share(part: int, whole: int, interval: Interval | None) -> str:
    return f"{part}/{whole} {_rate(part / whole, interval)}" if whole else "-"


def _rate(rate: float | None, interval: Interval | None) -> str:
    if rate is None or interval is None:
        return "-"
    return f"{rate:.0%} ({interval[0] * 100:.0f}-{interval[1] * 100:.0f})"


def _notes(name: str, judge: JudgeReport) -> list[str]:
    notes = []
    if judge.no_verdict:
        notes.append(f"no verdict on {count(judge.no_verdict, 'text')}, left out of its figures")
    if judge.balanced_accuracy is not None and not judge.better_than_a_coin:
        sure = judge.balanced_accuracy <= 0.5
        notes.append(f"{'' if sure else 'for all that this sample shows, '}no better than a coin")
    if tuned := judge.suggestion:
        unseen, setting = tuned.cross_validated, f"{tuned.setting}: {tuned.value:g}"
        score = f"{_rate(unseen.balanced_accuracy, unseen.balanced_interval)} in cross-validation"
        if tuned.improves:
            notes.append(f"try `{setting}`, which scores {score}")
        else:
            notes.append(f"keep its {tuned.setting}; tuning it (to {tuned.value:g}) scores {score}")
    return [f"{name}: {note}." for note in notes]
