"""What each table's keys are when a file leaves them out, and where their ranges end."""

import pytest

from normlab.engine import InputError
from normlab.engine.formats.experiment_file import build_experiment, parse_experiment


def holds(record, **expected):
    return {key: getattr(record, key) for key in expected} == expected


def test_the_top_and_the_runs():
    experiment = parse_experiment("")
    assert holds(experiment, title="", repeats=1, grid=None, lesson=None, export=None, ghosts=())
    assert [(plan.name, plan.changes) for plan in experiment.plans] == [("pre", ()), ("post", ())]
    assert holds(parse_experiment("[[run]]").runs[0], name="", overrides={})


def test_a_change_is_for_every_run_and_a_sweep_keeps_each_runs_own():
    experiment = parse_experiment("[[change]]\nstep = 0\nclip = 2\n[sweep]")
    assert [plan.changes for plan in experiment.plans] == [((0, "clip", 2),)] * 2
    assert holds(experiment.grid, axes={}, fixed={}, edge=False)


def test_a_ghost_is_whole_and_owes_nothing_to_the_top():
    (ghost,) = parse_experiment('depth = 2\n[[ghost]]\nplacement = "post"\nsteps = 9').ghosts
    assert holds(ghost, start=0, stop=9)
    assert (ghost.plan.name, ghost.plan.changes, ghost.plan.settings.depth) == ("post", (), 6)


def test_a_view():
    view = parse_experiment("[view]").view
    assert holds(view, show="train", metric="grad_norm", plot="score", probed="last_grad")
    assert holds(view, panel="next", piece="all", block=1, head=1, step=None, cursor=None)
    assert holds(view, x="", y="", prompt="", second_prompt="")
    assert holds(view, steps=(), losses=(), highlight=(), hide=())
    assert not any((view.log, view.textbook, view.seeds, view.over_time, view.plain, view.parts))


def test_an_export():
    export = parse_experiment("[export]").export
    assert holds(export, figure="", width=1920, height=1080, type=0, title=None)
    assert holds(export, caption=True, hints=False, cursor=False)


def test_a_lesson_with_its_beats():
    lesson = parse_experiment("[[beat]]").lesson
    assert holds(lesson, question="", choices=(), answer="", notes="", sliders=())
    (beat,) = lesson.beats
    assert holds(beat, says="", detail="", paragraph="", notes="", check="", points=())
    assert holds(beat, ask=False, answer=False, evidence=False, cover=False)


@pytest.mark.parametrize(
    ("table", "key", "low", "high"),
    [
        ("view", "step", 0, 1_000_000),
        ("view", "cursor", 0, 1_000_000),
        ("view", "block", 1, 128),
        ("view", "head", 1, 1024),
        ("export", "width", 640, 4096),
        ("export", "height", 360, 4096),
        ("export", "type", 0, 200),
    ],
)
def test_the_ends_of_each_range(table, key, low, high):
    for end in (low, high):
        assert getattr(getattr(build_experiment(**{table: {key: end}}), table), key) == end
    for outside in (low - 1, high + 1, low + 0.5):
        with pytest.raises(InputError, match=rf"\[{table}\]: {key} must be"):
            build_experiment(**{table: {key: outside}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[change]]\nlr = 1", "needs step"),
        ("[[change]]\nstep = 1", "needs lr, "),
        ('[[claim]]\nsays = "So."', "needs check"),
        ("run = [1]", "must be a table"),
        ("[view]\ndepth = 2", "write it above the first"),
        ("depth = [2, 3]", "a list belongs under"),
        ("[sweep]\nlr = []", "an empty list"),
        ("repeats = 11", "from 1 to 10"),
        ("```toml\ndepth = 2\n```", "remove the Markdown fences"),
        ("depth ＝ 2", "full-width characters"),
        ("format = 0", "format must be"),
    ],
)
def test_the_guards(text, message):
    with pytest.raises(InputError, match=message):
        parse_experiment(text)
