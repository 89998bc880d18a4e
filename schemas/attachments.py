"""Files that go with a request: as a caller sends them, and as a run refers to them."""

import base64
import hashlib
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema, field_validator

from redraft.schemas.base import Given, Made

MAX_ATTACHMENTS = 20
MAX_ATTACHMENT_BYTES = 20_000_000
"""Of one run's attachments together."""

Kind = Literal["image", "pdf"]
NOUNS: dict[Kind, str] = {"image": "images", "pdf": "PDFs"}
MEDIA_TYPES = {
    "image/png": (".png",),
    "image/jpeg": (".jpg", ".jpeg"),
    "image/webp": (".webp",),
    "application/pdf": (".pdf",),
}
"""Each with the endings of its files' names."""


def kind_of(media_type: str | None) -> Kind:
    return "pdf" if media_type == "application/pdf" else "image"


def _decoded(value: Any) -> bytes:
    if isinstance(value, bytes):  # only Python can give these, and then they are the file itself
        return value
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            "it is not base64; give the file's bytes in base64, with no `data:` prefix"
        ) from None


Base64 = Annotated[
    bytes,
    BeforeValidator(_decoded),
    PlainSerializer(lambda data: base64.b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]


class Attachment(Given):
    """A PNG, JPEG, WebP or PDF file."""

    name: str = Field(min_length=1, max_length=500)
    media_type: str | None = Field(default=None, max_length=200)
    """The content decides, whatever this says."""
    data: Base64 = Field(repr=False)

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        if len(name.splitlines()) > 1 or "\0" in name:
            raise ValueError(f"got {name[:60]!r}, but a name must be one line of text")
        return name

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def file_name(file: Attachment) -> str:
    """With no folder, and the ending of its type: other programs go by the name."""
    name = re.split(r"[/\\]", file.name)[-1]
    endings = MEDIA_TYPES[file.media_type or ""]
    return name if name.lower().endswith(endings) else name + endings[0]


class Attached(Made):
    """A run's attachment. Its bytes are stored apart, once, under `sha256`."""

    name: str
    media_type: str
    size: int
    sha256: str

    @property
    def kind(self) -> Kind:
        return kind_of(self.media_type)
