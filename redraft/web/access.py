"""What a team's token may do. Every route passes through `admit`.

A route that is not named here is the operator's alone, so a new one starts out closed.
"""

from typing import Any

from fastapi import Request

from redraft.schemas.teams import Token, stored_id
from redraft.web.problems import Forbidden
from redraft.web.serving import Shared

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


async def admit(request: Request, serving: Shared) -> None:
    """An id in the path becomes the team's own, so no route can reach another team's by it."""
    if (token := serving.token) is None:
        return
    ids = request.path_params
    ids.update({name: stored_id(token.team, ids[name]) for name in ids if name.endswith("_id")})
    if request.scope["route"].name not in _MAY[token.role]:
        if "run_id" in ids:  # what it cannot see is not found, whatever it asks of it
            await serving.client.run(ids["run_id"]).wait(0)
        if "batch_id" in ids:
            await serving.client.batch(ids["batch_id"]).status()
        raise Forbidden(f"A token with the role {token.role} may not use this route.")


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
