from dataclasses import replace

import pytest

from normlab.engine import Experiment, InputError, build_experiment
from normlab.engine.experiments.experiment import RunSpec
from normlab.engine.experiments.plan import Change, Ghost, RunPlan, with_changes
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import Corpus

EARLY, LATE, CLIP = Change(3, "lr", 0.1), Change(9, "lr", 0.2), Change(5, "clip", 1.0)


def names(experiment):
    return [plan.name for plan in experiment.plans]


def values(experiment, key):
    return [getattr(settings, key) for settings in experiment.all_settings]


def changes(experiment):
    return [plan.changes for plan in experiment.plans]


def test_the_limits_on_runs_ghosts_and_repeats():
    ghost = Ghost(RunPlan("", Settings()), 0, 1)
    largest = Experiment(runs=(RunSpec(),) * 8, ghosts=(ghost,) * 16).overridden({"repeats": 10})
    assert (len(largest.trial_plans), len(largest.all_settings)) == (80, 24)
    for too_much, message in [
        (largest.with_new_run, "1 to 8 runs, not 9"),
        (lambda: largest.without_runs(range(8)), "1 to 8 runs, not 0"),
        (lambda: replace(largest, ghosts=(ghost,) * 17), "at most 16 ghosts"),
        (lambda: largest.overridden({"repeats": 11}), "from 1 to 10"),
    ]:
        with pytest.raises(InputError, match=message):
            too_much()


def test_runs_are_named_after_what_they_are():
    assert names(Experiment()) == ["pre", "post"]
    assert names(build_experiment(architecture="llama")) == ["llama"]
    runs = [{}, {"name": "pre"}, {}, {"architecture": "gpt1", "placement": "none"}]
    assert names(build_experiment(run=runs)) == ["pre 2", "pre", "pre 3", "gpt1"]
    with pytest.raises(InputError, match='two runs have the name "a"'):
        Experiment(runs=(RunSpec("a"), RunSpec("a")))


def test_a_fault_in_one_run_names_that_run():
    with pytest.raises(InputError, match=r"^run 2: heads"):
        Experiment().with_settings({"heads": 3}, 1)
    with pytest.raises(InputError, match=r"^heads"):
        Experiment().with_settings({"heads": 3})


def test_a_runs_own_setting_wins_until_it_is_removed_or_overridden():
    experiment = Experiment().with_settings({"steps": "7"}, 1).with_settings({"steps": 5})
    assert (values(experiment, "steps"), experiment.steps) == ([5, 7], 7)
    assert values(experiment.with_settings({"steps": None}, 1), "steps") == [5, 5]
    assert values(experiment.overridden({"steps": 9}), "steps") == [9, 9]
    assert experiment.settings_of(1, {"steps": 9}).steps == 9


def test_overriding_beats_a_runs_architecture_and_the_grid():
    experiment = build_experiment(
        run=[{"architecture": "llama"}], repeats=2, sweep={"lr": [1, 2], "seed": [3]}
    )
    changed = experiment.overridden({"norm": "dyt", "lr": 5})
    assert (values(changed, "norm"), values(changed, "position")) == (["dyt"], ["rope"])
    assert (changed.grid.axes, changed.repeats) == ({"seed": (3,)}, 2)
    assert values(experiment.overridden({"architecture": "gpt1"}), "position") == ["learned"]


def test_adding_copying_and_removing_runs():
    experiment = Experiment().with_changes([(EARLY, CLIP), (EARLY,)]).with_run(0, name="mine")
    grown = experiment.with_new_run(placement="none").with_copy_of(0).with_copy_of(1)
    assert names(grown) == ["mine", "post", "none", "mine 2", "post 2"]
    assert changes(grown)[2:] == [(EARLY,), (EARLY, CLIP), (EARLY,)]
    fewer = grown.without_runs({0, 2})
    assert [fewer.index_of(run.id) for run in grown.runs] == [None, 0, None, 1, 2]


def test_a_copy_of_the_longest_name_is_still_short_enough_to_store():
    assert names(Experiment().with_run(0, name="a" * 80).with_copy_of(0))[2] == "a" * 76


def test_a_change_replaces_the_later_ones_of_its_setting_only():
    assert with_changes([EARLY, CLIP, LATE], [Change(4, "lr", 1)]) == (EARLY, (4, "lr", 1), CLIP)
    assert with_changes([EARLY, LATE], [Change(9, "lr", 1)]) == (EARLY, (9, "lr", 1))


def test_a_change_acts_from_its_own_step_on():
    plan = RunPlan("", Settings(lr=1, clip=2), (EARLY, CLIP))
    tunings = [plan.tuning_at(step) for step in (2, 3, 4, 5)]
    assert [(each.lr, each.clip) for each in tunings] == [(1, 2), (0.1, 2), (0.1, 2), (0.1, 1)]


def test_a_change_for_all_reaches_a_run_that_was_added_since():
    def after_adding(*own):
        return changes(Experiment().with_changes(own).with_new_run())

    assert after_adding((LATE,), ()) == [(LATE,), (), ()]
    assert after_adding((LATE,), (LATE,)) == [(LATE,)] * 3
    assert after_adding((LATE,), (EARLY,)) == [(LATE,), (EARLY,), ()]


def test_repeats_and_reseeding_never_use_a_seed_twice():
    experiment = build_experiment(repeats=3, run=[{}, {"seed": 2**32 - 2}], sweep={"seed": [5, 6]})
    assert [plan.settings.seed for plan in experiment.trial_plans] == [
        0,
        1,
        2,
        2**32 - 2,
        2**32 - 1,
        0,
    ]
    moved = experiment.reseeded(2)
    assert (values(moved, "seed"), moved.grid.seed) == ([6, 4], (9, 10))


def test_pinning_hashes_each_runs_own_text_and_another_text_drops_the_hash(tmp_path):
    texts = {tmp_path / "a.txt": "ab " * 99, tmp_path / "b.txt": "cd " * 99}
    for path, text in texts.items():
        path.write_text(text)
    (a, b), hashes = texts, [Corpus.from_text(text).sha256 for text in texts.values()]
    pinned = build_experiment(text=a, run=[{}, {"text": str(b)}, {"text": "stories"}]).pinned()
    assert values(pinned, "text_sha256") == [*hashes, ""]
    assert values(pinned.with_settings({"text": str(b)}), "text_sha256") == ["", hashes[1], ""]
