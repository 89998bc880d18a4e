"""The runs that wait for a person, soonest to expire first."""

from redraft.schemas.result import RunPage
from redraft.store.connection import Connection
from redraft.store.views import Views


def waiting_page(
    redis: Connection, team: str | None, batch_id: str | None, cursor: str | None, limit: int
) -> RunPage:
    return Views(redis).waiting(team, batch_id, cursor, limit)
