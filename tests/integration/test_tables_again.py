"""A table on its second day: no wrong row, and no lost decision."""

import csv
import json
import random
import re
from pathlib import Path
from uuid import uuid4

import pytest

from redraft import Conflict, InvalidRequest, NotFound
from redraft.service.tables.record import was
from tests.support import provider as says
from tests.support.keyspace import holders
from tests.support.stack import until

SHORT = {"type": "length", "unit": "words", "max": 4}
RECIPE = {
    "writer": {"prompt": "Describe <{{ name }}>"},
    "checks": [SHORT],
    "limits": {"max_iterations": 1},
}
LONG = "far too many words in this text"


def save(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def load(name="out.csv"):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def name_in(request):
    return re.search(r"item\w*", request.text)[0]


class Days:
    """The same table, day after day, each with the output of the last."""

    def __init__(self, fleet, forgets=False):
        self.client, self.provider, self.forgets = fleet.client, fleet.provider, forgets
        self.recipe, self.options = dict(RECIPE), {"metadata": {"test": uuid4().hex}}
        self.rows = [{"sku": f"s{n}", "name": f"item{n}"} for n in range(2)]
        self.write, self.score = lambda name: f"About {name}", 9
        self.batch = None

    def __call__(self, **options):
        if self.batch and self.forgets:  # as when the batch has expired
            self.client._store.batches.expire(self.batch.id)
        self.provider.reset()
        self.provider.script(self._answer)
        save("in.csv", self.rows)
        previous = {"previous": "out.csv"} if self.batch else {}
        options = {"recipe": self.recipe, **self.options, **previous, **options}
        self.batch = self.client.submit_table("in.csv", **options)
        self.batch.wait(60)
        return self.collect()

    def collect(self):
        self.batch.write("out.csv")
        return load()

    def _answer(self, request):
        if request.role == "critic":
            return says.verdict(self.score)
        reply = self.write(name_in(request))
        return says.text(reply, usage=(1000, 1000)) if isinstance(reply, str) else reply

    @property
    def written(self):
        return sorted(name_in(r) for r in self.provider.requests if r.role != "critic")

    def edit(self, row, **cells):
        rows = load()
        rows[row] |= cells
        save("out.csv", rows)

    def run(self, row):
        return self.client.run(load()[row]["run_id"])

    def add_a_row(self):
        """So that the next day is another batch."""
        self.rows.append({**self.rows[0], "sku": uuid4().hex, "name": "itemnew"})


@pytest.fixture
def day(shared):
    return Days(shared)


@pytest.fixture(params=["stored", "expired"])
def any_day(request, shared):
    return Days(shared, forgets=request.param == "expired")


def shown(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize(
    ("policy", "written", "judged"), [("redo", 2, 2), ("review", 0, 2), ("keep", 0, 0)]
)
def test_a_row_of_another_recipe_is_redone_reviewed_or_kept(any_day, policy, written, judged):
    day = any_day
    version = day()[0]["redraft_recipe_version"]
    day.recipe["critics"] = [{"bar": 9}]
    rows = day(if_recipe_changed=policy)
    assert (len(day.written), len(day.provider.of("critic"))) == (written, judged)
    assert {row["redraft_recipe_version"] == version for row in rows} == {policy == "keep"}
    day()
    assert len(day.written) == (2 if policy == "keep" else 0)


def test_a_rejection_stands_and_a_new_text_goes_back_to_a_person(any_day):
    day = any_day
    day.recipe |= {"approval": {"when": "unmet"}}
    day.write = lambda name: LONG
    day()
    day.run(0).reject(), day.run(1).reject()
    day.collect()
    day.write = lambda name: "Fine"
    day.recipe |= {"writer": {"prompt": "Sell <{{ name }}>"}}
    assert (shown(day(), "reason"), day.written) == ([("rejected",)] * 2, [])
    day.rows[0]["name"] = "itemb"
    assert shown(day(), "status", "output") == [("waiting", "Fine"), ("denied", "")]
    assert shown(day(retry_failed=True), "status") == [("waiting",)] * 2
    assert day.written == ["item1"]


@pytest.mark.parametrize("columns", [("sku", "name"), ("name",)])
def test_twins_each_keep_their_own_even_in_a_sorted_file(any_day, columns):
    day = any_day
    day.recipe["approval"] = {}
    day.rows = [{c: {"sku": f"00{n}", "name": "item"}[c] for c in columns} for n in range(2)]
    day()
    day.run(0).reject(), day.run(1).approve("My words")
    rows = [dict(reversed(row.items())) for row in reversed(day.collect())]
    save("out.csv", [row | {"sku": row["sku"][-1]} if "sku" in row else row for row in rows])
    assert shown(day(), "status", "output") == [("denied", ""), ("success", "My words")]
    assert day.written == []


def test_what_is_decided_in_the_inbox_reaches_every_later_batch(day):
    day.recipe["approval"] = {}
    day()
    day.run(0).approve("My words")
    day.add_a_row()
    rows = day()
    assert shown(rows, "output", "redraft_approved_by")[0] == ("My words", "person")
    assert (day.written, day.batch.status().counts) == (["itemnew"], {"success": 1, "waiting": 2})
    assert len(day.client.waiting(day.batch.id).runs) == 2
    day.run(1).approve("Later words"), day.run(2).approve()
    assert (day.batch.status().counts, day.batch.status().done) == ({"success": 3}, True)
    assert day.collect()[1]["output"] == "Later words"


def test_a_text_in_the_file_is_judged_and_never_lost(any_day):
    day = any_day
    day.recipe["critics"] = [{}]
    day.rows += [{"sku": f"s{n}", "name": f"item{n}"} for n in (2, 3)]
    day.write = lambda name: LONG if name in ("item2", "item3") else "Fine"
    day()
    day.edit(0, output=f"My {LONG}"), day.edit(1, output="My words")
    day.edit(2, output="Mended"), day.edit(3, status="success", reason="approved")
    for _ in range(2):
        rows = day(retry_failed=True)
        assert shown(rows, "status", "output", "score", "redraft_approved_by") == [
            ("budget_exceeded", f"My {LONG}", "", ""),
            ("success", "My words", "", "person"),
            ("success", "Mended", "", "person"),
            ("budget_exceeded", LONG, "", ""),
        ]
        assert "8 words" in rows[0]["redraft_unmet"] and len(day.provider.requests) == 1

    day.recipe["critics"], day.score = [{"bar": 10}], 5
    assert shown(day(), "output", "score")[1:3] == [("My words", "5"), ("Mended", "5")]
    day.edit(1, output="")
    assert day()[1]["output"] == "Fine"


def test_an_edit_beside_changed_inputs_goes_to_a_person(day):
    day()
    day.edit(0, output="My words")
    day.rows[0]["name"] = "itemb"
    assert (shown(day(), "status", "output")[0], day.written) == (("waiting", "My words"), [])


def test_a_text_that_a_person_approved_over_an_estimate_stands(any_day):
    day = any_day
    day.recipe |= {"approval": {"when": "unmet"}, "checks": [{"type": "clean"}]}
    day.write = lambda name: "I'm sorry, but I can't help with that."
    assert "clean" in day()[0]["redraft_unmet"]
    day.run(0).approve(), day.run(1).approve()
    day.collect()
    assert (shown(day(), "status"), day.written) == ([("success",)] * 2, [])


def test_a_row_is_redone_when_a_column_that_it_was_made_from_goes(any_day):
    day = any_day
    day.recipe["writer"] = {"instructions": "Describe it."}
    day.rows = [day.rows[0] | {"note": "nut-free"}, day.rows[1] | {"note": ""}]
    day()
    day.rows = [{"sku": row["sku"], "name": row["name"]} for row in day.rows]
    day()
    assert day.written == ["item0"]


def test_a_recipe_that_reads_one_more_column_changes_no_inputs(day):
    day.rows = [row | {"colour": "teal"} for row in day.rows]
    day()
    day.edit(0, output="My words")
    day()
    day.recipe["writer"] = {"prompt": "<{{ name }}> in {{ colour }}"}
    assert (day()[0]["output"], day.written) == ("My words", ["item1"])


def test_an_unchanged_table_is_one_batch_under_one_limit(day):
    day.rows = [{"sku": f"s{n}", "name": f"item{n}"} for n in range(5)]
    day(max_cost_usd=1e-6)
    first, cost = day.batch.id, day.batch.status().cost_usd
    unwritten = 3 if day.written == ["item4"] else 4  # any row may be the first to be taken
    day.edit(unwritten, output="My words")
    for _ in range(2):
        rows = day(max_cost_usd=1e-6)
        assert (day.batch.id, day.batch.status().cost_usd, day.written) == (first, cost, [])
    assert shown(rows, "status", "output")[unwritten] == ("success", "My words")
    day.batch.resume(max_cost_usd=1)
    assert (day.batch.wait(60).counts, len(day.written)) == ({"success": 5}, 3)


@pytest.mark.parametrize("own", ["Output", "Status", "Score", "ID", "status", "redraft_record"])
def test_a_tables_own_column_may_have_any_name(any_day, own):
    day = any_day
    day.recipe["writer"] = {"instructions": "Describe it."}
    day.rows = [{own: f"own{n}", **row} for n, row in enumerate(day.rows)]
    output = next(column for column in day()[0] if column.endswith("output") and column != own)
    day.edit(0, **{output: "My words"})
    rows = day()
    assert shown(rows, own, output) == [("own0", "My words"), ("own1", "About item1")]
    assert day.written == []


def test_a_review_that_expired_waits_again_with_its_verdicts(day):
    day.recipe |= {"critics": [{}], "approval": {"when": "unmet", "timeout_seconds": 0.2}}
    day.score = 5
    day()
    until(lambda: day.batch.status().counts == {"blocked": 2})
    day.recipe["approval"] = {"when": "unmet"}
    rows = day()
    assert shown(rows, "status", "output", "score")[0] == ("waiting", "About item0", "5")
    assert day.provider.requests == [] and day.run(0).approve().status == "success"


def test_a_deleted_runs_text_is_gone_from_every_later_batch(fleet):
    fleet.worker()
    day = Days(fleet)
    day.write = lambda name: "Xanthic" if name == "item0" else "Fine"
    day()
    run = day.run(0)
    day.add_a_row()
    day()
    kept = day.batch
    day.recipe["critics"] = [{}]
    day(if_recipe_changed="review")
    run.delete()
    assert holders(fleet, "Xanthic") == holders(fleet, "item0") == set()
    assert kept.status().counts == day.batch.status().counts == {"success": 2, "cancelled": 1}
    day.write = lambda name: "Anew"
    assert (day()[0]["output"], day.written) == ("Anew", ["item0"])


def test_a_kept_row_can_be_deleted_after_its_run_has_expired(shared):
    day = Days(shared, forgets=True)
    day(), day()
    with pytest.raises(NotFound):
        day.run(0).get()
    day.run(0).delete()
    assert shown(day.collect(), "output") == [("",), ("About item1",)]
    day.client.delete_runs(**day.options)
    with pytest.raises(NotFound):
        day.batch.status()


def test_nested_output_has_its_own_columns_and_an_edit_in_one_counts(any_day):
    day = any_day
    day.recipe["checks"] = [{"type": "json"}]
    day.write = lambda name: json.dumps({"en": {"title": name, "price": 39.5}, "tags": ["a"]})
    assert list(day()[0])[-3:] == ["output.en.title", "output.en.price", "redraft_record"]
    day.edit(0, **{"output.en.title": "Mine", "output.en.price": "41"})
    day.edit(1, **{"output.en.price": "39,50"})
    save("out.csv", [{name.upper(): cell for name, cell in row.items()} for row in load()])
    mine, same = day()
    assert json.loads(mine["output"]) == {"en": {"title": "Mine", "price": 41}, "tags": ["a"]}
    assert shown([mine, same], "redraft_approved_by") == [("person",), ("judges",)]
    day.edit(1, output='{"en": {"title": "Whole"}}')
    assert day()[1]["output.en.title"] == "Whole" and day.written == []


@pytest.mark.parametrize(
    ("written", "saved", "same"),
    [
        ("1239.5", ["1,239.50", "1.239,50", "1 239,5", "1.2395E+03"], True),
        ("2024-01-31", ["1/31/24", "31.01.2024", "31-Jan-2024", "45322"], True),
        ("39", ["390", "3,9", "3.9", "-39"], False),
        ("2024-01-02", ["2024-02-01", "2025-01-02"], False),
        ("12345678901234567891", ["12345678901234567892"], False),
    ],
)
def test_what_a_spreadsheet_does_to_a_cell_is_no_edit(written, saved, same):
    assert {was(cell, written) for cell in saved} == {same}


def test_a_table_that_a_spreadsheet_saved_keeps_its_keys_and_says_what_differs(day, caplog):
    day.recipe["writer"] = {"prompt": "<{{ name }}> {{ price }}"}
    day.rows = [
        {"sku": f"00{n}", "name": f"item{n}", "price": p} for n, p in enumerate(["5", "5.50"])
    ]
    day(key="sku")
    day.rows = [{"sku": n, "name": f"item{n}", "price": p} for n, p in enumerate(["5", "5,5"])]
    day(key="sku")
    assert day.written == ["item1"] and "1 of the changed rows differ only in how" in caplog.text


def test_the_texts_of_an_output_with_no_record_are_reviewed_as_drafts(day):
    day.recipe["critics"] = [{}]
    day.rows.append({"sku": "s2", "name": "item2"})
    old = [row | {"output": "Old", "status": "success", "reason": ""} for row in day.rows]
    old[1]["name"] = "itemb"
    old[2] |= {"output": "", "status": "denied", "reason": "rejected"}
    save("old.csv", old)
    rows = day(previous="old.csv")
    assert shown(rows, "output", "score") == [("Old", "9"), ("About item1", "9"), ("", "")]
    assert day.written == ["item1"]


def test_a_file_whose_texts_a_wrong_encoding_has_spoilt_is_refused(day):
    day.write = lambda name: "Чайник"
    day()
    Path("out.csv").write_bytes(Path("out.csv").read_text().encode("cp1252", "replace"))
    with pytest.raises(InvalidRequest, match=r"out\.csv, row 2: .* encoding"):
        day()


def test_a_column_that_only_counts_the_rows_is_not_taken_for_the_key(day):
    day.rows = [{"n": n, "name": f"item{n}"} for n in range(5)]
    day()
    day.rows = [{"n": n + 1, "name": f"item{n - 1}".replace("-", "b")} for n in range(-1, 6)][1:]
    day()
    assert day.written == ["itemb1"]


@pytest.mark.parametrize(
    ("keys", "said"), [("aba", "row 2 and row 4 have the same"), ("a  ", "row 3 and row 4")]
)
def test_a_repeated_or_empty_key_is_refused_with_its_rows(day, keys, said):
    day.rows = [{"sku": key, "name": "item"} for key in keys]
    with pytest.raises(InvalidRequest, match=said):
        day(key="SKU")


def test_a_sample_of_the_changes_is_not_resumed_without_its_table(day):
    day()
    day.rows = [day.rows[0], *({"sku": f"t{n}", "name": f"item{n}b"} for n in range(3))]
    day(sample=1)
    assert (len(day.written), day.batch.projection().total) == (1, 3)
    with pytest.raises(Conflict, match="Submit it again"):
        day.batch.resume()


@pytest.mark.parametrize("seed", range(4))
def test_days_of_changes_leave_each_row_as_a_simple_model_has_it(shared, seed):
    """The model: a row is its inputs, its text, whose that is, and how it stands."""
    chance, day = random.Random(seed), Days(shared)
    day.options["key"], day.recipe["approval"] = "sku", {}
    table = {f"s{n}": f"item{n % 3}" for n in range(6)}
    model, version = {}, 0
    for today in range(7):
        day.write = lambda name, today=today: f"{name} day {today}"
        day.recipe["writer"] = {"prompt": f"Version {version}: <{{{{ name }}}}>"}
        policy, paid = chance.choice(["redo", "review", "keep"]), []
        for sku, name in table.items():
            row = model.get(sku)
            if row and row.pop("edited", False):
                status = "waiting" if row["name"] != name else "success"
                fails = row["text"] == LONG
                row |= {"name": name, "version": version, "mine": True}
                row["status"] = "budget_exceeded" if fails else status
                row["held"] = row["status"] == "waiting"
                continue
            stands = row and row["name"] == name and row["status"] != "deleted"
            if stands and (row["version"] == version or policy == "keep" or not row["text"]):
                continue
            if stands and (row["mine"] or policy == "review"):
                row["version"] = version
                row["status"] = "budget_exceeded" if row["text"] == LONG else "waiting"
                continue
            text = f"{name} day {today}"
            model[sku] = {
                "name": name,
                "text": text,
                "mine": False,
                "status": "waiting",
                "version": version,
            }
            paid.append(name)
        model = {sku: model[sku] for sku in table}
        day.rows = [{"sku": sku, "name": name} for sku, name in table.items()]
        rows = day(if_recipe_changed=policy)
        assert day.written == sorted(paid), today
        for row, (sku, expected) in zip(rows, model.items(), strict=True):
            statuses = {expected["status"], *["waiting"] * (expected["text"] == LONG)}
            assert (row["sku"], row["output"]) == (sku, expected["text"]), today
            assert row["status"] in statuses, (today, sku)
            expected["status"] = row["status"]  # a failing text waits if its row is held

        for index, (sku, row) in enumerate(model.items()):
            act = chance.choice(["approve", "edit", "reject", "file", "break", "delete", *"----"])
            waits = row["status"] == "waiting" and row["text"] != LONG
            if act == "approve" and waits:
                day.run(index).approve()
                row["status"] = "success"
            elif act == "edit" and waits:
                day.run(index).approve(text := f"Inbox {sku} {today}")
                row |= {"text": text, "mine": True, "status": "success"}
            elif act == "reject" and waits:
                day.run(index).reject()
                row |= {"text": "", "mine": False, "status": "denied"}
            elif act == "file" or (act == "break" and row["text"] != LONG):
                day.edit(index, output=(text := LONG if act == "break" else f"File {sku} {today}"))
                row |= {"text": text, "edited": True}
            elif act == "delete":
                day.run(index).delete()
                row["status"] = "deleted"
        save("out.csv", chance.sample(load(), len(table)))
        if chance.random() < 0.7:
            table[chance.choice(list(table))] = f"item{chance.randrange(5)}"
            table.pop(chance.choice(list(table)))
            table[f"t{today}"] = f"item{chance.randrange(5)}"
            table = dict(chance.sample(list(table.items()), len(table)))
        version += chance.random() < 0.4
