"""What a launch opens: the source that the command line names, or wherever the user was."""

import os
from collections.abc import Mapping
from pathlib import Path

from normlab.engine.base.errors import InputError
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.lectures import Item
from normlab.engine.formats.sources import (
    LAB_FILE,
    is_built_in,
    is_lecture,
)
from normlab.engine.formats.sweep_results import holds_sweep, read_sweep
from normlab.gui.state import stored_place
from normlab.gui.state.document import check_if_quick
from normlab.gui.state.drafts import (
    attached_draft,
    damaged_drafts,
    path_to_store,
    recoverable,
    stored_path,
)
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.window.opener import Opener
from normlab.gui.window.practising import Practising


class Startup:
    def __init__(
        self, lecture: Lecture, opener: Opener, practising: Practising, preferences: Preferences
    ) -> None:
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._lecture, self._practising = lecture, practising
        self._playlist, self._opener, self._preferences = lecture.playlist, opener, preferences

    def open(self, path: Path, overrides: Mapping[str, object]) -> None:
        """Open what the command line names. A refusal is raised, to become the exit status."""
        opener = self._opener
        folders = opener.text_folders()
        if holds_sweep(path):
            opener.show_sweep(read_sweep(path, folders))
        else:
            file: Item | None = path
            if is_lecture(path):
                self._playlist.use(Path(os.path.abspath(path)))
                file = next(iter(self._playlist.items), None)
            elif is_built_in(path):
                self._playlist.use_lecture_of(path)
            if not isinstance(file, Path):
                if overrides:
                    raise InputError(
                        f"--set changes the first lesson, but {path.name} opens on a page of a PDF"
                    )
                self._playlist.go_to(0)
            elif overrides:
                saved = read_experiment(file, folders)
                opener.show(saved, file, saved.overridden(overrides))
            else:
                opener.open_experiment(file, folders)
            if not is_built_in(path):
                self._preferences.remember(path)
        self._finish()

    def restore(self, overrides: Mapping[str, object] | None = None) -> None:
        """Open the last experiment with its unsaved edits, or failing that the lab."""
        preferences, document = self._preferences, self._document
        problem = ""
        try:
            stored_place.restore_lecture(self._playlist, preferences)
        except InputError as error:
            problem = f"The last lecture could not be restored: {error}"
        stored_place.restore_place(self._lecture, preferences)
        try:
            self._open_last()
        except InputError as error:
            self._opener.open_lesson(LAB_FILE)
            problem = f"The last experiment could not be restored: {error}"
        if problem:
            self._workspace.notice.emit(problem)
        unchanged = path_to_store(document.path) == (preferences.path, preferences.lesson)
        has_own_view = document.experiment.lesson or self._playlist.page
        if preferences.view and unchanged and not has_own_view:
            self._workspace.look(show=preferences.view)
        if overrides:
            experiment = document.experiment.overridden(overrides)
            check_if_quick(experiment)
            document.edit(lambda _: experiment, "--set")
        self._finish()
        if preferences.in_practice and not overrides:
            self._practising.show()

    def _open_last(self) -> None:
        preferences, drafts = self._preferences, self._opener.drafts
        item, path = self._playlist.item, stored_path(preferences.path, preferences.lesson)
        if preferences.on_page and (item or preferences.lecture == str(self._playlist.source)):
            self._playlist.come_back()
            return
        if item and item == path:
            self._playlist.expect(item, back=True)
        for unsaved in recoverable():
            if unsaved.name == preferences.draft:
                drafts.recover(unsaved)
                return
        path = path or LAB_FILE
        if self._opener.is_lesson(path) and (draft := attached_draft(path)):
            drafts.recover(draft)
        else:
            self._document.open(read_experiment(path), path)

    def _finish(self) -> None:
        self._document.previous = None
        if damaged := damaged_drafts():
            self._workspace.notice.emit(
                "Some unsaved work is damaged, and cannot be recovered here. It is kept, until "
                f"you mend or delete it, in {', '.join(map(str, damaged))}"
            )

    def note_place(self) -> None:
        """Write where the user is into the preferences, for the next launch."""
        preferences = self._preferences
        copy = self._document.held or self._document.current  # A detour is not come back to.
        preferences.path, preferences.lesson = path_to_store(copy.path)
        preferences.in_practice = self._practising.shown
        preferences.draft = copy.name if copy.modified else ""
        if copy is self._document.current:
            preferences.view = self._workspace.data.view.show
        stored_place.note_place(self._lecture, preferences)
