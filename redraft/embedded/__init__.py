"""A Valkey server and a worker that start by themselves when there is no REDRAFT_REDIS_URL.

Every command that uses one data directory shares one server, which stops after the last of them.
One command at a time owns the worker. Both are held by file locks, which the kernel releases
however a command ends.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from redraft.embedded.stack import Stack
from redraft.embedded.worker_model import lacking
from redraft.errors import to_stderr
from redraft.settings import Settings

__all__ = ["Stack", "embedded_stack"]


@contextmanager
def embedded_stack(settings: Settings, worker: bool = True) -> Iterator[str]:
    """Start or join the stack, and yield its Redis URL. Notices go to stderr."""
    with closing(Stack(settings)) as stack:
        if worker and (owner := stack.work(settings)):
            catalog = stack.store.fleet.catalog()
            if catalog and (lacks := lacking(settings, catalog)):
                to_stderr(f"{owner}, and {'; '.join(lacks)}. That holds until that command ends.")
        yield stack.url
