import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.text.addresses import Value
from redraft.text.values import not_in_source

DEFAULT = ("numbers", "urls", "emails", "phones")
ALL = (*DEFAULT, "names")


def new(text, source, kinds=DEFAULT):
    return [(value.kind, value.text) for value in not_in_source(text, source, kinds)]


@pytest.mark.parametrize(
    "forms",
    [
        ["1,7", "1.7", "1.70", "١٫٧", "१.७"],
        ["1,000", "1000", "1 000", "1.000", "1\u202f000", "1'000", "1000.00", "1k"],
        ["1,234.50", "1.234,5", "1 234,50", "1234.5"],
        ["12,34,567", "1,234,567", "1234567"],
        ["2.5 million", "2,500,000", "2.5M"],
        ["0.5", ".5", "½", "1/2"],
        ["1.5", "1½", "1 1/2"],
        ["3000 W", "3000W", "3,000-watt"],
        ["20%", "20 percent", "20 %"],
        ["10-20", "10–20", "from 10 to 20"],
        ["30x40 cm", "30 × 40 cm"],
        ["2024-03-05", "March 5, 2024", "5th March 2024", "05.03.2024", "3/5/2024", "3/5/24"],
        ["14:30", "2:30 pm", "2.30 p.m.", "14:30:00"],
        ["09:00-17:00", "9am to 5pm", "9:00 AM – 5:00 PM"],
        ["12 m²", "12 m2"],
        ["CO₂", "CO2"],
        ["https://www.Shop.example.com/a/", "http://shop.example.com/a", "shop.example.com/a"],
        ["https://example.com/caf%C3%A9?a=1&amp;b=2", "https://example.com/café?a=1&b=2"],
        ["Ann.Lee+2@Example.com", "<ann.lee+2@example.com>", "mailto:ann.lee+2@example.com"],
        ["+44 20 7946 0958", "020 7946 0958", "+44 (0)20 7946-0958", "0044 20 79460958"],
        ["+1 202-555-0143", "(202) 555-0143", "202.555.0143", "1-202-555-0143", "2025550143"],
        ["+49 30 1234567", "030 / 123 45 67", "(030) 1234567", "tel:+49301234567"],
    ],
    ids=lambda forms: forms[0],
)
def test_each_way_of_writing_a_value_allows_the_others(forms):
    for written in forms:
        assert new(f"It is {written}.", "Nothing."), written
        for source in forms:
            assert new(f"It is {written}.", f"value: {source}") == [], (written, source)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("2 years, 25 cups, 205 g, 12 eggs", "two; twenty-five; two hundred and five; a dozen"),
        ("3,500 people", "three thousand five hundred people"),
        ("1. Fill.\n2. Boil.\n10) Pour.\n11) Drink.", ""),
        ("## 1. Fill\n**2.** Boil\nStep 3: pour", ""),
        ("Do this: (1) fill, (2) boil.", ""),
        ("<h2>It&#39;s steel</h2> [1]", ""),
        ("Sizes 36, 38 and 40", "36,38,40"),
        ("Sizes 38 and 40", '{"sizes":[38,40]}'),
        ("39 EUR for 1.7 l", "Kettle,39,1.7"),
        ("2 500 ml cups", "cups: 2, each 500 ml"),
        ("2 kg", "weight: 2.000"),
        ("20% off", "discount: 0.2"),
        ("On 5 March 2024 at 2:30 pm", "2024-03-05T14:30:00Z"),
        ("2024年3月5日", "2024-03-05"),
        ("05.03.2024", "5. März 2024"),
        ("Version 1.2.3", "v1.2.3"),
        ("See [it](https://example.com/p/77), or (example.com).", "https://example.com/p/77"),
        ("[https://example.com/a](https://example.com/a)!", "https://example.com/a#top"),
        ("**https://example.com/a_(b)**, _example.com/a_(b)_", "(https://example.com/a_(b))"),
        ('<a href="https://example.com/a">Go</a>', r'{"u": "x\nhttps:\/\/example.com\/a\n"}'),
        ("请联系ann@example.com或example.com/a获取", "ann@example.com example.com/a"),
        ("Write to 'ann99@example.com'.", "From: Ann <ann99@example.com>"),
        ("Open setup.py in Node.js, e.g. today.It works.", ""),
        ("Call 020 7946 0958 24 hours a day.", "+44 20 7946 0958, open 24 hours"),
        ("Call 020 7946 0958.", "020 7946 0958 9am to 5pm"),
        ("Call 020 7946 0111.", "020 7946 0958 / 020 7946 0111"),
        ("Order 0012345678 from 1990-2000", "id 0012345678, 1990 to 2000"),
    ],
)
def test_a_faithful_text_raises_no_alarm(text, source):
    assert new(text, source) == []


