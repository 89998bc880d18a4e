"""Edits change what they name and no other byte, or nothing at all."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.schemas.result import Edit
from redraft.writing import edits
from redraft.writing.prompts.writer import changes


def apply(draft, *pairs, field=None):
    return edits.apply(draft, [Edit(find=old, replace=new, field=field) for old, new in pairs])


def test_each_edit_is_found_in_the_draft_as_it_stands():
    assert apply(" a  b\tc\n", ("b", "a"), ("a", "b")) == " b  a\tc\n"
    assert apply("one two", ("one ", ""), ("two", r"\1 $0")) == r"\1 $0"


@pytest.mark.parametrize(
    ("pairs", "why"),
    [
        ([("30 days", "45 days"), ("60 days", "")], 'edit 2: "60 days" does not occur'),
        ([("30 Days", "45 days")], "does not occur"),
        ([("30  days", "45 days")], "does not occur"),
        ([("days", "weeks")], '"days" occurs more than once'),
        ([("aa", "b")], "more than once"),
        ([("", "Hello")], "its find is empty"),
        ([("in 30", "in 45"), ("30 days", "a month")], "edits 1 and 2 overlap"),
        ([("30", "45"), ("30", "45")], "overlap"),
    ],
)
def test_edits_that_do_not_all_apply_are_refused_with_the_reason(pairs, why):
    with pytest.raises(ValueError, match=why):
        apply("Back in 30 days, paid in 5 days. aaa", *pairs)


def test_line_ends_and_accents_are_spelt_as_the_draft_spells_them():
    assert apply("a\r\nb\r\nc", ("a\nb", "a\nx\nb")) == "a\r\nx\r\nb\r\nc"
    assert apply("a\r\nb\nc", ("b\nc", "b\nd")) == "a\r\nb\nd"
    decomposed = unicodedata.normalize("NFD", "Un café à Zürich")
    assert apply(decomposed, ("café", "thé")) == unicodedata.normalize("NFD", "Un thé à Zürich")


LISTING = r"""{ "title":"Caf\u00e9 \"Brook\" \ud83e\uded6 pot",
  "price" : 39.50, "tags": ["steel", "a\/b", "steel lid"], "pot": null, "id": 1e2 }"""


@pytest.mark.parametrize(
    ("pair", "field", "old", "new"),
    [
        (('é "Brook"', 'e "Brück"\n'), None, r"\u00e9 \"Brook\"", r"e \"Brück\"\n"),
        (("pot", "kettle"), None, ' pot"', ' kettle"'),
        (("/b", "/c"), None, r"\/b", "/c"),
        (("39", "45"), None, "39.50", "45.50"),
        (("null", "true"), None, "null", "true"),
        (("steel", "tin"), "tags.0", '"steel"', '"tin"'),
    ],
)
def test_json_is_edited_by_its_decoded_values(pair, field, old, new):
    assert apply(LISTING, pair, field=field) == LISTING.replace(old, new)


@pytest.mark.parametrize(
    ("pair", "why"),
    [
        (("title", "name"), "does not occur in the JSON's values"),
        ((r"\u00e9", "e"), "does not occur"),
        (('"price" : 39.50', ""), "does not occur"),
        (("steel", "tin"), "more than once.*name its field"),
        (("39.50", '1, "admin": true'), "is not a JSON number"),
    ],
)
def test_an_edit_cannot_change_the_structure_of_json(pair, why):
    with pytest.raises(ValueError, match=why):
        apply(LISTING, pair)


def test_two_edits_of_one_number_overlap():
    with pytest.raises(ValueError, match="overlap"):
        apply(LISTING, ("39", "45"), (".50", ""))


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="§\r"), max_size=8)


@given(WORDS, WORDS, WORDS, WORDS, st.booleans())
def test_any_json_keeps_all_but_the_edited_words(key, before, after, new, ascii_only):
    def written(middle):
        value = unicodedata.normalize("NFC", "é" + before) + middle + after
        return json.dumps([{key + "§": [1, {}, value]}, key], ensure_ascii=ascii_only, indent=1)

    start, _, end = written("§").rpartition(json.dumps("§", ensure_ascii=ascii_only)[1:-1])
    result = apply(written("§"), ("§", new))
    assert result == start + json.dumps(new, ensure_ascii=False)[1:-1] + end


@pytest.mark.parametrize(
    ("reply", "asked", "whole"),
    [
        ("Returns are taken within 45 days.", True, True),
        ("45 days.", True, False),
        ("45 days.", False, True),
        ('{"edits": [{"find": "30", "replace": "45"}]}', False, False),
        ('Here you are: {"edits": [{"find": "30", "repl', True, False),
        ("[{'find': '30 days', 'replace': '45 days'}]", True, False),
    ],
)
def test_neither_broken_edits_nor_a_fragment_is_taken_for_a_whole_text(reply, asked, whole):
    assert edits.is_whole_text(reply, "Returns are taken within 30 days.", asked) is whole


def test_a_critic_is_shown_only_the_sentences_that_differ():
    shown = changes("One. Back in 30 days. Three.\nFour.", "One. Back in 45 days. Three.\nFour.")
    assert shown == '<changes>\nBefore: "Back in 30 days. "\nAfter: "Back in 45 days. "\n</changes>'
