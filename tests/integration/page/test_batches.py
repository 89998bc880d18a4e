"""Starting a batch from the page, and downloading what the command line would write."""

import json
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import openpyxl
from playwright.sync_api import expect

from tests.support.command import Commands
from tests.support.page import alert, button, region
from tests.support.provider import Gate, fatal, text, verdict


def downloaded(page, label):
    with page.expect_download() as download:
        button(page, label).click()
    download.value.save_as(name := f"page-{download.value.suggested_filename}")
    return Path(name)


def cells(path):
    rows = openpyxl.load_workbook(path).active.iter_rows()
    return [[(cell.value, cell.number_format) for cell in row] for row in rows]


def test_the_download_is_the_file_that_the_command_writes(page, visit, shared, tmp_path):
    shared.provider.script(writer=[json.dumps({"title": "=A kettle"})])
    book = openpyxl.Workbook()
    book.active.append(["SKU", "Product Name", "Empty", "Price", "task"])
    for row in [
        (7, " Kettle ", None, 39.5, "Sell"),
        (8, None, None, 1, "Sell"),
        (9, "Pot", None, 2, "Sell"),
    ]:
        book.active.append(row)
    book.active["A2"].number_format, book.active["D2"].number_format = "000", "0.00"
    book.save("in.xlsx")
    recipe = {"writer": {"prompt": "{{ task }} {{ product_name }}"}, "checks": [{"type": "json"}]}
    Path("copy.json").write_text(json.dumps(recipe))
    batch_id = uuid4().hex
    options = ["--recipe", "copy.json", "--skip-incomplete", "--batch-id", batch_id]
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        for out in ("out.xlsx", "out.csv"):
            assert (done := redraft("batch", "in.xlsx", *options, "--out", out)).code == 0, done.err

    visit(f"batches/{batch_id}")
    assert downloaded(page, "CSV").read_bytes() == Path("out.csv").read_bytes()
    sheet = cells(downloaded(page, "Excel"))
    assert sheet == cells("out.xlsx")
    assert (sheet[1][0], sheet[1][3], sheet[2][6][0]) == ((7, "000"), (39.5, "0.00"), "skipped")


def test_a_batch_is_checked_by_row_sampled_and_run_without_paying_twice(page, visit, provider):
    provider.script(writer=["A kettle."], critic=[verdict(9)])
    rows = [f"{n},Sell kettle {uuid4().hex}" for n in range(5)]
    Path("shop.csv").write_text("\n".join(["sku,Task", *rows[:2], "9,", *rows[2:]]))
    visit("batches")
    page.get_by_role("link", name="New batch").click()
    page.get_by_label("Table", exact=True).set_input_files("shop.csv")
    expect(alert(page)).to_contain_text("shop.csv, row 4: column 'Task' is empty")
    expect(alert(page)).to_contain_text("“Skip incomplete rows” keeps such rows")
    page.get_by_text("How to read the table").click()
    page.get_by_label("Skip incomplete rows").check()
    expect(page.get_by_text("5 rows ready. 1 will be skipped.")).to_be_visible()
    assert provider.requests == []

    page.get_by_label("Rows in a sample").fill("2")
    button(page, "Try a sample").click()
    sample = region(page, "Sample")
    expect(sample).to_contain_text("Cost of 5 rows$0.0")
    expect(sample.locator(".prose")).to_have_text(["A kettle."] * 2)
    assert len(provider.of("writer")) == 2

    button(page, "Run all rows").click()
    expect(page.get_by_text("5 of 5 rows ended")).to_be_visible()
    assert len(provider.of("writer")) == 5
    lines = downloaded(page, "CSV").read_text().splitlines()
    assert lines[0].startswith("sku,Task,output,status") and lines[3].startswith("9,,,skipped")


def test_a_batch_is_named_resumed_retried_and_followed_by_the_next_table(page, visit, provider):
    mark, gate = uuid4().hex, Gate()
    provider.script(lambda r: verdict(9) if r.role == "critic" else text("A kettle.").held(gate))
    rows = [f"s{n},Sell kettle {n} {mark}" for n in range(4)]
    Path("shop.csv").write_text("\n".join(["sku,Task", *rows]))
    visit("new-batch")
    page.get_by_label("Table", exact=True).set_input_files("shop.csv")
    page.get_by_label("Name", exact=True).fill("Monday")
    page.get_by_label("Most cost").fill("0.000001")
    button(page, "Run all rows").click()
    gate.wait(1)
    button(page, "Pause").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Monday Paused")
    gate.release()
    expect(page.locator(".rows .last")).to_have_text(["2", "3", "4", "5"])

    answer = {"writer": text("A kettle."), "critic": verdict(9)}
    provider.script(lambda r: fatal() if "kettle 3" in r.text else answer[r.role])
    expect(page.get_by_text("It reached its limit on cost.")).to_be_visible()
    button(page, "Resume").click()
    expect(alert(page)).to_contain_text("Raise the limit")
    page.get_by_label("Most cost").fill("5")
    button(page, "Resume").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Monday 1 did not pass")
    provider.script(lambda r: answer[r.role])
    button(page, "Retry failed rows").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Monday Done")

    provider.reset()
    provider.script(lambda r: answer[r.role])
    Path("next.csv").write_text("\n".join(["sku,Task", *rows[:3], "s3,Sell a pot", "s4,A cup"]))
    page.get_by_role("link", name="Next table").click()
    page.get_by_label("Table", exact=True).set_input_files("next.csv")
    expect(page.locator(".report")).to_contain_text("Kept3Changed1New1To pay for2 rows about")
    assert provider.requests == []
    button(page, "Run all rows").click()
    expect(page.get_by_text("5 of 5 rows ended")).to_be_visible()
    assert len(provider.of("writer")) == 2


def test_a_batch_is_deleted_from_its_page_and_one_deleted_elsewhere_says_so(
    page, visit, client, provider
):
    provider.script(writer=["A kettle."])
    mine, other = (client.submit_batch([{"task": uuid4().hex}], recipe={}) for _ in range(2))
    visit(f"batches/{mine.id}")
    button(page, "Delete").click()
    expect(page.get_by_role("heading", name="Batches", exact=True)).to_be_visible()
    assert mine.id not in [batch.batch_id for batch in client.batches().batches]

    visit(f"batches/{other.id}")
    expect(button(page, "Delete")).to_be_visible()
    other.delete()
    expect(page.get_by_role("heading", name="This batch was deleted")).to_be_visible()
