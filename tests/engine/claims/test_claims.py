from itertools import permutations

import numpy as np
import pytest

from normlab.engine import StepRecord, Verdict
from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool
from normlab.engine.claims.expressions import evaluate, parse_check
from normlab.engine.claims.measures import Measures
from normlab.engine.claims.rerun import check_lesson
from normlab.engine.experiments.lesson import Claim
from normlab.engine.experiments.view import METRICS
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.formats.lectures import lesson_paths
from normlab.engine.formats.sources import built_in_lessons, lesson_id, load_experiment
from normlab.engine.training.history import History
from normlab.engine.wording.remarks import remarks
from normlab.engine.wording.script import pages
from tests.helpers import histories, set_metrics, tiny


@pytest.mark.parametrize("path", built_in_lessons(), ids=lesson_id)
@pytest.mark.tables
def test_a_lesson_is_whole(path):
    experiment = load_experiment(lesson_id(path))
    lesson = experiment.lesson
    questions = int(bool(lesson.question))
    assert [bool(experiment.title), bool(lesson.choices), bool(lesson.answer)] == [
        True,
        *[bool(questions)] * 2,
    ]
    assert [sum(beat.ask for beat in lesson.beats), sum(beat.answer for beat in lesson.beats)] == [
        questions
    ] * 2
    assert all(beat.check for beat in lesson.beats if beat.answer)
    assert all(
        len(pages(beat.says)) == 1 and "press" not in beat.says.lower() for beat in lesson.beats
    )
    assert remarks(experiment) == []


def test_a_claim_holds_on_its_scene_and_fails_at_another_rate():
    beats = [{"step": 11, "check": 'first_block("post", "stream_grad") < 0.02'}]
    lesson = build_experiment(placement="post", lr=1e-2, steps=20, beat=beats)
    assert [finding.holds for finding in check_lesson(lesson, 1, Pool(1))] == [True]
    assert not check_lesson(lesson.overridden({"lr": 1e-5}), 1, Pool(1))[0].holds


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_each_measure_of_a_diagnostic_picks_its_own_blocks(order):
    profile = np.array([1.0, 2.0, 9.0])[list(order)]
    record = StepRecord("pre", 0, 1, 1, 1, Verdict.LEARNING, None, 0.5, None)
    set_metrics(record, np.zeros((len(METRICS), 3)), np.ones((4, 6)))
    record.metrics["signal"][:] = profile
    measures = Measures([History(tiny(depth=3).plans[0], [record])])
    taken = measures.first_block, measures.last_block, measures.largest, measures.average
    assert [measure("pre", "signal") for measure in taken] == [profile[0], profile[-1], 9, 4]


def test_a_lesson_can_claim_that_a_run_is_damaged():
    beats = [
        {"step": 120, "check": 'verdict("pre") == "learning"'},
        {"check": 'verdict("pre") == "damaged" and 120 <= failed_at("pre") < 130'},
    ]
    kick = [{"step": 120, "lr": 0.3}]
    lesson = build_experiment(placement="pre", depth=1, lr=1e-2, steps=140, change=kick, beat=beats)
    assert [finding.holds for finding in check_lesson(lesson, 1, Pool(1))] == [True, True]


def test_lessons_come_in_the_order_of_their_numbers(tmp_path):
    for name in ("10 end.toml", "2-middle.TOML", "1_start.toml", "notes.txt", ".hidden.toml"):
        (tmp_path / name).touch()
    assert [lesson_id(path) for path in lesson_paths(tmp_path)] == ["start", "middle", "end"]


def checked(check):
    return evaluate(Claim("", check), Measures(list(histories(tiny(steps=5), True).values())))


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ('0 < loss("pre") < 2 * loss("pre", step=0)', True),
        ('loss("pre") < -1 or verdict("post") == "slow"', True),
        ('loss("pre") > 0 and verdict("post") == "collapsed"', False),
        ('failed_at("pre") < 10', False),
        ('first_block("pre", "skip_gain") == 1 > first_block("post", "skip_gain")', True),
    ],
)
def test_checks(check, holds):
    finding = checked(check)
    assert (finding.holds, bool(finding.measured)) == (holds, True)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ('verdict("pre") != "colapsed"', 'did you mean "collapsed"'),
        ('peak_loss("pre", 100, 200) < 9', "steps 0 to 4 only"),
        ('loss("pre", 50) < 9', "steps 0 to 4 only"),
        ("loss(1) < 9", "run must be text in quotes"),
        ('loss("pre") != "slow"', "cannot be compared with words"),
        ('verdict("pre") > "slow"', "with == or !="),
        ('largest("pre", "gradient") > 0', "unknown metric"),
        ('loss("pre", 1, 2) > 0', "too many"),
    ],
)
def test_a_check_that_could_not_fail_or_be_made_is_bad_input(check, cause):
    with pytest.raises(InputError, match=cause):
        checked(check)


@pytest.mark.parametrize(
    "check",
    ["1 < 2", 'loss("pre")', 'loss("a").real > 0', "loss(pre) > 0", "loss(", "9**9**9 > loss()"],
)
def test_a_check_must_compare_a_measurement_and_do_nothing_else(check):
    with pytest.raises(InputError):
        parse_check(check)
