"""A real model on this machine, behind an OpenAI-compatible server on loopback."""
