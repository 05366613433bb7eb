import pypdf
import pytest

from normlab.engine.formats.experiment_file import portable_toml
from normlab.main import main
from tests.helpers import tiny

HOLDS, FAILS = 'verdict("pre") == "slow"', 'verdict("pre") == "diverged"'
LONG = " ".join(f"word{number}" for number in range(250))


def pages_of(path):
    return pypdf.PdfReader(path).pages


def words_on(page):
    return " ".join(page.extract_text().split())


def written(tmp_path, beats, *options):
    (source := tmp_path / "lesson.toml").write_text(portable_toml(tiny(beat=beats)))
    assert main(["lessons", str(source), "--pdf", str(tmp_path / "a.pdf"), *options]) == 0
    return pages_of(tmp_path / "a.pdf")


@pytest.mark.parametrize(("command", "printed"), [("a Handout", True), ("the Lecture as", False)])
def test_only_the_handout_prints_paragraphs(app, answer, tmp_path, command, printed):
    app.open(tiny(beat=[{"says": "Slow.", "check": HOLDS, "paragraph": "So <b>x</b> crawls."}]))
    answer(tmp_path / "a.pdf")
    app.menu("File", f"Export {command}")
    app.exported()
    (page,) = pages_of(tmp_path / "a.pdf")
    assert ("Slow." in words_on(page), "So <b>x</b> crawls." in words_on(page)) == (True, printed)


def test_a_paragraph_waits_for_its_check(qapp, tmp_path):
    checks = HOLDS, FAILS, 'loss("nobody") < 1'
    beats = [{"says": "Look.", "check": check, "paragraph": "Because."} for check in checks]
    pages = written(tmp_path, beats, "--handout")
    assert ["Because." in words_on(page) for page in pages] == [True, False, False]


def test_a_long_paragraph_makes_its_own_page_taller(qapp, tmp_path):
    beats = [{"says": "Look.", "paragraph": text} for text in ("Short.", LONG, "Short.")]
    before, long, after = written(tmp_path, beats, "--handout")
    assert before.mediabox == after.mediabox
    assert long.mediabox.height > before.mediabox.height
    assert LONG in words_on(long)
    heights = []

    def note_height(text, outer, inner, *_):
        if "word" in text:
            heights.append(pypdf.mult(inner, outer)[5])

    long.extract_text(visitor_text=note_height)
    assert 0 < min(heights) < max(heights) < long.mediabox.height


def test_a_handout_needs_a_file(capsys):
    assert main(["lessons", "--handout"]) == 2
    assert "--pdf" in capsys.readouterr().err
