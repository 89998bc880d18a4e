"""What a full disk or a power cut does to the data directory."""

import errno
import mmap
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redraft.errors import SettingsError

LEAST_FREE_BYTES = 1_000_000


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"{error.strerror}. Set REDRAFT_DATA_DIR to a folder that you can write to."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            problem = "no space is left on its disk. Free some, or set REDRAFT_DATA_DIR to another."
        raise SettingsError(f"Cannot keep runs in {folder}: {problem}") from None


def fault(folder: Path) -> SettingsError | None:
    """Why runs cannot be saved there. It writes, since a quota does not show as a full disk."""
    try:
        with writing_to(folder), tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(LEAST_FREE_BYTES))
    except SettingsError as error:
        return error
    return None


def mend_after_power_cut(folder: Path, say: Callable[[str], None]) -> None:
    """A file's length can reach the disk before its last bytes, which then read as zeros.

    Valkey refuses those, but itself drops a command that is merely unfinished. Call this only
    while no server has the file open.
    """
    for path in folder.glob("appendonlydir/*.incr.aof"):
        if not path.stat().st_size:
            continue
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[-1]:
                continue
            whole_lines = data.rfind(b"\n") + 1
        copy = folder / f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
        try:
            shutil.copy(path, copy)
        except OSError:
            copy.unlink(missing_ok=True)
            raise
        os.truncate(path, whole_lines)
        say(
            "The embedded data ended in zeros, as after a power cut, and was repaired. "
            f"Its last writes may be lost. The damaged file is kept as {copy}."
        )
