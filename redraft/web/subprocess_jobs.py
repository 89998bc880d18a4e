"""Taking in and writing out a batch, in a process of its own.

Parsing and validating 200,000 rows holds the interpreter's lock for seconds, so on a thread it
would stall every other request. The child reads its job, then any body, from stdin.
"""

import asyncio
import json
import os
import pickle
import sys
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from redraft import errors, trace_context
from redraft.client.core import Core
from redraft.embedded import embedded_stack
from redraft.web.bodies import decode

if TYPE_CHECKING:
    from redraft.web.serving import Serving

_RELAYED = (errors.TooLarge, errors.InvalidRequest, errors.Conflict, errors.NotFound)


async def in_child(
    serving: "Serving",
    job: Callable[..., object],
    *arguments: object,
    start: bytes = b"",
    rest: AsyncIterator[bytes] | None = None,
) -> Any:
    """What `job(core, *arguments)` returns, as JSON. A body, if there is one, comes last."""
    pickled = pickle.dumps((serving.settings, job, arguments, rest is not None))
    async with serving.subprocess_slots:
        return await _run(pickled + start, rest)


async def _run(start: bytes, rest: AsyncIterator[bytes] | None) -> Any:
    pipe = asyncio.subprocess.PIPE
    # -P keeps the working directory off its path; its own session keeps Ctrl-C from it.
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        __name__,
        stdin=pipe,
        stdout=pipe,
        start_new_session=True,
        env=os.environ | {"TRACEPARENT": trace_context.current() or ""},
    )
    assert child.stdin and child.stdout
    try:
        child.stdin.write(start)
        while rest and (piece := await anext(rest, None)) is not None:
            child.stdin.write(piece)
            await child.stdin.drain()
        child.stdin.close()
        answer = await child.stdout.read()
        await child.wait()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    raised, value = json.loads(answer)
    if raised:
        raise getattr(errors, raised)(value)
    return value


def _work() -> Any:
    settings, job, arguments, has_body = pickle.load(sys.stdin.buffer)
    body = [decode(sys.stdin.buffer.read())] if has_body else []
    url = settings.redis_url
    stack = nullcontext(url.get_secret_value()) if url else embedded_stack(settings, worker=False)
    with stack as redis_url, closing(Core(redis_url, settings)) as core:
        return job(core, *arguments, *body)


def _main() -> None:
    trace_context.join(os.environ["TRACEPARENT"])
    try:
        answer = [None, _work()]
    except errors.RedraftError as error:
        kind = next((each for each in _RELAYED if isinstance(error, each)), errors.Unavailable)
        answer = [kind.__name__, str(error)]
    except Exception as error:  # with no message, which may quote a user
        traceback.print_tb(error.__traceback__)
        sys.exit(type(error).__name__)
    sys.stdout.buffer.write(to_json(answer))


if __name__ == "__main__":
    _main()
