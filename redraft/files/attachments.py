"""Reading an attachment: from a path, and for its type and its text."""

import io
import threading
from contextlib import closing
from pathlib import Path

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.text import read_bytes
from redraft.schemas.attachments import MAX_ATTACHMENT_BYTES, Attached, Attachment
from redraft.unicode import whole

MAX_PAGES = 1_000
MAX_PIXELS = 50_000_000
MAX_TEXT_CHARS = 5_000_000

_PDF = "application/pdf"
_IMAGES = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp"}
_TYPES_REMEMBERED = 100_000

# PDFium is not thread-safe, and a decoded image is large, so files are opened one at a time.
_opening = threading.RLock()
_types: dict[str, str] = {}


def from_path(path: Path, name: str | None = None) -> Attachment:
    data = read_bytes(path.expanduser(), MAX_ATTACHMENT_BYTES)
    # A file's name can hold what a request's text cannot.
    shown = " ".join(whole(name or path.name).splitlines())
    return Attachment(name=shown[-500:], data=data)


def inspect(file: Attachment) -> Attached:
    """Raises InvalidRequest unless it is a whole file of a type that models read."""
    with _opening:
        if file.sha256 not in _types:
            if len(_types) >= _TYPES_REMEMBERED:
                _types.clear()
            _types[file.sha256] = _media_type(file)
        media_type = _types[file.sha256]
    return Attached(name=file.name, media_type=media_type, size=len(file.data), sha256=file.sha256)


def text_of(file: Attachment) -> str:
    """Empty for an image, or a PDF that is only a scan."""
    return "\n\n".join(_pdf_pages(file)).strip() if inspect(file).kind == "pdf" else ""


def _media_type(file: Attachment) -> str:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(file.data), formats=["PNG", "JPEG", "WEBP"]) as image:
            image.draft(None, (1, 1))  # a JPEG can be read through at an eighth of its size
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            return _IMAGES[image.format or ""]
    except UnidentifiedImageError:
        if b"%PDF-" not in file.data[:1024]:
            raise InvalidRequest(
                f"{file.name!r} is {'not a PNG, JPEG, WebP or PDF file' if file.data else 'empty'}"
                ". Convert it to one of those types; text goes in an input (--input-file)."
            ) from None
    except Image.DecompressionBombError:
        raise TooLarge(
            f"{file.name!r} is over the limit of {MAX_PIXELS:,} pixels. Scale it down."
        ) from None
    except Exception:  # decoders raise many kinds
        raise InvalidRequest(_damaged(file)) from None
    _pdf_pages(file)  # a PDF can open, and yet have a page that does not
    return _PDF


def _pdf_pages(file: Attachment) -> list[str]:
    import pypdfium2

    try:
        with _opening, closing(pypdfium2.PdfDocument(file.data)) as document:
            if len(document) > MAX_PAGES:
                raise TooLarge(
                    f"{file.name!r} has {len(document):,} pages; the limit is {MAX_PAGES:,}. "
                    "Attach only the pages that are needed."
                )
            pages, length = [], 0
            for page in document:
                with closing(page), closing(page.get_textpage()) as text:
                    pages.append(text.get_text_bounded())
                if (length := length + len(pages[-1])) > MAX_TEXT_CHARS:
                    raise TooLarge(
                        f"{file.name!r} has over {MAX_TEXT_CHARS:,} characters of text, the limit. "
                        "Attach only the pages that are needed."
                    )
    except pypdfium2.PdfiumError as error:
        if "password" in str(error):
            raise InvalidRequest(
                f"{file.name!r} needs a password to open. Save a copy without one."
            ) from None
        raise InvalidRequest(_damaged(file)) from None
    # PDFium leaves a control character where a word was hyphenated at the end of a line.
    return [page.replace("\r\n", "\n").replace("\x02", "") for page in pages]


def _damaged(file: Attachment) -> str:
    return f"{file.name!r} is damaged or cut short, and cannot be opened. Export it again."
