"""An explanation and its claims become a beat."""

import pytest

from normlab.engine import build_experiment, load_experiment, save_experiment
from normlab.engine.base.pool import Pool
from normlab.engine.claims.faults import lesson_faults
from normlab.engine.claims.rerun import check_lesson
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import View
from tests.helpers import FIXTURES, tiny

TRUE, FALSE = 'loss("pre") > 0', 'loss("pre") < 0'


def claiming(*checks):
    return tiny(steps=2, claim=[{"check": check} for check in checks])


def test_a_lesson_with_no_beats_asks_runs_and_explains():
    words = {"question": "Why?", "explanation": "Because.", "notes": "Pause."}
    lesson = build_experiment(lesson=words, view={"show": "blocks", "step": 3}).lesson
    assert lesson.beats == (
        Beat("", View("blocks"), "Pause.", ask=True),
        Beat("Why?", View("train"), "Pause."),
        Beat("Because.", View("train"), "Pause.", answer=True),
    )


@pytest.mark.parametrize(("own", "shown"), [("train", "flow"), ("map", "map")])
def test_the_explanation_keeps_the_last_picture_of_the_lessons_own_work(own, shown):
    beats = [{"show": "flow", "step": 4}, {"points": ["One."]}]
    lesson = build_experiment(lesson={"explanation": "So."}, beat=beats, view={"show": own}).lesson
    assert lesson.beats[-1].view == View(shown)


@pytest.mark.parametrize(
    ("checks", "holds"),
    [
        ((TRUE, f"{FALSE} or {TRUE}"), True),
        ((FALSE, f"{FALSE} or {TRUE}"), False),
        ((f"{TRUE}  # surely", FALSE), False),
    ],
)
def test_the_beat_holds_only_if_every_claim_does(checks, holds):
    assert [finding.holds for finding in check_lesson(claiming(*checks), 0, Pool(1))] == [holds]


def test_a_bad_claim_opens_and_is_named():
    [fault] = lesson_faults(claiming(TRUE, 'los("pre") > 0'))
    assert fault.startswith('beat 3: unknown measurement "los"')


def test_the_longest_claims_can_be_saved_and_opened_again(tmp_path):
    claims = [
        {"says": "s" * 300, "check": f'loss("{"r" * 470}") > {n} or 1 < 2'} for n in range(70)
    ]
    experiment = build_experiment(lesson={"notes": "n" * 2000}, claim=claims)
    save_experiment(experiment, path := tmp_path / "long.toml")
    assert load_experiment(path) == experiment
    assert sum(beat.check.count("loss(") for beat in experiment.lesson.beats) == 70


@pytest.mark.parametrize("release", ["release-2", "release-3"])
def test_saving_writes_todays_keys_and_leaves_comments_in_place(tmp_path, release):
    stored = (FIXTURES / release / "lesson.toml").read_text()
    (path := tmp_path / "lesson.toml").write_text(f"# mine\n{stored}")
    save_experiment(experiment := load_experiment(path), path)
    saved = path.read_text()
    assert (load_experiment(path), saved[:7]) == (experiment, "# mine\n")
    assert [old for old in ("explanation", "[[claim]]", '"norm"') if old in saved] == []
