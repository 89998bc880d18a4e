"""A model is sent a picture, but not where it was taken."""

import io

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from redraft.files.photos import without_metadata
from redraft.schemas.attachments import Attachment


def saved(format, **options):
    Image.linear_gradient("L").convert("RGB").save(data := io.BytesIO(), format, **options)
    return Attachment(name="photo", media_type=f"image/{format}", data=data.getvalue())


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_the_place_goes_and_the_pixels_stay(format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Elm Street"
    text.add_itxt("XML:com.adobe.xmp", "<place>Elm Street</place>")
    photo = saved(format, exif=exif, xmp=b"<place>Elm Street</place>", pnginfo=text)
    assert photo.data.count(b"Elm Street") == 2

    sent = without_metadata(photo).data
    assert b"Elm Street" not in sent
    before, after = Image.open(io.BytesIO(photo.data)), Image.open(io.BytesIO(sent))
    assert after.tobytes() == before.tobytes()
    assert dict(after.getexif()) == ({ExifTags.Base.Orientation: 6} if format == "jpeg" else {})


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_a_picture_with_no_metadata_is_sent_as_it_is(format):
    assert without_metadata(photo := saved(format)).data == photo.data
