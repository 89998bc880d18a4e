"""`--attach`, `--attach-column` and `--input-file`, and the example that uses them."""

import csv
import shlex
import shutil
from contextlib import closing
from pathlib import Path
from unicodedata import normalize

import pytest

from tests.conftest import ROOT
from tests.support import provider as says
from tests.support.command import Commands
from tests.support.files import image, pdf

EXAMPLE = ROOT / "examples/attachments"
BATCH = ["batch", "shop/in.csv", "--recipe", "plain.yaml", "--attach-column", "photo"]


@pytest.fixture
def redraft(tmp_path, shared):
    Path("shop").mkdir()
    Path("plain.yaml").write_text("writer: {prompt: 'Describe {{ name }}.'}")
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as commands:
        yield commands


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_example_holds_a_description_to_its_data_sheet(redraft, provider):
    def reply(request):
        if request.role == "critic":
            return says.verdict(9)
        if request.files[0][0] == "image/png":
            return "A blue mug."
        return "A 2200 W kettle." if "faults" in request.text else "A 3000 W kettle."

    provider.script(reply)
    shutil.copytree(EXAMPLE, "examples/attachments")
    first_line = (EXAMPLE / "describe.yaml").read_text().splitlines()[0]
    done = redraft(*shlex.split(first_line.removeprefix("# redraft ")))
    assert done.code == 0, done.err
    assert [row["output"] for row in rows("described.csv")] == ["A 2200 W kettle.", "A blue mug."]
    for request in provider.requests:
        own = "kettle.pdf" if "Brook" in request.text else "mug.png"
        assert [data for _, data in request.files] == [(EXAMPLE / "files" / own).read_bytes()]


def test_run_attaches_a_file_and_puts_a_long_input_before_the_task(redraft, provider):
    provider.script(writer=["Fine."], critic=[says.verdict(9)])
    manual = "Descale it monthly, café-style.\n" * 10_000  # more than one argument can hold
    Path("manual.txt").write_text(manual, encoding="utf-16", newline="\r\n")
    Path("a.png").write_bytes(image())
    options = ["--input", "tone=dry", "--input-file", "manual=manual.txt", "--attach", "a.png"]
    done = redraft("run", "Summarise it", *options, "--json")
    assert done.code == 0, done.err
    file, text = provider.requests[0].opening
    assert file == ("image/png", image())
    assert text == f"manual: {manual}\nSummarise it\n\ntone: dry"
    assert "Attached: a.png (image/png" in redraft("show", done.json["run_id"]).out


def test_check_takes_its_source_from_a_file_and_stdin_serves_only_one_reader(redraft):
    Path("facts.txt").write_text("It holds 1.7 litres.")
    check = ["check", "--check", "{type: from_source}", "--input-file"]
    done = redraft(*check, "facts=facts.txt", stdin=b"1.7 litres, 2 kg")
    assert done.code == 1 and '"2" is not in' in done.out
    done = redraft(*check, "facts=-", stdin=b"1.7 litres")
    assert done.code == 2 and "can be read only once" in done.err


def test_with_no_key_a_picture_is_refused_before_the_local_model_is_fetched(tmp_path):
    Path("a.png").write_bytes(image())
    with closing(Commands(tmp_path)) as redraft:
        done = redraft("run", "Describe it", "--attach", "a.png")
    assert done.code == 2 and "the model local cannot read images" in done.err
    assert "Using" not in done.err and "this uses" not in done.err


def test_a_cell_cannot_name_a_file_outside_the_tables_folder(redraft, provider):
    Path("private.png").write_bytes(image())
    Path("shop/link.png").symlink_to(Path("private.png").resolve())
    Path("shop/notes.png").write_text("Not a picture")
    cells = ["../private.png", Path("private.png").resolve(), "link.png", "gone.png", "notes.png"]
    Path("shop/in.csv").write_text("name,photo\n" + "".join(f"Mug,{cell}\n" for cell in cells))
    done = redraft(*BATCH, "--out", "out.csv")
    said = " ".join(done.err.split())
    assert done.code == 2 and "5 rows cannot be run" in said and provider.requests == []
    assert said.count("is outside the table's folder") == 3
    assert "row 5: column 'photo': there is no file 'gone.png'" in said
    assert "row 6: column 'photo': 'notes.png' is not a PNG" in said


def test_previous_carries_over_only_the_rows_whose_files_are_the_same(redraft, provider):
    provider.script(lambda request: f"Text {len(provider.of(None))} of {len(request.files)} files")
    for name in ("a.png", normalize("NFD", "é.png")):
        Path("shop", name).write_bytes(image())
    Path("shop/b.pdf").write_bytes(pdf("Old"))
    Path("shop/in.csv").write_text("name,Photo\nMug,a.png\nPot,é.png; b.pdf\nTowel,\n")
    done = redraft(*BATCH, "--out", "out.csv")
    assert done.code == 0 and "is empty in 1 row" in done.err, done.err
    before = [row["output"] for row in rows("out.csv")]
    assert [text.split()[3] for text in before] == ["1", "2", "0"]

    Path("shop/b.pdf").write_bytes(pdf("New"))
    done = redraft(*BATCH, "--previous", "out.csv", "--out", "out.csv")
    assert done.code == 0 and "1 changed" in done.err and "number" not in done.err, done.err
    assert [row["output"] for row in rows("out.csv")] == [before[0], "Text 4 of 2 files", before[2]]
    assert provider.requests[3].files[1] == ("application/pdf", pdf("New"))

    done = redraft(*BATCH, "--previous", "out.csv", "--out", "out.csv")
    assert done.code == 0 and len(provider.requests) == 4, done.err
