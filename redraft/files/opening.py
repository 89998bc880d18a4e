"""The process that opens users' images and PDFs, within caps on its memory and time.

A few kilobytes can describe millions of lines to draw, and a decoder cannot be stopped from within.
Past a cap this process dies, and nothing else does. It answers pickled requests until stdin ends.
"""

import io
import pickle
import signal
import sys
from contextlib import closing, suppress

from redraft.errors import InvalidRequest, TooLarge

MAX_PAGES = 1_000
MAX_PIXELS = 50_000_000
MAX_TEXT_CHARS = 5_000_000
MAX_SECONDS = 10
"""Of CPU, so that a busy machine refuses no more than an idle one."""
MAX_PDF_MEMORY = 500_000_000
MAX_IMAGE_MEMORY = 1_000_000_000  # a WebP is held four times over

_IMAGES = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp"}
_DAMAGED = "is damaged or cut short, and cannot be opened. Export it again."


def main() -> None:
    with suppress(EOFError, BrokenPipeError):
        while True:
            name, data = pickle.load(sys.stdin.buffer)
            if sys.platform != "win32":
                signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)  # its signal kills
            answer: tuple[str, str] | InvalidRequest
            try:
                answer = _read(name, data)
            except InvalidRequest as error:
                answer = error
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _cap_memory(size: int) -> None:
    if sys.platform == "linux":  # no other system keeps to it
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the file
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        with suppress(ValueError):  # the operator's own cap is lower
            resource.setrlimit(resource.RLIMIT_AS, (size, hard))


def _read(name: str, data: bytes) -> tuple[str, str]:
    """Its media type, and its text."""
    from PIL import Image, UnidentifiedImageError

    _cap_memory(MAX_IMAGE_MEMORY)
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP"]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (1, 1))  # a JPEG can be read through at an eighth of its size
            image.load()
            return _IMAGES[image.format or ""], ""
    except UnidentifiedImageError:
        if b"%PDF-" not in data[:1024]:
            raise InvalidRequest(
                f"{name!r} is {'not a PNG, JPEG, WebP or PDF file' if data else 'empty'}"
                ". Convert it to one of those types; text goes in an input (--input-file)."
            ) from None
    except Image.DecompressionBombError:
        raise TooLarge(
            f"{name!r} is over the limit of {MAX_PIXELS:,} pixels. Scale it down."
        ) from None
    except MemoryError:
        raise
    except Exception:  # decoders raise many kinds
        raise InvalidRequest(f"{name!r} {_DAMAGED}") from None
    _cap_memory(MAX_PDF_MEMORY)
    return "application/pdf", "\n\n".join(_pdf_pages(name, data)).strip()


def _pdf_pages(name: str, data: bytes) -> list[str]:
    import pypdfium2

    from redraft.files.pdf_text import page_text

    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise TooLarge(
                    f"{name!r} has {len(document):,} pages; the limit is {MAX_PAGES:,}. "
                    "Attach only the pages that are needed."
                )
            document.init_forms()
            pages, length = [], 0
            for page in document:
                with closing(page):
                    pages.append(page_text(page))
                if (length := length + len(pages[-1])) > MAX_TEXT_CHARS:
                    raise TooLarge(
                        f"{name!r} has over {MAX_TEXT_CHARS:,} characters of text, the limit. "
                        "Attach only the pages that are needed."
                    )
    except pypdfium2.PdfiumError as error:
        if "password" in str(error):
            raise InvalidRequest(
                f"{name!r} needs a password to open. Save a copy without one."
            ) from None
        raise InvalidRequest(f"{name!r} {_DAMAGED}") from None
    return pages


if __name__ == "__main__":
    main()
