"""The released models that NormLab knows by name. Nothing here touches the network."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import write_atomically
from normlab.engine.pretrained.folder import CONFIG, TOKENIZER, WEIGHTS, fingerprint

HUB = "huggingface.co"


class File(NamedTuple):
    size: int
    sha256: str


class Release(NamedTuple):
    label: str
    repository: str
    revision: str
    files: Mapping[str, File]
    config: Mapping[str, object]  # enough of config.json to open an experiment before a download

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


_SIZE = {"n_layer": 12, "n_embd": 768, "n_head": 12}
RELEASES = {
    "gpt1": Release(
        "GPT-1",
        "openai-community/openai-gpt",
        "1e0d4f3028acbffb47fe933cea64619c5ec1a002",
        {
            CONFIG: File(656, "0499825b2f56e282ebc36725df61754abe58a3cd117ef99b571570d27e62ff36"),
            TOKENIZER: File(
                1_272_610, "ad8b2a00566d1cce8f64b3bb73243c716ddb130ef09ae073cecf217c84cc42d3"
            ),
            WEIGHTS: File(
                478_736_214, "25c82cdf1844d2d93e9120b3b628fc6c2b4fcc7801a1297f58465ba67d45deb3"
            ),
        },
        {"model_type": "openai-gpt", "vocab_size": 40_478, "n_positions": 512, **_SIZE},
    ),
    "gpt2": Release(
        "GPT-2",
        "openai-community/gpt2",
        "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        {
            CONFIG: File(665, "0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4"),
            TOKENIZER: File(
                1_355_256, "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"
            ),
            WEIGHTS: File(
                548_105_171, "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707"
            ),
        },
        {"model_type": "gpt2", "vocab_size": 50_257, "n_positions": 1024, **_SIZE},
    ),
}


class NotDownloaded(InputError):
    """A released model's files are missing or damaged. Downloading them is the cure."""


def labels(names: Iterable[str]) -> str:
    return " and ".join(RELEASES[name].label for name in dict.fromkeys(names))


def cache_root() -> Path:
    """Hugging Face's usual cache. Its library takes too long to import to be asked by a window."""
    variable = os.environ.get
    home = variable("HF_HOME") or Path(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    root = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(root)))


def model_folder(name: str) -> Path:
    return cache_root() / f"models--{RELEASES[name].repository.replace('/', '--')}"


def place_of(name: str, file: str) -> Path:
    return model_folder(name) / "snapshots" / RELEASES[name].revision / file


def protect_from_pruning() -> None:
    """`hf cache prune` deletes each revision that no ref names, so ours get a ref of their own."""
    for name, release in RELEASES.items():
        ref, revision = model_folder(name) / "refs" / "normlab", release.revision.encode()
        with suppress(OSError, InputError):  # Nothing can prune a cache that is read-only.
            # A ref to a revision that is not there would make the cache count as corrupt.
            is_there = place_of(name, WEIGHTS).parent.is_dir()
            if is_there and not (ref.is_file() and ref.read_bytes() == revision):
                ref.parent.mkdir(exist_ok=True)
                write_atomically(ref, revision)


def cached_file(name: str, file: str) -> Path | None:
    """Where the cache holds that file of a release, if it does."""
    return path if os.path.isfile(path := place_of(name, file)) else None


def has_full_size(name: str, file: str) -> bool:
    try:
        return place_of(name, file).stat().st_size == RELEASES[name].files[file].size
    except OSError:
        return False


def is_downloaded(name: str) -> bool:
    """Whether all its files are there at their full size. It is quick, as it reads none."""
    return all(has_full_size(name, file) for file in RELEASES[name].files)


def not_downloaded(names: Iterable[str]) -> NotDownloaded:
    names = list(names)
    verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
    command = f"`normlab download {' '.join(names)}`"
    return NotDownloaded(f"{labels(names)} {verb} not on this computer; {command} gets {them}")


@lru_cache(maxsize=16)
def _sha256(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(name: str, file: str) -> bool:
    path = cached_file(name, file)
    try:
        pinned = RELEASES[name].files[file].sha256
        return path is not None and _sha256(path, path.stat().st_mtime_ns) == pinned
    except OSError:
        return False


def file_of(name: str, file: str) -> Path:
    """One file of a release, checked against its hash."""
    protect_from_pruning()
    path, label = cached_file(name, file), RELEASES[name].label
    if path is None or cached_file(name, WEIGHTS) is None:
        raise not_downloaded([name])
    if not is_intact(name, file):
        raise NotDownloaded(f"{label}'s {file} is damaged; `normlab download {name}` mends it")
    return path


def folder_of(source: str) -> Path:
    """The folder that a source names, if it is no release."""
    if not os.path.isdir(folder := Path(source)):
        raise InputError(
            f"pretrained must be {', '.join(RELEASES)} or a model's folder, and there is no "
            f'folder "{folder.name}" in {folder.parent}'
        )
    return folder


def version_of(source: str) -> str:
    """A release never changes, but a folder's files may be saved again."""
    return source if source in RELEASES else f"{source} {fingerprint(folder_of(source))}"
