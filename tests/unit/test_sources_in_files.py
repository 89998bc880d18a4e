"""What a PDF or a file of terms gives the checks."""

import pytest

from redraft.errors import InvalidRequest
from redraft.files.attachments import text_of
from redraft.files.recipes.loader import read_terms
from redraft.schemas.attachments import Attachment
from redraft.text.values import not_in_source
from tests.support.files import pdf


def read(data):
    return text_of(Attachment(name="sheet.pdf", data=data))


def drawn(operators):
    """Readers mend a file's lengths and offsets."""
    return pdf("@").replace(b"(@) '", operators)


def test_a_filled_form_field_is_part_of_the_text():
    field = b"<< /Type /Annot /Subtype /Widget /FT /Tx /Rect [9 9 99 29] /T (%b) /V (%b) /F %d >>"
    fields = field % (b"Volts", b"230", 4) + field % (b"Old", b"110", 2) + field % (b"No", b"", 4)
    data = pdf("Rating").replace(b"/Type /Page ", b"/Type /Page /Annots [%b] " % fields)
    assert read(data.replace(b"/Catalog", b"/Catalog /AcroForm << /Fields [] >>")) == (
        "Rating\nVolts: 230"
    )


@pytest.mark.parametrize(
    ("operators", "given", "new"),
    [
        (b"(Lasts 16) Tj /F 7 Tf 4 Ts (2) Tj /F 12 Tf 0 Ts ( hours, 45 W) Tj", "16, 45 W", "162"),
        (b"(Costs 9.50) Tj /F 7 Tf 4 Ts (12) Tj", "9.50", "9.5012"),
        (b"0 1 -1 0 99 99 Tm (Turned 162) Tj", "162", "16"),
    ],
)
def test_a_raised_footnote_mark_is_no_part_of_a_number(operators, given, new):
    found = not_in_source(f"{given} or {new}", read(drawn(operators)), ["numbers"])
    assert [value.text for value in found] == [new]


def terms(tmp_path, text):
    (tmp_path / "terms.txt").write_text(text)
    return read_terms(tmp_path / "terms.txt")


@pytest.mark.parametrize(
    "text",
    [
        '"cheap"\n“magic pill”',
        "- cheap\n• magic pill",
        "# Banned\n\n1. cheap\n2) 'magic pill'",
        '  "cheap",\n  magic pill;',
        "cheap,,\nmagic pill\t",
    ],
)
def test_a_list_of_terms_is_read_as_it_was_meant(tmp_path, text):
    assert terms(tmp_path, text) == ["cheap", "magic pill"]


def test_marks_that_belong_to_a_term_stay(tmp_path):
    kept = ["#1", "-50%", "1,000 reasons", ",", "C++", "rock 'n' roll"]
    assert terms(tmp_path, "\n".join([*kept, '"no pain, no gain"'])) == [*kept, "no pain, no gain"]


@pytest.mark.parametrize(
    "line",
    [
        "cheap, magic pill",
        '"cheap","low"',
        "'cheap', 'low'",
        "cheap\tlow",
        "a;b",
        "a -> b",
        "a | b",
    ],
)
def test_a_line_that_may_hold_several_terms_is_refused(tmp_path, line):
    with pytest.raises(InvalidRequest, match=r"line 2: .* one term a line"):
        terms(tmp_path, f"free\n{line}")
