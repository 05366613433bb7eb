"""Keeping each lesson after its page, when a deck is exported again with more or fewer pages.

A cut is the number of a page after which the lecture leaves or joins the deck. It is found again
by the marks of that page and the next. A mark is a digest of a page's letters. Digits are left out,
since page numbers change.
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
    """For each cut, the marks of the pages before and after it, with a colon between them."""
    cuts = _cuts(outline, deck)
    marks = _marks(deck, {*cuts, *(cut + 1 for cut in cuts)}) if cuts else {}
    return {cut: f"{marks.get(cut, '')}:{marks.get(cut + 1, '')}" for cut in cuts}


def _best_place(cut: int, mark: str, near: Mapping[int, str]) -> int:
    """The page before a cut counts most, then the page after it, and then the distance."""
    before, _, after = (each or None for each in mark.partition(":"))
    return max(
        range(max(cut - _REACH, 0), cut + _REACH + 1),
        key=lambda n: (near.get(n, "") == before, near.get(n + 1, "") == after, -abs(n - cut)),
    )


def with_cuts_moved(outline: Outline, deck: Path, marks: Mapping[int, str]) -> Outline:
    """Move each cut to where its marks are now. If in doubt, leave the outline as it is."""
    now = marks_at_cuts(outline, deck)
    if now.keys() != marks.keys():  # The marks are of another arrangement.
        return outline
    if not (lost := [cut for cut in now if marks[cut] != now[cut]]):
        return outline
    near = _marks(deck, {n for cut in lost for n in range(cut - _REACH, cut + _REACH + 2)})
    moved = {cut: cut for cut in (0, *now)}
    moved |= {cut: _best_place(cut, marks[cut], near) for cut in lost}
    if any(earlier > later for earlier, later in pairwise(moved.values())):
        return outline
    entries: list[Entry] = []
    for entry in outline.entries:
        if not isinstance(entry, DeckRange) or entry.deck != deck:
            entries.append(entry)
            continue
        first, last = moved[entry.first - 1] + 1, entry.last and moved[entry.last]
        if last is None or first <= last:  # Otherwise all its pages have been taken out.
            entries.append(DeckRange(deck, first, last))
    return replace(outline, entries=tuple(entries)) if entries else outline
