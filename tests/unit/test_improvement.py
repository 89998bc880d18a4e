"""What `improve` and `calibrate --max-wrong` work out by themselves, with no model."""

import random
from pathlib import Path

import pytest

from redraft.errors import InvalidRequest
from redraft.evaluation.calibration import labelled
from redraft.evaluation.calibration.labelled import Judged, Labelled, read_labelled
from redraft.evaluation.calibration.tuning import holding, wrong_at_most
from redraft.evaluation.improvement.rules import Rule, why_not
from redraft.evaluation.improvement.trial import gain, split
from redraft.files.recipes.loader import load_recipe
from redraft.files.recipes.writing import with_rules
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Review


def ticket(customer, message):
    inputs = {"customer": customer, "message": f"My Brook kettle: {message}"}
    return [Labelled("", f"Hi {customer}, so sorry!", False, None, inputs, note="Avoid Grovelling")]


CASES = [
    ticket("Anna Kowalski", "order 48213 leaks. Write to anna.k@example.org"),
    ticket("Anna Kowalski", "order 48213 still leaks, and my son was scalded by it last week"),
    ticket("李明", "it hums."),
    *(ticket(name, "it is slow.") for name in ("Bo", "Cy", "Di")),
]


@pytest.mark.parametrize(
    ("said", "is_kept"),
    [
        ("Avoid grovelling. Apologise at most 2 times, in under 120 words.", True),
        ("Call the product the Brook kettle.", True),
        ("Be brief with Mrs Kowalski.", False),
        ("Anna likes short replies.", False),
        ("be brief with anna", False),
        ("Be brief with 李明.", False),
        ("Refund order 48213.", False),
        ("Copy replies to anna.k@example.org.", False),
        ("Remember that her son was scalded by it last week.", False),
        ("Greet {{ customer }}.", False),
    ],
)
def test_one_customers_details_do_not_become_a_rule(said, is_kept):
    for fields in ({"writer": said, "critic": "Fine"}, {"writer": "Fine", "critic": said}):
        assert (why_not(Rule(cases=[1, 2], **fields), Recipe(), CASES) is None) == is_kept


@pytest.mark.parametrize("cases", [[], [1, 1], [1, 99]])
def test_a_rule_needs_two_real_cases(cases):
    assert "fewer than two" in why_not(Rule(cases=cases, writer="a", critic="a"), Recipe(), CASES)


def read_table(recipe):
    return read_labelled(Path("t.csv"), recipe, ("draft", "label", None), print)


def test_edits_and_notes_stand_beside_or_in_place_of_labels():
    rows = ["A,B,", "A,,Dull", "A,,", "A,A ,Nice"]
    Path("t.csv").write_text("\n".join(["draft,edit,note", *rows]))
    texts = read_table(Recipe())
    assert [(t.good, t.edit, t.note, t.inputs) for t in texts] == [
        (False, "B", None, {}),
        (False, None, "Dull", {}),
        (True, None, None, {}),
        (True, None, "Nice", {}),
    ]
    Path("t.csv").write_text("draft,note,label\nA,Nice,yes\nA,Dull,")
    assert [text.good for text in read_table(Recipe())] == [True, False]
    Path("t.csv").write_text("draft,note,label\nA,Gift,no")
    [text] = read_table(Recipe(writer={"prompt": "{{ note }}"}))
    assert (text.inputs, text.note) == ({"note": "Gift"}, None)


@pytest.mark.parametrize("grouped", [True, False])
def test_no_draft_or_group_is_on_both_sides_whoever_edited_it(grouped):
    texts = [
        Labelled(
            "",
            f"Draft {n}",
            False,
            "Go",
            {"by": f"{by}{n}", **({"group": n // 2} if grouped else {})},
            edit=f"{by} {n}",
        )
        for n in range(20)
        for by in "ab"
    ]
    texts = labelled.grouped(texts, Recipe())
    learn, test = split(texts, 400)
    seen, tested = (
        {int(text.draft.split()[1]) // (1 + grouped) for text in half}
        for half in ([text for case in learn for text in case], test)
    )
    assert len(seen) == len(tested) and not seen & tested
    assert [text.good for text in test].count(False) == 10
    with pytest.raises(InvalidRequest, match="too little to learn from"):
        split(texts[:4], 400)


def test_the_interval_of_a_gain_allows_for_texts_that_fall_together():
    chance, missed = random.Random(1), 0
    for _ in range(400):
        leads = [chance.choice((1, -1)) for _ in range(12)]
        rows = [(case, good, lead) for case, lead in enumerate(leads) for good in (True, False) * 4]
        low, high = gain(rows).interval
        missed += not low <= 0 <= high
    assert missed <= 0.06 * 400
    low, high = gain([(case, good, 0) for case in range(5) for good in (True, False)]).interval
    assert low == -high < 0


@pytest.mark.parametrize(
    "source",
    [
        "",
        "checks: [{type: contains, terms: [no, 007, 1.10, True]}]",
        "writer: &w {instructions: Be warm.}\nrefiner: *w\ncritics:\n- criteria:\n  - Tone: calm",
        "refiner: {instructions: Mend it.}\ncritics: [{name: a}, {name: b}]",
        "```yaml\nwriter:\n  instructions: >-\n    Be\n    warm.\n```",
        "checks: [{type: excludes, terms_file: terms.txt}]",
    ],
)
def test_a_new_file_differs_only_by_its_rules(source, tmp_path):
    Path("terms.txt").write_text("cheap")
    Path("old.yaml").write_text(source or "name: plain")
    (folder := tmp_path / "elsewhere").mkdir()
    old = load_recipe(Path("old.yaml"))
    text, new = with_rules(old, source, folder / "new.yaml", "- Say: no #1", ["no", "Tone: #1"])
    (folder / "new.yaml").write_text(text)
    assert load_recipe(folder / "new.yaml").critics == new.critics
    for before, after in ((old.writer, new.writer), (old.rewriter, new.rewriter)):
        assert after.instructions.strip() == f"{before.instructions}\n\n- Say: no #1".strip()
    own = old.critics[0].criteria if old.critics else []
    assert new.critics[0].criteria == [*(own or ["It does what the brief asks."]), "no", "Tone: #1"]
    assert (new.checks, new.critics[1:]) == (old.checks, old.critics[1:])


def scored(pairs):
    return [
        Judged(
            Labelled("", "Text", good, None, {}, group=str(number)),
            {"e": Review(source="e", kind="critic", passed=score >= 5, score=score, bar=5)},
        )
        for number, (good, score) in enumerate(pairs)
    ]


def test_the_bound_is_clopper_and_pearsons():
    assert wrong_at_most(59, 0) <= 0.05 < wrong_at_most(58, 0)
    assert wrong_at_most(100, 5) == pytest.approx(0.1023, abs=1e-4)
    assert wrong_at_most(0, 0) == wrong_at_most(3, 3) == 1


def test_a_bar_is_chosen_on_some_labels_and_certified_on_the_others():
    found = holding(scored([(True, 9), (True, 8), (False, 7), (False, 2)] * 75), 0.05)
    assert (found.holds, found.bar, found.tested, found.wrong) == (True, 8, 180, 0)
    assert found.to_people == pytest.approx(0.5, abs=0.1)
    assert not holding(scored([(True, 9), (False, 2)] * 30), 0.05).holds


def test_a_critic_that_knows_nothing_is_seldom_certified():
    chance = random.Random(1)
    samples = (
        [(chance.random() > 0.21, chance.randint(1, 10)) for _ in range(100)] for _ in range(100)
    )
    assert sum(holding(scored(sample), 0.2).holds for sample in samples) <= 5
