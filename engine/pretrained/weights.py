"""Reading the tensors of a GPT-1 or GPT-2 into a model's weights."""

import re
from collections.abc import Iterator

import numpy as np

from normlab.engine.base.errors import InputError, shown
from normlab.engine.model.buffers import Array
from normlab.engine.model.chunks import slices
from normlab.engine.model.design import Design
from normlab.engine.model.weights import Weights
from normlab.engine.pretrained.config import config_of
from normlab.engine.pretrained.folder import CONFIG
from normlab.engine.pretrained.tensors import EMBEDDINGS, HEAD, Tensors

_MAPS = {"attn.c_proj": "attn.o", "mlp.c_fc": "mlp.up", "mlp.c_proj": "mlp.down"}
# Masks, and the heads that stand beside a language model's own. Its predictions use none.
_UNUSED = re.compile(r"h\.\d+\.attn\.(masked_)?bias|position_ids|(multiple_choice|v)_head\..*")
_STRIP = 64


def load_weights(weights: Weights, design: Design, source: str) -> None:
    tensors, fixed = Tensors(source), config_of(source).settings
    if any(getattr(design, key) != fixed[key] for key in ("depth", "heads", "activation", "tie")):
        raise InputError(f"the model in {source} has changed; open the experiment again")
    misfit = f"{tensors.origin} does not fit its {CONFIG}"
    for name, array in _renamed(tensors, design, fixed["architecture"]):
        if array.shape != weights[name].shape:
            raise InputError(
                f"{misfit}: {name} has the shape {array.shape}, not {weights[name].shape}"
            )
        _copy(array, weights[name].value)
    # A head that is still unread is a copy of the embedding.
    if left := sorted(name for name in tensors.unread - {HEAD} if not _UNUSED.fullmatch(name)):
        raise InputError(
            f"{misfit}: a language model of that shape has no place for {shown(left[0])}. To do "
            "without it, load the model with `AutoModelForCausalLM`, and save it again"
        )


def _copy(array: Array, target: Array) -> None:
    """A transposed matrix goes in strips that fit the cache, which is several times faster."""
    if array.flags.c_contiguous:
        target[...] = array
        return
    for columns in slices(array.shape[1], _STRIP):
        target[:, columns] = array[:, columns]


def _renamed(tensors: Tensors, design: Design, architecture: str) -> Iterator[tuple[str, Array]]:
    """Each weight under our name. The file's matrices are (inputs, outputs)."""

    def norm(theirs: str, ours: str) -> Iterator[tuple[str, Array]]:
        yield f"{ours}.gain", tensors[f"{theirs}.weight"]
        yield f"{ours}.bias", tensors[f"{theirs}.bias"]

    pre_norm = architecture == "gpt2"
    socket = "norm_in" if pre_norm else "norm_out"
    embedding = EMBEDDINGS[architecture]
    if design.tie and embedding not in tensors and HEAD in tensors:
        embedding = HEAD  # `save_model` keeps a shared matrix under this one of its names.
    yield "embed", tensors[embedding]
    if not design.tie:
        yield "head", tensors[HEAD]
    positions = tensors["wpe.weight" if pre_norm else "positions_embed.weight"]
    yield "position", positions[: design.context]
    for index in range(design.depth):
        theirs, ours = f"h.{index}", f"blocks.{index}"
        matrices = np.array_split(tensors[f"{theirs}.attn.c_attn.weight"].T, 3)
        biases = np.array_split(tensors[f"{theirs}.attn.c_attn.bias"], 3)
        for letter, matrix, bias in zip("qkv", matrices, biases, strict=True):
            yield f"{ours}.attn.{letter}", matrix
            yield f"{ours}.attn.{letter}_bias", bias
        for their_map, our_map in _MAPS.items():
            yield f"{ours}.{our_map}", tensors[f"{theirs}.{their_map}.weight"].T
            yield f"{ours}.{our_map}_bias", tensors[f"{theirs}.{their_map}.bias"]
        yield from norm(f"{theirs}.ln_1", f"{ours}.attn.{socket}")
        yield from norm(f"{theirs}.ln_2", f"{ours}.mlp.{socket}")
    if pre_norm:
        yield from norm("ln_f", "final_norm")
