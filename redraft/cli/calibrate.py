"""`redraft calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from redraft.cli.measuring import TrialOption, runner_for
from redraft.cli.options import JsonOption, ModelOption, choose_recipe
from redraft.cli.session import notice, open_session
from redraft.cli.terminal import count, emit, emit_json, money, say, shorten, table
from redraft.errors import InvalidRequest
from redraft.evaluation.calibration import labelled
from redraft.evaluation.calibration.report import (
    ENOUGH,
    Agreement,
    CalibrationReport,
    JudgeReport,
    judge_texts,
    summarise,
)
from redraft.evaluation.figures import Interval
from redraft.evaluation.judge import as_judge

_ERRORS_SHOWN = 3


def calibrate(
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="Whose judges to measure.")],
    file: Annotated[
        Path | None, typer.Argument(help="A table of texts, their labels and their inputs.")
    ] = None,
    draft_column: Annotated[str, typer.Option(metavar="C", help="Holds the text.")] = "draft",
    label_column: Annotated[
        str, typer.Option(metavar="C", help="Holds true/false, yes/no, accept/reject or 1/0.")
    ] = "label",
    from_reviews: Annotated[
        bool, typer.Option("--from-reviews", help="Use people's decisions on the recipe's runs.")
    ] = False,
    model: ModelOption = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="E", help="The file's encoding, such as cp1250.")
    ] = None,
    trial: TrialOption = 1,
    as_json: JsonOption = False,
) -> None:
    """Measure a recipe's checks and critics against texts that people have judged."""
    if from_reviews == (file is not None):
        raise InvalidRequest(
            "Give either a FILE of labelled texts or --from-reviews, but not both."
        )
    choice = choose_recipe(recipe)
    with open_session() as session:
        chosen = session.recipe(choice)
        if file is None:
            texts = labelled.from_reviews(session.client, chosen)
            if chosen.approval and chosen.approval.when != "always":
                notice(
                    f"With `approval.when: {chosen.approval.when}`, people saw only texts that the "
                    "judges had picked, which skews these figures. `always` gives a fairer sample."
                )
        else:
            texts = labelled.read_labelled(
                file, chosen, draft_column, label_column, encoding, notice
            )
        if chosen.compose:
            notice(
                "Only the checks under `compose` judge the final text, so only they are measured."
            )
        runner = runner_for(session, [as_judge(chosen)], model, trial)
        good = sum(text.good for text in texts)
        say(f"Judging {good:,} good and {count(len(texts) - good, 'bad text')} by {chosen.name}.")
        report = summarise(chosen, judge_texts(runner, chosen, texts))
    if as_json:
        emit_json(report)
    else:
        emit(_in_words(report))
    if report.errors:
        notice(
            f"{count(len(report.errors), 'run')} gave no verdict. The same command retries them."
        )
        for error in report.errors[:_ERRORS_SHOWN]:
            say(error, "warn", indent="  ")
        raise typer.Exit(1)


def _in_words(report: CalibrationReport) -> str:
    rows = [*report.judges.items(), ("overall", report.overall)]
    head = ["", "good passed", "bad caught", "approvals wrong", "balanced accuracy"]
    parts = [
        table([head, *([name, *_figures(judge)] for name, judge in rows)]),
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
    parts.append(
        f"{count(report.usage.model_calls, 'model call')}, {money(report.usage.cost_usd)}."
    )
    return "\n\n".join(filter(None, parts))


def _figures(judge: Agreement) -> list[str]:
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
