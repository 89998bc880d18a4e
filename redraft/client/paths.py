"""`attachments=`: paths on the caller's machine, as a request's attachments."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from redraft.files.attachments import from_path


def with_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """For keyword arguments alone. In a request, which may come over HTTP, text is never a path."""
    given = options.get("attachments")
    if given is None:
        return {name: value for name, value in options.items() if name != "attachments"}
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    files = [
        Path(each) if isinstance(each, str | os.PathLike) else each
        for each in (given if several else [given])
    ]
    return {**options, "attachments": files}


def with_files_read(request: object) -> object:
    if not isinstance(request, dict) or not isinstance(request.get("attachments"), list):
        return request
    files = [from_path(each) if isinstance(each, Path) else each for each in request["attachments"]]
    return {**request, "attachments": files}
