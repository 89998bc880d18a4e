"""A Result says what approved it, and under which version of its recipe."""

NAMED = {"type": "contains", "terms": ["{{ name }}"]}
ONCE = {"max_iterations": 1}


def test_approved_by_names_the_judges_a_person_or_nobody(client, provider):
    provider.script(writer=["The K1."] * 6)

    def submit(name="K1", **recipe):
        return client.submit("Write", recipe={"limits": ONCE, **recipe}, inputs={"name": name})

    assert submit(checks=[NAMED]).result(60).approved_by == "judges"
    assert submit("K2", checks=[NAMED]).result(60).approved_by is None
    for unjudged in (submit(), submit(approval={"when": "unmet"})):
        assert (unjudged.result(60).reason, unjudged.result().approved_by) == ("answered", None)
    signed, refused = (submit(checks=[NAMED], approval={}) for _ in range(2))
    assert [run.wait(60).approved_by for run in (signed, refused)] == [None, None]
    assert (signed.approve().approved_by, refused.reject().approved_by) == ("person", None)


def test_rows_share_a_version_whatever_their_own_values_checks_and_inferred_limits(
    client, provider
):
    provider.script(writer=["The K1 boils."] * 5)
    recipe = {"checks": [NAMED], "infer_checks": True, "limits": ONCE}
    rows = [
        {"task": "Write", "name": "K1", "own": ""},
        {"task": "Write it in exactly 3 words", "name": "K2", "own": ""},
        {"task": "Write", "name": "K1", "own": "{type: excludes, terms: [cheap]}"},
    ]
    batch = client.submit_batch(rows, recipe=recipe, checks_column="own")
    batch.wait(60)
    alone = client.submit("Write", recipe=recipe, inputs={"name": "K3"}).result(60)
    assert [result.recipe_version for result in batch.results()] == [alone.recipe_version] * 3
    stricter = client.submit("Write", recipe=recipe, inputs={"name": "K1"}, checks=[NAMED])
    assert stricter.result(60).recipe_version not in (None, alone.recipe_version)
