"""Pydantic contracts and nothing else: what crosses a process boundary or is stored."""
