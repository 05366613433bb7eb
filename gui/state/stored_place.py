"""The lecture and the place in it, as the preferences keep them from one launch to the next."""

from pathlib import Path

from normlab.engine.formats.decks import DeckPage
from normlab.engine.formats.sources import is_built_in, lesson_id, named_lectures
from normlab.gui.state.drafts import path_to_store, stored_path
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.preferences import Preferences


def note_place(lecture: Lecture, preferences: Preferences) -> None:
    playlist = lecture.playlist
    source, item = playlist.source, playlist.item
    built_in = is_built_in(source)
    preferences.lecture = "" if built_in else str(source)
    preferences.built_in_lecture = lesson_id(source) if built_in else ""
    file, number = (item.deck, item.number) if isinstance(item, DeckPage) else (item, 0)
    preferences.item_path, preferences.item_lesson = path_to_store(file)
    preferences.item_page, preferences.item_repeat = number, playlist.repeat
    beat, page = lecture.left_at(item) if isinstance(item, Path) else (None, 0)
    preferences.beat, preferences.beat_page = beat or 0, page
    preferences.on_page = playlist.rests_on_page


def restore_lecture(playlist: Playlist, preferences: Preferences) -> None:
    """Take up the last lecture, even if none of its decks can be read just now."""
    built_in = {lesson_id(each): each for each in named_lectures()}
    own = Path(preferences.lecture) if preferences.lecture else None
    if source := own or built_in.get(preferences.built_in_lecture):
        playlist.use(source, even_if_empty=True)
    elif lesson := stored_path("", preferences.lesson):  # Earlier releases kept only the lesson.
        playlist.use_lecture_of(lesson)


def restore_place(lecture: Lecture, preferences: Preferences) -> None:
    """Make the last place the one that going back to the lecture leads to."""
    if not (file := stored_path(preferences.item_path, preferences.item_lesson)):
        return
    if preferences.item_page:
        lecture.playlist.put_place(DeckPage(file, preferences.item_page), preferences.item_repeat)
    elif lecture.playlist.put_place(file, preferences.item_repeat):
        lecture.leave_at(file, preferences.beat, preferences.beat_page)
