"""A beat's evidence, held to what the public engine gives."""

from dataclasses import replace
from statistics import fmean, geometric_mean, median

import numpy as np
import pytest

from normlab import engine
from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import InPlace, WorkerDied
from normlab.engine.claims.beat_checks import Results, check_beat, needs, needs_race, wanted_steps
from normlab.engine.claims.rerun import check_lesson, rerun
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import View, Work
from normlab.engine.studies.layout import Cell
from normlab.engine.studies.result import Lost
from normlab.engine.training.history import History
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.race import Race, finish
from tests.helpers import tiny

RUNS = {"lr": 1e-2, "depth": 3, "steps": 90, "repeats": 3}


def near(call, value):
    """A check that holds only if the measurement is this value."""
    margin = 1e-6 * abs(value)
    return f"{float(value - margin)!r} <= {call} <= {float(value + margin)!r}"


def records(experiment, run):
    """Each repeat's records. The last step of a run always has diagnostics."""
    own = [record for record in engine.train(experiment, True) if record.run == run]
    return [[r for r in own if r.seed == seed] for seed in sorted({r.seed for r in own})]


def raced(experiment, watch=Watch(diagnostics=True)):
    race = Race(experiment.trial_plans, watch, rewindable=True)
    histories = [*map(History, experiment.trial_plans)]
    for trial_number, record in race.by_trial():
        histories[trial_number].add(record)
    return Results(histories, race=race)


@pytest.fixture(scope="module")
def results():
    results = raced(tiny(**RUNS))
    with results.race:
        yield results


@pytest.fixture(scope="module")
def post():
    return records(tiny(**RUNS), "post")


def judged(check, results, **view):
    return finish(check_beat(Beat("It is so.", View(**view), check=check), results))


def assert_measures(call, value, results, **view):
    (finding,) = judged(near(call, value), results, **view)
    assert finding.holds, (finding.measured, value)


def checked(check, beat, seed=0, **values):
    lesson = tiny(beat=[beat | {"check": check}], **values)
    return [finding.holds for finding in check_lesson(lesson, seed, InPlace(1))]


# What a beat needs


@pytest.mark.parametrize(
    ("beat", "check", "work"),
    [
        (Beat(ask=True), "", set()),
        (Beat(ask=True, view=View(step=5)), "", {Work.RACE}),
        (Beat(ask=True, view=View("map")), 'probed("pre", "last_grad", 2) > 0', {Work.PROBE}),
        (Beat(view=View("blocks")), 'textbook_score("pre", 1e-3) > 0', set()),
        (Beat(view=View("blocks")), 'loss("pre") > 0', {Work.RACE}),
        (Beat(view=View("depth")), 'outcome("pre", 1) == "slow"', {Work.PROBE, Work.SWEEP}),
        (Beat(view=View("sweep")), "loss(", {Work.SWEEP}),
        (Beat(view=View("blocks")), 'lost("pre") > 0', set()),
    ],
)
def test_a_beat_needs_the_work_of_its_picture_and_its_checks(beat, check, work):
    assert needs(replace(beat, check=check)) == work


def test_the_wanted_steps_are_each_beats_last_and_those_that_checks_name():
    beats = [
        {"ask": True},
        {"step": 72, "check": 'divisor("pre", 65) > largest("pre", "grad_norm", step=72)'},
        {"step": 83, "show": "blocks"},
        {"step": 500, "check": 'divisor("pre", "late") > divisor("pre", -3)'},
        {"step": 79, "check": "divisor("},
    ]
    assert wanted_steps(tiny(steps=90, beat=beats)) == {65, 71, 78, 89}


@pytest.mark.parametrize(
    ("check", "stop", "slow"),
    [
        ('loss("pre", 70) > 0', 72, False),
        ('divisor("pre") > 0', 73, False),
        ('divisor("pre") > 0', 72, True),
        ('average("pre", "grad_norm", 70) > 0', None, True),
        ('real_words("pre") > 0', None, True),
        ('real_words("nobody") > divisor("pre", -1)', None, False),
    ],
)
def test_only_a_model_or_an_unmeasured_step_needs_the_race(results, check, stop, slow):
    beat = Beat(view=View(step=stop), check=check)
    assert needs_race(beat, results.histories) is slow
    without_race = finish(check_beat(beat, results._replace(race=None)))
    assert (without_race != finish(check_beat(beat, results))) is slow


# Where the window, --check and --pdf once disagreed


