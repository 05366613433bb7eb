"""The files in a model's folder, and what to do about those that are missing."""

import json
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from normlab.engine.base.errors import InputError, shown
from normlab.engine.base.files import MEGABYTE, read_bytes

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
INDEX = "model.safetensors.index.json"
VOCABULARY, MERGES = "vocab.json", "merges.txt"
TOKENIZER_CONFIG = "tokenizer_config.json"
ADDED_TOKENS, SPECIAL_TOKENS = "added_tokens.json", "special_tokens_map.json"
ADAPTER = "adapter_config.json"
_READ = (CONFIG, INDEX, TOKENIZER, VOCABULARY, MERGES, ADDED_TOKENS, SPECIAL_TOKENS, ".safetensors")
_POINTER = b"version https://git-lfs.github.com/spec/"


def fingerprint(folder: Path) -> str:
    """Changes whenever a file of the model does, even if a copy keeps its size and date."""
    marks = []
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            with suppress(OSError):
                if name.endswith(_READ):  # the other configs' names end as CONFIG does
                    status = os.stat(folder / name)
                    times = status.st_mtime_ns, status.st_ctime_ns
                    marks.append((name, status.st_ino, status.st_size, *times))
    return repr(marks)


def find(folder: Path, name: str) -> Path | None:
    """That file, if the folder has it. A stand-in for its contents is refused."""
    path = folder / name
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            f"{path} is a link to a file that is missing; copy the folder again with what its "
            "links point to, as `cp -RL` does"
        )
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            start = file.read(len(_POINTER))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if start == _POINTER:
        raise InputError(
            f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` in that folder"
        )
    return path


def lacks(folder: Path, what: str, advice: str) -> InputError:
    return InputError(f'the folder "{folder.name}" has no {what}; {advice}')


def read_json(path: Path | None) -> dict[str, Any]:
    """A file that is not there has no entries."""
    if path is None:
        return {}
    data = read_bytes(path, 16 * MEGABYTE)
    try:
        entries = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error})") from error
    if not isinstance(entries, dict):
        raise InputError(f"{path} is damaged (it holds no JSON object)")
    return entries


def config_file(folder: Path) -> Path:
    if find(folder, ADAPTER):
        raise InputError(
            f'the folder "{folder.name}" holds an adapter ({ADAPTER}); merge it into its model '
            "with `merge_and_unload`, and save that in a new folder with `save_pretrained`"
        )
    if path := find(folder, CONFIG):
        return path
    if inner := max(folder.glob(f"*/{CONFIG}"), default=None):
        raise lacks(folder, CONFIG, f'give a model\'s own folder, such as "{inner.parent}"')
    raise lacks(folder, CONFIG, "give the folder that `save_pretrained` wrote")


def weight_files(folder: Path) -> list[Path]:
    """The one file, or else the shards, which is the order in which transformers looks."""
    if path := find(folder, WEIGHTS):
        return [path]
    if index := find(folder, INDEX):
        return _shards(index)
    if any(folder.glob("model-*-of-*.safetensors")):
        raise lacks(folder, INDEX, "copy it from where the shards came from")
    if pickle := min(folder.glob("pytorch_model*.bin"), default=None):
        raise lacks(
            folder,
            WEIGHTS,
            f"NormLab never reads {pickle.name}, since a pickle can run code. If you trust it, "
            "convert it with transformers: "
            "`AutoModelForCausalLM.from_pretrained(FOLDER).save_pretrained(FOLDER)`",
        )
    raise lacks(folder, WEIGHTS, "save the model there with `save_pretrained`")


def _shards(index: Path) -> list[Path]:
    places = read_json(index).get("weight_map")
    if not places or not isinstance(places, dict):
        raise InputError(f"{index} is damaged (it has no weight_map)")
    shards = []
    for name in sorted(set(map(str, places.values()))):
        # A Windows path has both kinds of slash, and drives.
        if PureWindowsPath(name).name != name or not name.endswith(".safetensors"):
            raise InputError(
                f"{index} names the shard {shown(name)}, but a shard must be a .safetensors file "
                "in the same folder"
            )
        if not (path := find(index.parent, name)):
            raise lacks(index.parent, name, f"{INDEX} names it, so copy or download it too")
        shards.append(path)
    return shards
