"""The routes of runs."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BeforeValidator, NonNegativeInt

from redraft.errors import InvalidRequest
from redraft.schemas.attachments import MEDIA_TYPES, file_name, kind_of
from redraft.schemas.result import FullRun, Result, RunPage
from redraft.schemas.transcript import Calls
from redraft.web.api_types import Cursor, Limit, StatusFilter, submitted
from redraft.web.bodies import RUN, read_json
from redraft.web.openapi import EVENT_STREAM, takes
from redraft.web.problems import refusals
from redraft.web.serving import Shared
from redraft.web.streams import event_stream, long_poll

LONGEST_WAIT_SECONDS = 3_600

router = APIRouter(tags=["runs"], responses=refusals(401, 403, 422, 503))
_blank_is_absent = BeforeValidator(lambda value: value or None)


@router.post(
    "/v1/runs",
    status_code=202,
    response_model=Result,
    response_description="The run was created. This is its Result so far.",
    responses={
        200: {"model": Result, "description": "A repeat: the same run, and nothing more is spent."},
        **refusals(409, 413),
    },
    openapi_extra=takes("Request"),
)
async def submit_run(request: Request, serving: Shared) -> Response:
    """Start a run. With a `run_id` it is safe to repeat.

    The body may be 1 MB, apart from the data of its attachments, and nested 64 deep.
    """
    run = await serving.client.submit_request(await read_json(request, RUN))
    return submitted(await run.wait(0), run.created, f"/v1/runs/{run.id}")


@router.get("/v1/runs")
async def list_runs(
    request: Request,
    serving: Shared,
    status: StatusFilter = None,
    q: Annotated[str | None, Query(description="Words of the task and inputs.")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> RunPage:
    """Newest first. `cursor` is null on the last page. `metadata.KEY=VALUE` filters by equality."""
    return await serving.client.runs(status, cursor, limit, search=q, metadata=_metadata(request))


def _metadata(request: Request) -> dict[str, str]:
    wanted: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        prefix, dot, key = name.partition(".")
        if prefix == "metadata" and (not dot or wanted.setdefault(key, value) != value):
            raise InvalidRequest(
                f"{name[:60]}: got {value[:60]!r}, but a filter is metadata.KEY=VALUE, with one "
                "value for each key."
            )
    return wanted


@router.get("/v1/waiting")
async def list_waiting(
    serving: Shared, batch_id: str | None = None, cursor: Cursor = None, limit: Limit = 50
) -> RunPage:
    """The runs that wait for a person, soonest to expire first."""
    return await serving.client.waiting(batch_id, cursor, limit)


@router.get("/v1/runs/{run_id}", responses=refusals(404))
async def get_run(
    run_id: str,
    request: Request,
    serving: Shared,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT_SECONDS, allow_inf_nan=False)] = 0,
) -> FullRun:
    """The full run. With `wait`, after that many seconds or as soon as it ends or waits."""
    run = serving.client.run(run_id)
    if wait:
        await long_poll(run, wait, request, serving.stopping)
    return await run.get()


@router.get(
    "/v1/runs/{run_id}/attachments/{index}",
    response_class=Response,
    responses={
        200: {"description": "The file.", "content": {media: {} for media in MEDIA_TYPES}},
        **refusals(404),
    },
)
async def get_attachment(run_id: str, index: NonNegativeInt, serving: Shared) -> Response:
    """One of the full run's `attachments`, counted from 0, as the type that its content has."""
    file = await serving.client.run(run_id).attachment(index)
    # A PDF can hold scripts, so a browser is to save it, not open it as a page of this site.
    shown = "inline" if kind_of(file.media_type) == "image" else "attachment"
    headers = {
        "Content-Disposition": f"{shown}; filename*=UTF-8''{quote(file_name(file), safe='')}",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    }
    return Response(file.data, headers=headers, media_type=file.media_type)


@router.get(
    "/v1/runs/{run_id}/events",
    response_class=Response,
    responses={
        200: EVENT_STREAM,
        204: {"description": "The run has ended, and no event follows `Last-Event-ID`."},
        **refusals(404),
    },
)
async def stream_events(
    run_id: str,
    serving: Shared,
    after: Annotated[NonNegativeInt | None, Header(alias="Last-Event-ID"), _blank_is_absent] = None,
) -> Response:
    """Server-sent events from the start, or after `Last-Event-ID`. Closes after `run.ended`."""
    return await event_stream(serving.client.run(run_id), after or 0, serving.stopping)


@router.post(
    "/v1/runs/{run_id}/reply", responses=refusals(404, 409, 413), openapi_extra=takes("Reply")
)
async def reply_to_run(run_id: str, request: Request, serving: Shared) -> Result:
    """A person's reply to the wait that `wait_id` names. It counts once; 409 when it is stale."""
    return await serving.client.run(run_id).reply(await read_json(request))


@router.get("/v1/runs/{run_id}/calls", responses=refusals(404))
async def list_calls(run_id: str, serving: Shared) -> Calls:
    """Each attempt at a model call, with its prompt and reply, oldest first."""
    return Calls(calls=await serving.client.run(run_id).calls())


@router.post(
    "/v1/runs/{run_id}/rerun",
    status_code=202,
    response_model=Result,
    response_description="The new run's Result so far.",
    responses={
        200: {"model": Result, "description": "A repeat of this `new_id`: nothing more is spent."},
        **refusals(404, 409, 413),
    },
)
async def rerun(
    run_id: str,
    serving: Shared,
    new_id: Annotated[str | None, Query(description="With it, this is safe to repeat.")] = None,
) -> Response:
    """Start a new run of the same request."""
    run = await serving.client.run(run_id).rerun(new_id or None)
    return submitted(await run.wait(0), run.created, f"/v1/runs/{run.id}")


@router.post("/v1/runs/{run_id}/cancel", responses=refusals(404))
async def cancel_run(run_id: str, serving: Shared) -> Result:
    """A run that has already ended stays as it ended."""
    return await serving.client.run(run_id).cancel()


@router.delete(
    "/v1/runs/{run_id}", status_code=204, response_class=Response, responses=refusals(404)
)
async def delete_run(run_id: str, serving: Shared) -> None:
    """Remove the run and all its text. If it is open, it is cancelled first."""
    await serving.client.run(run_id).delete()
