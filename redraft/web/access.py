"""Who is calling, the client that they get, and what their token may do.

Every route passes through `admit`. One that is not named here is the operator's alone, so a new
one starts out closed.
"""

from typing import Annotated, Any

from fastapi import Depends, Request

from redraft import trace_context
from redraft.client import AsyncClient
from redraft.schemas.teams import Token
from redraft.web.problems import Forbidden

_READS = {
    "get_run", "get_attachment", "stream_events", "list_calls",
    "get_batch", "list_batch_results", "project_batch", "download_batch",
    "summarise_batch", "get_batch_options",
    "list_runs", "list_waiting", "list_batches", "get_status", "get_trust", "get_usage",
    "list_recipes", "list_endings", "get_token",
}  # fmt: skip
_WORK = {
    "submit_run", "rerun", "cancel_run", "delete_run",
    "submit_batch", "submit_table", "pause_batch", "resume_batch", "cancel_batch", "delete_batch",
}  # fmt: skip
_MAY = {"service": {*_READS, *_WORK, "reply_to_run"}, "editor": {*_READS, "reply_to_run"}}


async def admit(request: Request) -> AsyncClient:
    """With a team's token, the client sees that team alone."""
    trace_context.join(request.headers.get("traceparent"))
    client: AsyncClient = request.app.state.client
    if (token := request.auth) is None:
        return client
    client, ids = client._for_team(token.team), request.path_params
    may = request.scope["route"].name in _MAY[token.role]
    if request.method == "POST" or not may:  # what it cannot see is not found, whatever it asks
        if "run_id" in ids:
            await client.run(ids["run_id"]).wait(0)
        if "batch_id" in ids:
            await client.batch(ids["batch_id"]).status()
    if not may:
        raise Forbidden(f"A token with the role {token.role} may not use this route.")
    return client


Caller = Annotated[AsyncClient, Depends(admit)]


def signed(token: Token | None, reply: Any) -> Any:
    """A team's reply is made in its token's name, and only an editor's decides anything."""
    if token is None or not isinstance(reply, dict):
        return reply
    if token.role != "editor" and reply.get("action") != "answer":
        raise Forbidden(
            f"A token with the role {token.role} may only answer a question. To approve, send "
            "back or reject, use an editor's."
        )
    return reply | {"by": token.name}