@pytest.mark.parametrize(
    ("text", "source", "kind", "value"),
    [
        ("It has 3000W.", "39 EUR", "numbers", "3000"),
        ("It costs 39.", "139 or 390 or 39.5", "numbers", "39"),
        ("It holds 17 l.", "1.7", "numbers", "17"),
        ("It holds 7 l.", "1,7", "numbers", "7"),
        ("It has 1,000 W.", "1 kettle", "numbers", "1,000"),
        ("39 million sold", "39 EUR", "numbers", "39"),
        ("10-30 cups", "10-20", "numbers", "30"),
        ("1. It has 2 lids.", "1. Fill\n2. Boil", "numbers", "2"),
        ("It costs\n49. Buy it.", "39", "numbers", "49"),
        ("5 cups", "twenty-five", "numbers", "5"),
        ("3 years", "2024-03-05", "numbers", "3"),
        ("2024-05-03", "2024-03-05", "numbers", "2024-05-03"),
        ("At 9 pm", "at 9 am", "numbers", "9 pm"),
        ("At 14:45", "14:30, 45 EUR", "numbers", "14:45"),
        ("30 days", "+49 30 1234567, example.com/30", "numbers", "30"),
        ("السعر ٤٩", "39", "numbers", "٤٩"),
        ('{"sizes": [42]}', "38", "numbers", "42"),
        ("See example.com/b2.", "example.com/a", "urls", "example.com/b2"),
        ("See example.com/A", "example.com/a", "urls", "example.com/A"),
        ("See ample.com!", "example.com", "urls", "ample.com"),
        ("See example.com.co", "example.com", "urls", "example.com.co"),
        ("[example.com](http://example.org)", "example.com", "urls", "http://example.org"),
        ("http://example.com@example.org", "example.com", "urls", "http://example.com@example.org"),
        ("Ask ann@examp1e.com.", "ann@example.com", "emails", "ann@examp1e.com"),
        ("Ask ann@example.com.", "jo.ann@example.com", "emails", "ann@example.com"),
        ("Ask \u0430nn@example.com", "ann@example.com", "emails", "\u0430nn@example.com"),
        ("Ask help@example.com", "example.com", "emails", "help@example.com"),
        ("Try +44 20 7946 0959.", "+44 20 7946 0958", "phones", "+44 20 7946 0959"),
        ("Try +33 20 7946 0958.", "+44 20 7946 0958", "phones", "+33 20 7946 0958"),
        ("Try (202) 555-0143.", "202, 555 and 143", "phones", "(202) 555-0143"),
        ("Call us on 555-0143.", "", "phones", "555-0143"),
    ],
)
def test_a_value_that_was_not_given_is_found(text, source, kind, value):
    assert new(text, source) == [(kind, value)]


@pytest.mark.parametrize(
    ("text", "source", "names"),
    [
        ("Meet the Brook Kettle. Boiling is quick, I think.", "brook kettle", []),
        ("It is by Henri Decoin, of Paris.", "Paris", ["Henri Decoin"]),
        ("Ask Dr. Smith.", "", ["Smith"]),
        ("It stars Anna Berk.", "Anna Berg", ["Berk"]),
        ("It is Zoe's, an Italian in the USA.", "Zoë, Italy, United States of America", []),
        ("## Why You Need It\n- **Quick Boil:** Very fast. Due in March.", "", []),
        ("YouTube has it.", "", ["YouTube"]),
    ],
)
def test_names_are_capitalised_words_that_the_source_lacks(text, source, names):
    assert new(text, source, ["names"]) == [("names", name) for name in names]


def test_only_the_kinds_asked_for_are_reported_in_order_and_by_code_point():
    text = "🫖 9 at a@example.com, example.org/7"
    assert not_in_source(text, "", ["urls", "numbers"]) == [
        Value("numbers", "9", (2, 3)),
        Value("urls", "example.org/7", (22, 35)),
    ]


PIECES = [*"0123456789 .,:/-+@()[]\n%½٣aZİſ_#", "http://", ".com", "www.", " pm", "call ", "two "]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@given(texts, texts)
def test_a_span_is_where_its_value_stands(text, source):
    for value in not_in_source(text, source, ALL):
        assert value.text
        assert text[slice(*value.span)] == value.text


@given(texts)
def test_a_copy_of_the_source_has_nothing_new(text):
    assert new(text, text, ALL) == []


@pytest.mark.parametrize(
    "unit", ["1", ".", "@", "1.", "1,", "111 ", "a@", "a.", "a.b/", "-", " ", "(", "A ", "\u0301"]
)
def test_a_long_run_of_one_thing_is_read_to_its_end(unit):
    run = unit * (20_000 // len(unit))
    assert new(f"{run}\nIt has 3000 W.", run, ALL)[-1] == ("numbers", "3000")


def test_the_phone_library_loads_only_for_an_international_number():
    code = (
        "import sys; from redraft.text.values import not_in_source as f;"
        "f('39 EUR', '1234567', ['phones']); print('phonenumbers' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
