"""The number of each slide, counted through the whole lecture as its PDF counts them.

A beat is one slide, and so is a deck's page. A lesson that the clicker steps past, because it will
not open or lacks its models, has none.
"""

from collections.abc import Generator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.claims.walk import Place
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.experiment_file import read_experiment
from normlab.gui.state.drafts import Draft, experiment_in, recoverable
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.threads import Job, Yielded
from normlab.gui.state.workspace import Workspace


class _Count(NamedTuple):
    slides: int = 0
    releases: Sequence[str] = ()  # the models without which they are left out

    @classmethod
    def of(cls, experiment: Experiment) -> "_Count":
        return cls(len(Place.start_of(experiment).slides), experiment.releases_used())


@lru_cache(maxsize=1024)
def _count_in(path: Path, modified: int) -> _Count:
    return _Count.of(read_experiment(path))


def _count(
    lessons: Sequence[Path], drafts: Mapping[Path | None, Draft]
) -> Generator[None, None, dict[Path, _Count]]:
    counts = {}
    for path in lessons:
        yield
        try:
            if path in drafts:
                counts[path] = _Count.of(experiment_in(drafts[path]))
            else:
                counts[path] = _count_in(path, path.stat().st_mtime_ns)
        except (InputError, OSError):  # Opening it will say what is wrong.
            counts[path] = _Count()
    return counts


class SlideNumbers(QObject):
    """The lessons so far are read on another thread. Until they have been, there is no number."""

    counted = Signal()

    def __init__(self, playlist: Playlist, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._playlist, self._document = playlist, workspace.document
        self._downloads = workspace.downloads
        self._counts: dict[Path, _Count] = {}
        self._job: Job | None = None
        for news in (playlist.changed, self._document.file_changed):
            news.connect(self._recount)

    @property
    def counting(self) -> bool:
        return self._job is not None

    def _recount(self) -> None:
        playlist = self._playlist
        if self._job:
            self._job.stop()
        self._job = None
        # With the lesson on show, so that the next one has its number at once.
        so_far = playlist.items[: playlist.position + 1] if playlist.in_lecture else []
        if lessons := [item for item in so_far if isinstance(item, Path)]:
            self._job = Job(_count(lessons, self._waiting_drafts()), self._keep)

    def _waiting_drafts(self) -> dict[Path | None, Draft]:
        """Find the newest work that earlier windows left with lessons not yet opened here."""
        return {
            draft.file: draft
            for draft in reversed(recoverable())
            if draft.attached and draft.file and not self._document.copy_of(draft.file)
        }

    def _keep(self, report: Yielded) -> None:
        if report.job is self._job:
            self._job = None
            self._counts |= report.result or {}
            self.counted.emit()

    def number(self, index: int, position: int | None = None) -> int:
        """Number a beat of the lesson on show, or of the one at `position`. 0 is no number."""
        playlist, document = self._playlist, self._document
        if position is None:
            position = playlist.position
            if playlist.awaited or self._downloads.lacking(document.experiment.releases_used()):
                return 0
        if not playlist.in_lecture:
            return 0
        edited = {
            copy.path: _Count.of(copy.experiment)
            for copy in document.copies
            if copy.attached and (copy is document.current or copy.modified)
        }
        before = 0
        for item in playlist.items[:position]:
            if not isinstance(item, Path):
                before += 1
            elif not (count := edited.get(item) or self._counts.get(item)):
                return 0
            elif not (count.releases and self._downloads.lacking(count.releases)):
                before += count.slides
        return before + index + 1
