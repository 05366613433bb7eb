"""Tiny checkpoints in the layout of the released GPT-1 and GPT-2, with seeded random weights."""

import json
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from normlab.engine.text.stories import write_stories

DEPTH, WIDTH, HEADS, POSITIONS = 2, 16, 2, 24


def _vocabulary(letters, words):
    """Each word is built up from its first letter."""
    merges = {("".join(w[:end]), w[end]): None for w in words for end in range(1, len(w))}
    tokens = dict.fromkeys([*letters, *map("".join, merges)])
    return {token: number for number, token in enumerate(tokens)}, list(merges)


@cache
def _tokenizer(kind):
    words = sorted(set(re.findall(r"[a-z]+", write_stories()[:20_000])))[::3]
    if kind == "gpt2":
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        tokenizer = Tokenizer(models.BPE(*_vocabulary(letters, [["Ġ", *w] for w in words])))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer
    letters = [
        "<unk>",
        *(each + end for each in "abcdefghijklmnopqrstuvwxyz.," for end in ("", "</w>")),
    ]
    vocabulary = _vocabulary(letters, [[*w[:-1], f"{w[-1]}</w>"] for w in words])
    tokenizer = Tokenizer(models.BPE(*vocabulary, unk_token="<unk>", end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.BPEDecoder()
    return tokenizer


def tensors_of(kind):
    d, vocabulary = WIDTH, _tokenizer(kind).get_vocab_size()
    names = ("wte", "wpe") if kind == "gpt2" else ("tokens_embed", "positions_embed")
    shapes = {f"{names[0]}.weight": (vocabulary, d), f"{names[1]}.weight": (POSITIONS, d)}
    parts = {"attn.c_attn": (d, 3 * d), "attn.c_proj": (d, d), "ln_1": (d,), "ln_2": (d,)}
    parts |= {"mlp.c_fc": (d, 4 * d), "mlp.c_proj": (4 * d, d)}
    layers = {f"h.{index}.{part}": parts[part] for index in range(DEPTH) for part in parts}
    for name, shape in (layers | ({"ln_f": (d,)} if kind == "gpt2" else {})).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(1)
    is_gain = re.compile(r"ln_.\.weight").search
    return {
        name: (bool(is_gain(name)) + 0.3 * random.standard_normal(shape)).astype(np.float32)
        for name, shape in shapes.items()
    }


def with_own_head(kind):
    tensors = tensors_of(kind)
    embedding = next(iter(tensors.values()))
    return tensors | {"lm_head.weight": embedding[::-1].copy()}


def write_checkpoint(folder, kind, prefix="", tensors=None, **config):
    """`save_pretrained` writes the prefix "transformer.", and the releases have none."""
    folder.mkdir(parents=True, exist_ok=True)
    (tokenizer := _tokenizer(kind)).save(str(folder / "tokenizer.json"))
    usual = {
        "model_type": "gpt2" if kind == "gpt2" else "openai-gpt",
        "vocab_size": tokenizer.get_vocab_size(),
        "n_positions": POSITIONS,
        "n_layer": DEPTH,
        "n_embd": WIDTH,
        "n_head": HEADS,
    }
    (folder / "config.json").write_text(json.dumps(usual | config))
    named = {
        name if name.startswith("lm_head.") else prefix + name: array
        for name, array in (tensors or tensors_of(kind)).items()
    }
    save_file(named, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


if __name__ == "__main__":  # for .ci/check_app
    write_checkpoint(Path(sys.argv[1]), "gpt2")
