"""Reading an attachment: from a path, and for its type and its text."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from redraft.errors import InvalidRequest, TooLarge
from redraft.files import opening
from redraft.files.text import read_bytes
from redraft.schemas.attachments import MAX_ATTACHMENT_BYTES, Attached, Attachment
from redraft.unicode import whole

_TYPES_REMEMBERED = 100_000

_at_once = threading.Semaphore(2)  # so that one heavy file holds up no other
_idle: list[subprocess.Popen[bytes]] = []
_types: dict[str, str] = {}


def from_path(path: Path, name: str | None = None) -> Attachment:
    data = read_bytes(path.expanduser(), MAX_ATTACHMENT_BYTES)
    # A file's name can hold what a request's text cannot.
    shown = " ".join(whole(name or path.name).splitlines())
    return Attachment(name=shown[-500:], data=data)


def inspect(file: Attachment) -> Attached:
    """Raises InvalidRequest unless it is a whole file of a type that models read."""
    if (media_type := _types.get(file.sha256)) is None:
        if len(_types) >= _TYPES_REMEMBERED:
            _types.clear()
        media_type = _types[file.sha256] = _opened(file)[0]
    return Attached(name=file.name, media_type=media_type, size=len(file.data), sha256=file.sha256)


def text_of(file: Attachment) -> str:
    """Empty for an image, or a PDF that is only a scan."""
    return _opened(file)[1] if inspect(file).kind == "pdf" else ""


def _opened(file: Attachment) -> tuple[str, str]:
    """Its media type and text, from a process that is kept for the next file if it survives."""
    with _at_once:
        child = _opener()
        assert child.stdin and child.stdout
        try:
            pickle.dump((file.name, file.data), child.stdin)
            child.stdin.flush()
            answer: tuple[str, str] | InvalidRequest = pickle.load(child.stdout)
        except BaseException as error:
            _end(child)
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            raise TooLarge(
                f"{file.name!r} is too heavy to open within {opening.MAX_SECONDS} seconds and "
                "bounded memory, the limit. Export it again more simply, or attach only a part."
            ) from None
        _idle.append(child)
    if isinstance(answer, InvalidRequest):
        raise answer
    return answer


def _opener() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _end(child)
        return child
    return subprocess.Popen(
        [sys.executable, "-P", "-m", opening.__name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a decoder may quote the file
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    )


def _end(*children: subprocess.Popen[bytes]) -> None:
    for child in children:
        with suppress(OSError), child:  # closes the pipes and reaps it
            child.kill()


atexit.register(lambda: _end(*_idle))
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)
