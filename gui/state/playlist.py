"""The lessons and pages of the lecture that is being given, and which of them comes next."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.decks import DeckPage, DeckRange
from normlab.engine.formats.lectures import (
    Entry,
    Expanded,
    Item,
    Outline,
    expand,
    lesson_paths,
)
from normlab.engine.formats.sources import is_built_in, named_lectures
from normlab.gui.state.downloads import FOR_LECTURE, releases_of_lesson
from normlab.gui.state.lecture_drafts import outline_as_left, read_lecture_draft
from normlab.gui.state.page_images import PageImages
from normlab.gui.state.workspace import Workspace

# This very object is the document while a page is on show. So a lesson is left for a page as for
# any file, nothing trains behind a page, and whatever opens next takes the page's place.
_BEHIND_PAGES = Experiment()
_EXPORT_SECONDS = 15  # The clicker waits this long for a deck that has just become unreadable.


def _lists(entry: Entry, page: DeckPage) -> bool:
    if not isinstance(entry, DeckRange) or entry.deck != page.deck:
        return False
    return entry.first <= page.number <= (entry.last or page.number)


def _decks_in(items: list[Item]) -> set[Path]:
    return {item.deck for item in items if isinstance(item, DeckPage)}


class Playlist(QObject):
    wanted = Signal(object)  # an Item, for whoever opens files
    opened = Signal()  # another lecture
    changed = Signal()  # the items, or which of them is on show

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._document = workspace, workspace.document
        self.source = named_lectures()[0]  # a list, a folder or a deck
        self.outline = outline_as_left(self.source)
        self.items, self.problems = expand(self.outline)
        self.problems_are_news = False  # They have come up since the last move.
        self.item: Item | None = None  # the one last asked for
        self.position = -1  # of that item; or if its deck has lost it, of the one before
        self.awaited = False  # That item has not opened yet.
        self.going_back = False  # It is to open where it was left.
        self.detour: Path | None = None  # This lesson is shown without leaving the lecture's place.
        self._last_page: DeckPage | None = None
        self._before_export: list[Item] = []
        self._exporting = QTimer(self, singleShot=True, interval=1000 * _EXPORT_SECONDS)
        self.images = PageImages(self)
        self.images.deck_changed.connect(self._read_decks)

    @property
    def lessons(self) -> list[Path]:
        return [entry for entry in self.outline.entries if isinstance(entry, Path)]

    @property
    def page(self) -> DeckPage | None:
        """The page on show. It stays there while its deck cannot be read."""
        return self._last_page if self._workspace.experiment is _BEHIND_PAGES else None

    @property
    def rests_on_page(self) -> bool:
        """Whether a page is on show, or will be when the detour ends."""
        copy = self._document.held or self._document.current
        return self._last_page is not None and copy.experiment is _BEHIND_PAGES

    @property
    def in_lecture(self) -> bool:
        """Whether one of these lessons or pages is on show."""
        if self.page:
            return True
        return self._document.path in self.outline.entries and not self.on_detour

    @property
    def on_detour(self) -> bool:
        return self.detour is not None and self._document.path == self.detour

    @property
    def lost(self) -> bool:
        """Whether the place is a page that cannot be had just now."""
        return self.item is not None and self.item not in self.items

    # Which lecture

    def use(self, lecture: Path, even_if_empty: bool = False) -> None:
        """Take up another lecture, or refuse it if it has nothing to show and nothing unsaved."""
        outline = outline_as_left(lecture)
        expanded = expand(outline)
        if not (expanded.items or even_if_empty or read_lecture_draft(lecture)):
            raise InputError("; ".join(expanded.problems))
        self._adopt(outline, expanded)
        self.source, self.item, self.position, self._last_page = lecture, None, -1, None
        self.find_place()
        self.opened.emit()
        self.changed.emit()

    def use_lecture_of(self, lesson: Path) -> None:
        """Take up the fullest of the built-in lectures that have this lesson, if any has."""
        listed = {lecture: lesson_paths(lecture) for lecture in named_lectures()}
        if homes := [lecture for lecture, lessons in listed.items() if lesson in lessons]:
            self.use(max(homes, key=lambda lecture: len(listed[lecture])))

    def rearrange(self, outline: Outline, source: Path | None = None) -> None:
        """Teach this outline from now on, and keep the place."""
        item, position, on_show = self.item, self.position, self.in_lecture
        repeat = self.repeat
        self.source = source or self.source
        self._adopt(outline, expand(outline))
        if item and not self.put_place(item, repeat):  # What follows it takes its place.
            self.position = min(max(position, 0), len(self.items) - 1)
            self.item = self.items[self.position] if self.items else None
        if on_show and self.item != item:
            self._last_page = self._last_page if self.item else None
            self.go_to(self.position)
        self.find_place()
        self.changed.emit()

    def _adopt(self, outline: Outline, expanded: Expanded) -> None:
        self.problems_are_news |= expanded.problems != self.problems
        self.outline = outline
        self.items, self.problems = expanded
        self.images.watch({each.deck for each in outline.entries if isinstance(each, DeckRange)})

    def _read_decks(self) -> None:
        before = self.items
        self.rearrange(self.outline)
        if _decks_in(before) - _decks_in(self.items):
            self._before_export = before
            self._exporting.start()

    def _waits_for_export(self, direction: int) -> bool:
        """Whether the next page this way is probably being written, and so is not to be skipped."""
        before = self._before_export
        if not (self._exporting.isActive() and self.item and self.item in before):
            return False
        position = before.index(self.item) + direction
        beside = before[position] if 0 <= position < len(before) else None
        return isinstance(beside, DeckPage) and beside.deck in (
            self.outline.decks - _decks_in(self.items)
        )

    # The place in it

    @property
    def repeat(self) -> int:
        """How often the item last asked for has come before, since one may be listed twice."""
        return self.items[: max(self.position, 0)].count(self.item) if self.item else 0

    def put_place(self, item: Item, repeat: int = 0) -> bool:
        """Make an item the lecture's place without showing it. Return whether it is listed."""
        if found := [index for index, each in enumerate(self.items) if each == item]:
            self.item, self.position = item, found[min(repeat, len(found) - 1)]
            return True
        entries = self.outline.entries
        for index, entry in enumerate(entries):
            if isinstance(item, DeckPage) and _lists(entry, item):
                before = expand(replace(self.outline, entries=entries[:index])).items
                rest = expand(replace(self.outline, entries=(entry,))).items
                self.item = rest[-1] if rest else item  # A shortened deck shows its last page.
                self.position = min(len(before) + len(rest), len(self.items)) - 1
                return True
        return False

    def find_place(self) -> None:
        shown = self.page or self._document.path
        if shown and self.in_lecture and shown != self.item and not self.awaited:
            self.put_place(shown)
            if isinstance(self.item, DeckPage):  # Its deck may be shorter after a detour.
                self._last_page = self.item

    def follow_document(self) -> None:
        """Take note of what has opened. A built-in lesson brings its own lecture along."""
        path = self._document.path
        if path and is_built_in(path) and not (self.in_lecture or self.on_detour):
            self.use_lecture_of(path)
        self.stay()

    def stay(self) -> None:
        """Cancel a move to another lesson, so that the next press does not skip that lesson."""
        self.awaited = False
        self.find_place()
        self.changed.emit()

    # Moving

    def show_page(self, page: DeckPage) -> None:
        self._last_page = page
        if self.page:
            self.stay()
        else:
            self._document.open(_BEHIND_PAGES, None)

    def expect(self, item: Item, back: bool) -> None:
        """Note what is about to open, so that the clicker can step over it if it will not."""
        self.item = item
        self.detour = None
        self.awaited = True
        self.going_back = back

    def _ask_for(self, item: Item, back: bool) -> None:
        self.problems_are_news = False
        self.expect(item, back)
        self.wanted.emit(item)

    def go_to(self, position: int, back: bool = False) -> None:
        """Show a page, or open a lesson at its start, or with `back` where it was left."""
        if self.problems and not self.items:
            self._workspace.notice.emit(" ".join(f"{problem}." for problem in self.problems))
        elif position >= len(self.items):
            self._workspace.notice.emit(f"That was the last {'page' if self.page else 'lesson'}.")
        elif position >= 0:
            self.position = position
            self._ask_for(self.items[position], back)

    def come_back(self) -> None:
        """Go to what was left last, or else to the start."""
        if self.item:
            self._ask_for(self.item, back=True)
        else:
            self.go_to(0)

    def go_on(self, position: int, back: bool = False) -> None:
        """Go to an item as the clicker does, which steps past a lesson that lacks its models."""
        position, lacking = self.teachable(position, -1 if back else 1)
        self.go_to(position, back)
        self._workspace.downloads.offer(lacking, FOR_LECTURE)

    def skip(self) -> None:
        if not self._waits_for_export(1):
            self.go_on(self.position + 1)

    def step_back(self) -> None:
        if not self._waits_for_export(-1):
            self.go_on(self.position if self.lost else self.position - 1, back=True)

    def teachable(self, position: int, direction: int) -> tuple[int, list[str]]:
        """Find the next item that can be shown, and list the models that skipped lessons lack."""
        lacking: list[str] = []
        while 0 <= position < len(self.items):
            item = self.items[position]
            names = self._lacking(item) if isinstance(item, Path) else []
            if not names:
                break
            lacking += names
            position += direction
        return position, lacking

    def _lacking(self, path: Path) -> list[str]:
        """List the models that a lesson needs, as it has been edited, and that are not here."""
        copy = self._document.copy_of(path)
        used = copy.experiment.releases_used() if copy else releases_of_lesson(path)
        return self._workspace.downloads.lacking(used)
