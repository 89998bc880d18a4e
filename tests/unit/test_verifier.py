"""The real model, on a few short cases. The first run downloads it."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from redraft.checks import CannotRun
from redraft.errors import SettingsError
from redraft.verifier.passages import Passages, content_words, split_to_fit
from redraft.verifier.support import Verifier, is_installed

MODEL = "cross-encoder/nli-deberta-v3-base"
KETTLE = (
    "Describe this product.\nname: Brook Kettle\nprice: 39 EUR\n"
    "notes: 1.7 litres, steel, switches itself off"
)

needs_extra = pytest.mark.skipif(
    not is_installed() and os.environ.get("CI") != "true", reason="needs the `verify` extra"
)


@pytest.fixture(scope="module")
def verifier():
    return Verifier(MODEL)


def verdicts(verifier, source, *sentences):
    scores = verifier.support(source, sentences)
    assert all(0 <= score <= 1 for score in scores)
    return [score >= 0.5 for score in scores]


def word_count(text):
    return len(text.split())


@needs_extra
def test_each_sentence_gets_its_own_verdict_and_nothing_is_printed(verifier, capfd):
    assert verdicts(
        verifier,
        KETTLE,
        "The Brook Kettle costs 39 EUR and holds 1.7 litres.",
        "It has a charming hand-drawn pattern.",
        "It is made of steel and switches itself off.",
        "It costs 49 EUR.",
        "It is available for €39.",
    ) == [True, False, True, False, True]
    assert "Loading" not in capfd.readouterr().err


@needs_extra
def test_a_fact_at_the_end_of_a_very_long_source_is_found(verifier):
    filler = " ".join(f"Shelf {n} was dusted on a weekday." for n in range(3000))
    source = f"{filler} The lighthouse was built by Mara Voss. It is painted red."
    assert verdicts(
        verifier, source, "Mara Voss built the red lighthouse.", "The lighthouse is painted green."
    ) == [True, False]


@needs_extra
def test_one_product_does_not_get_the_price_of_another(verifier):
    records = [f"name: Shelf {n}\nprice: {n + 40} EUR" for n in range(40)]
    source = "\n\n".join([*records, "name: Brook Kettle\nprice: 39 EUR"])
    assert verdicts(
        verifier, source, "The Brook Kettle costs 39 EUR.", "The Brook Kettle costs 49 EUR."
    ) == [True, False]


@needs_extra
def test_the_end_of_a_sentence_longer_than_the_window_is_read(verifier):
    start = "The Brook Kettle is made of steel; " * 64
    ending = "it has a charming hand-drawn pattern."
    assert verdicts(verifier, KETTLE, start, start + ending) == [True, False]


@needs_extra
def test_a_special_token_in_the_text_stays_text(verifier):
    verifier.load()
    model = verifier._model
    plain = model._plain("a [SEP] b [CLS][PAD] \ud800")
    tokens = model._tokenizer(plain, add_special_tokens=False)["input_ids"]
    assert not set(tokens) & set(model._tokenizer.all_special_ids)


@needs_extra
def test_an_empty_source_supports_nothing(verifier):
    assert verifier.support(" \n", ["Water is wet."]) == [0]
    assert verifier.support(KETTLE, []) == []


@needs_extra
def test_threads_can_share_a_verifier(verifier):
    texts = ["It is made of steel.", "It is made of glass."] * 2
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda text: verdicts(verifier, KETTLE, text), texts))
    assert found == [[True], [False]] * 2


@needs_extra
def test_a_flag_that_is_off_supports_no_yes(verifier):
    source = "name: Brook Kettle\ncordless: 0\nbody: steel\ndishwasher safe: FALSE"
    claims = [
        f"The Brook Kettle {said}." for said in ("is cordless", "is dishwasher safe", "is steel")
    ]
    assert verdicts(verifier, source, *claims) == [False, False, True]


@pytest.mark.parametrize("foreign", [0, 1])
def test_another_language_is_refused_instead_of_guessed_at(foreign):
    texts = ["The kettle is made of steel, and holds 1.7 litres."] * 2
    texts[foreign] = "Der Kessel ist aus Stahl und fasst 1,7 Liter."
    with pytest.raises(CannotRun, match=r"only English, and this is German.*by: model"):
        Verifier(MODEL).support(texts[0], [texts[1]])


@needs_extra
def test_what_a_download_that_was_cut_short_left_out_is_fetched(verifier, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    verifier.load()
    folder = f"models--{MODEL.replace('/', '--')}"
    shutil.copytree(
        f"{HF_HUB_CACHE}/{folder}", tmp_path / folder, symlinks=True, copy_function=os.symlink
    )
    for path in tmp_path.glob("*/snapshots/*/*token*"):
        path.unlink()
    code = f"""from redraft.verifier.support import Verifier
scores = Verifier({MODEL!r}).support("It is red.", ["It is red.", "It is not."])
print(list(map(round, scores)))"""
    env = {**os.environ, "HF_HUB_CACHE": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "[1, 0]\n"


@needs_extra
def test_a_folder_without_a_model_is_a_settings_error(tmp_path):
    with pytest.raises(SettingsError, match=r"Cannot load the verifier .*REDRAFT_VERIFIER_MODEL"):
        Verifier(str(tmp_path)).load()


@needs_extra
def test_a_model_without_an_entailment_class_is_refused(tmp_path):
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    sizes = {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1, "vocab_size": 8}
    config = BertConfig(**sizes, id2label={0: "sad", 1: "glad"})
    BertForSequenceClassification(config).save_pretrained(tmp_path)
    BertTokenizer().save_pretrained(tmp_path)
    with pytest.raises(SettingsError, match="no class called entailment, only sad, glad"):
        Verifier(str(tmp_path)).load()


def test_a_missing_extra_is_reported_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert not is_installed()
    with pytest.raises(SettingsError, match=r"pip install '\.\[verify\]'"):
        Verifier(MODEL).load()


def test_torch_is_not_imported_until_a_model_is_loaded():
    code = (
        "import sys; from redraft.verifier.support import Verifier, is_installed;"
        "Verifier('x'); is_installed(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("text", ["one, two; three four. " * 300, "x" * 5000])
def test_splitting_loses_nothing(text):
    pieces = list(split_to_fit(text, 50, len))
    assert max(map(len, pieces)) <= 50
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_a_passage_comes_with_the_title_and_with_what_its_pronoun_means():
    source = "# Harbour\n" + "Boats come and go. " * 50 + "The tower is old. It is\npainted red."
    premise, _ = Passages(source, word_count).premises(content_words("painted red"), 100)
    assert premise == "Harbour. The tower is old. It is painted red."
