"""The HTTP API and the page."""

from redraft.errors import missing_extra

try:
    from redraft.web.app import create_app, serve
except ModuleNotFoundError as error:
    raise missing_extra("server", "The HTTP server") from error

__all__ = ["create_app", "serve"]
