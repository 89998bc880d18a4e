"""Taking in and writing out a batch, in a process of its own.

Parsing and validating 200,000 rows holds the interpreter's lock for seconds, so on a thread it
would stall every other request. The child reads its job, then any body, from stdin.
"""

import asyncio
import pickle
import sys
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import closing, nullcontext, suppress
from subprocess import PIPE
from typing import TYPE_CHECKING, TypeVar

from redraft import trace_context
from redraft.client.core import Core
from redraft.embedded import embedded_stack
from redraft.errors import RedraftError
from redraft.schemas.teams import as_seen_by
from redraft.service.tables.rows import collect_seldom
from redraft.web.bodies import decode

if TYPE_CHECKING:
    from redraft.web.serving import Serving

T = TypeVar("T")


async def in_child(
    serving: "Serving",
    job: Callable[..., T],
    *arguments: object,
    start: bytes = b"",
    rest: AsyncIterator[bytes] | None = None,
) -> T:
    """What `job(core, *arguments)` returns or raises. A body, if there is one, comes last."""
    # -P keeps the working directory off its path; its own session keeps Ctrl-C from it.
    command, parent = (sys.executable, "-P", "-m", __name__), trace_context.current()
    team = serving.core.team
    order = pickle.dumps((serving.settings, parent, team, job, arguments, bool(rest)))
    async with serving.subprocess_slots:
        child = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        assert child.stdin
        try:
            child.stdin.write(order + start)
            while rest and (piece := await anext(rest, None)) is not None:
                child.stdin.write(piece)
                await child.stdin.drain()
            answer: T | RedraftError = pickle.loads((await child.communicate(b""))[0])
        finally:
            with suppress(ProcessLookupError):
                child.kill()
    if isinstance(answer, RedraftError):
        raise answer
    return as_seen_by(team, answer)


def _work() -> object:
    settings, parent, team, job, arguments, has_body = pickle.load(sys.stdin.buffer)
    trace_context.join(parent)
    collect_seldom()
    body = [decode(sys.stdin.buffer.read())] if has_body else []
    url = settings.redis_url
    stack = nullcontext(url.get_secret_value()) if url else embedded_stack(settings, worker=False)
    with stack as redis_url, closing(Core(redis_url, settings)) as core:
        return job(core.for_team(team), *arguments, *body)


if __name__ == "__main__":
    try:
        outcome = _work()
    except RedraftError as error:
        outcome = error
    except Exception as error:  # with no message, which may quote a user
        traceback.print_tb(error.__traceback__)
        sys.exit(type(error).__name__)
    pickle.dump(outcome, sys.stdout.buffer)
