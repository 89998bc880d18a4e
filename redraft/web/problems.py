"""The one shape of every refusal, and which status each exception gets."""

import json
from collections.abc import Mapping
from typing import Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from redraft import errors
from redraft.schemas.base import Made


class Forbidden(errors.RedraftError):
    """The token's role does not allow it."""


# Each status's code, the exception that gets it, and its meaning. The first that fits holds.
STATUSES: dict[int, tuple[str, type[Exception] | tuple[()], str]] = {
    401: ("unauthorized", (), "The token is missing, wrong or revoked."),
    402: ("budget_spent", errors.BudgetSpent, "The team's monthly budget is spent."),
    403: ("forbidden", Forbidden, "The token's role does not allow it, or the request is foreign."),
    404: ("not_found", errors.NotFound, "There is no such run or batch, or it has expired."),
    405: ("method_not_allowed", (), "The route does not take this method."),
    409: ("conflict", errors.Conflict, "The id belongs to another request, or the reply is stale."),
    413: ("too_large", errors.TooLarge, "The body is over its limit."),
    422: ("invalid_request", errors.InvalidRequest, "The request is invalid. Nothing was spent."),
    500: ("internal_error", (), "A fault in Redraft."),
    503: ("unavailable", Exception, "Redis cannot be reached, or refuses writes. Try again."),
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class Problem(Made):
    """Why a request was refused: `code` for programs, `detail` for people."""

    code: str
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # ASCII, since the detail may quote text that is not valid Unicode.
    body = json.dumps({"code": STATUSES[status][0], "detail": detail})
    headers = {**_HEADERS.get(status, {}), **(headers or {})}
    return Response(body, status, headers, "application/json")


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {status: {"model": Problem, "description": STATUSES[status][2]} for status in statuses}


def add_handlers(app: FastAPI) -> None:
    app.add_exception_handler(errors.RedraftError, _raised)
    app.add_exception_handler(RequestValidationError, _bad_parameter)
    app.add_exception_handler(HTTPException, _no_route)


async def _raised(request: Request, error: Exception) -> Response:
    status = next(status for status, (_, kind, _) in STATUSES.items() if isinstance(error, kind))
    token, detail = request.auth, str(error)
    # A team knows the ids that it chose without their prefix.
    return problem(status, detail.replace(f"{token.team}~~", "") if token else detail)


async def _bad_parameter(_: Request, error: Exception) -> Response:
    faults = cast(RequestValidationError, error).errors()  # each `loc` starts with "query" or such
    return problem(422, "; ".join(errors.explain_one(f | {"loc": f["loc"][1:]}) for f in faults))


async def _no_route(request: Request, error: Exception) -> Response:
    if cast(HTTPException, error).status_code != 405:
        return problem(404, "There is no such route. /openapi.json lists them.")
    # The router's own Allow names only the first route on the path.
    methods = [
        method.upper()
        for path, operations in request.app.openapi()["paths"].items()
        if compile_path(path)[0].match(request.scope["path"])
        for method in operations
    ] or ["GET"]
    detail = f"This route does not take {request.method}; use {' or '.join(methods)}."
    return problem(405, detail, {"Allow": ", ".join(methods)})