def test_a_sweep_beat_with_no_grid_runs_200_constant_steps():
    constant = tiny(placement="post", lr=5e-3, steps=200, schedule="constant")
    check = near('swept_loss("post", 5e-3)', list(engine.train(constant))[-1].mean_loss)
    assert checked(check, {"show": "sweep"}, placement="post", schedule="cosine") == [True]


def test_a_blocks_beat_may_name_a_loss():
    loss = fmean(record.loss for record in records(tiny(), "pre")[0][10:30])
    assert checked(near('loss("pre")', loss), {"show": "blocks", "step": 30}) == [True]


def test_a_depth_beat_with_a_grid_of_rates_probes_the_usual_depths_and_seeds():
    rows = engine.probe(tiny(sweep={"depth": [6], "seed": [0, 1, 2, 3, 4]}))
    mean = fmean(row.last_grad for row in rows if row.run == "post")
    check = near('probed("post", "last_grad", 6)', mean)
    assert checked(check, {"show": "depth"}, sweep={"lr": [1e-3, 1e-2]}) == [True]


@pytest.mark.parametrize("also_measured", [(), (70,), (71,), (70, 72, 73)])
def test_a_diagnostic_is_of_the_very_step_whichever_others_were_measured(also_measured):
    last = records(tiny(steps=72), "post")[0][71]
    results = raced(tiny(steps=90), Watch(diagnostics=True, steps=frozenset(also_measured)))
    with results.race:
        norm, divisor = (
            last.metrics["grad_norm"][0],
            geometric_mean(last.sublayer_metrics["divisor"]),
        )
        assert_measures('first_block("post", "grad_norm")', norm, results, step=72)
        assert_measures('first_block("post", "grad_norm", 71)', norm, results)
        assert_measures('divisor("post")', divisor, results, step=72)


def test_each_repeat_is_measured_again_at_a_step_off_the_cadence(results):
    ends = [repeat[70] for repeat in records(tiny(**RUNS | {"steps": 71}), "post")]
    size = median(record.metrics["residual_rms"][-1] for record in ends)
    assert_measures('last_block("post", "residual_rms", 70)', size, results)


# Each measurement


@pytest.mark.parametrize(
    ("call", "of_repeat"),
    [
        ('loss("post")', lambda steps: fmean(r.loss for r in steps[30:50])),
        ('loss("post", 25)', lambda steps: fmean(r.loss for r in steps[6:26])),
        ('best_loss("post")', lambda steps: min(r.mean_loss for r in steps[:50])),
        ('peak_loss("post", 1, 4)', lambda steps: max(r.loss for r in steps[1:4])),
        ('peak_loss("post", 30, 50)', lambda steps: max(r.loss for r in steps[30:50])),
        ('first_block("post", "grad_norm")', lambda steps: steps[49].metrics["grad_norm"][0]),
        ('last_block("post", "grad_norm", 7)', lambda steps: steps[7].metrics["grad_norm"][2]),
        ('largest("post", "similarity")', lambda steps: max(steps[49].metrics["similarity"])),
        ('average("post", "skip_gain", 0)', lambda steps: fmean(steps[0].metrics["skip_gain"])),
        ('divisor("post", 9)', lambda steps: geometric_mean(steps[9].sublayer_metrics["divisor"])),
    ],
)
def test_a_number_is_the_median_of_the_repeats_at_the_beats_stop(results, post, call, of_repeat):
    values = [*map(of_repeat, post)]
    assert min(values) < median(values) < max(values)
    assert_measures(call, median(values), results, step=50)


def test_the_median_of_two_repeats_is_between_them():
    losses = [repeat[-1].mean_loss for repeat in records(tiny(repeats=2), "pre")]
    assert checked(near('loss("pre")', median(losses)), {}, repeats=2) == [True]


def test_with_no_norm_on_the_skip_path_the_divisor_is_1(results):
    assert_measures('divisor("pre")', 1, results)


def test_verdicts_and_the_step_of_a_failure_are_those_of_the_records():
    values = {"lr": 1e-2, "steps": 200, "batch": 16, "change": [{"step": 150, "lr": 1e30}]}
    (steps,) = records(tiny(**values), "pre")
    assert [steps[149].verdict, steps[-1].verdict] == ["learning", "diverged"]
    before = 'verdict("pre") == "learning" and learners("pre") == 1'
    after = 'verdict("pre") == "diverged" and learners("pre") == 0'
    failure = f'failed_at("pre") == {steps[-1].failed_at}'
    best = near('best_loss("pre")', np.nanmin([record.mean_loss for record in steps]))
    beats = [{"step": 150, "check": before}, *({"check": c} for c in (after, failure, best))]
    beats += [{"step": 150, "check": 'failed_at("pre") != 1'}, {"check": before}]
    findings = check_lesson(tiny(beat=beats, **values), 0, InPlace(1))
    assert [finding.holds for finding in findings] == [True, True, True, True, False, False]


