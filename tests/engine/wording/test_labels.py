import pytest

from normlab.engine import build_experiment
from normlab.engine.experiments.plan import Change, Ghost
from normlab.engine.wording import labels
from normlab.engine.wording.differences import differences
from normlab.engine.wording.remarks import remarks

KICK = [{"step": 5, "lr": 0.5}]
FIRST_KICKED = [KICK[0] | {"run": "pre"}]
SCRIPTED = "textbook model (scripted)"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([{"name": "Post-norm", "placement": "post"}, {"name": "a"}], ["Post-norm", "a · pre"]),
        ([{"lr": 0.5}, {"lr": 0.2}], ["pre · lr 0.5", "pre 2 · lr 0.2"]),
        ([{"lr": 0.5}, {"lr": 0.5}], ["pre", "pre 2"]),
        ([{"model": "textbook"}], [f"pre · {SCRIPTED}"]),
        ([{"placement": "custom", "skip": 2}], ["custom · 2*x + F(Norm(x))"]),
        (
            [
                {"placement": "custom", "skip": 2, "norms": "out"},
                {"placement": "custom", "skip": 1},
            ],
            ["custom · Norm(2*x + F(x))", "custom 2 · pre"],
        ),
        ([{"architecture": "gpt1", "name": "a"}, {"architecture": "gpt2"}], ["a · gpt1", "gpt2"]),
        ([{"architecture": "gpt1", "name": "a", "placement": "pre"}], ["a · pre"]),
    ],
)
def test_a_label_adds_what_the_name_leaves_out(runs, expected):
    experiment = build_experiment(run=runs)
    assert [labels.run_label(experiment, index) for index in range(len(runs))] == expected


def test_a_label_gives_a_change_that_not_every_run_has():
    assert labels.run_label(build_experiment(change=KICK), 0) == "pre"
    assert labels.run_label(build_experiment(change=FIRST_KICKED), 0) == "pre · lr 0.5 from step 5"


def test_what_an_axis_shows_is_left_out_of_labels_and_captions():
    experiment = build_experiment(run=[{"name": "pre", "lr": 0.5}, {}], change=FIRST_KICKED)
    assert "0.5" in labels.plain_run_label(experiment, 0)
    assert labels.plain_run_label(experiment, 0, ignore=["lr", "changes"]) == "pre-norm"
    experiment = build_experiment(architecture="gpt2", change=KICK)
    ignore = ["architecture", "changes", "lr", "depth", "steps", "seed", "text"]
    assert labels.caption(experiment, ignore) == "width 32 · optimizer adam"


def test_more_than_three_changes_are_only_counted():
    changes = [Change(step, "lr", 0.5) for step in range(4)]
    assert labels.describe_changes(changes[:3]).endswith("step 1, lr 0.5 from step 2")
    assert labels.describe_changes(changes) == "4 changes"


USUAL = "lr 1e-3 · depth 6 · steps 600 · seed 0 · width 32 · text stories · optimizer adam"


@pytest.mark.parametrize(
    ("values", "caption"),
    [
        ({"momentum": 0.5}, USUAL),
        ({"architecture": "llama", "clip": 1}, f"llama · {USUAL} · clip 1"),
        ({"change": KICK}, f"{USUAL} · lr 0.5 from step 5"),
        ({"run": [{"lr": 1, "architecture": "gpt2"}, {}]}, USUAL),
        ({"change": FIRST_KICKED}, USUAL),
        ({"run": [{"lr": 1}, {"lr": 2}]}, USUAL.removeprefix("lr 1e-3 · ")),
        ({"run": [{"clip": 1}, {"clip": 1}]}, f"{USUAL} · clip 1"),
        ({"run": [{"model": "textbook", "steps": 600}, {}]}, USUAL),
        (
            {"model": "textbook", "schedule": "linear"},
            f"{SCRIPTED} · lr 1e-3 · schedule linear · steps 200 · seed 0 · lr_end 1e-4",
        ),
    ],
)
def test_a_caption_gives_what_the_runs_share(values, caption):
    assert labels.caption(build_experiment(**values)) == caption


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ({"placement": "pre"}, "One run."),
        ({"placement": "pre", "repeats": 2}, "2 seeds."),
        ({"repeats": 2}, "Same initial weights, same batches, on each of 2 seeds."),
        ({"run": [{}, {"batch": 2}]}, "Same initial weights, different batches."),
        ({"run": [{}, {"depth": 2}]}, "Different initial weights, same batches."),
        (
            {"run": [{}, {"placement": "deepnorm"}]},
            "Same initial weights (DeepNorm scales them), same batches.",
        ),
        ({"run": [{}, {"model": "textbook"}]}, f"The {SCRIPTED} has no weights or batches."),
    ],
)
def test_whether_a_race_is_fair(values, sentence):
    assert labels.fairness(build_experiment(**values)) == sentence


