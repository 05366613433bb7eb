"""A lecture's outline cut into tiles that can be moved one by one, and joined up again."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from normlab.engine.base.errors import InputError
from normlab.engine.formats.decks import DeckPage, DeckRange, page_count
from normlab.engine.formats.lectures import Entry

Tile = Path | DeckPage | DeckRange  # A range stands for pages that cannot be had just now.


def _pages_to_be_had(deck: Path) -> int:
    try:
        return page_count(deck)
    except InputError:
        return 0


def tiles_of(entries: Iterable[Entry]) -> list[Tile]:
    pages_of = cache(_pages_to_be_had)
    tiles: list[Tile] = []
    for entry in entries:
        if isinstance(entry, Path):
            tiles.append(entry)
            continue
        count = pages_of(entry.deck)
        last = entry.last or max(count, entry.first)
        tiles += [DeckPage(entry.deck, n) for n in range(entry.first, min(last, count) + 1)]
        if last > count:
            tiles.append(DeckRange(entry.deck, max(entry.first, count + 1), entry.last))
    return tiles


def _joined(tiles: Sequence[Tile]) -> list[Entry]:
    entries: list[Entry] = []
    for tile in tiles:
        entry = (
            DeckRange(tile.deck, tile.number, tile.number) if isinstance(tile, DeckPage) else tile
        )
        before = entries[-1] if entries else None
        if (
            isinstance(entry, DeckRange)
            and isinstance(before, DeckRange)
            and (before.deck, before.last) == (entry.deck, entry.first - 1)
        ):
            entries[-1] = DeckRange(entry.deck, before.first, entry.last)
        else:
            entries.append(entry)
    return entries


def entries_of(tiles: Sequence[Tile]) -> tuple[Entry, ...]:
    """Pages in a row become one range. The last range to reach a deck's end is left open.

    No range is opened in a deck that lacks listed pages, since it would later repeat them.
    """
    entries = _joined(tiles)
    settled = {tile.deck for tile in tiles if isinstance(tile, DeckRange)}
    pages_of = cache(_pages_to_be_had)
    for index, entry in reversed(list(enumerate(entries))):
        if isinstance(entry, Path) or entry.deck in settled:
            continue
        if entry.last == pages_of(entry.deck):
            entries[index] = DeckRange(entry.deck, entry.first)
            settled.add(entry.deck)
    return tuple(entries)
