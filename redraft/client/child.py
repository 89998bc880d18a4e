"""Taking in and writing out a batch, in a process of its own, for the HTTP server.

Parsing and validating 200,000 rows holds the interpreter's lock for seconds, so on a thread it
would stall every other request. The child reads its job, then any body, from stdin.
"""

import asyncio
import pickle
import sys
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from subprocess import PIPE
from typing import TypeVar

from redraft import trace_context
from redraft.client import AsyncClient, Client
from redraft.errors import RedraftError
from redraft.schemas.teams import as_seen_by
from redraft.service.admission.parsing import decode
from redraft.service.tables.rows import collect_seldom

T = TypeVar("T")


async def in_child(
    client: AsyncClient,
    job: Callable[..., T],
    batch_id: str | None = None,
    body: AsyncIterator[bytes] | None = None,
) -> T:
    """What `job` returns or raises. It gets that batch, or else the client; then any body."""
    own = client._blocking
    where = own._url, own._settings(), own._team, batch_id
    async with client._child_slots:
        # -P keeps the working directory off its path; its own session keeps Ctrl-C from it.
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        assert child.stdin
        try:
            child.stdin.write(pickle.dumps((*where, trace_context.current(), job, bool(body))))
            while body and (piece := await anext(body, None)) is not None:
                child.stdin.write(piece)
                await child.stdin.drain()
            answer: T | RedraftError = pickle.loads((await child.communicate(b""))[0])
        finally:
            with suppress(ProcessLookupError):
                child.kill()
    if isinstance(answer, RedraftError):
        raise answer
    return as_seen_by(own._team, answer)


def _work() -> object:
    url, settings, team, batch_id, parent, job, has_body = pickle.load(sys.stdin.buffer)
    trace_context.join(parent)
    collect_seldom()
    body = [decode(sys.stdin.buffer.read())] if has_body else []
    with Client(url, settings=settings)._for_team(team) as client:
        return job(client.batch(batch_id) if batch_id else client, *body)


if __name__ == "__main__":
    try:
        outcome = _work()
    except RedraftError as error:
        outcome = error
    except Exception as error:  # with no message, which may quote a user
        traceback.print_tb(error.__traceback__)
        sys.exit(type(error).__name__)
    pickle.dump(outcome, sys.stdout.buffer)
