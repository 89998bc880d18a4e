"""`preserves` parses what a program will read, and `language` knows scripts and short strings."""

import pytest

from redraft.checks import Evidence
from redraft.checks.rules import describe
from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import parse_check
from tests.support.checks import run_checks
from tests.unit.test_checks import checks, review

FILES = "{n, plural, one {One file in {dir}} other {# files in {dir}}}"
WHO = "{sex, select, female {She} male {He} other {They}} left {n, plural, =0 {none} other {#}}"
RU = "{n, plural, one {%s файл в {dir}} few {# файла в {dir}} many {# файлов в {dir}} other {# файла в {dir}}}"  # noqa: E501


@pytest.mark.parametrize(
    ("source", "text", "locale", "said"),
    [
        (FILES, RU % "#", "ru", None),
        (FILES, RU % "Один", "ru", '"{n}" is missing from the branch one'),
        (FILES, RU % "#", "de", "no branch named few or many"),
        (FILES, "{n, plural, one {# plik} other {# pliku}} w {dir}", None, None),
        (FILES, "{n, plural, one {# plik} other {# pliku}} w {dir}", "pl", "for few and many"),
        (FILES, "{n,plural,=1{Eine Datei}other{{n, number} Dateien}} in {dir}", "de-AT", None),
        (FILES, "{n, plural, one {# fichier} other {# fichiers}} dans {dir}", "fr", None),
        (FILES, "{n, plural, other {{dir}に#個のファイル}}", "ja", None),
        (FILES, "{dir}中有{n}个文件", None, None),
        (FILES, "{n} Dateien in {dir}", None, "the plural by n is missing"),
        (FILES, "{n, plural, one {Eine Datei} other {# Dateien in {dir}}}", None, "branch one"),
        (FILES, "{n, plural, one {Eine in {dir}} other {Dateien in {dir}}}", None, '"{n}"'),
        (FILES, "{n, plural, one {Eine in {ort}} other {# in {ort}}}", None, '"{ort}" is not in'),
        (FILES, "{z, plural, one {Eine in {dir}} other {# in {dir}}}", None, '"z" is not in'),
        (FILES, "{n, plural, uno {# en {dir}} other {# en {dir}}}", None, "no branch named uno"),
        (FILES, "{n, plural, one {# en {dir}} otro {# en {dir}}}", None, "not a valid ICU"),
        (FILES, "{n, plural, one {# in {dir}} other {# in {dir}}", None, "a brace is missing"),
        (FILES, "{n, Plural, one {# in {dir}} other {# in {dir}}}", None, "not a valid ICU"),
        (FILES, "{n, plural, one {# fichier} other {# fichiers}} d'{dir}", None, "quoted text"),
        (WHO, WHO.replace("She", "Sie"), None, None),
        (WHO, WHO.replace("female", "weiblich"), None, "needs a branch for female"),
        (WHO, WHO.replace("=0 {none} ", ""), None, "needs a branch for =0"),
        ("{n} files", "{n, plural, one {# plik} few {# pliki} other {# plików}}", None, None),
        ("{n, plural, other {<b>#</b> left}}", "{n, plural, other {# übrig}}", None, '"<b>"'),
        ("<b>Hot</b><br><i>tea</i>", "<i>Tee</i><br><b>heiß</b>", None, None),
        ("<b>Hot</b> <i>tea</i>", "<b>Heißer <i></b>Tee</i>", None, "do not nest"),
        ("<0>Hot</0>", "</0>Heiß<0>", None, "do not nest"),
        ("%s has %d", "%d hat %s", None, "another order"),
        ("%s has %.1f", "%2$.1f hat %1$s", None, None),
        ("%1$s has %2$d", "%s hat %d", None, None),
        ("%1$s has %2$d", "%2$s hat %1$d", None, '"%1$s" is missing'),
        ("%(who)s has %(n)d", "%(n)d hat %(who)s", None, None),
        ("%d%% done", "%d % fertig", None, 'write "%%"'),
        ("%d%% done", "%d Prozent fertig", None, None),
        ("80% wool, $5 off", "80%iger Wollanteil, 5 $ Rabatt, %20 indirim", None, None),
        ("Move %1 to %2", "%2 erhält %1", None, None),
        *(
            (f"Hello {each}, welcome", "Hallo, willkommen", None, "is missing")
            for each in (
                "%1",
                "$1",
                ":name",
                "$user",
                "%user%",
                "#{x}",
                "<%= x %>",
                "{ $x }",
                "[[x]]",
            )
        ),
    ],
)
def test_preserves(source, text, locale, said):
    found = review(text, type="preserves", source=source, locale=locale)
    assert found.passed if said is None else said in found.feedback, found.feedback


def test_the_writer_is_told_the_forms_of_the_language():
    [check] = checks({"type": "preserves", "source": FILES, "locale": "pl"})
    assert all(form in describe(check) for form in ("one", "few", "many", "other"))
    with pytest.raises(InvalidRequest, match="locale: 'Polish' names no language"):
        parse_check("{type: preserves, source: a, locale: Polish}")


@pytest.mark.parametrize(
    ("text", "value", "passed"),
    [
        ("Remove all team members", "de", False),
        ("Payment failed", "fr", False),
        ("Alle Mitglieder entfernen", "en", False),
        ("Guardar todos los cambios", "it", False),
        ("Workspace erstellen", "de", True),
        ("Download starten", "de", True),
        ("Account maken", "nl", True),
        ("Editar perfil", "pt-BR", True),
        ("We serve pâté de campagne and crème fraîche every day.", "en", True),
        ("Visit São Paulo and Rio de Janeiro", "en", True),
        ("Download invoice", "ko", False),
        ("Cancel", "ru", False),
        ("Сохранить", "de", False),
        ("PDF", "ja", True),
        ("Google Drive", "ja", True),
        ("Google Drive に保存", "ja", True),
        ("設定", "ja", True),
        ("设置语言", "ja", False),
        ("删除这个账户", "zh-Hant", False),
        ("刪除這個帳戶", "zh-HK", True),
        ("刪除這個帳戶", "zh-CN", False),
        ("刪除這個帳戶", "zh", True),
        ("Sačuvaj izmene", "sr-Cyrl", False),
        ("{n, plural, one {# Datei} other {# Dateien}}", "de", True),
    ],
)
def test_language(text, value, passed):
    assert review(text, type="language", value=value).passed is passed


@pytest.mark.parametrize(
    ("text", "value"), [("Export order history", "de"), ("Order Summary", "ja")]
)
def test_a_string_that_was_handed_back_untranslated_needs_less_proof(text, value):
    evidence = Evidence(source=lambda: f"English: {text}")
    assert not run_checks(checks({"type": "language", "value": value}), text, evidence)[0].passed


def test_feedback_on_an_icu_message_has_the_same_order_in_every_process():
    source, added = "{n, plural, other {#}}", [f"{{{name}}}" for name in "abcdef"]
    said = review(source + " ".join(added), type="preserves", source=source).feedback
    assert sorted(added, key=said.index) == added
