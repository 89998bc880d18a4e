"""Turn a SmolLM safetensors folder into one quantised GGUF file, with no torch."""

import json
import secrets
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gguf
from gguf.utility import SafetensorsLocal
from rich.console import Console
from rich.progress import track

from redraft.errors import SettingsError

# Under this width four bits cost a model much of its sense and save only megabytes.
_WIDE = 2048


class _Family(NamedTuple):
    architecture: gguf.MODEL_ARCH
    splits: list[str]
    """The steps of its pre-tokenizer."""
    tokenizer: str
    """llama.cpp's name for those."""
    template: str | None = None
    """Used in place of the model's own."""


# SmolLM3's own template obeys "/think" and "/system_override" in a system message, which may hold
# a user's text. This one always closes the reasoning block, so that the model answers at once.
_NO_THINKING = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}"
    "{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}"
    "{% endif %}"
)
_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, ["Digits", "ByteLevel"], "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, ["Split", "ByteLevel"], "smaug-bpe", _NO_THINKING),
}


def check_convertible(folder: Path, name: str) -> None:
    """Refuse, from the small files alone, a model that `convert` would get wrong."""
    try:
        config = _json(folder / "config.json")
        tokenizer = _json(folder / "tokenizer.json")
        template = _json(folder / "tokenizer_config.json").get("chat_template")
    except (OSError, ValueError):
        raise _refusal(name, "it lacks a readable config.json or tokenizer") from None
    if not (family := _FAMILIES.get(config.get("model_type", ""))):
        raise _refusal(name, f"its architecture is {config.get('model_type')}")
    if any(config.get(extra) for extra in ("rope_scaling", "attention_bias", "mlp_bias")):
        raise _refusal(name, "it has biases or scaled positions")
    splits = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if [split.get("type") for split in splits] != family.splits:
        raise _refusal(name, "it has another tokenizer")
    if not isinstance(family.template or template, str):
        raise _refusal(name, "it has no chat template")


def convert(folder: Path, target: Path) -> None:
    config = _json(folder / "config.json")
    body = gguf.GGMLQuantizationType["Q4_0" if config["hidden_size"] >= _WIDE else "Q8_0"]
    family = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    _describe_model(writer, config)
    _describe_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    files = map(SafetensorsLocal, sorted(folder.glob("*.safetensors")))
    tensors = [each for file in files for each in file.tensors.items()]
    if not tensors:
        raise _refusal("this model", "it has no model.safetensors")
    bar = Console(stderr=True)
    for source, stored in track(tensors, "Converting", console=bar, disable=not bar.is_terminal):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            raise _refusal(source, "this tensor is not part of a SmolLM model")
        if stored.dtype not in ("BF16", "F16", "F32"):
            raise _refusal(source, f"this tensor is stored as {stored.dtype}")
        values = gguf.dequantize(stored.mmap_bytes(), gguf.GGMLQuantizationType[stored.dtype])
        if (part := name.split(".")[-2]) in heads:
            # llama.cpp rotates neighbouring rows of a head; Hugging Face rotates its two halves.
            values = values.reshape(heads[part], 2, -1, stored.shape[1]).swapaxes(1, 2)
        values = values.reshape(stored.shape)
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            kind = body if name.startswith("blk.") else gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = tokenizer["added_tokens"]
    tokens = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    tokens |= {token["id"]: token["content"] for token in added}
    family = _FAMILIES[config["model_type"]]
    template = family.template or _json(folder / "tokenizer_config.json")["chat_template"]
    special = {t["id"] for t in added if t["special"] or t["content"] in template}
    # llama.cpp obeys a control token's name wherever it stands, even in a user's text. Under names
    # that only the template knows, "<|im_end|>" in a task is text like any other.
    mark = secrets.token_hex(4)
    for number in special:
        name = tokens[number]
        tokens[number] = f"{name[:-1]}{mark}{name[-1]}"
        template = template.replace(name, tokens[number])
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.tokenizer)
    writer.add_token_list([tokens.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in numbers]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _refusal(name: str, reason: str) -> SettingsError:
    return SettingsError(
        f"Cannot convert {name}: {reason}. Only chat models of the SmolLM2 and SmolLM3 families "
        "are converted. Name a GGUF file instead: local:owner/repo/file.gguf."
    )
