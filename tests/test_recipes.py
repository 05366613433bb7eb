"""Each test names a step of a recipe in docs/code.md that could be forgotten with no error."""

import re
from collections import Counter
from dataclasses import fields

import pytest

from normlab import engine
from normlab.engine.experiments.view import METRICS, VIEWS
from normlab.engine.formats.sources import built_in_lessons, exercises, lesson_id
from normlab.engine.model.architectures import ARCHITECTURES, PLAIN
from normlab.engine.model.design import Design
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.optimizing.schedules import (
    SCHEDULES,
    Schedule,
    end_that_gives,
    scheduled_rate,
)
from normlab.engine.settings.table import SETTINGS, SHAPE_KEYS
from normlab.engine.wording.names import PLAIN_NAMES, YEARS, plain_value
from normlab.gui.figures.catalogue import FIGURES
from tests.helpers import ROOT, tiny
from tests.reference.cases import CASES, FIXTURES

pytestmark = pytest.mark.tables


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_placements_and_architectures_have_names_and_architectures_have_years():
    assert {*PLACEMENTS, *ARCHITECTURES} - {*PLAIN_NAMES} == set(), "see wording/names.py"
    assert YEARS.keys() == ARCHITECTURES.keys(), "see wording/names.py"


@pytest.mark.parametrize("key", ["norm", "activation", "optimizer"])
def test_each_option_has_a_name_for_a_class(key):
    unnamed = [each for each in SETTINGS[key].kind.options if plain_value(key, each) == each]
    assert unnamed == [], "give it a name in _OPTIONS, in wording/names.py"


def test_each_architecture_sets_the_settings_of_the_plain_block_and_no_others():
    for name, row in ARCHITECTURES.items():
        assert row.keys() == PLAIN.keys(), f"{name} must build on PLAIN"


def test_the_settings_of_the_block_are_in_both_the_design_and_the_plain_block():
    designed = {each.name for each in fields(Design)}
    assert {*PLAIN} - designed == {"placement"}, "add it to Design, or no layer can read it"
    free_in_a_pretrained_model = {"context", "precision", "master_weights", "parametrization"}
    unfixed = designed - {"alphabet", "wirings", "base_hidden", *SHAPE_KEYS}
    assert unfixed == free_in_a_pretrained_model, "add it to PLAIN, or it alters pretrained models"


def test_each_case_has_its_fixture():
    missing = [case for case in CASES if not (FIXTURES / f"{case}.npz").exists()]
    assert missing == [], "run python -m tests.reference.generate CASE"


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_has_a_usual_end_if_it_reads_its_end(name):
    last_rates = {scheduled_rate(name, 1, end, 2, 20, 19) for end in (0.1, 0.2)}
    assert (len(last_rates) == 2) == bool(SCHEDULES[name].usual_end)


@pytest.mark.parametrize("name", [name for name, row in SCHEDULES.items() if row.usual_end])
def test_the_end_of_a_schedule_follows_from_a_rate_on_its_way(name):
    rate = scheduled_rate(name, 0.5, 0.1, 2, 20, 18)
    end = end_that_gives(rate, name, 0.5, 2, 20, 18)
    assert end == pytest.approx(0.1), "give it a case of its own in end_that_gives"


def test_a_schedule_that_has_yet_to_fall_takes_the_rate_as_its_end(monkeypatch):
    late = Schedule(lambda at: at.end if at.progress > 0.8 else at.lr)
    monkeypatch.setitem(SCHEDULES, "late", late)
    assert end_that_gives(0.2, "late", 0.5, 0, 20, 5) == 0.2


def test_a_metric_put_second_keeps_its_values_and_follows_the_keys(monkeypatch):
    before = engine.run(tiny(steps=2), diagnostics=True).diagnostics()
    first, *middle, last = METRICS
    reordered = {name: METRICS[name] for name in (first, last, *middle)}
    for module in (
        "training.diagnostics",
        "training.history",
        "formats.outputs",
    ):
        monkeypatch.setattr(f"normlab.engine.{module}.METRICS", reordered)
    after = engine.run(tiny(steps=2), diagnostics=True).diagnostics()
    assert list(after[0]) == ["run", "seed", "step", "block", *reordered]
    assert after == before


def test_each_view_has_a_figure_that_opens_in_it():
    opens_in = {name: figure.show_in for name, figure in FIGURES.items()}
    for name in VIEWS:
        assert opens_in.get(name) == name, "see FIGURES, in figures/catalogue.py"
    assert {*opens_in.values()} == {*VIEWS}


def test_the_views_of_one_heading_stand_together():
    headings = [view.heading for view in VIEWS.values()]
    assert headings == sorted(headings, key=headings.index)


@pytest.mark.parametrize("folder", ["lessons", "homework"])
def test_files_are_numbered_with_no_gap_or_repeat(folder):
    numbers = [int(path.name.split("-")[0]) for path in (ROOT / "resources" / folder).iterdir()]
    assert sorted(numbers) == list(range(1, len(numbers) + 1))


def test_no_two_lessons_or_exercises_share_an_id():
    assert repeated(lesson_id(path) for path in (*built_in_lessons(), *exercises())) == []


def test_every_file_and_name_in_the_tour_exists():
    page = (ROOT / "docs/code.md").read_text(encoding="utf-8")
    quoted = set(re.findall(r"`([\w./-]+)`", page))
    folders = [ROOT / name for name in ("", "engine", "gui", "engine/model", "engine/pretrained")]
    folders.append(ROOT / "tests/fixtures")
    sources = [*ROOT.glob("engine/**/*.py"), *ROOT.glob("gui/**/*.py"), ROOT / "pyproject.toml"]
    words = set(re.findall(r"\w+", " ".join(path.read_text(encoding="utf-8") for path in sources)))
    words |= {"NAME", "ProcessPoolExecutor"}

    def exists(name):
        is_file = any((folder / name).exists() for folder in folders)
        return is_file or "-ID." in name or set(name.lstrip("-").split(".")) <= words

    assert [name for name in quoted if not exists(name)] == []
