"""Following one run in the foreground: its progress, what it asks of you, and its result."""

import getpass
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from redraft.cli import render
from redraft.cli.session import Session
from redraft.cli.terminal import activity, emit, emit_edited, emit_json, say
from redraft.client import RunHandle
from redraft.errors import Conflict, InvalidRequest, NotFound, Unavailable, WaitTimeout
from redraft.files.text import read_text
from redraft.schemas.result import DELAYS, Draft, Event, Result, Review, Waiting
from redraft.schemas.state import STEPS

_CHOICES = {
    "approval": {"a": "approve", "e": "edit", "s": "send back", "r": "reject", "l": "later"},
    "tool": {"a": "approve", "s": "send back", "r": "reject", "l": "later"},
}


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
                asked = waiting.wait_id if has_terminal() else None
                if not (asked and ask(run, waiting)):
                    break
        result = run.wait(0 if asked else None)  # someone else may have replied meanwhile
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


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def ask(run: RunHandle, waiting: Waiting) -> bool:
    """False if the person leaves it for later."""
    render.wait(say, waiting)
    draft = waiting.edit or waiting.text
    while True:
        try:
            action, text = _decide(waiting, draft)
            if action == "later":
                return False
            if action == "approve" and text:
                draft = text  # so that an edit which is refused is not lost
            reply = {"wait_id": waiting.wait_id, "action": action, "text": text}
            run.reply({**reply, "by": user_name()})
            return True
        except EOFError:
            say()
            return False
        except Conflict as error:
            say(str(error), "warn")
            return True
        except InvalidRequest as error:
            say(str(error), "bad")


def _decide(waiting: Waiting, draft: str) -> tuple[str, str | None]:
    if waiting.kind == "question":
        return "answer", _line("Your answer (Ctrl-D leaves it for later): ")
    choices = _CHOICES[waiting.kind]
    menu = ", ".join(f"[{key}]{word[1:]}" for key, word in choices.items())
    while True:
        typed = _line(f"{menu}? ").lower()
        match next((word for word in choices.values() if word.startswith(typed)), None):
            case "edit":
                edited = _edited(draft)
                return "approve", None if edited == waiting.text.strip() else edited
            case "send back":
                return "revise", _line("What should change? ")
            case str(action):
                return action, None


def _line(prompt: str) -> str:
    while True:
        print(prompt, end="", file=sys.stderr, flush=True)  # input() would prompt on stdout
        if not (line := sys.stdin.readline()):
            raise EOFError
        if line.strip():
            return line.strip()


def _edited(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draft.txt")
        path.write_text(text + "\n", encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), str(path)], stdout=sys.stderr, check=True)
        except (OSError, ValueError, subprocess.CalledProcessError):
            raise InvalidRequest(
                f"The editor {editor!r} failed, so nothing was approved. Set EDITOR to choose one."
            ) from None
        return read_text(path).strip()
