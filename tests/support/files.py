"""Real images and PDFs, made on the spot."""

import base64
import io
import random
import zlib

from PIL import Image


def image(kind="PNG", colour="red", size=(64, 64)):
    return _saved(Image.new("RGB", size, colour), kind)


def noise(side):
    """A PNG of about three bytes a pixel."""
    pixels = random.Random(side).randbytes(3 * side * side)
    return _saved(Image.frombytes("RGB", (side, side), pixels), "PNG", compress_level=0)


def _saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pdf(*pages, trailer=""):
    """Each page is a text, in ASCII and without brackets."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        lines = "".join(f"({line}) '\n" for line in page.splitlines())
        drawn = f"BT /F 12 Tf 18 TL 72 780 Td\n{lines}ET"
        own = f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page /Parent 2 0 R {own} >>")
        objects.append(f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream")
    body, table, size = "%PDF-1.4\n", "0000000000 65535 f \n", len(objects) + 1
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer\n<< /Size {size} /Root 1 0 R {trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{end}".encode()


def heavy_pdf(lines=12_000_000):
    """A few hundred kilobytes, whose one page draws that many lines."""
    packer = zlib.compressobj(1)
    drawn = b"".join(packer.compress(b"0 0 m 9 9 l S\n" * 100_000) for _ in range(lines // 100_000))
    drawn += packer.flush()
    stream = b"<< /Filter /FlateDecode /Length %d >>\nstream\n%b\nendstream" % (len(drawn), drawn)
    before, _, after = pdf("").partition(b"<< /Length")
    return before + stream + after.partition(b"endstream")[2]  # readers mend its table of offsets


def locked_pdf():
    keys = f"/O <{'ab' * 32}> /U <{'cd' * 32}>"
    return pdf("Secret", trailer=f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {keys} >> ")


def sent(name, data, media_type="image/png"):
    """As a request carries it."""
    return {"name": name, "media_type": media_type, "data": base64.b64encode(data).decode()}
