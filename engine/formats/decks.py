"""A deck: the lecturer's own slides, as a PDF. It is only ever read.

No deck stays open between calls, so that another program can replace it, on Windows too.
"""

import ctypes
import io
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normlab.engine.base.errors import InputError

MAX_PAGES = 2000
_MARGIN = 4096  # bytes at each end of the file, within which a PDF marks its start and its end
_PDFIUM = threading.RLock()  # pdfium is not thread-safe, even across documents


@dataclass(frozen=True)
class DeckPage:
    deck: Path
    number: int  # from 1


@dataclass(frozen=True)
class DeckRange:
    """Pages as a lecture lists them. Both ends count, and None is the deck's last page."""

    deck: Path
    first: int = 1
    last: int | None = None


def is_deck(path: Path) -> bool:
    return path.name.lower().endswith(".pdf") and not os.path.isdir(path)


def too_short(deck: Path, pages: int, wanted: int) -> str:
    return f"{deck.name} has only {pages} page{'s' * (pages != 1)}, so page {wanted} is missing"


def _damaged(deck: Path) -> InputError:
    return InputError(f"{deck.name} is damaged or only half written. Export it again")


def _check_whole(deck: Path) -> None:
    """Of a file that is half written, pdfium may show blank pages and report nothing."""
    try:
        with deck.open("rb") as file:
            start = file.read(_MARGIN)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _MARGIN))
            end = file.read()
    except FileNotFoundError as error:
        raise InputError(f"{deck.name} is missing from {deck.parent}") from error
    except OSError as error:
        raise InputError(f"cannot read {deck}: {error.strerror}") from error
    if not start:
        raise InputError(f"{deck.name} is empty. Export it again")
    if b"%PDF-" not in start:
        raise InputError(f"{deck.name} is not a PDF. Export the slides as one")
    if b"%%EOF" not in end:
        raise _damaged(deck)


@contextmanager
def _opened(deck: Path) -> Iterator[Any]:
    import pypdfium2 as pdfium  # a launch with no deck does not wait for it

    _check_whole(deck)
    with _PDFIUM:
        # Given a path, PdfDocument would leave a file that has no pages open for good.
        if not (handle := pdfium.raw.FPDF_LoadDocument(os.fsencode(deck) + b"\0", None)):
            locked = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
            if pdfium.raw.FPDF_GetLastError() in locked:
                raise InputError(f"{deck.name} is locked. Export it without a password")
            raise _damaged(deck)
        with closing(pdfium.PdfDocument(handle)) as document:
            if not (pages := len(document)):
                raise InputError(f"{deck.name} has no pages. Export it again")
            if pages > MAX_PAGES:
                raise InputError(f"{deck.name} has {pages:,} pages; the limit is {MAX_PAGES:,}")
            try:
                yield document
            except pdfium.PdfiumError as error:
                raise _damaged(deck) from error


def page_count(deck: Path) -> int:
    with _opened(deck) as document:
        return len(document)


def page_texts(deck: Path, numbers: Iterable[int]) -> dict[int, str]:
    """The text of those of these pages that the deck has."""
    texts = {}
    with _opened(deck) as document:
        for number in numbers:
            if 1 <= number <= len(document):
                with closing(document[number - 1]) as sheet, closing(sheet.get_textpage()) as text:
                    texts[number] = str(text.get_text_bounded())
    return texts


def render_page(page: DeckPage, width: int, height: int) -> NDArray[np.uint8]:
    """The whole page on white, as large as fits: (rows <= height, columns <= width, RGB)."""
    import pypdfium2 as pdfium

    with _opened(page.deck) as document:
        if not 1 <= page.number <= len(document):
            raise InputError(too_short(page.deck, len(document), page.number))
        sheet = document[page.number - 1]
        across, down = sheet.get_size()  # after cropping and rotating
        scale = min(width / across, height / down)
        columns, rows = max(1, round(across * scale)), max(1, round(down * scale))
        with closing(
            pdfium.PdfBitmap.new_native(columns, rows, pdfium.raw.FPDFBitmap_BGR, True)
        ) as bitmap:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, columns, rows)
            flags = pdfium.raw.FPDF_ANNOT | pdfium.raw.FPDF_REVERSE_BYTE_ORDER
            pdfium.raw.FPDF_RenderPageBitmap(bitmap, sheet, 0, 0, columns, rows, 0, flags)
            return np.array(bitmap.to_numpy(), np.uint8, order="C")


def check_not_a_deck(target: Path, decks: Iterable[Path]) -> None:
    """Refuse to write to one of these decks, by whatever name or link it is reached."""
    for deck in set(decks):
        same = os.path.realpath(target) == os.path.realpath(deck)
        with suppress(OSError):
            same = same or os.path.samefile(target, deck)
        if same:
            raise InputError(
                f"{target.name} holds the lecture's own slides, which NormLab never writes over. "
                "Choose another name"
            )


def creator_of(pdf: Path) -> str:
    """The program that made it. It is empty if the PDF does not say, or cannot be read."""
    with suppress(InputError), _opened(pdf) as document:
        return str(document.get_metadata_value("Creator"))
    return ""


def _saved_in_order(document: Any, order: Sequence[int]) -> bytes:
    """`order` has the present index of each page that is to stay."""
    import pypdfium2 as pdfium

    indices = (ctypes.c_int * len(order))(*order)
    if not pdfium.raw.FPDF_MovePages(document, indices, len(order), 0):
        raise InputError("the pages cannot be put in order")
    while len(document) > len(order):
        document.del_page(len(order))
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def copy_pages(pages: Sequence[DeckPage]) -> bytes:
    """A PDF of these pages, as vectors and text."""
    import pypdfium2 as pdfium

    places: dict[Path, list[int]] = {}
    for place, page in enumerate(pages):
        places.setdefault(page.deck, []).append(place)
    with _PDFIUM, closing(pdfium.PdfDocument.new()) as copy:
        for deck, wanted in places.items():
            numbers = [pages[place].number for place in wanted]
            with _opened(deck) as document:
                if max(numbers) > len(document):
                    raise InputError(too_short(deck, len(document), max(numbers)))
                # Only pages that are imported in one call share their fonts and pictures.
                copy.import_pages(document, [number - 1 for number in numbers])
        imported = [place for wanted in places.values() for place in wanted]
        return _saved_in_order(copy, sorted(range(len(pages)), key=imported.__getitem__))


def insert_pages(slides: bytes, pages: bytes, is_page: Sequence[bool]) -> bytes:
    """One PDF from two. At each place it takes the next of `pages`, or else of `slides`.

    Slides that are left over are dropped.
    """
    import pypdfium2 as pdfium

    with (
        _PDFIUM,
        closing(pdfium.PdfDocument(slides)) as whole,
        closing(pdfium.PdfDocument(pages)) as inserted,
    ):
        next_slide, next_page = count(), count(len(whole))
        whole.import_pages(inserted)
        return _saved_in_order(whole, [next(next_page if each else next_slide) for each in is_page])
