"""`redraft check`."""

from contextlib import closing

import pytest

from tests.support.command import Commands

HEAVY = {"redis", "celery", "kombu", "rich", "openai", "google.genai", "jsonschema", "httpx2"}


@pytest.fixture
def redraft(tmp_path):
    with closing(Commands(tmp_path)) as commands:
        yield commands


def test_json_is_one_review_for_each_check_in_order(redraft):
    checks = ["--check", "{type: case, value: lower}", "--check", "{type: ends_with, text: tea}"]
    done = redraft("check", "--recipe", "tweet", *checks, "--json", stdin=b"Green tea\n")
    assert (done.code, done.err) == (1, "Not run, since only a run can: the critic editor.\n")
    assert [(review["source"], review["passed"]) for review in done.json] == [
        ("length", True),
        ("case", False),
        ("ends_with", True),
    ]


def test_a_passing_file_exits_with_0_and_loads_no_heavy_library(redraft):
    (redraft.folder / "text.txt").write_text("Green tea", encoding="utf-16")
    done = redraft("check", "text.txt", "--max-words", 2, PYTHONPROFILEIMPORTTIME=1)
    assert done.code == 0 and done.out.startswith("✓ length")
    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "pydantic" in loaded and not loaded & HEAVY
    assert not (redraft.folder / "data").exists()


def test_a_placeholder_in_a_check_needs_its_input(redraft):
    check = ("check", "--check", "{type: contains, terms: ['{{ name }}']}")
    refused = redraft(*check, stdin=b"Sencha")
    assert refused.code == 2 and "--input 'name=VALUE'" in refused.err
    assert redraft(*check, "--input", "name=Sencha", stdin=b"Sencha").code == 0


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["--recipe", "write"], "has no checks"), (["--check", "type: lenght"], "lenght")],
)
def test_checking_nothing_is_refused_not_passed(redraft, arguments, named):
    done = redraft("check", *arguments, stdin=b"text")
    assert (done.code, done.out) == (2, "")
    assert named in done.err


def test_a_terminal_that_is_not_unicode_is_no_error(redraft):
    done = redraft("check", "--lines", 1, stdin="é".encode(), PYTHONIOENCODING="ascii")
    assert done.code == 0 and "length" in done.out
