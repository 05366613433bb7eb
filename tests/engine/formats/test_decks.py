import io
import random
from concurrent.futures import ThreadPoolExecutor

import psutil
import pypdf
import pytest
from pypdf.annotations import Rectangle
from pypdf.generic import DecodedStreamObject, NameObject, RectangleObject

from normlab.engine.base.errors import InputError
from normlab.engine.formats import decks
from normlab.engine.formats.decks import DeckPage, copy_pages, page_count, render_page
from tests.decks import FOUR_BY_THREE, WIDE, page_colour, write_deck


@pytest.fixture
def deck(tmp_path):
    return write_deck(tmp_path / "Woche 3 é.pdf")


def drawn(deck, number=1):
    return render_page(DeckPage(deck, number), 320, 180)


def colour_at(image, row, column):
    return tuple(image[row, column].tolist())


@pytest.mark.parametrize(
    ("size", "rotation", "shape"),
    [
        (WIDE, 0, (180, 320)),
        (FOUR_BY_THREE, 0, (180, 240)),
        (FOUR_BY_THREE, 90, (180, 135)),
        ((400_000, 100_000), 0, (80, 320)),
        ((14_000, 3), 0, (1, 320)),
    ],
)
def test_a_page_is_fitted_whole(tmp_path, size, rotation, shape):
    deck = write_deck(tmp_path / "a.pdf", 2, sizes=(WIDE, size), rotations=(0, rotation))
    image = drawn(deck, 2)
    assert image.shape == (*shape, 3)
    assert colour_at(image, 0, 0) == colour_at(image, -1, -1) == page_colour(2)


def test_a_cropped_page_is_on_white_with_its_annotations(tmp_path):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(400, 400).cropbox = RectangleObject((0, 0, 200, 100))
    writer.add_annotation(0, Rectangle((100, 0, 200, 100), interior_color="ff0000"))
    writer.write(tmp_path / "a.pdf")
    image = drawn(tmp_path / "a.pdf")
    assert image.shape == (160, 320, 3)
    assert (colour_at(image, 80, 80), colour_at(image, 80, 240)) == ((255, 255, 255), (255, 0, 0))


def test_only_an_owner_s_password_is_no_obstacle(deck):
    write_deck(deck, password="")
    assert colour_at(drawn(deck), 0, 0) == page_colour(1)
    (page,) = pypdf.PdfReader(io.BytesIO(copy_pages([DeckPage(deck, 2)]))).pages
    assert page.extract_text() == "Page 2"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda deck: deck.unlink(), "is missing"),
        (lambda deck: deck.write_bytes(b""), "is empty"),
        (lambda deck: deck.write_bytes(b"PK\x03\x04"), "is not a PDF"),
        (lambda deck: deck.write_bytes(deck.read_bytes()[:-300]), "half written"),
        (lambda deck: deck.write_bytes(b"%PDF-1.4 junk %%EOF"), "is damaged"),
        (lambda deck: write_deck(deck, password="secret"), "is locked"),
        (lambda deck: write_deck(deck, 0), "no pages"),
        (lambda deck: write_deck(deck, 2), "has only 2 pages, so page 3"),
    ],
)
def test_a_bad_deck_is_named_with_the_cause(deck, spoil, cause):
    spoil(deck)
    for use in (lambda: drawn(deck, 3), lambda: copy_pages([DeckPage(deck, 3)])):
        with pytest.raises(InputError, match=f"^{deck.name} .*{cause}"):
            use()


def test_damage_anywhere_gives_a_page_or_a_message(deck):
    whole, rng, outcomes = deck.read_bytes(), random.Random(0), set()
    for _ in range(60):
        at = rng.randrange(len(whole))
        deck.write_bytes(whole[:at] + rng.randbytes(40) + whole[at + 40 :])
        try:
            outcomes.add(drawn(deck, 2).ndim)
        except InputError as error:
            outcomes.add(str(error)[: len(deck.name)])
    assert outcomes == {3, deck.name}


def test_too_many_pages_are_refused(deck, monkeypatch):
    monkeypatch.setattr(decks, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="3 pages; the limit is 2"):
        page_count(deck)


def test_a_deck_is_not_held_open_and_is_read_afresh(deck):
    drawn(deck)
    with pytest.raises(InputError):
        page_count(write_deck(deck, 0))
    assert not [each for each in psutil.Process().open_files() if each.path.endswith(deck.name)]
    assert page_count(write_deck(deck, 5)) == 5


def test_threads_may_draw_at_once(deck):
    numbers = [1, 2, 3] * 20
    with ThreadPoolExecutor(4) as threads:
        colours = threads.map(lambda number: colour_at(drawn(deck, number), 0, 0), numbers)
    assert [*colours] == [*map(page_colour, numbers)]


def test_what_pages_share_is_copied_once(deck, tmp_path):
    writer, font_file = pypdf.PdfWriter(clone_from=deck), DecodedStreamObject()
    font_file.set_data(random.Random(0).randbytes(50_000))
    shared = writer._add_object(font_file)
    for page in writer.pages:
        page["/Resources"]["/Font"]["/F"][NameObject("/Data")] = shared
    writer.write(deck)
    other = write_deck(tmp_path / "other.pdf")
    pages = [DeckPage(each, number) for number in (3, 1, 2) for each in (deck, other)]
    assert 50_000 < len(copy_pages(pages)) < 60_000
