import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.text import decode, read_bytes, read_text, with_newlines

TEXT = "Crème – 39 €\n“Größe”\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_every_way_of_saving_gives_the_same_text(encoding, newline):
    notices = []
    data = TEXT.replace("\n", newline).encode(encoding)
    assert with_newlines(decode(data, "the input", notify=notices.append)) == TEXT
    assert ["Windows-1252" in n for n in notices] == ([True] if encoding == "cp1252" else [])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
@example("£10")
@example("½ × ¾ ± °")
@example("# coding: cp1252\nCafé")
def test_unicode_is_never_taken_for_another_encoding(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode(text.encode(encoding), "the input", notify=pytest.fail) == text


@pytest.mark.parametrize("text", ["Café", "€5", "It’s", "½ × ¾ ± °", "ÀÉÎÕÜ"])
def test_a_few_characters_of_windows_1252_are_enough(text):
    assert decode(text.encode("cp1252"), "the input") == text


def test_a_file_that_mixes_encodings_is_not_read_in_silence():
    notices = []
    decode("Crème\n".encode() + "Crème".encode("cp1252"), "the input", notify=notices.append)
    assert notices == ["the input is not valid UTF-8, so all of it was read as Windows-1252."]


def test_the_guess_is_logged_when_nobody_listens(tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes(TEXT.encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == TEXT
    assert "a.txt" in caplog.text and "Windows-1252" in caplog.text


def test_a_given_encoding_is_used_but_a_bom_outranks_it():
    assert decode("Чайник".encode("cp1251"), "the input", "cp1251") == "Чайник"
    assert decode(TEXT.encode("utf-16-be"), "the input", "utf-16-be") == TEXT
    assert decode("Чайник".encode("utf-8-sig"), "the input", "cp1251") == "Чайник"


@pytest.mark.parametrize(
    ("data", "encoding", "said"),
    [
        (b"a\n\x81\x8d", None, "not UTF-8, UTF-16 or Windows-1252"),
        (TEXT.encode("utf-16-le"), None, "UTF-16 .* has no byte-order mark"),
        (b"a\nb\xe9", "utf-8", "not valid utf-8: line 2"),
        (b"abc", "klingon", "'klingon' is not a text encoding"),
        (b"abc", "hex", "'hex' is not a text encoding"),
        ("abc".encode("utf-16")[:-1], None, "UTF-16 that is damaged"),
        (b"KEY=value and more\n" + "A=1".encode("utf-16-le"), None, "NUL character on line 2"),
        (b"PK\x03\x04rest", None, "Office document"),
        (b"{\\rtf1 hello}", None, "rich text"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(data, encoding, said):
    with pytest.raises(InvalidRequest, match=said):
        decode(data, "the input", encoding)


def test_a_missing_or_oversized_file_is_named(tmp_path):
    with pytest.raises(InvalidRequest, match=r"Cannot read .*gone\.txt"):
        read_text(tmp_path / "gone.txt")
    (tmp_path / "big").write_bytes(b"x" * 11)
    with pytest.raises(TooLarge, match="big is over the limit"):
        read_bytes(tmp_path / "big", limit=10)
