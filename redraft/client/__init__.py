"""The Python way in. Importing it loads no provider SDK, MCP, Celery or web framework."""

from redraft.client.aio import AsyncClient
from redraft.client.sync import BatchHandle, Client, RunHandle

__all__ = ["AsyncClient", "BatchHandle", "Client", "RunHandle"]
