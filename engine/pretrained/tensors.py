"""The tensors in a model's safetensors files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from normlab.engine.base.errors import InputError, shown
from normlab.engine.model.buffers import Array
from normlab.engine.pretrained.folder import WEIGHTS, weight_files
from normlab.engine.pretrained.releases import RELEASES, file_of, folder_of

HEAD = "lm_head.weight"
EMBEDDINGS = {"gpt1": "tokens_embed.weight", "gpt2": "wte.weight"}  # by architecture
_FLOATS = ("BF16", "F16", "F32", "F64")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged ({error})") from error


def _from_bfloat16(path: Path, name: str) -> Array:
    """numpy lacks this type, which is the upper half of a float32. The file has been checked."""
    with path.open("rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start, stop = entry["data_offsets"]  # from the end of the header
        halves = np.fromfile(file, "<u2", (stop - start) // 2, offset=start)
    words: Array = np.left_shift(halves, 16, dtype=np.uint32)
    return words.view(np.float32).reshape(entry["shape"])


class Tensors:
    """By name, with or without the prefix that `save_pretrained` adds."""

    def __init__(self, source: str) -> None:
        released = source in RELEASES
        paths = [file_of(source, WEIGHTS)] if released else weight_files(folder_of(source))
        self.origin = paths[0] if len(paths) == 1 else paths[0].parent  # for messages
        self._places: dict[str, tuple[Path, str]] = {}  # each one's file, and its name there
        for path in paths:
            with _opened(path) as file:
                stored_names = file.keys()
            for stored in stored_names:
                if (name := stored.removeprefix("transformer.")) in self._places:
                    raise InputError(f"{self.origin} holds the weight {shown(name)} twice")
                self._places[name] = path, stored
        self.unread = set(self._places)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise InputError(f"{self.origin} has no weight {name}")
        self.unread.discard(name)
        path, stored = self._places[name]
        with _opened(path) as file:  # for each tensor, so that the pages read are let go at once
            if (kind := file.get_slice(stored).get_dtype()) not in _FLOATS:
                raise InputError(f"{path} holds {kind} numbers; save it as float32")
            if kind == "BF16":
                return np.atleast_1d(_from_bfloat16(path, stored))
            return np.atleast_1d(file.get_tensor(stored))

    def has_own_head(self, architecture: str) -> bool:
        """Whether there is a head that differs from the embedding."""
        embedding = EMBEDDINGS[architecture]
        both = HEAD in self and embedding in self
        return both and not np.array_equal(self[HEAD], self[embedding])
