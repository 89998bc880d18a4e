"""The Python way in. Importing it loads no provider SDK, MCP, Celery or web framework."""

from redraft.client.aio import AsyncBatchHandle, AsyncClient, AsyncRunHandle
from redraft.client.sync import BatchHandle, Client, RunHandle

__all__ = [
    "AsyncBatchHandle",
    "AsyncClient",
    "AsyncRunHandle",
    "BatchHandle",
    "Client",
    "RunHandle",
]
