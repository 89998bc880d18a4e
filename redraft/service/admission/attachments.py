"""Which files a run gets, and whether its models can read them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from pydantic import JsonValue

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.attachments import inspect
from redraft.models.names import parse
from redraft.schemas.attachments import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, NOUNS, Attachment
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.service.admission.permitted import readers_of


def check_limits(files: Sequence[Attachment]) -> None:
    """Of one run."""
    if len(files) > MAX_ATTACHMENTS:
        raise TooLarge(
            f"attachments: there are {len(files)}; the limit is {MAX_ATTACHMENTS}. Leave some out."
        )
    if (size := sum(len(file.data) for file in files)) > MAX_ATTACHMENT_BYTES:
        raise TooLarge(
            f"attachments: they are {size:,} bytes together; the limit is 20 MB "
            f"({MAX_ATTACHMENT_BYTES:,}). Make them smaller, or leave some out."
        )


def check_readable(files: Sequence[Attachment], recipe: Recipe, catalog: Catalog) -> None:
    for file in files:
        try:
            kind = inspect(file).kind
        except InvalidRequest as error:
            raise type(error)(f"attachments: {error}") from None
        for model in (name or catalog.default_model for name in readers_of(recipe)):
            if kind not in _reads(model, catalog):
                text = ", or give its text as an input (--input-file)" if kind == "pdf" else ""
                raise InvalidRequest(
                    f"attachments: the model {model} cannot read {NOUNS[kind]}, such as "
                    f"{file.name!r}, and every role sees them. "
                    f"Name a model that can, such as a Gemini one{text}."
                )


def _reads(model: str, catalog: Catalog) -> Collection[str]:
    if model in catalog.reads:
        return catalog.reads[model]
    parsed = parse(model)
    return parsed[0].reads if parsed else ()


def by_row(
    files: Sequence[Attachment], column: str | None
) -> Callable[[Mapping[str, JsonValue]], Sequence[Attachment]]:
    """Every row of a batch gets all of its files, or else those that its cell names."""
    if column is None:
        return lambda row: files
    named: dict[str, Attachment] = {}
    for file in files:
        if named.setdefault(file.name, file).sha256 != file.sha256:
            raise InvalidRequest(
                f"attachments: two different files are named {file.name!r}, so attach_column "
                "cannot tell them apart. Rename one."
            )

    def of(row: Mapping[str, JsonValue]) -> list[Attachment]:
        names = names_in(row.get(column), named.__contains__)
        for name in (name for name in names if name not in named):
            raise InvalidRequest(
                f"{column} names {name[:200]!r}, which is not among the attachments. Attach it."
            )
        return [named[name] for name in names]

    return of


def names_in(cell: JsonValue, exists: Callable[[str], bool]) -> list[str]:
    """A cell holds one name, or several: a list, or parted by semicolons or lines."""
    parts = cell if isinstance(cell, list) else [] if cell is None else [cell]
    if isinstance(cell, str) and not exists(cell.strip()):
        parts = list(re.split(r"[;\r\n]", cell))
    return list(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))
