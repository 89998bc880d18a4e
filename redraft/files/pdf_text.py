"""A PDF page's text as a reader sees it, with the values of its form and its raised marks."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2.raw as pdfium

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def page_text(page: Any) -> str:
    with closing(page.get_textpage()) as chars:
        text = re.sub(r"\d[\d.,]*\d", lambda run: _with_marks(chars, run), chars.get_text_range())
    # PDFium leaves a mark where a word was hyphenated at the end of a line.
    text = re.sub("[\x02\ufffe]", "", text.replace("\r\n", "\n"))
    return "\n".join([text, *_fields(page)])


def _with_marks(chars: Any, run: re.Match[str]) -> str:
    """So that 18 with the footnote mark 1 is not 181."""
    first = pdfium.FPDFText_GetCharIndexFromTextIndex(chars, run.start())
    left, bottom, right, top = chars.get_charbox(first)
    origins = [_origin(chars, first + at) for at in range(len(run[0]))]
    for at, (x, y) in enumerate(origins):
        # In text that is turned, the next digit is higher too, but not to the right.
        if y - origins[0][1] > (top - bottom) / 4 and x - origins[at - 1][0] > (right - left) / 4:
            return run[0][:at] + run[0][at:].translate(_RAISED)
    return run[0]


def _origin(chars: Any, index: int) -> tuple[float, float]:
    x, y = ctypes.c_double(), ctypes.c_double()
    pdfium.FPDFText_GetCharOrigin(chars, index, x, y)
    return x.value, y.value


def _fields(page: Any) -> Iterator[str]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page) if page.formenv else 0):
        field, said = pdfium.FPDFPage_GetAnnot(page, index), []
        for read in (pdfium.FPDFAnnot_GetFormFieldName, pdfium.FPDFAnnot_GetFormFieldValue):
            room = (ctypes.c_ushort * (read(page.formenv, field, None, 0) // 2))()
            read(page.formenv, field, room, ctypes.sizeof(room))
            said.append(bytes(room).decode("utf-16-le", "replace").rstrip("\0"))
        is_hidden = pdfium.FPDFAnnot_GetFlags(field) & pdfium.FPDF_ANNOT_FLAG_HIDDEN
        pdfium.FPDFPage_CloseAnnot(field)
        if said[1] and not is_hidden:
            yield ": ".join(said)
