"""`redraft token create`, `list` and `revoke`."""

import re

from typer import Argument, Option, Typer

from redraft.cli.options import JSON, option
from redraft.cli.session import open_session
from redraft.cli.terminal import emit, emit_either, say, table
from redraft.errors import InvalidRequest
from redraft.schemas.teams import TokenRole
from redraft.service.admission.teams import team_named

_NAME = Argument(metavar="NAME", help="Whose it is. An editor signs with it.")

token = Typer(help="Create, list and revoke the teams' tokens for the HTTP API and the page.")


@token.command()
def create(
    name: str = _NAME,
    team: str = option("T", "A team in the workers' redraft.toml.", ...),
    role: TokenRole = Option(help="A service submits; an editor signs off."),
) -> None:
    """Print a new token. It cannot be shown again."""
    if not (re.fullmatch(r"\S.{0,99}", name) and name.isprintable()):
        raise InvalidRequest(f"The name {name[:60]!r} must be 1 to 100 characters, on one line.")
    with open_session() as session:
        team_named(team, session.catalog())
        emit(session.store.tokens.create(name, team, role))


@token.command("list")
def list_tokens(as_json: bool = JSON) -> None:
    """List them, without their secrets."""
    with open_session() as session:
        tokens = session.store.tokens.all()
    rows = ((each.name, each.team, each.role, each.created_at.date()) for each in tokens)
    emit_either(as_json, tokens, table([("NAME", "TEAM", "ROLE", "CREATED"), *rows]))


@token.command()
def revoke(name: str = _NAME) -> None:
    """Refuse it from now on, and close what it has open."""
    with open_session() as session:
        session.store.tokens.revoke(name)
    say(f"The token {name} is revoked.")
