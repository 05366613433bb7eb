import random
from pathlib import Path

from normlab.engine.formats.decks import DeckPage, DeckRange
from normlab.engine.formats.lectures import Outline, expand
from normlab.engine.formats.tiles import entries_of, tiles_of
from tests.decks import write_deck

LESSON = Path("lesson.toml")


def test_ranges_stay_whole_and_the_one_at_the_end_stays_open(tmp_path):
    deck = write_deck(tmp_path / "deck.pdf", 6)
    tiles = tiles_of([DeckRange(deck)])
    assert entries_of(tiles) == (DeckRange(deck),)
    split = [*tiles[:3], LESSON, *tiles[4:]]
    assert entries_of(split) == (DeckRange(deck, 1, 3), LESSON, DeckRange(deck, 5))
    assert entries_of([tiles[5], *tiles]) == (DeckRange(deck, 6, 6), DeckRange(deck))


def test_pages_that_cannot_be_had_keep_their_entries(tmp_path):
    short, gone = write_deck(tmp_path / "short.pdf", 3), tmp_path / "gone.pdf"
    entries = (DeckRange(short, 1, 3), DeckRange(gone, 2, 4), DeckRange(short, 4))
    assert tiles_of(entries) == [*(DeckPage(short, n) for n in (1, 2, 3)), *entries[1:]]
    assert entries_of(tiles_of(entries)) == entries
    assert entries_of(tiles_of([DeckRange(short, 2, 9)])) == (DeckRange(short, 2, 9),)


def test_any_order_of_tiles_is_taught_in_that_order(tmp_path):
    decks = [write_deck(tmp_path / name, 3) for name in ("a.pdf", "b.pdf")]
    stock = tiles_of([DeckRange(decks[0]), DeckRange(decks[1], 1, 5), LESSON])
    chance = random.Random(0)
    for _ in range(100):
        tiles = chance.choices(stock, k=8)
        entries = entries_of(tiles)
        assert tiles_of(entries) == tiles
        taught = [tile for tile in tiles if not isinstance(tile, DeckRange)]
        assert expand(Outline("", entries)).items == taught
