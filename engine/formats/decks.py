"""A deck: the lecturer's own slides, as a PDF. It is only ever read.

No deck stays open between calls, so that another program can replace it, on Windows too.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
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
        raise InputError(f"{deck.name} is damaged or only half written. Export it again")


@contextmanager
def _opened(deck: Path) -> Iterator[Any]:
    import pypdfium2 as pdfium  # a launch with no deck does not wait for it

    _check_whole(deck)
    with _PDFIUM:
        try:
            with closing(pdfium.PdfDocument(deck)) as document:
                if len(document) > MAX_PAGES:
                    raise InputError(
                        f"{deck.name} has {len(document):,} pages; the limit is {MAX_PAGES:,}"
                    )
                yield document
        except FileNotFoundError as error:  # It is being replaced just now.
            raise InputError(f"{deck.name} is missing from {deck.parent}") from error
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                problem = "is locked. Export it without a password"
            else:
                problem = "is damaged or has no pages. Export it again"
            raise InputError(f"{deck.name} {problem}") from error


def page_count(deck: Path) -> int:
    with _opened(deck) as document:
        return len(document)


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
