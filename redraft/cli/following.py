"""Following one run in the foreground: its progress, its waits, Ctrl-C, and its result."""

import signal
import time
from collections.abc import Callable, Iterator

from redraft.cli import asking, render
from redraft.cli.session import Session
from redraft.cli.terminal import activity, emit, emit_edited, emit_json, say
from redraft.client import RunHandle
from redraft.errors import NotFound, Unavailable, WaitTimeout
from redraft.schemas.events import Event
from redraft.schemas.result import DELAYS, Draft, Result, Review
from redraft.schemas.state import STEPS


def follow(
    session: Session,
    run: RunHandle,
    as_json: bool,
    after: int = 0,
    start: Callable[[], None] = lambda: None,
) -> Result:
    """Until it ends, or waits for a person who is not at the terminal.

    `start` submits it, so that there is no moment at which Ctrl-C would leave it running.
    """
    # A closed terminal or a `kill` cancels too, or a later worker would spend on the run.
    for number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    progress, asked = _Progress(run), None
    try:
        start()
        for event in _events(session, run, after):
            if not as_json:
                progress.show(event)
            waiting = run.wait(0).waiting if event and event.type == "run.waiting" else None
            # Someone else may have replied already.
            if event and waiting and waiting.wait_id == event.data["wait_id"]:
                activity(None)
                asked = waiting.wait_id if asking.has_terminal() else None
                if not (asked and asking.ask(run, waiting)):
                    break
        result = run.wait()
    except KeyboardInterrupt as interrupt:
        try:
            result = run.cancel()
        except NotFound:
            raise interrupt from None
    activity(None)
    report(session, result, as_json, asked)
    return result


def report(session: Session, result: Result, as_json: bool, asked: str | None = None) -> None:
    """`asked` is the id of a wait that is on the screen already."""
    if as_json:
        emit_json(result)
        return
    if result.waiting and result.waiting.wait_id != asked:
        render.wait(say, result.waiting)
    elif result.output is not None and result.ended:
        say("\nResult", "bold")
        if original := session.client.get(result.run_id).original:
            emit_edited(result.output, original)
        else:
            emit(result.output)
    say()
    render.ending(say, result, session.source_option)
    if result.waiting and result.ended:
        say("Run it again with the answer in the task, or at a terminal, where it can ask you.")
    say(f"History: redraft show {result.run_id}", "dim", wrap=False)


def _events(session: Session, run: RunHandle, after: int) -> Iterator[Event | None]:
    """Up to the last, with a None each second."""
    while True:
        try:
            for event in run.events(after, timeout=1):
                after = event.id
                yield event
            return
        except WaitTimeout:
            pass
        except Unavailable:
            time.sleep(1)
        session.check()
        yield None


class _Progress:
    def __init__(self, run: RunHandle) -> None:
        self._run, self._doing = run, "Starting"
        self._draft: Draft | None = None
        self._explained: set[str] = set()

    def show(self, event: Event | None) -> None:
        if event:
            self._tell(event)
        activity(self._doing if event else self._delay() or self._doing)

    def _delay(self) -> str | None:
        try:
            delayed = self._run.wait(0).delayed
        except Unavailable:
            return "Waiting for Redis to come back"
        if delayed and delayed.cause not in self._explained:
            self._explained.add(delayed.cause)
            say(render.delay(delayed), "dim")
        return DELAYS[delayed.cause] if delayed else None

    def _tell(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "step.started" if data["step"] in STEPS:
                self._doing = STEPS[data["step"]].doing.format(iteration=event.iteration, **data)
            case "step.failed":
                again = " Trying again." if data["retry"] else ""
                what = data.get("critic") or data.get("tool") or data["step"]
                say(f"! {what}: {data['cause'].rstrip('.')}.{again}", "warn", indent="  ")
            case "plan.made" if data["subqueries"]:
                render.text_block(say, "Plan", "\n".join(f"- {q}" for q in data["subqueries"]))
            case "draft.made":
                before, self._draft = self._draft, Draft(iteration=event.iteration, **data)
                render.draft(say, self._draft, before)
            case "text.composed":
                self._draft = Draft(iteration=event.iteration, **data)
                render.draft(say, self._draft, title=f"Composed text {data['number']}")
            case "draft.reviewed" | "text.reviewed" if self._draft:
                render.review(say, Review.model_validate(data["review"]), text=self._draft.text)
            case "tool.called":
                say(f"Tool {data['name']}: {data['status']}", "dim")
            case "run.replied":
                self._doing = "Going on"
