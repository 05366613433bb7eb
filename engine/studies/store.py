"""Finished cells on disk, one small file each."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import make_folder, write_atomically
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.pretrained.releases import version_of
from normlab.engine.studies.cell import CellResult
from normlab.engine.text.corpus import load_corpus

_DISK_BLOCK = 4096


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def engine_version() -> str:
    """Hash the engine's source and numpy's version, so that nobody has to raise a number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))  # the packaged app ships them too
    return _digest([np.__version__, *(path.read_text(encoding="utf-8") for path in sources)])


class CellStore:
    def __init__(self, folder: Path, max_bytes: int | None = None) -> None:
        self.folder, self._max_bytes, self._full = folder, max_bytes, False
        make_folder(folder)

    def _key(self, plan: RunPlan) -> str:
        settings = plan.settings
        text = "" if settings.scripted else load_corpus(settings).sha256  # by content, not by path
        model = version_of(settings.pretrained) if settings.pretrained else ""
        named = {"text": text, "text_sha256": "", "pretrained": model}
        return _digest([vars(settings) | named, engine_version(), *plan.incidents])[:32]

    def get(self, plan: RunPlan) -> CellResult | None:
        """Return None if the cell is missing or damaged."""
        key = self._key(plan)
        path = self.folder / f"{key}.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(path.read_bytes())
            if stored["checksum"] == _digest([key, stored["result"]]):
                if self._max_bytes is not None:
                    path.touch()  # so that pruning drops the least recently used
                return CellResult.from_json(stored["result"])
        return None

    def put(self, plan: RunPlan, result: CellResult) -> list[str]:
        """After a failure it stores no more, and gives the reason that once."""
        try:
            if not self._full:
                key, data = self._key(plan), result.to_json()
                stored = {"result": data, "checksum": _digest([key, data])}
                write_atomically(self.folder / f"{key}.json", json.dumps(stored).encode())
        except InputError as error:
            self._full = True
            return [str(error)]
        return []

    def prune(self) -> None:
        if self._max_bytes is None:
            return
        with suppress(OSError):
            files = sorted(os.scandir(self.folder), key=lambda file: -file.stat().st_mtime_ns)
            used = 0
            for file in files:
                used += max(file.stat().st_size, _DISK_BLOCK)
                if used > self._max_bytes:
                    os.unlink(file)
