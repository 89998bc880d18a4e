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
from collections.abc import AsyncIterator
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from redraft import errors, trace_context
from redraft.client.core import Core
from redraft.embedded import embedded_stack
from redraft.schemas.batch import TableReport
from redraft.service import sheets, tables
from redraft.settings import Settings
from redraft.web.bodies import decode

_RELAYED = (errors.TooLarge, errors.InvalidRequest, errors.Conflict, errors.NotFound)


async def submit(settings: Settings, start: bytes, rest: AsyncIterator[bytes]) -> tuple[str, bool]:
    batch_id, created = await _in_child(pickle.dumps((settings, "submit")) + start, rest)
    return batch_id, created


async def submit_table(settings: Settings, start: bytes, rest: AsyncIterator[bytes]) -> TableReport:
    report = await _in_child(pickle.dumps((settings, "table")) + start, rest)
    return TableReport.model_validate(report)


async def export(settings: Settings, batch_id: str, path: Path) -> None:
    await _in_child(pickle.dumps((settings, "export", batch_id, path)))


async def _in_child(start: bytes, rest: AsyncIterator[bytes] | None = None) -> Any:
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
    settings, job, *destination = pickle.load(sys.stdin.buffer)
    request = None if job == "export" else decode(sys.stdin.buffer.read())
    url = settings.redis_url
    stack = nullcontext(url.get_secret_value()) if url else embedded_stack(settings, worker=False)
    with stack as redis_url, closing(Core(redis_url, settings)) as core:
        if job == "submit":
            return core.submit_batch(request)
        if job == "table":
            return tables.submit_table(core.store, request, core.catalog()).model_dump()
        return sheets.write_batch(core.store, *destination)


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
    print(json.dumps(answer))


if __name__ == "__main__":
    _main()
