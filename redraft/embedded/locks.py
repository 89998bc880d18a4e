"""File locks that can be shared, tested without being kept, and handed to a child process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform != "win32":  # there the stack refuses to start, with a message
    import fcntl


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd: int | None = None

    def take(self, *, shared: bool = False, wait: bool = False) -> bool:
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        try:
            fcntl.flock(fd, mode)
        except BaseException as error:
            os.close(fd)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self.fd = fd
        return True

    def release(self) -> None:
        """For forked copies of this process too."""
        with self.handing_over() as fd:
            if fd is not None:
                fcntl.flock(fd, fcntl.LOCK_UN)

    @contextmanager
    def handing_over(self) -> Iterator[int | None]:
        """Its descriptor, for a child to inherit. The lock is then the child's alone."""
        fd, self.fd = self.fd, None
        try:
            yield fd
        finally:
            if fd is not None:
                os.close(fd)

    def is_free(self, *, shared: bool = False) -> bool:
        probe = Lock(self.path)
        free = probe.take(shared=shared)
        probe.release()
        return free
