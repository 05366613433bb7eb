import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normlab.engine.base.errors import InputError
from normlab.engine.formats.decks import DeckPage, DeckRange
from normlab.engine.formats.lectures import MAX_ITEMS, Outline, expand, read_outline, write_outline
from normlab.engine.formats.sources import resolve_source
from tests.decks import write_deck

MUON = resolve_source("muon")


def listing(folder, *names):
    (path := folder / "week.toml").write_text(f"lessons = {json.dumps(names)}")
    return path


@pytest.mark.parametrize(
    ("typed", "name", "pages"),
    [
        ("deck.pdf", "deck.pdf", (1, None)),
        ("deck.pdf#4", "deck.pdf", (4, 4)),
        ("deck.pdf#5-", "deck.pdf", (5, None)),
        ("deck.pdf#page=4", "deck.pdf", (4, 4)),
        (" My Deck.PDF # 1 – 3 ", "My Deck.PDF", (1, 3)),
        ("deck.pdf#1--3", "deck.pdf", (1, 3)),
        ("slides\\new.pdf#2", "slides/new.pdf", (2, 2)),
        ("C# week #3.pdf", "C# week #3.pdf", (1, None)),
        ("a.pdf#2.pdf#7", "a.pdf#2.pdf", (7, 7)),
    ],
)
def test_pages_as_people_type_them(tmp_path, typed, name, pages):
    assert read_outline(listing(tmp_path, typed)).entries == (DeckRange(tmp_path / name, *pages),)


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ("0", "pages count from 1"),
        ("1-0", "pages count from 1"),
        ("3-1", "as in #1-3"),
        ("", "one page or one range"),
        ("1,3", "one page or one range"),
        ("9" * 50, "one page or one range"),
    ],
)
def test_bad_pages_get_a_message(tmp_path, pages, cause):
    with pytest.raises(InputError, match=f'week.toml: "deck.pdf#.*{cause}'):
        read_outline(listing(tmp_path, f"deck.pdf#{pages}"))


def test_a_backslash_that_toml_took_for_an_escape_is_explained(tmp_path):
    (week := tmp_path / "week.toml").write_text(r'lessons = ["slides\new.pdf"]')
    with pytest.raises(InputError, match="single quotes"):
        read_outline(week)


def test_what_is_written_is_read_back(tmp_path):
    (tmp_path / "term").mkdir()
    lessons = [MUON, tmp_path / "term" / "muon.toml", tmp_path / "a.pdf#1.toml"]
    for path in lessons[1:]:
        path.touch()
    ranges = st.builds(
        lambda folder, name, first, more: DeckRange(
            tmp_path / folder / f"{name}.pdf", first, None if more is None else first + more
        ),
        st.sampled_from(["", "term", "term/x.pdf#1"]),
        st.text("a #-–'é1.", max_size=5),
        st.integers(1, 3),
        st.none() | st.integers(0, 2),
    )
    entries = st.lists(ranges | st.sampled_from(lessons), min_size=1, max_size=6).map(tuple)

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.builds(Outline, st.text("a #\"'\\é", max_size=6).map(str.strip), entries))
    def round_trip(outline):
        write_outline(outline, week := tmp_path / "term" / "week.toml")
        assert read_outline(week) == outline
        assert tmp_path.name not in week.read_text(encoding="utf-8")

    round_trip()


def test_comments_stay_with_their_entries(tmp_path):
    typed = '# Monday\r\nLessons = [\r\n  # Begin\r\n  "a.pdf",  # slowly\r\n  "muon", # cut?\r\n]'
    (week := tmp_path / "week.toml").write_text(typed, encoding="utf-8-sig", newline="")
    for _ in range(2):
        write_outline(
            Outline("W", (DeckRange(tmp_path / "b.pdf"), DeckRange(tmp_path / "a.pdf"))), week
        )
    text = week.read_text()
    assert text.startswith('# Monday\nLessons = [\n  "b.pdf",\n  # Begin\n  "a.pdf",  # slowly\n]')
    assert (text.count("# cut?"), read_outline(week).title) == (1, "W")


def test_saving_spares_the_deck_and_the_lessons(tmp_path):
    deck, lesson = write_deck(tmp_path / "a.pdf"), tmp_path / "mine.toml"
    lesson.write_text("steps = 3")
    for path in (deck, lesson):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            write_outline(Outline("", (DeckRange(deck), lesson)), path)
        assert path.read_bytes() == before


def test_pages_that_cannot_be_had_are_left_out_and_each_deck_is_named_once(tmp_path):
    deck = write_deck(tmp_path / "a.pdf", 3)
    week = listing(tmp_path, "a.pdf#2-", "gone.pdf#1", "muon", "gone.pdf", "a.pdf#3-9", "a.pdf#8-")
    items, (gone, short) = expand(read_outline(week))
    assert items == [DeckPage(deck, 2), DeckPage(deck, 3), MUON, DeckPage(deck, 3)]
    assert gone.startswith("gone.pdf is missing") and short.startswith("a.pdf has only 3 pages")
    assert expand(read_outline(listing(tmp_path, "a.pdf#4-"))) == ([], [short])


def test_pages_do_not_count_as_lessons_but_have_a_limit(tmp_path):
    write_deck(tmp_path / "a.pdf", 3)
    apart = listing(tmp_path, *["a.pdf#2"] * 600, "muon")
    assert len(expand(read_outline(apart)).items) == 601
    items, (problem,) = expand(Outline("", (DeckRange(tmp_path / "a.pdf"),) * MAX_ITEMS))
    assert (len(items), "at most 3,000" in problem) == (MAX_ITEMS, True)
    with pytest.raises(InputError, match="not 3,001"):
        read_outline(listing(tmp_path, *["a.pdf"] * 3001))
    with pytest.raises(InputError, match="500 lessons, not 501"):
        read_outline(listing(tmp_path, *["muon"] * 501))
