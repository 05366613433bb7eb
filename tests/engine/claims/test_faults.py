import pytest

from normlab.engine import build_experiment, load_experiment, save_experiment
from normlab.engine.claims.beat_checks import lesson_faults
from normlab.engine.claims.faults import check_fault
from normlab.engine.experiments.lesson import Beat
from normlab.engine.formats.sources import built_in_lessons, lesson_id
from tests.helpers import tiny

GRID = {"lr": [1e-3, 1e-2], "depth": [2, 4], "warmup": [0, 10]}


@pytest.mark.parametrize("path", built_in_lessons(), ids=lesson_id)
def test_a_built_in_lesson_has_no_fault(path):
    assert lesson_faults(load_experiment(path)) == []


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("loss(", "cannot read the check"),
        ('open("x") == 1', 'unknown measurement "open"'),
        ('loss("prey") > 0', 'unknown run "prey"; did you mean "pre"?'),
        ('1 / 0 > 0 or loss("pre") > 0 or loss("prey") > 0', "unknown run"),
        ('largest("pre", "gradient") > 0', "unknown metric"),
        ('verdict("pre") == "colapsed"', "unknown verdict"),
        ('verdict("pre") > 1', "cannot be compared with words"),
        ('loss("pre", 1, 2) > 0', "too many"),
        ('largest("pre") > 0', "missing a required argument"),
        ('loss("pre", 1.5) > 0', "must be a whole number"),
        ('loss("pre", 31) > 0', "steps 0 to 29 only, not step 31"),
        ('divisor("pre", -1) > 0', "not step -1"),
        ('peak_loss("pre", 20, 31) > 0', "not step 31"),
        ('peak_loss("pre", 20, 20) > 0', "no steps from 20 up to 20"),
        ('drop_cost("pre", 3) > 0', "the block"),
        ('largest_drop_cost("pre", 0) > 0', "the block"),
        ('probability("pre", "the", "ee") > 0', "give one character"),
        ('prompt_effect("pre", "the", "Ω") > 0', "which the training text does not"),
        ('probed("pre", "last_grad", 6) > 0', "depth view's depths"),
        ('probed("pre", "grad", 2) > 0', "unknown measure"),
        ('swept_loss("pre", 5e-3, 2, warmup=0) > 0', "values of lr"),
        ('swept_loss("pre", 1e-3, 2) > 0', "values of warmup"),
        ('largest_working_lr("pre", 2, warmup=0, lr=1e-3) > 0', "not chosen by lr"),
        ('textbook_score("sideways", 1e-3) > 0', "sideways"),
        ('textbook_score("pre", -1) > 0', "lr"),
    ],
)
def test_a_bad_check_is_named_and_the_lesson_still_opens_and_saves(tmp_path, check, cause):
    beats = [{"says": "Sound."}, {"step": 30, "check": check}]
    save_experiment(lesson := tiny(beat=beats, sweep=GRID), tmp_path / "lesson.toml")
    opened = load_experiment(tmp_path / "lesson.toml")
    (fault,) = lesson_faults(opened)
    assert (opened.lesson, opened.lesson.beats[1].check) == (lesson.lesson, check)
    assert fault.startswith("beat 2: ")
    assert cause in fault


@pytest.mark.parametrize(
    "check",
    [
        'loss("pre", 30) > peak_loss("pre", 0, 30)',
        'peak_loss("pre", 5, failed_at("pre")) > 0',
        'drop_cost("pre", 2) > probed("post", "similarity", 4)',
        'largest_working_lr("pre", 4, warmup=10) > 0',
    ],
)
def test_a_sound_check_has_no_fault(check):
    assert lesson_faults(tiny(beat=[{"step": 30, "check": check}], sweep=GRID)) == []


def test_a_claim_is_held_to_the_whole_run_and_a_question_to_none_of_it():
    claims = [{"check": f'loss("pre", {step}) > 0'} for step in (40, 41)]
    beats = [{"ask": True, "check": 'loss("pre") > 0'}, {"step": 5}]
    assert lesson_faults(tiny(beat=beats, claim=claims)) == [
        'beat 1: "pre" has run no steps at this beat',
        'beat 3: "pre" has run steps 0 to 39 only, not step 41. For example: loss("pre") > 0.01',
    ]


def test_hiding_or_highlighting_no_run_is_a_fault():
    assert lesson_faults(tiny(beat=[{"hide": ["pre", "pots"], "highlight": ["x"]}])) == [
        'beat 1: hide: unknown run "pots"; did you mean "post"?',
        'beat 1: highlight: unknown run "x"; there are pre, post',
    ]


@pytest.mark.parametrize(
    "call", ['real_words("pre")', 'largest("pre", "grad_norm")', 'probed("pre", "last_grad", 2)']
)
def test_the_textbook_model_has_no_inside(call):
    (fault,) = lesson_faults(build_experiment(model="textbook", claim=[{"check": f"{call} > 0"}]))
    assert " has no " in fault


def test_a_long_claim_with_no_sentence_opens_again(tmp_path):
    lesson = tiny(claim=[{"check": " and ".join(['loss("pre") > 0'] * 20)}])
    save_experiment(lesson, tmp_path / "lesson.toml")
    assert load_experiment(tmp_path / "lesson.toml").lesson == lesson.lesson


def test_a_beat_cannot_outlast_its_run():
    (fault,) = lesson_faults(tiny(beat=[{"step": 500, "check": 'loss("pre", 100) > 0'}]))
    assert "steps 0 to 39 only" in fault


def test_with_no_grid_a_check_may_name_the_usual_depths_and_rates():
    check = 'probed("pre", "last_grad", 48) > swept_loss("pre", 5e-2)'
    assert lesson_faults(tiny(beat=[{"check": check}])) == []


@pytest.mark.parametrize(
    ("check", "cause", "example"),
    [
        ("loss(“mine”) < 2", "straight quotes", "loss("),
        ('loss("mine) < 2', "quote is not closed", "loss("),
        ('loss("mine" < 2', "brackets", "loss("),
        ('loss("mine") <', "missing at its end", "loss("),
        ('loss("mine") < 2 && 1', "join conditions", "loss("),
        ("it collapses", "cannot read", "verdict("),
        ('last_block("mine") < 1', "missing a required", "last_block("),
        ('outcome("mine") == "slow"', "values of", "outcome("),
        ('probed("mine", "x", 2) > 1', "unknown measure", "probed("),
    ],
)
def test_a_bad_check_comes_with_a_sound_example(check, cause, example):
    experiment = tiny(run=[{"name": "mine"}])
    said, _, offered = check_fault(check, Beat(), experiment).partition(" For example: ")
    assert cause in said
    assert offered.startswith(f'{example}"mine"')
    assert check_fault(offered, Beat(), experiment) == ""
