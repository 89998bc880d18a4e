"""Which rules become a grammar. tests/integration/test_local_model.py gives them to llama.cpp."""

import pytest

from redraft.checks.rules import shape_of
from tests.unit.test_checks import checks


def lines(low, high):
    return {"type": "length", "unit": "lines", "min": low, "max": high}


@pytest.mark.parametrize(
    "given",
    [
        [{"type": "length", "unit": "words", "max": 20}],
        [{"type": "length", "unit": "bullets", "max": 3}],
        [{"type": "excludes", "terms": ["best", "e"]}],
        [lines(500, 500)],
        [lines(4, 4), {"type": "length", "unit": "sentences", "max": 2}],
        [lines(4, 4) | {"markup": "html"}],
    ],
)
def test_what_a_grammar_would_hurt_or_cannot_say_is_left_to_the_loop(given):
    assert shape_of(checks(*given)).grammar() is None


def test_two_counts_of_one_unit_are_one_range():
    assert shape_of(checks(lines(2, None), lines(None, 5))).layout() == ("lines", 2, 5)


def test_a_users_phrase_is_never_grammar_syntax():
    grammar = shape_of(checks({"type": "ends_with", "text": '" | any\nroot ::= "x'})).grammar()
    assert grammar.count("::=") == len(grammar.splitlines())
    assert grammar.splitlines()[0].count("|") == 0


def test_a_json_schema_is_shaped_by_its_structure_and_not_its_string_limits():
    schema = {"properties": {"title": {"type": "string", "maxLength": 9}}, "required": ["title"]}
    shape = shape_of(checks({"type": "json", "schema": schema}, lines(1, 1)))
    assert shape.grammar() is None
    assert shape.json_schema["properties"] == {"title": {"type": "string"}}
