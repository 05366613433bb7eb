"""A lecture's contents as menus list them: a row for each lesson, and for each run of pages."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from normlab.engine.formats.decks import DeckPage
from normlab.engine.formats.lectures import Item
from normlab.engine.formats.sources import lesson_title
from normlab.gui.state.playlist import Playlist

_FEWEST_PAGES, _MOST_ROWS = 10, 15  # A long deck gets about this many rows, each a round number.


class Row(NamedTuple):
    text: str
    position: int  # of its first item
    on_show: bool


def _title(first: Item, pages: int, lesson_numbers: Iterator[int]) -> str:
    if isinstance(first, Path):
        return f"{next(lesson_numbers)}   {lesson_title(first)}"
    if pages == 1:
        return f"{first.deck.name}, page {first.number}"
    return f"{first.deck.name}, pages {first.number}–{first.number + pages - 1}"


def contents(playlist: Playlist) -> list[Row]:
    items = playlist.items
    longest = _FEWEST_PAGES * (1 + (len(items) - 1) // (_FEWEST_PAGES * _MOST_ROWS))

    def continues(before: Item, item: Item) -> bool:
        if not (isinstance(before, DeckPage) and before.number % longest):
            return False
        return item == DeckPage(before.deck, before.number + 1)

    starts = [at for at, item in enumerate(items) if not (at and continues(items[at - 1], item))]
    shown = playlist.position if playlist.in_lecture and not playlist.lost else -1
    lesson_numbers = count(1)
    return [
        Row(_title(items[start], end - start, lesson_numbers), start, start <= shown < end)
        for start, end in zip(starts, [*starts[1:], len(items)], strict=False)
    ]
