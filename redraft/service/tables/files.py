"""The files that a table's cells name."""

import os
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from redraft.errors import InvalidRequest
from redraft.files.attachments import from_path, inspect
from redraft.schemas.attachments import Attachment
from redraft.service.admission.attachments import names_in
from redraft.service.admission.parsing import each_row, short_hash
from redraft.service.tables.rows import Rows

MOST_BYTES = 1_000_000_000
"""Of a table's different files together. They are all held in memory, here and in Redis."""


def read_files(rows: Rows, column: str, folder: Path) -> list[Attachment]:
    """Every cell's fault is reported at once."""
    folder = folder.resolve()
    files: dict[str, Attachment] = {}
    size = without = 0

    def read(index: int) -> None:
        nonlocal size, without
        names = names_in(rows.inputs[index].get(column), lambda n: os.path.isfile(_path(folder, n)))
        without += not names
        for name in (name for name in names if name not in files and size <= MOST_BYTES):
            try:
                files[name] = _read(folder, name)
            except InvalidRequest as error:
                raise InvalidRequest(f"column {column!r}: {error}") from None
            if (size := size + len(files[name].data)) > MOST_BYTES:
                raise InvalidRequest(
                    "the files up to here are over 1 GB together, the limit for one batch. Split "
                    "the table, or make the files smaller."
                )

    each_row(rows.to_run, read)
    if without:
        some = "1 row" if without == 1 else f"{without:,} rows"
        rows.table.remarks.append(
            f"Column {column!r} is empty in {some}, which will run with no file. "
            "--skip-incomplete leaves such rows out."
        )
    return list(files.values())


def fingerprint(files: Sequence[Attachment]) -> str | None:
    """It starts with a word, or a spreadsheet might take it for a number."""
    return "files-" + short_hash(" ".join(file.sha256 for file in files)) if files else None


def _path(folder: Path, name: str) -> Path:
    """Cells are read with composed accents, and a file that came from a Mac has them apart."""
    paths = [folder / normalize(form, name).replace("\0", " ") for form in ("NFC", "NFD")]
    return Path(os.path.realpath(next(filter(os.path.exists, paths), paths[0])))


def _read(folder: Path, name: str) -> Attachment:
    """A table may come from anyone, and must not send the rest of the disk to a provider."""
    path = _path(folder, name)
    if not path.is_relative_to(folder):
        raise InvalidRequest(
            f"{name[:200]!r} is outside the table's folder, {folder}. Copy it under that folder."
        )
    if not os.path.isfile(path):
        raise InvalidRequest(
            f"there is no file {name[:200]!r} in {folder}. Give its path from that folder."
        )
    file = from_path(path, name)
    inspect(file)
    return file
