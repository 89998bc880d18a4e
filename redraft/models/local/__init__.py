"""A real model on this machine, behind an OpenAI-compatible server on loopback."""

from redraft.models.local.server import LocalModel
from redraft.models.local.weights import DEFAULT_WEIGHTS, fetch_weights

__all__ = ["DEFAULT_WEIGHTS", "LocalModel", "fetch_weights"]
