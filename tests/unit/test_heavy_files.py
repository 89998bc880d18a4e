"""A file that would take a process down is refused, and the next one is read."""

import io
import struct

import pytest
from PIL import Image

from redraft.errors import TooLarge
from redraft.files import attachments
from redraft.schemas.attachments import Attachment
from tests.support.files import heavy_pdf, pdf


def huge_jpeg():
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", progressive=True)
    start, frame, rest = file.getvalue().partition(b"\xff\xc2\x00\x11\x08")
    return start + frame + struct.pack(">HH", 13_000, 13_000) + rest[4:]


@pytest.mark.parametrize(("make", "said"), [(heavy_pdf, "too heavy"), (huge_jpeg, "pixels")])
def test_a_heavy_file_is_refused_and_harms_no_other(make, said):
    with pytest.raises(TooLarge, match=f"'heavy' is.* {said}"):
        attachments.inspect(Attachment(name="heavy", data=make()))
    assert attachments.text_of(Attachment(name="fine", data=pdf(said))) == said


def test_an_opener_that_died_while_idle_refuses_no_file():
    attachments.inspect(Attachment(name="first", data=pdf("First")))
    for child in attachments._idle:
        child.kill()
        child.wait()
    assert attachments.text_of(Attachment(name="next", data=pdf("Next"))) == "Next"
