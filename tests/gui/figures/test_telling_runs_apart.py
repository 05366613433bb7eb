"""In every built-in lesson, a question shows its runs, and different blocks look different."""

from itertools import combinations

import pytest
from PySide6.QtCore import QSize

from normlab.engine.claims.walk import Place
from normlab.engine.formats.sources import built_in_lessons, lesson_id, load_experiment
from normlab.engine.wording.parts import parts_of
from normlab.engine.wording.script import Script
from normlab.gui.figures import ballot
from normlab.gui.figures.slide import Slide
from normlab.gui.look.colour_vision import look_alike
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData, RaceResult
from tests.gui.driver import layout_faults, texts_of
from tests.helpers import tiny

each_lesson = pytest.mark.parametrize("path", built_in_lessons(), ids=lesson_id)
SWAPS = [{"qk_norm": True}, {"norm": "rmsnorm"}, {"position": "rope"}, {"activation": "swiglu"}]


@pytest.fixture
def slide_of(qtbot):
    def build(experiment, script, **view):
        size = QSize(1280, 720)
        race = RaceResult.empty(experiment, with_texts=False)  # so that nothing is downloaded
        data = PlotData(experiment, race, experiment.view).looking(**view)
        slide = Slide(data, Theme.for_slide(size))
        qtbot.addWidget(slide)
        slide.resize(size)
        slide.show_script(script)
        return slide

    return build


@each_lesson
def test_a_question_draws_each_runs_block_and_no_two_blocks_alike(path, slide_of, monkeypatch):
    drawn, paint = {}, ballot.paint_wirings

    def watched(canvas, box, named, style):
        before = len(canvas.written)
        paint(canvas, box, named, style)
        words = [each.text for each in canvas.written[before:]]
        drawn[box.topLeft().toTuple()] = parts_of(named.settings), words

    monkeypatch.setattr(ballot, "paint_wirings", watched)
    start = Place.start_of(experiment := load_experiment(path))
    for place in map(start.at, range(len(start.slides))):
        if not place.beat.ask or place.beat.stop != 0:
            continue
        drawn.clear()
        slide = slide_of(experiment, place.script(()), **vars(place.view))
        if not slide.ballot.isHidden():
            assert layout_faults(slide) == []
            assert len(drawn) == len(experiment.plans) - len(place.view.hide)
            for (parts, words), (other_parts, other_words) in combinations(drawn.values(), 2):
                assert parts == other_parts or words != other_words


@each_lesson
def test_only_runs_with_the_same_parts_share_a_hue(path):
    plans = load_experiment(path).plans
    for (first, own), (second, other) in combinations(
        zip(plans, Theme().styles(plans), strict=True), 2
    ):
        a, b = first.settings, second.settings
        if a.wirings == b.wirings and parts_of(a) != parts_of(b):
            assert abs(own.colour.hue() - other.colour.hue()) > 20, (first.name, second.name)


def test_swapped_parts_have_colours_that_every_reader_can_tell_from_the_original():
    runs = [{"placement": "pre", **swap} for swap in [{}, *SWAPS]]
    original, *others = (style.colour.name() for style in Theme().styles(tiny(run=runs).plans))
    assert len(set(others)) == len(SWAPS)
    assert not any(look_alike(original, each) for each in others)


@pytest.mark.parametrize(
    ("swap", "word"), [*zip(SWAPS, ["QK", "RMS", "RoPE", "SwiGLU"], strict=True)]
)
def test_the_blocks_view_draws_a_swapped_part(slide_of, swap, word):
    runs = [{"name": "a"}, {"name": "b", **swap}]
    slide = slide_of(tiny(run=runs), Script(), show="blocks", plain=True)
    assert sum(word in each.text for each in texts_of(slide)) == 1
    assert layout_faults(slide) == []


def test_a_question_on_a_sweep_shows_what_will_be_tried(slide_of):
    experiment = tiny(sweep={"lr": [1e-3, 1e-2], "width": [16, 48]})
    written = {
        each.text for each in texts_of(slide_of(experiment, Script(asking=True), show="map"))
    }
    assert {"Learning rate", "0.001", "0.01", "Width", "16", "48"} <= written
