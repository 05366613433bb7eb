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
        ("yaxcde", (3, 5)),  # It was reworded, and has moved too.
        ("acde", (1, 3)),  # It was taken out.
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


@pytest.mark.parametrize(
    ("before", "listed", "after", "expected"),
    [
        ("abcde", [(1, 2), (4, None)], "abde", [(1, 2), (3, None)]),  # c was left out already.
        ("abcde", [(1, 2), (3, 3), (4, None)], "abde", [(1, 2), (3, None)]),
        ("abcde", [(3, 3)], "abde", [(3, 3)]),  # A lecture is never left empty.
        ("aDbDc", [(1, 2), (3, 4), (5, None)], "xyaDbDc", [(1, 4), (5, 6), (7, None)]),
        ("a1c", [(1, 2), (3, None)], "xa1c", [(1, 3), (4, None)]),  # A picture has no letters.
    ],
)
def test_a_cut_is_known_by_the_next_page_too(tmp_path, before, listed, after, expected):
    deck = write_deck(tmp_path / "deck.pdf", len(before), words=list(before))
    outline = Outline("", tuple(DeckRange(deck, *each) for each in listed))
    marks = marks_at_cuts(outline, deck)
    write_deck(deck, len(after), words=list(after))
    moved = with_cuts_moved(outline, deck, marks)
    assert [(each.first, each.last) for each in moved.entries] == expected
