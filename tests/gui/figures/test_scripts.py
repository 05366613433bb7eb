"""Text in any script stays whole, or earns a note."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QFont, QFontMetrics

from normlab import main
from normlab.engine.experiments.view import Export
from normlab.engine.formats.experiment_file import parse_experiment, portable_toml
from normlab.gui.figures.rendering import as_image, svg_bytes
from normlab.gui.look.canvas import MONO, PLAIN_TYPE, Painted, printable, wrapped
from normlab.gui.look.coverage import font_notes
from normlab.gui.look.markup import prose_html
from normlab.gui.look.prose import Prose
from normlab.gui.look.theme import Theme
from tests.helpers import TINY_TOML, tiny

HALF_SPACED = "می\u200cرود"
DELICATE = [
    HALF_SPACED,
    "क्\u200dष",
    "a\u200f(b)\u200e \u2067c\u2069",
    "❤\ufe0f 葛\U000e0100",
    "👩\u200d🏫 🏴\U000e0067\U000e0062\U000e007f",
    "10\xa0000\u202f!",
]
NO_FONT_HAS = "\U0010fffd"  # the last character for private use
NOTE = f"No installed font has {NO_FONT_HAS} (U+10FFFD), so slides and figures show boxes"


class Line(Painted):
    subject = "A line"

    def __init__(self, text, kind=PLAIN_TYPE, prose=False):
        super().__init__(Theme(font_px=30))
        self.text, self.kind, self.prose = text, kind, prose
        self.resize(720, 60)

    def paint(self, canvas):
        if self.prose:
            Prose(self.text, self.theme, 700, self.kind).paint(canvas, 5, 5, self.theme.ink)
        else:
            canvas.write(self.text, 100.0625, 30, kind=self.kind)


def svg_texts(line):
    root = ElementTree.fromstring(svg_bytes(line, Export()))
    return list(root.iter("{http://www.w3.org/2000/svg}text"))


@pytest.mark.parametrize("text", DELICATE, ids=ascii)
def test_joiners_and_marks_survive(text, qapp):
    experiment = parse_experiment(portable_toml(tiny(title=text, run=[{"name": text}])), [])
    assert experiment.title == experiment.plans[0].name == text
    assert printable(text) == prose_html(text) == text
    assert wrapped(Theme(), text, 1000) == (text,)


def test_control_codes_do_not_reach_a_figure():
    assert printable("a\tb\x1b\ud800\uffffc\nd") == "a b   c¶d"


@pytest.mark.parametrize("prose", [False, True])
def test_a_half_space_reaches_the_svg(prose, qapp):
    assert HALF_SPACED in "".join(each.text for each in svg_texts(Line(HALF_SPACED, prose=prose)))


@pytest.mark.parametrize("prose", [False, True])
def test_pieces_with_no_letters_each_keep_their_own_direction(prose, qapp):
    """Both stand on one line, so neither their own text nor the line's can tell them apart."""
    pieces = [each.text for each in svg_texts(Line("Loss: شبكة (2), x", prose=prose))]
    assert "\u200f)\u200f" in pieces
    assert ", " in pieces


@pytest.mark.skipif(not shutil.which("rsvg-convert"), reason="librsvg is not installed")
@pytest.mark.parametrize("prose", [False, True])
@pytest.mark.parametrize(
    "text", ["עומק [deep], *רוחב*: 12!", "Loss: شبكة (2), x <& y", "מה? (כן) & «לא»..."], ids=ascii
)
def test_an_svg_places_right_to_left_text_as_the_png_does(text, prose, qapp, tmp_path):
    line = Line(text, prose=prose)
    as_image(line).save(str(ours := tmp_path / "ours.png"))
    (svg := tmp_path / "a.svg").write_bytes(svg_bytes(line, Export()))
    theirs = tmp_path / "theirs.png"
    subprocess.run(["rsvg-convert", "-w720", "-h60", "-o", theirs, svg], check=True)
    ink, other = (
        255 - np.asarray(Image.open(path).convert("L").reduce(6), float) for path in (ours, theirs)
    )
    assert np.abs(ink - other).sum() < 0.25 * ink.sum()


@pytest.mark.parametrize(
    ("text", "kind", "prose", "generic"),
    [
        ('font-family="a"', PLAIN_TYPE, False, "sans-serif"),
        ("a", MONO, False, "monospace"),
        ("`a`", PLAIN_TYPE, True, "monospace"),
    ],
)
def test_an_svg_names_real_families_and_then_a_generic_one(text, kind, prose, generic, qapp):
    (element,) = svg_texts(Line(text, kind, prose))
    *named, last = element.get("font-family").split(", ")
    assert (last, element.text) == (generic, text.strip("`"))
    assert named and "'Sans Serif'" not in named


@pytest.fixture
def uncovered(qapp):
    if QFontMetrics(QFont()).inFontUcs4(ord(NO_FONT_HAS)):
        pytest.skip("this system has a font of last resort")
    return f"a {NO_FONT_HAS}"


def test_only_what_would_be_a_box_gets_a_note(uncovered):
    assert font_notes(["é\u200d\ufe0f\U000e0100\U000e0067\u2067\n\u3000"]) == []
    (note,) = font_notes([uncovered, uncovered])
    assert note.startswith(NOTE)


@pytest.mark.parametrize("command", ["run", "lessons"])
def test_a_command_notes_boxes_once(command, uncovered, tmp_path, capsys):
    source = tmp_path / "a.toml"
    lesson = '[lesson]\nquestion = "Why?"\n'
    source.write_text(f'title = "{uncovered}"\n{TINY_TOML}{lesson}', encoding="utf-8")
    out = ["--pdf", str(tmp_path / "a.pdf")]
    if command == "run":
        out = ["--out", str(tmp_path), "--format", "png,svg"]
    assert main.main([command, str(source), *out, "--jobs", "1"]) == 0
    assert capsys.readouterr().err.count(NOTE) == 1


def test_the_window_notes_boxes_on_opening_exporting_and_copying(uncovered, app, tmp_path):
    app.open(tiny(title=uncovered))
    assert NOTE in app.message
    for export in (lambda: app.export(tmp_path / "a.pdf"), app.window.exporter.copy):
        app.window.stage.message.clear()
        export()
        assert NOTE in app.message
