"""The examples of whole jobs, run as their first lines say."""

import csv
import json
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.support.command import Commands

EXAMPLES = ROOT / "examples"
EN = {"title": "Kettle", "bullets": ["Steel"] * 3, "description": "It switches itself off."}
DE = {"title": "Kocher", "bullets": ["Stahl"] * 3, "description": "Er schaltet sich selbst ab."}


@pytest.fixture
def redraft(tmp_path, shared):
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as commands:
        yield commands


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_listing_is_held_field_by_field_and_written_to_columns(redraft, provider):
    def write(request):
        first = {"en": EN | {"title": "A world-class kettle!"}, "de": EN}
        return json.dumps({"en": EN, "de": DE} if "faults" in request.text else first)

    provider.script(write)
    recipe = EXAMPLES / "listing/listing.yaml"
    done = redraft("batch", EXAMPLES / "products.csv", "--recipe", recipe, "--out", "out.csv")
    assert done.code == 0, done.err
    assert [json.loads(row["output.de"]) for row in rows("out.csv")] == [DE] * 5
    rewrite = provider.requests[-1].text
    assert 'in the field "de": "It switches itself off." is in English' in rewrite
    assert '"world-class" appears' in rewrite and "Use no exclamation marks." in rewrite
    assert "300 banned terms" in rewrite and "Schnäppchen" not in rewrite


def test_a_hundred_strings_keep_their_placeholders_and_limits(redraft, provider):
    def write(request):
        """The first try drops them all."""
        kept = re.search("as they are: (.*)", request.text)
        return f"Ja {kept[1]}" if kept and "faults" in request.text else "Ja"

    provider.script(write)
    strings, recipe = EXAMPLES / "translation/strings.csv", EXAMPLES / "translation/translate.yaml"
    done = redraft("batch", strings, "--recipe", recipe, "--raw-cells", "--out", "de.csv")
    assert done.code == 0, done.err
    out = {row["English (US)"]: row for row in rows("de.csv")}
    assert len(out) == 100 and out["Cancel"]["iterations"] == "1"
    assert out["Step %1$d of %2$d"]["output"] == "Ja %1$d %2$d"
    assert out["+ Add item"]["output"] == "Ja" and out["Name: "]["output"] == "Ja "


def test_a_bad_limit_names_its_row_before_any_spend(redraft, provider):
    Path("in.csv").write_text("English (US),max_len\nSave,12\nBack,short\n")
    recipe = EXAMPLES / "translation/translate.yaml"
    done = redraft("batch", "in.csv", "--recipe", recipe, "--out", "de.csv")
    assert done.code == 2 and "in.csv, row 3: max_len is 'short'" in done.err
    assert provider.requests == []


def test_sql_is_rewritten_until_sqlite_takes_it(fleet, tmp_path):
    good = "SELECT name FROM customers"
    fleet.provider.script(writer=["SELECT nom FROM customers", "DROP TABLE orders", good])
    command = [sys.executable, EXAMPLES / "sql/validator.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as validator:
        try:
            port = validator.stdout.readline().split()[-1]
            fleet.worker(config=(EXAMPLES / "sql/redraft.toml").read_text().replace("8090", port))
            with closing(Commands(tmp_path, REDRAFT_REDIS_URL=fleet.url)) as redraft:
                done = redraft("run", "--recipe", EXAMPLES / "sql/sql.yaml", "Who buys from us?")
        finally:
            validator.kill()
    assert (done.code, done.out.strip()) == (0, good), done.err
    assert "no such column: nom" in done.err and "not authorized" in done.err
