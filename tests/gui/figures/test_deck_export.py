import os

import pypdf
import pytest

from normlab.engine.formats.experiment_file import portable_toml
from normlab.main import main
from tests.decks import FOUR_BY_THREE, WIDE, write_deck
from tests.helpers import tiny


@pytest.fixture
def week(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_deck(tmp_path / "week3.pdf", 4, sizes=(WIDE, FOUR_BY_THREE))
    write_deck(tmp_path / "extra.pdf", 1, words="Extra")
    beats = [{"says": "Live.", "check": 'verdict("pre") == "slow"'}, {"says": "Live again."}]
    (tmp_path / "live.toml").write_text(portable_toml(tiny(title="Mine", beat=beats)))
    (path := tmp_path / "week3.toml").write_text(
        'lessons = ["week3.pdf#3-", "live.toml", "extra.pdf", "week3.pdf#1", "week3.pdf#3"]'
    )
    return path


@pytest.fixture
def lessons(qapp, capsys, week):
    return lambda *words: (main(["lessons", *words, "--jobs", "1"]), *capsys.readouterr())


def pages_of(path):
    """A deck's page as its words, and a lesson's slide as "live"."""
    texts = [page.extract_text() for page in pypdf.PdfReader(path).pages]
    return ["live" if "Live" in text else text for text in texts]


IN_ORDER = ["Page 3", "Page 4", "live", "live", "Extra 1", "Page 1", "Page 3"]


@pytest.mark.parametrize("options", [[], ["--handout"]])
def test_pages_keep_their_places_their_text_and_their_sizes(lessons, options):
    assert lessons("week3.toml", "--pdf", "out.pdf", *options)[0] == 0
    assert pages_of("out.pdf") == IN_ORDER
    page = pypdf.PdfReader("out.pdf").pages[1]
    assert (tuple(page.mediabox[2:]), len(page.images)) == (FOUR_BY_THREE, 0)


def test_a_bare_deck_is_a_lecture_whose_pdf_can_be_written_again(lessons):
    for _ in range(2):
        assert lessons("week3.pdf", "--pdf", "out.pdf")[0] == 0
    assert pages_of("out.pdf") == ["Page 1", "Page 2", "Page 3", "Page 4"]


@pytest.mark.parametrize("source", ["week3.toml", "week3.pdf", "live.toml"])
def test_the_command_never_writes_over_a_deck(lessons, week, source):
    before = (deck := week.with_suffix(".pdf")).read_bytes()
    status, _, complaint = lessons(source, "--pdf", "week3.pdf")
    assert (status, "week3.pdf" in complaint, deck.read_bytes()) == (2, True, before)


def test_nor_over_one_that_normlab_wrote_or_that_is_missing(lessons):
    assert lessons("week3.pdf", "--pdf", "ours.pdf")[0] == 0
    os.link("ours.pdf", "link.pdf")
    os.remove("extra.pdf")
    for source, target in (("ours.pdf", "link.pdf"), ("week3.toml", "extra.pdf")):
        status, _, complaint = lessons(source, "--pdf", target)
        assert (status, "never writes over" in complaint) == (2, True)


def test_the_listing_has_the_pages_in_their_places(lessons):
    status, out, _ = lessons("week3.toml")
    assert (status, " ".join(out.split())) == (
        0,
        "week3.pdf pages 3-4 live Mine extra.pdf page 1 week3.pdf page 1 week3.pdf page 3",
    )


def test_a_bad_deck_is_named_and_fails_the_command_but_the_rest_runs(lessons, week):
    write_deck(week.with_suffix(".pdf"), password="secret")
    for options in ([], ["--check", "--seeds", "0", "--pdf", "out.pdf"]):
        status, out, notes = lessons("week3.toml", *options)
        assert (status, notes.count("week3.pdf is locked"), "live " in out) == (2, 1, True)
    assert ("ok  1/1" in out, pages_of("out.pdf")) == (True, ["live", "live", "Extra 1"])


def test_a_deck_cannot_be_trained(week, capsys):
    assert main(["run", "week3.pdf", "--out", "."]) == 2
    assert "week3.pdf is a PDF, which holds no experiment" in capsys.readouterr().err


def test_the_window_exports_pages_too_and_names_those_that_it_cannot(launch, answer, week):
    app, told = launch(week), []
    app.window.exporter.notice.connect(told.append)
    os.remove("extra.pdf")
    out = answer(week.with_name("out.pdf"))
    app.menu("File", "Export the Lecture as")
    app.exported()
    assert pages_of(out) == [page for page in IN_ORDER if page != "Extra 1"]
    assert "leaves out pages: extra.pdf is missing" in told[0]


def test_the_window_never_writes_over_a_deck(launch, answer, week):
    app, told = launch(week), []
    app.window.exporter.notice.connect(told.append)
    before = (deck := answer(week.with_suffix(".pdf"))).read_bytes()
    app.menu("File", "Export the Lecture as")
    assert not app.window.exporter.busy
    assert ("never writes over" in told[0], deck.read_bytes()) == (True, before)
