"""Keeping each lesson after its page, when a deck is exported again with more or fewer pages.

A cut is the number of a page after which the lecture leaves or joins the deck. That page is known
again by its mark, a digest of its letters. Digits are left out, since page numbers change.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from normlab.engine.formats.decks import DeckRange, page_texts
from normlab.engine.formats.lectures import Entry, Outline

_REACH = 30  # A page is looked for this many pages each way.


def _cuts(outline: Outline, deck: Path) -> list[int]:
    ranges = [each for each in outline.entries if isinstance(each, DeckRange) and each.deck == deck]
    return sorted({cut for each in ranges for cut in (each.first - 1, each.last) if cut})


def _marks(deck: Path, numbers: Iterable[int]) -> dict[int, str]:
    """A page without letters has the empty mark."""
    marks = {}
    for number, text in page_texts(deck, numbers).items():
        letters = "".join(filter(str.isalpha, text))
        marks[number] = letters and hashlib.sha256(letters.encode()).hexdigest()[:16]
    return marks


def marks_at_cuts(outline: Outline, deck: Path) -> dict[int, str]:
    cuts = _cuts(outline, deck)
    return dict.fromkeys(cuts, "") | _marks(deck, cuts) if cuts else {}


def with_cuts_moved(outline: Outline, deck: Path, marks: Mapping[int, str]) -> Outline:
    """Move each cut to the nearest page with its mark. If in doubt, leave the outline as it is."""
    now = marks_at_cuts(outline, deck)
    if now.keys() != marks.keys():  # The marks are of another arrangement.
        return outline
    lost = [cut for cut in now if marks[cut] and marks[cut] != now[cut]]
    if not lost:
        return outline
    near = _marks(deck, {n for cut in lost for n in range(cut - _REACH, cut + _REACH + 1)})
    moved = {0: 0} | {cut: cut for cut in now}
    for cut in lost:
        if found := [(abs(n - cut), n) for n, mark in near.items() if mark == marks[cut]]:
            moved[cut] = min(found)[1]
    if any(earlier >= later for earlier, later in pairwise(moved.values())):
        return outline

    def recut(entry: Entry) -> Entry:
        if not isinstance(entry, DeckRange) or entry.deck != deck:
            return entry
        return DeckRange(deck, moved[entry.first - 1] + 1, entry.last and moved[entry.last])

    return replace(outline, entries=tuple(map(recut, outline.entries)))
