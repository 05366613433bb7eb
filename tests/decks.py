"""Real PDFs to stand for a lecturer's slides. Each page has a colour of its own, and its number."""

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

WIDE, FOUR_BY_THREE = (960, 540), (720, 540)


def page_colour(number):
    """RGB. It fills the page, but for the words near the bottom left corner."""
    return (40 + 10 * (number % 20), 40 + 10 * (number // 20 % 20), 200)


def _names(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def write_deck(path, pages=3, sizes=(WIDE,), rotations=(0,), words="Page", password=None):
    """Page N reads "Page N". Sizes, in points, and rotations repeat through the deck.

    `words` may be a list, with each page's own.
    A password of "" leaves only the owner's, with which a PDF still opens.
    """
    writer = PdfWriter()
    font = _names(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for index in range(pages):
        width, height = sizes[index % len(sizes)]
        page = writer.add_blank_page(width, height)
        page[NameObject("/Resources")] = _names(Font=_names(F=font))
        colour = " ".join(f"{part / 255:.4f}" for part in page_colour(index + 1))
        word = words if isinstance(words, str) else words[index]
        drawing = DecodedStreamObject()
        drawing.set_data(
            f"{colour} rg 0 0 {width} {height} re f "
            f"1 g BT /F 40 Tf 40 40 Td ({word} {index + 1}) Tj ET".encode()
        )
        page.replace_contents(drawing)
        page.rotate(rotations[index % len(rotations)])
    if password is not None:
        writer.encrypt(password, "owner", algorithm="RC4-128")
    writer.write(path)
    return path
