"""A batch on its second day: `--previous`, `--sample`, and the columns that are not inputs."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from tests.acceptance.test_batch_command import called, describe, output, write_rows
from tests.support import provider as says
from tests.support.command import Commands


@pytest.fixture
def batch(tmp_path, shared, request):
    Path("copy.yaml").write_text(
        'writer: {prompt: "Describe <{{ name }}>"}\n'
        "checks: [{type: length, unit: words, max: 3}]\n"
        f"limits: {{max_iterations: 2}}\ndescription: {json.dumps(str(tmp_path))}\n"
    )
    commands = Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)
    request.addfinalizer(commands.close)

    def batch(*options, script=describe, out="out.csv"):
        shared.provider.reset()
        shared.provider.script(script)
        return commands("batch", "in.csv", "--recipe", "copy.yaml", "--out", out, *options)

    return batch


def save(name, rows, encoding="utf-8", delimiter=","):
    with open(name, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def test_an_earlier_output_is_read_however_it_was_saved_and_edited(batch, provider):
    Path("in.csv").write_text("name\nitem-é\n=item\nitem2\nitem3\n", encoding="utf-8")
    batch(script=lambda request: "one two three four" if "item3" in request.text else "- Fine")
    batch(out="out.jsonl")
    rows = output()
    assert "4 words" in rows[3]["redraft_unmet"] and rows[1]["name"] == "'=item"
    rows[0]["output"], rows[2]["output"] = "Edited, café", "An edit too long"
    save("excel.csv", rows, "utf-8-sig", ";")
    book = openpyxl.Workbook()
    for cells in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append(list(cells))
    book.save("excel.xlsx")
    for name in ("excel.csv", "excel.xlsx"):
        done = batch("--previous", name, out="new.jsonl")
        assert "0 changed, 0 new" in done.err
        texts = [json.loads(line)["output"] for line in Path("new.jsonl").read_bytes().splitlines()]
        assert texts == ["Edited, café", "- Fine", "An edit too long", "About item3"]
    done = batch("--previous", "new.jsonl")
    assert (done.code, provider.requests) == (1, []) and "4 reused" in done.err


def test_a_file_that_is_no_output_is_refused(batch, provider):
    write_rows(2)
    done = batch("--previous", "in.csv")
    assert (done.code, provider.requests) == (2, []) and "is no output of" in done.err


def test_a_sample_is_shown_projected_and_then_reused(batch, provider):
    names = write_rows(40)
    done = batch("--sample", 5)
    sampled = called(provider)
    assert len(sampled) == 5 and sampled != names[:5] and not Path("out.csv").exists()
    assert all(f"About {name}" in done.out for name in sampled)
    assert "From 5 of 40 rows" in done.err and "100% (57% to 100%)" in done.err
    projected = batch("--sample", 5, "--json").json["cost_usd"]["value"]
    assert provider.requests == []
    assert batch("--json").json["cost_usd"] == pytest.approx(projected)
    assert sorted(sampled + called(provider)) == names


def test_incomplete_rows_can_be_kept_unpaid(batch, provider):
    Path("in.csv").write_text("sku,name\n1,item1\n2,\n")
    assert "--skip-incomplete" in batch().err
    assert batch("--skip-incomplete").code == 0 and called(provider) == ["item1"]
    assert [(row["sku"], row["status"]) for row in output()] == [("1", "success"), ("2", "skipped")]


def test_drafts_are_audited_against_their_own_checks_or_repaired(batch, provider):
    Path("in.csv").write_text(
        'name,draft,checks\nitem1,Fine,\nitem2,Fine,"{type: contains, terms: [About]}"\n'
    )
    warned = batch().err
    assert "--draft-column draft" in warned and "--checks-column checks" in warned
    columns = ("--draft-column", "draft", "--checks-column", "checks")
    assert batch(*columns, "--max-iterations", 1).code == 1 and provider.requests == []
    unmet = [row["redraft_unmet"] for row in output()]
    assert unmet == ["", 'contains: "About" is missing; include it']
    assert batch(*columns).code == 0
    assert [row["output"] for row in output()] == ["Fine", "About item2"]


def test_a_failed_row_has_its_error_beside_it(batch):
    write_rows(1)
    batch(script=lambda request: says.fatal("No such model."))
    [row] = output()
    assert (row["status"], row["redraft_approved_by"]) == ("failed", "")
    assert "No such model." in row["redraft_error"]


def test_the_strong_model_writes_only_the_stuck_rows_and_the_summary_says_so(batch, provider):
    cheap, strong = "gemini-3.5-flash-lite", "gemini-4-hydrogen"
    with open("copy.yaml", "a") as recipe:
        recipe.write(f"escalate: {{model: {strong}, after: 1}}\n")
    save("in.csv", [{"name": name} for name in ("item1", "item2", "item-hard")])

    def script(request):
        stuck = "item-hard" in request.text and request.model == cheap
        return "far too many words" if stuck else "Short"

    done = batch("--model", cheap, "--json", script=script)
    assert done.code == 0, done.err
    summary = json.loads(done.out)
    models = summary["models"]
    assert {name: (m["rows"], m["calls"]) for name, m in models.items()} == {
        cheap: (2, 3),
        strong: (1, 1),
    }
    assert sum(m["cost_usd"] for m in models.values()) == pytest.approx(summary["cost_usd"])
    assert f"{strong}: 1 row, " in done.err