def odds(prompt, step):
    rows = engine.predict(tiny(**RUNS), prompt, step)
    return {row.symbol: row.probability for row in rows if (row.run, row.seed) == ("post", 0)}


@pytest.mark.parametrize("stop", [0, 30, None])
def test_claims_ask_the_first_repeats_model_at_the_beats_stop(results, stop):
    first, second = odds("the", stop), odds("a c", stop)
    moved = sum(max(0, first[symbol] - second[symbol]) for symbol in first)
    assert_measures('probability("post", "the", "e")', first["e"], results, step=stop)
    assert_measures('prompt_effect("post", "the", "a c")', moved, results, step=stop)


def test_drop_costs_count_blocks_from_1(results):
    rows = engine.drop_costs(tiny(**RUNS), 60)
    pre, post = ([r.cost for r in rows if (r.run, r.seed) == (run, 0)] for run in ("pre", "post"))
    checks = [near(f'drop_cost("pre", {block})', cost) for block, cost in enumerate(pre, start=1)]
    checks += [near(f'largest_drop_cost("post", {k + 1})', max(post[k:])) for k in range(3)]
    checks += [near('largest_drop_cost("pre")', max(pre))]
    assert judged(" and ".join(checks), results, step=60)[0].holds


def test_row_agreement_counts_blocks_from_1(results):
    moves = finish(results.race.reader(0, 1)).moves(1)
    assert_measures('row_agreement("pre", 2)', moves.agreement, results, step=1)


def test_real_words_are_the_share_of_a_sample_in_the_text(results, monkeypatch):
    sample = "cut the qqq the zzz the cut"
    monkeypatch.setattr("normlab.engine.training.reader.Reader.write", lambda *_: iter(sample))
    assert_measures('real_words("pre")', 3 / 5, results)


@pytest.mark.rehearsal
def test_a_sweeps_measurements_are_those_of_its_cells_trained_alone():
    values = {"placement": "pre", "steps": 150, "batch": 16, "repeats": 2}
    alone = [repeat[-1] for repeat in records(tiny(lr=1e-2, warmup=5, **values), "pre")]
    assert {record.verdict for record in alone} == {"learning"}
    checks = [
        near('swept_loss("pre", 1e-2, warmup=5)', fmean(record.mean_loss for record in alone)),
        'outcome("pre", 1e-2, warmup=5) == "learning" != outcome("pre", 1e-6, warmup=5)',
        'largest_working_lr("pre", warmup=5) == 1e-2',
        'largest_working_lr("pre", warmup=100000) == 0',
    ]
    beats = [{"show": "map", "check": check} for check in checks]
    lesson = tiny(beat=beats, sweep={"lr": [1e-6, 1e-2], "warmup": [5, 100_000]}, **values)
    assert [finding.holds for finding in check_lesson(lesson, 0, InPlace(1))] == [True] * 4


def test_the_textbook_score_needs_no_results():
    (score,) = engine.simulate_lr_sensitivity("post", [5e-3])
    assert_measures('textbook_score("post", 5e-3)', score, Results(), show="textbook")


# Rerunning


def test_a_seed_moves_the_lesson_on():
    check = near('loss("pre")', records(tiny(seed=3), "pre")[0][-1].mean_loss)
    assert [checked(check, {}, seed) for seed in (3, 0)] == [[True], [False]]


def test_a_rerun_trains_no_further_than_its_last_beat():
    slides = [Beat(view=View(step=step)) for step in (17, 5)]
    done = finish(rerun(tiny(), slides, InPlace(1)))
    assert ([*map(len, done.histories)], done.probe_rows, done.sweep) == ([17, 17], [], None)


def test_a_check_that_cannot_be_made_gives_its_reason(results):
    reason = 'claim "It is so.": "pre" has run steps 0 to 29 only, not step 31'
    assert judged('loss("pre", 31) > 0', results, step=30) == reason
    with pytest.raises(InputError, match='unknown run "prey"'):
        checked('loss("prey") > 0', {})


