"""Full-text search over a folder, and how results are marked and bounded."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.errors import CallFailed
from redraft.settings import Settings
from redraft.tools.results import Part, assemble, split
from redraft.tools.toolbox import Toolbox

PAGE = """<html><head><title>Kettles</title><style>p {color: teal}</style></head><body>
<script src="xhtml.js"/>
<div class="navheader"><div>Prev</div> menuword</div><nav>menuword</nav>
<ul><li><a href="x.html">Contents of linkword</a></li></ul>
<h2>Boiling</h2><p>Water boils at <b>100</b>&nbsp;°C &amp; <a href="y">whistles</a>.</p>
<script>scriptword()</script></body></html>"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "docs"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep" / "kettle.html").write_text(PAGE)
    (folder / "tea.md").write_text("# Brewing\n\nGreen tea steeps\nfor 2 minutes.\n")
    (folder / "old.txt").write_bytes("Café crème".encode("cp1252"))
    (folder / "zh.txt").write_text("数据库索引可以加快查询。")
    return folder


def searcher(folder, **more):
    box = Toolbox(Settings(source_dir=folder, cache_dir=folder.parent / "cache", **more))
    return lambda query: box.call("search", "search", {"query": query})


def marked(result):
    return [(p.source, result.text[p.start : p.end]) for p in result.passages]


def test_the_function_has_the_tools_name_and_a_query(folder):
    (spec,) = Toolbox(Settings(tools={"wiki": {"folder": folder}})).specs(["wiki"])
    assert (spec.name, spec.read_only, spec.parameters["required"]) == ("wiki", True, ["query"])


@pytest.mark.parametrize(
    ("query", "source", "text"),
    [
        ("When does water boil?", "deep/kettle.html", "Boiling\nWater boils at 100 °C & whistles."),
        ("steeping", "tea.md", "Brewing\nGreen tea steeps for 2 minutes."),
        ("cafe", "old.txt", "Café crème"),
        ("索引", "zh.txt", "数据库索引可以加快查询。"),
    ],
)
def test_a_search_returns_the_passage_and_its_file(folder, query, source, text):
    assert marked(searcher(folder)(query)) == [(source, text)]


def test_a_phrase_and_a_heading_rank_above_scattered_words(folder):
    (folder / "a.md").write_text("A hot day, on standby.")
    (folder / "b.md").write_text("Queries may be run on a hot standby.")
    (folder / "c.md").write_text("# Hot standby\n\nQueries may be run on a hot standby.")
    assert [p.source for p in searcher(folder)("hot standby").passages] == ["c.md", "b.md", "a.md"]


def test_menus_and_scripts_are_not_indexed(folder):
    result = searcher(folder)("menuword linkword scriptword teal")
    assert (result.passages, result.is_error) == ([], False)


@pytest.mark.parametrize(
    "noise", ['"', "NOT", "path:", "NEAR(", "* ^ -", "'; DROP TABLE x", "a\0b"]
)
def test_a_query_is_words_and_never_syntax(folder, noise):
    assert searcher(folder)(f"{noise} tea {noise}").passages[0].source == "tea.md"


def test_a_query_with_no_words_is_told_so(folder):
    assert searcher(folder)("?!").is_error


def test_nothing_outside_the_folder_hidden_or_special_is_read(folder):
    outside = folder.parent / "outside"
    outside.mkdir()
    (outside / "secret.txt").write_text("password")
    (folder / "link.txt").symlink_to(outside / "secret.txt")
    (folder / "linked").symlink_to(outside)
    (folder / "loop.txt").symlink_to(folder / "loop.txt")
    (folder / ".hidden.txt").write_text("password")
    os.mkfifo(folder / "pipe.txt")
    assert not searcher(folder)("password ../outside/secret.txt").passages


def test_the_index_follows_the_files(folder):
    search = searcher(folder)
    assert search("tea").passages
    (folder / "tea.md").write_text("Coffee now.")
    (folder / "old.txt").unlink()
    (folder / "new.txt").write_text("More coffee.")
    assert not search("tea cafe").passages
    assert {source for source, _ in marked(search("coffee"))} == {"tea.md", "new.txt"}


def test_a_damaged_index_is_made_again(folder):
    search = searcher(folder)
    search("tea")
    (index,) = (folder.parent / "cache").rglob("*.sqlite")
    index.write_bytes(b"junk" * 999)
    assert search("tea").passages


def test_indexing_stops_at_the_timeout_and_the_next_attempt_carries_on(folder):
    search = searcher(folder, call_timeout_seconds=1e-9)
    for _ in range(4):  # One file each.
        with pytest.raises(CallFailed, match="still indexing"):
            search("tea")
    assert search("tea").passages


def test_results_are_short_and_come_from_several_files(folder):
    for number in range(9):
        (folder / f"{number}.txt").write_text("Replication copies the data. " * 999)
    result = searcher(folder)("replication")
    assert len(result.text) < 4_000
    assert len({passage.source for passage in result.passages}) >= 3


A, B = "https://a.org/x", "https://b.org/y_(z)"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(
            {"results": [{"url": A, "content": 'Ä "one"'}, {"url": B, "raw_content": "two"}]}
        ),
        json.dumps([{"link": A, "snippet": 'Ä "one"'}, {"link": B, "snippet": "two"}]),
        f'Results:\n\nTitle: T\nURL: {A}\nContent: Ä "one"\n\nTitle: U\nURL: {B}\nContent: two',
        f'Ä "one" ({A}).\n\nSee {B} for two',
    ],
)
def test_each_part_of_a_result_belongs_to_its_own_url(text):
    (first, one), (second, two) = marked(assemble(split(text, "search", {}), 1_000))
    assert (first, second) == (A, B)
    assert 'Ä "one"' in one
    assert "two" in two
    assert "two" not in one


def test_a_result_that_names_no_source_is_unchanged_and_belongs_to_its_page_or_tool():
    text = '{"status": "shipped"}'
    assert marked(assemble(split(text, "lookup", {}), 1_000)) == [("lookup", text)]
    assert marked(assemble(split(text, "fetch", {"url": A}), 1_000)) == [(A, text)]


def test_one_long_page_does_not_push_the_others_out():
    result = assemble([Part("x" * 9_999, A, True), Part("short", B, True)], 500)
    assert marked(result)[1] == (B, "short")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 900), st.integers(1, 300))), st.integers(200, 2_000))
def test_no_result_passes_its_limit_and_passages_hold_only_their_own_text(sizes, limit):
    parts = [Part("x" * size, "s" * name, labelled=name % 2 == 0) for size, name in sizes]
    result = assemble(parts, limit)
    assert len(result.text) <= limit
    assert all(set(text) == {"x"} for _, text in marked(result))
