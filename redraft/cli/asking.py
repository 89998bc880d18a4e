"""Putting a waiting run's question, draft or tool call to the person at the terminal."""

import getpass
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from redraft.cli import render
from redraft.cli.terminal import say
from redraft.client import RunHandle
from redraft.errors import Conflict, InvalidRequest
from redraft.files.text import read_text
from redraft.schemas.result import Waiting

_CHOICES = {
    "approval": {"a": "approve", "e": "edit", "s": "send back", "r": "reject", "l": "later"},
    "tool": {"a": "approve", "s": "send back", "r": "reject", "l": "later"},
}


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
        line = sys.stdin.readline()
        if not line:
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
