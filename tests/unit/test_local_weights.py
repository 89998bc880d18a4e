"""Naming, fetching and converting weights, with a tiny made-up model in place of the hub."""

import json
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from redraft.errors import SettingsError
from redraft.models.local import convert, weights
from redraft.models.local.weights import fetch_weights

CONFIG = {
    "model_type": "llama", "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
    "num_attention_heads": 4, "num_key_value_heads": 4, "max_position_embeddings": 64,
    "rope_theta": 1e4, "rms_norm_eps": 1e-5, "vocab_size": 2, "bos_token_id": 0, "eos_token_id": 0,
}  # fmt: skip
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {"<end>": 0, "a": 1}, "merges": [["a", "a"]]},
    "added_tokens": [{"id": 0, "content": "<end>", "special": True}],
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = tmp_path / "hub"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    (folder / "tokenizer_config.json").write_text('{"chat_template": "<end>"}')
    rows = np.arange(32, dtype=np.float32).repeat(32)
    data = (rows.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": [32, 32], "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    asked = []

    def download(repo, allow_patterns, dry_run=False):
        asked.extend(allow_patterns)
        return [SimpleNamespace(file_size=3.42e9, will_download=True)] if dry_run else str(folder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return SimpleNamespace(folder=folder, asked=asked)


def test_conversion_reorders_each_heads_rows_for_llama_cpp(hub, tmp_path):
    (tensor,) = gguf.GGUFReader(fetch_weights("a/b", tmp_path)).tensors
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].round()
    assert tensor.name == "blk.0.attn_q.weight"
    assert list(rows[:10]) == [0, 4, 1, 5, 2, 6, 3, 7, 8, 12]


def test_smollm3_never_thinks_and_no_text_can_name_its_control_tokens(hub, tmp_path):
    added = ["<|im_start|>", "<|im_end|>", "<think>", "</think>", "<code>"]
    tokenizer = TOKENIZER | {
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
        "added_tokens": [
            {"id": id, "content": text, "special": "|" in text} for id, text in enumerate(added, 2)
        ],
    }
    config = CONFIG | {"model_type": "smollm3", "vocab_size": 7}
    for name, value in (("config", config), ("tokenizer", tokenizer), ("tokenizer_config", {})):
        (hub.folder / f"{name}.json").write_text(json.dumps(value))

    reader = gguf.GGUFReader(fetch_weights("a/b", tmp_path))
    field = {name: each.contents() for name, each in reader.fields.items()}
    assert (field["general.architecture"], field["tokenizer.ggml.pre"]) == ("smollm3", "smaug-bpe")
    assert [tensor.name for tensor in reader.tensors] == ["blk.0.attn_q.weight"]
    start, end, think, thought, code = field["tokenizer.ggml.tokens"][2:]
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    assert field["tokenizer.ggml.token_type"][2:] == [control] * 4 + [normal]
    assert code == "<code>"
    assert not {start, end, think, thought} & set(added)
    template = field["tokenizer.chat_template"]
    assert template.count(f"{start}assistant\\n{think}\\n\\n{thought}\\n") == 1
    assert not [name for name in [*added, "/system_override"] if name in template]


def test_callers_at_once_convert_once_and_are_told_the_size(hub, tmp_path):
    said = []
    with ThreadPoolExecutor(3) as pool:
        paths = set(pool.map(lambda _: fetch_weights("a/b", tmp_path, said.append), range(3)))
    assert len(paths) == 1
    assert sum("3.4 GB" in line for line in said) == 1
    assert sum("Converting" in line for line in said) == 1


def test_converted_weights_need_no_hub(hub, tmp_path):
    path = fetch_weights("a/b", tmp_path)
    hub.asked.clear()
    assert fetch_weights("a/b", tmp_path) == path
    assert fetch_weights(str(path), tmp_path) == path
    assert hub.asked == []


def test_a_failed_conversion_leaves_nothing_to_mistake_for_a_model(hub, tmp_path, monkeypatch):
    def fill_the_disk(folder, target):
        target.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(convert, "convert", fill_the_disk)
    with pytest.raises(SettingsError, match="No space left"):
        fetch_weights("a/b", tmp_path)
    assert {path.suffix for path in (tmp_path / "models").iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("config.json", {**CONFIG, "model_type": "qwen2"}, "its architecture is qwen2"),
        ("tokenizer.json", {**TOKENIZER, "pre_tokenizer": None}, "another tokenizer"),
        ("tokenizer_config.json", {}, "no chat template"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_tensors_are_fetched(
    hub, tmp_path, file, content, reason
):
    (hub.folder / file).write_text(json.dumps(content))
    with pytest.raises(SettingsError, match=reason):
        fetch_weights("a/b", tmp_path)
    assert not any("safetensors" in pattern for pattern in hub.asked)


def test_a_gguf_on_the_hub_is_used_as_it_is(hub, tmp_path):
    (hub.folder / "q4.gguf").touch()
    assert fetch_weights("a/b/q4.gguf", tmp_path) == hub.folder / "q4.gguf"
    with pytest.raises(SettingsError, match=r"has no file q5\.gguf"):
        fetch_weights("a/b/q5.gguf", tmp_path)


@pytest.mark.parametrize("name", ["smol", "/no/such.gguf", "no/such.gguf", "../a/b", "a/b/c"])
def test_a_name_of_no_known_form_is_refused_without_asking_the_hub(hub, tmp_path, name):
    with pytest.raises(SettingsError, match="names no weights"):
        fetch_weights(name, tmp_path)
    assert hub.asked == []


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    with pytest.raises(SettingsError, match="`local` extra"):
        fetch_weights(None, tmp_path)


def test_importing_loads_none_of_the_heavy_libraries():
    script = "import sys, redraft.models.providers.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "gguf", "xllamacpp", "huggingface_hub"} & set(loaded)
