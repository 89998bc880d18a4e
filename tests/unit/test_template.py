import pytest

from redraft.template import fill, placeholders, values_of


@pytest.mark.parametrize(
    "header",
    [
        "Body (HTML)",
        "नाम",
        "Price €/kg",
        "Title*",
        "# sold",
        "In stock?",
        "(Optional) notes",
        "a: b",
    ],
)
def test_any_header_is_a_placeholder(header):
    assert fill(f"<{{{{ {header} }}}}>", values_of(None, {header: "{{ x }}"})) == "<{{ x }}>"


@pytest.mark.parametrize(
    "text",
    ['{"a": {"b": 1}}', '{{"a": 1}}', "style={{ color: 'red' }}", "{{ ... }}", r"{{\w+}}", "{{}}"],
)
def test_json_code_and_patterns_stay_text(text):
    assert placeholders(text) == {} and fill(text, {}) == text


def test_a_dotted_path_reads_nested_inputs_and_a_flat_name_wins():
    inputs = {"item": {"name": "Kettle", "tags": ["red"], "size": 1}, "item.size": "large"}
    template = "{{ item.name }} {{ item.tags.0 }} {{ item.size }} {{ item.tags.1? }}."
    assert fill(template, values_of(None, inputs)) == "Kettle red large ."
