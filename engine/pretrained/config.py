"""What a pretrained model brings with it, from its config.json."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError, located, shown
from normlab.engine.base.values import Number, Text, squeeze
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.norms import EPS
from normlab.engine.pretrained.folder import CONFIG, config_file, read_json
from normlab.engine.pretrained.releases import RELEASES, folder_of, version_of
from normlab.engine.pretrained.tensors import Tensors

_ARCHITECTURES = {"openai-gpt": "gpt1", "gpt2": "gpt2"}  # by model_type
# Hugging Face's GPT-1 means the tanh form by "gelu", but its GPT-2 means the exact one.
_ACTIVATIONS = {
    "gpt1": {"gelu": "gelu", "relu": "relu", "silu": "silu", "swish": "silu"},
    "gpt2": {"relu": "relu", "silu": "silu", "swish": "silu"}
    | dict.fromkeys(("gelu_new", "gelu_pytorch_tanh", "gelu_fast"), "gelu"),
}
_ASSUMED = {
    "layer_norm_epsilon": EPS,
    "is_causal": True,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "add_cross_attention": False,
}
_UNSUPPORTED = {
    "auto_map": "runs no code that comes with a model",
    "pruned_heads": "needs the same heads in every block",
    "quantization_config": "reads no quantized weights",
    "transformers_weights": "reads only model.safetensors or its shards",
}
_ALIASES = {  # In transformers each of these wins over the usual name.
    "n_embd": "hidden_size",
    "n_head": "num_attention_heads",
    "n_layer": "num_hidden_layers",
    "n_positions": "max_position_embeddings",
}
_NAMES = {"openaigpt": "gpt1"} | {
    squeeze(spelling): name
    for name, release in RELEASES.items()
    for spelling in (name, release.repository)
}


class ModelSource(Text):
    """A release's name in any usual spelling, or else a folder's path. A `Path` is a folder."""

    def parse(self, key: str, raw: object) -> str:
        if isinstance(raw, os.PathLike):  # Path("./gpt2") has lost its dot.
            path = os.fspath(raw)
            raw = path if os.path.isabs(path) or path.startswith(("~", ".")) else f"./{path}"
        text = super().parse(key, raw)
        if not text:
            raise InputError(f"{key} must be {self.describe()}, not empty")
        is_path = text.startswith((".", "/", "~"))
        return text if is_path else _NAMES.get(squeeze(text), text)

    def describe(self) -> str:
        return f"{', '.join(RELEASES)}, or the path of a folder"


class Config(NamedTuple):
    settings: Mapping[str, Any]  # those that its weights fix
    vocabulary: int
    positions: int


def config_of(source: str) -> Config:
    if source in RELEASES:
        return _parse(RELEASES[source].config)
    return _read(source, version_of(source))


def is_absent(source: str) -> bool:
    """An experiment still opens while its model's folder is elsewhere, as it does without its
    text. Training then says what is missing.
    """
    return source not in RELEASES and not os.path.exists(source)


@lru_cache(maxsize=16)
def _read(source: str, version: str) -> Config:
    folder = folder_of(source)
    entries = read_json(config_file(folder))
    with located(f"{folder.name}/{CONFIG}"):
        config = _parse(entries)
    # As in transformers, a head that differs from the embedding wins over what the config says.
    with suppress(InputError):  # Training will say what is wrong with the weights.
        if config.settings["tie"] and Tensors(source).has_own_head(config.settings["architecture"]):
            return config._replace(settings={**config.settings, "tie": False})
    return config


def _parse(config: Mapping[str, Any]) -> Config:
    def count(key: str, most: int) -> int:
        if _ALIASES.get(key) in config:
            key = _ALIASES[key]
        if key not in config:
            raise InputError(f"it lacks {key}")
        return int(Number(1, most, whole=True).parse(key, config[key]))

    kind = config.get("model_type", "missing")
    if not (architecture := _ARCHITECTURES.get(str(kind))):
        raise InputError(
            f"its model_type is {shown(kind)}, but NormLab reads only GPT-1 and GPT-2 models "
            f"({', '.join(_ARCHITECTURES)})"
        )
    for key, assumed in _ASSUMED.items():
        if config.get(key, assumed) != assumed:
            raise InputError(f"its {key} is {shown(config[key])}, but NormLab's is {assumed}")
    for key, reason in _UNSUPPORTED.items():
        if config.get(key):
            raise InputError(f"it has {key}, but NormLab {reason}")
    key, usual = ("afn", "gelu") if architecture == "gpt1" else ("activation_function", "gelu_new")
    if not (activation := _ACTIVATIONS[architecture].get(str(config.get(key, usual)))):
        raise InputError(f"its {key} is {shown(config[key])}, which NormLab does not have")
    has_hidden = architecture == "gpt2" and config.get("n_inner")  # GPT-1 has no such entry.
    settings = {
        **ARCHITECTURES[architecture],
        "architecture": architecture,
        "activation": activation,
        "tie": bool(config.get("tie_word_embeddings", True)),
        "depth": count("n_layer", 128),
        "width": count("n_embd", 8192),
        "heads": count("n_head", 1024),
        "hidden": count("n_inner", 32_768) if has_hidden else None,
    }
    return Config(settings, count("vocab_size", 1_000_000), count("n_positions", 1_000_000))
