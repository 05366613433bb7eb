import pytest

from normlab.engine.formats.cuts import marks_at_cuts, with_cuts_moved
from normlab.engine.formats.decks import DeckRange
from normlab.engine.formats.lectures import Outline
from tests.decks import write_deck


def cut_after(deck, first, second):
    ranges = (1, first), (first + 1, second), (second + 1, None)
    return Outline("", tuple(DeckRange(deck, *each) for each in ranges))


@pytest.mark.parametrize(
    ("pages", "cuts"),
    [
        ("axbcde", (3, 5)),
        ("abxcde", (2, 5)),
        ("bcde", (1, 3)),
        ("abcdex", (2, 4)),
        ("axcde", (2, 4)),  # The page was reworded.
        ("adcbe", (2, 4)),  # The pages have changed places.
        ("a", (2, 4)),
    ],
)
def test_cuts_follow_their_pages_or_else_stay(tmp_path, pages, cuts):
    deck = write_deck(tmp_path / "deck.pdf", 5, words=list("abcde"))
    marks = marks_at_cuts(outline := cut_after(deck, 2, 4), deck)
    write_deck(deck, len(pages), words=list(pages))
    assert with_cuts_moved(outline, deck, marks) == cut_after(deck, *cuts)
    by_hand = cut_after(deck, 1, 4)
    assert with_cuts_moved(by_hand, deck, marks) == by_hand
