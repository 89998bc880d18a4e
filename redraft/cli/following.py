"""Following one run in the foreground: its progress, its waits, Ctrl-C, and its result."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    *,
    as_json: bool,
    after: int = 0,
    start: Callable[[], None] = lambda: None,
) -> Result:
    """Until it ends, or waits for a person who is not at the terminal.

    `start` submits it, so that there is no moment at which Ctrl-C would leave it running.
    """
    follower = _Follower(session, run, as_json, after)
    try:
        with _hang_up_interrupts():
            start()
            result = follower.to_rest()
    except KeyboardInterrupt as interrupt:
        try:
            result = run.cancel()
        except NotFound:
            raise interrupt from None
    activity(None)
    report(session, result, as_json=as_json, asked=follower.asked)
    return result


def report(session: Session, result: Result, *, as_json: bool, asked: str | None = None) -> None:
    """`asked` is the id of a wait that is on the screen already."""
    if as_json:
        emit_json(result)
        return
    if result.waiting and result.waiting.wait_id != asked:
        render.wait(say, result.waiting)
    elif result.output is not None and result.ended:
        say()
        say("Result", "bold")
        if original := session.client.get(result.run_id).original:
            emit_edited(result.output, original)
        else:
            emit(result.output)
    say()
    render.ending(say, result)
    if result.waiting and not result.ended:
        render.how_to_reply(say, result.run_id, result.waiting, session.source_option)
    elif result.waiting:
        say("Run it again with the answer in the task, or at a terminal, where it can ask you.")
    say(f"History: redraft show {result.run_id}", "dim", wrap=False)


@contextmanager
def _hang_up_interrupts() -> Iterator[None]:
    """A closed terminal or a `kill` cancels too, or a later worker would spend on the run."""
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


class _Follower:
    def __init__(self, session: Session, run: RunHandle, quiet: bool, after: int) -> None:
        self._session, self._run, self._quiet, self._after = session, run, quiet, after
        self._doing = "Starting"
        self._draft: Draft | None = None
        self._explained: set[str] = set()
        self.asked: str | None = None

    def to_rest(self) -> Result:
        while True:
            event = self._next_rest()
            if event.type == "run.ended":
                return self._run.result()
            result = self._run.wait(0)
            # Someone else may have replied already.
            if result.waiting and result.waiting.wait_id == event.data["wait_id"]:
                activity(None)
                if not asking.has_terminal():
                    return result
                self.asked = result.waiting.wait_id
                if not asking.ask(self._run, result.waiting):
                    return self._run.wait(0)

    def _next_rest(self) -> Event:
        while True:
            try:
                for event in self._run.events(self._after, timeout=1):
                    self._after = event.id
                    self._show(event)
                    if event.type in ("run.ended", "run.waiting"):
                        return event
            except WaitTimeout:
                pass
            except Unavailable:
                time.sleep(1)
            self._session.check()
            self._show_activity()

    def _show_activity(self) -> None:
        if self._quiet:
            return
        try:
            delayed = self._session.store.views.result(self._run.id).delayed
        except Unavailable:
            activity("Waiting for Redis to come back")
            return
        if delayed and delayed.cause not in self._explained:
            self._explained.add(delayed.cause)
            say(render.delay(delayed), "dim")
        activity(DELAYS[delayed.cause] if delayed else self._doing)

    def _show(self, event: Event) -> None:
        data = event.data
        if self._quiet:
            return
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
                self._draft = made = Draft(iteration=event.iteration, **data)
                render.text_block(say, f"Composed text {data['number']}", made.text, made.reviews)
            case "draft.reviewed" | "text.reviewed" if self._draft:
                render.review(say, Review.model_validate(data["review"]), text=self._draft.text)
            case "tool.called":
                say(f"Tool {data['name']}: {data['status']}", "dim")
            case "run.replied":
                self._doing = "Going on"
        activity(self._doing)