def test_work_that_cannot_be_done_loses_only_the_slide_whose_check_named_it():
    check = 'probed("pre", "last_grad", 2) > 0'
    scripted = engine.build_experiment(model="textbook")
    done = finish(rerun(scripted, [Beat(check=check), Beat()], InPlace(1)))
    assert ["has not measured" in findings for findings in done.findings] == [True, False]
    with pytest.raises(InputError, match="no weights to probe"):
        finish(rerun(scripted, [Beat(view=View("depth"), check=check)], InPlace(1)))


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ("(7 - 3) / 2 * 3 + 1 == 7 * LOSS / LOSS", True),
        ("-LOSS < 0 <= 0 != 1 >= 1", True),
        ("LOSS < LOSS or LOSS > LOSS", False),
        ("0 < LOSS < 0.1", False),
        ("LOSS / 0 > 0 or LOSS / 0 <= 0", False),
    ],
)
def test_arithmetic_and_comparisons_are_pythons(results, check, holds):
    (finding,) = judged(check.replace("LOSS", 'divisor("pre")'), results)
    assert (finding.holds, finding.measured) == (holds, ("divisor('pre') = 1",))


# Repeats that disagree, and work that is incomplete


def written(*repeats):
    """Histories of "pre" from each repeat's losses, last verdict and step of failure."""
    plans = tiny(placement="pre", repeats=len(repeats)).trial_plans
    histories = [*map(History, plans)]
    for history, (losses, verdict, failed_at) in zip(histories, repeats, strict=True):
        for step, loss in enumerate(losses):
            history.add(
                engine.StepRecord("pre", step, loss, 1e-3, loss, verdict, failed_at, 0, None)
            )
    return Results(histories)


def test_the_majority_of_the_repeats_gives_the_verdict():
    learning, collapsed = engine.Verdict.LEARNING, engine.Verdict.COLLAPSED
    mostly_learning = written(([3], collapsed, 0), ([1], learning, None), ([2], learning, None))
    mostly_collapsed = written(([1], learning, None), ([3], collapsed, 7), ([3], collapsed, 7))
    assert judged('verdict("pre") == "learning" and learners("pre") == 2', mostly_learning)[0].holds
    assert judged('verdict("pre") == "collapsed" and failed_at("pre") == 7', mostly_collapsed)[
        0
    ].holds


def test_a_repeat_that_overflowed_counts_as_the_highest():
    diverged, slow = engine.Verdict.DIVERGED, engine.Verdict.SLOW
    results = written(([np.nan], diverged, 0), ([1], slow, None), ([2], slow, None))
    assert_measures('loss("pre")', 2, results)


def test_a_peak_is_from_its_start_up_to_but_without_its_stop():
    assert_measures('peak_loss("pre", 1, 3)', 2, written(([9, 1, 2, 9], "slow", None)))


def test_a_step_after_a_divergence_can_be_named():
    (finding,) = judged('peak_loss("pre", 10, 20) > 0', written(([1, 9], "diverged", 1)))
    assert not finding.holds


def test_diagnostics_can_be_had_of_a_race_that_took_none(post):
    results = raced(tiny(**RUNS | {"steps": 3}), Watch())
    with results.race:
        divisor = median(geometric_mean(steps[0].sublayer_metrics["divisor"]) for steps in post)
        assert_measures('divisor("post", 0)', divisor, results)


def test_the_textbook_model_is_never_trained_again():
    results = raced(engine.build_experiment(model="textbook"))
    with results.race:
        check = 'largest("pre", "grad_norm") > real_words("pre")'
        assert not needs_race(Beat(check=check), results.histories)
        assert "has no diagnostics" in judged(check, results)


def test_a_cell_that_has_not_run_is_no_evidence():
    results = Results(sweep=engine.SweepResult(tiny()))
    assert "no result" in judged('outcome("pre", 1e-3) != "learning"', results, show="sweep")


def test_a_lost_cell_stops_the_check(monkeypatch):
    lost = Lost(Cell((0, 2, 1e-3, 0)), "its worker died")
    monkeypatch.setattr("normlab.engine.claims.rerun.sweep_events", lambda *_: (e for e in [lost]))
    with pytest.raises(WorkerDied, match="its worker died"):
        checked('largest_working_lr("pre") == 0', {"show": "sweep"})


def test_a_rerun_to_draw_has_validation_losses_and_each_runs_answers():
    experiment = tiny(repeats=2)
    slides = [Beat(view=View("drop", step=20)), Beat(view=View("flow"))]
    done = finish(rerun(experiment, slides, InPlace(1), to_draw=True))
    (answers,) = done.answers.values()
    costs = [row.cost for row in engine.drop_costs(experiment, 20) if row.seed == 0]
    assert [*answers[0].value, *answers[1].value] == pytest.approx(costs)
    assert done.histories[0].validation().loss == records(experiment, "pre")[0][-1].val_loss
