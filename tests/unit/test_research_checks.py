import pytest

from redraft.checks import Evidence
from redraft.schemas.checks import CitationsCheck, CoverageCheck
from redraft.schemas.findings import Finding, Findings
from tests.support.checks import run_checks

SOURCES = ["https://www.example.com/a_(b)", "https://example.org/c/", "guide/wal.html"]


def findings(pairs, subqueries=("speed",)):
    found = [Finding(subquery="speed", claim=c, source=s, quotation=c) for c, s in pairs]
    return Findings(subqueries=list(subqueries), findings=found)


def coverage(found):
    return run_checks([CoverageCheck(min_facts=2)], found.model_dump_json())[0]


def citations(text, sources=SOURCES):
    return run_checks(
        [CitationsCheck()], text, Evidence(findings=findings(("c", s) for s in sources))
    )[0]


@pytest.mark.parametrize(
    ("first", "second", "independent"),
    [
        ("https://a.example.co.uk/x", "https://B.example.co.uk/y", False),
        ("https://one.co.uk", "https://two.co.uk", True),
        ("https://one.github.io", "https://two.github.io", True),
        ("http://a.one.test", "http://b.one.test:80", False),
        ("wal.html#1", "wal.html#2", False),
        ("a/wal.html", "b/wal.html", True),
    ],
)
def test_sources_are_counted_by_registrable_domain_or_file(first, second, independent):
    assert (
        coverage(findings([("It takes 3 s", first), ("It is fast", second)])).passed == independent
    )


def test_a_claim_said_twice_is_one_fact():
    assert coverage(findings([("It takes 3 s.", "a"), ("it takes  3 s", "b")])).gap == 1


def test_gaps_are_worded_for_the_subqueries_that_have_them():
    review = coverage(findings([("It takes 3 s", "a"), ("Fast", "b")], ["speed", "cost"]))
    assert "cost" in review.feedback and "speed" not in review.feedback and review.gap == 5
    assert not coverage(Findings()).passed
    assert not run_checks([CoverageCheck()], "prose")[0].passed


def test_a_specific_fact_has_a_number_or_a_name():
    def is_specific(claim):
        return coverage(findings([(claim, "a"), ("it is so", "b")])).passed

    assert all(map(is_specific, ["In v16", "It uses Raft", "PostgreSQL can", "Set wal_level"]))
    assert not any(map(is_specific, ["It is fast. Very fast", "A thing I like"]))


@pytest.mark.parametrize(
    "text",
    [
        "Fast [1][2], safe [1, 3] and cheap [1-3].",
        "Fast [1]; use `a[0]`.\n```\nb[7]\n```",
        "See [this](https://example.com/a_(b)) (or https://example.org/c#top).",
        "Fast [3](guide/wal.html).",
        "[1] says it is fast.\n\n1. One thing [2]\n2. Another",
        "Fast [1].\n\n## Sources\n1. https://www.example.com/a_(b)\n- [3] The log (wal.html)",
    ],
)
def test_a_report_that_keeps_to_its_sources_passes(text):
    assert citations(text).feedback == ""


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Fast [4].", "[4]"),
        ("Fast [0].", "[0]"),
        ("Fast [1,4].", "[4]"),
        ("Fast [2–5].", "[5]"),
        ("Fast [^4].", "[4]"),
        ("```markdown\nFast [1][4].\n```", "[4]"),
        ("Fast [1], see https://example.org/c/d.", "https://example.org/c/d"),
        ("Fast [1], see www.invented.example", "www.invented.example"),
        ("Fast [1], see [more](other.html)", "other.html"),
        ("Fast [1](https://example.org/c/)", SOURCES[0]),
        ("Fast [1].\n\n[1]: https://example.org/c/", SOURCES[0]),
        ("Fast [1].\n\n**References:**\n1. guide/wal.html", SOURCES[0]),
        ("Fast [1].\n\n## Sources\n[3] Smith, A Book (2020)", SOURCES[2]),
        ("Fast.", "[1]"),
        ("Fast.\n\nSources:\n[2] https://example.org/c/", "[1]"),
    ],
)
def test_an_invented_renumbered_or_missing_reference_fails(text, named):
    review = citations(text)
    assert not review.passed and named in review.feedback


def test_with_no_sources_a_report_may_cite_nothing():
    assert citations("Nothing was found.", []).passed
    assert not citations("Found [1].", []).passed