def test_a_ghost_is_labelled_by_how_it_differs_from_the_run_of_its_name():
    def label(start=0, now=(), **values):
        ghost = Ghost(build_experiment(**{"placement": "post"} | values).plans[0], start, 9)
        plans = build_experiment(run=[{"depth": 2}, {"placement": "post"}], change=list(now)).plans
        return labels.ghost_label(ghost, plans)

    assert label() == "post-norm, earlier"
    assert (
        label(4, lr=1, change=KICK)
        == "post-norm, abandoned at 4 · learning rate 1, learning rate 0.5 from step 5"
    )
    assert label(now=KICK) == "post-norm, earlier · no changes"
    assert label(placement="none") == "no norm, earlier · 6 blocks"
    assert label(model="textbook") == f"post-norm, earlier · {SCRIPTED}, 200 steps"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda old: old.without_runs([1]), "without post-norm"),
        (lambda old: old.with_new_run(placement="none"), "with no norm"),
        (lambda old: old.overridden({"repeats": 2}), "2 seeds, not 1"),
        (
            lambda old: old.with_settings({"lr": 1, "depth": 2}),
            "learning rate 1, not 0.001; depth 2, not 6",
        ),
        (
            lambda old: old.with_changes([(Change(5, "lr", 0.5),), ()]),
            "learning rate 0.5 from step 5 (pre-norm)",
        ),
        (lambda old: old.with_run(0, name="a"), "pre-norm is called a"),
    ],
)
def test_edits_are_named(edit, words):
    old = build_experiment()
    assert differences(old, edit(old)) == words


@pytest.mark.parametrize(
    ("values", "starts"),
    [
        ({"warmup": 600, "change": [{"step": 599, "lr": 1}]}, []),
        ({"change": [{"step": 600, "lr": 1}]}, ["The change at step 600 has no effect"]),
        ({"change": [{"step": 5, "momentum": 0.5}]}, ["momentum in a change has no effect"]),
        ({"momentum": 0.5, "run": [{}, {"optimizer": "sgd"}]}, []),
        ({"lr": 1, "run": [{"lr": 2}]}, ["lr at the top has no effect"]),
        ({"tie": True, "run": [{"architecture": "llama"}]}, ["tie at the top has no effect"]),
        ({"run": [{}, {}], "change": FIRST_KICKED}, []),
        ({"run": [{}, {}, {}]}, ['The runs "pre-norm" and "pre-norm 2" are identical']),
        (
            {"run": [{}, {"placement": "custom"}]},
            ['The runs "pre-norm" and "custom" are identical'],
        ),
        ({"momentum": 0.5, "sweep": {"optimizer": ["adam", "sgd"]}}, []),
        ({"sweep": {"momentum": [0, 0.5]}}, ["momentum in the sweep has no effect"]),
        ({"change": KICK, "sweep": {"lr": [1]}}, ["Mid-run changes do not apply"]),
        ({"warmup": 9, "sweep": {"steps": [8, 99]}}, ["The warm-up of 9 steps outlasts the run"]),
        (
            {"sweep": {"warmup": [0, 30], "steps": 10}},
            ["The warm-up of 30 steps outlasts the run of 10, so the rate gets to only 33.3%"],
        ),
    ],
)
def test_remarks_are_made_once_and_only_when_they_are_due(values, starts):
    found = remarks(experiment := build_experiment(**values), experiment.grid)
    assert len(found) == len(starts), found
    assert all(map(str.startswith, found, starts)), found
