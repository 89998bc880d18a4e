"""`redraft token create`, `list` and `revoke`."""

import re
from typing import Annotated

from typer import Argument, Option, Typer

from redraft.cli.options import JsonOption
from redraft.cli.session import open_session
from redraft.cli.terminal import emit, emit_json, say, table
from redraft.errors import InvalidRequest
from redraft.schemas.teams import TokenRole
from redraft.service.admission.teams import team_named

Name = Annotated[str, Argument(metavar="NAME", help="Whose it is. An editor signs with it.")]

token = Typer(help="Create, list and revoke the teams' tokens for the HTTP API and the page.")


@token.command()
def create(
    name: Name,
    team: Annotated[str, Option(metavar="T", help="A team in the workers' redraft.toml.")],
    role: Annotated[TokenRole, Option(help="A service submits; an editor signs off.")],
) -> None:
    """Print a new token. It cannot be shown again."""
    if not (re.fullmatch(r"\S.{0,99}", name) and name.isprintable()):
        raise InvalidRequest(f"The name {name[:60]!r} must be 1 to 100 characters, on one line.")
    with open_session() as session:
        team_named(team, session.catalog())
        emit(session.store.tokens.create(name, team, role))


@token.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List them, without their secrets."""
    with open_session() as session:
        tokens = session.store.tokens.all()
    if as_json:
        emit_json(tokens)
    else:
        rows = ((each.name, each.team, each.role, each.created_at.date()) for each in tokens)
        emit(table([("NAME", "TEAM", "ROLE", "CREATED"), *rows]))


@token.command()
def revoke(name: Name) -> None:
    """Refuse it from now on, and close what it has open."""
    with open_session() as session:
        session.store.tokens.revoke(name)
    say(f"The token {name} is revoked.")
