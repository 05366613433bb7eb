"""The window, `lessons --check` and the lecture's PDF find the same, and what the engine gives."""

from dataclasses import replace
from statistics import fmean

import pytest

from normlab import engine, main
from normlab.engine.base.pool import InPlace
from normlab.engine.training.race import finish
from normlab.gui.figures.reruns import rerun_lesson
from normlab.gui.state import narration
from normlab.gui.state.messages import CheckClaims
from tests.helpers import tiny


def last_record(**values):
    return list(engine.train(tiny(placement="post", **values), diagnostics=True))[-1]


def sweep_with_no_grid():
    loss = last_record(lr=5e-3, steps=200, schedule="constant").mean_loss
    return {"schedule": "cosine"}, {"show": "sweep"}, 'swept_loss("post", 5e-3)', loss


def blocks_naming_a_loss():
    return {}, {"show": "blocks"}, 'loss("post")', last_record().mean_loss


def depth_with_a_grid_of_rates():
    rows = engine.probe(tiny(placement="post", sweep={"depth": [6], "seed": [0, 1, 2, 3, 4]}))
    mean = fmean(row.last_grad for row in rows)
    return (
        {"sweep": {"lr": [1e-3, 1e-2]}},
        {"show": "depth"},
        'probed("post", "last_grad", 6)',
        mean,
    )


def gradient_at_step_72():
    norm = float(last_record(steps=72).metrics["grad_norm"][0])
    return {"steps": 90}, {"show": "inside", "step": 72}, 'first_block("post", "grad_norm")', norm


@pytest.mark.rehearsal
@pytest.mark.parametrize(
    "case",
    [sweep_with_no_grid, blocks_naming_a_loss, depth_with_a_grid_of_rates, gradient_at_step_72],
)
def test_all_three_say_a_sentence_that_holds_only_of_the_right_value(launch, tmp_path, case):
    settings, view, call, value = case()
    beat = view | {"says": "Just so.", "check": f"0.999999 < {call} / {value!r} < 1.000001"}
    lesson = tiny(placement="post", beat=[beat], **settings)
    engine.save_experiment(lesson, path := tmp_path / "lesson.toml")

    assert main.main(["lessons", str(path), "--check", "--seeds", "0", "--jobs", "1"]) == 0

    ((_, printed),) = finish(rerun_lesson(lesson, InPlace(1), None))
    assert printed.page.text == "Just so."

    app = launch(path)
    app.playback.set_pace("Flat out")
    app.press("PgDown")
    app.until(lambda: app.lecture.findings() is not None)
    assert narration.script(app.lecture).page.text == "Just so.", narration.notes(app.lecture)


def test_a_check_that_a_new_generation_cancels_is_asked_again(app, monkeypatch):
    playback, unfinished = app.playback, []
    send = playback.worker.send

    def hold_the_first_check(command):
        is_first = isinstance(command, CheckClaims) and not unfinished
        (unfinished.append if is_first else send)(command)

    monkeypatch.setattr(playback.worker, "send", hold_the_first_check)
    app.open(tiny(beat=[{"says": "So.", "step": 2, "check": 'probability("pre", "a", "b") > 0'}]))
    app.press("PgDown")
    app.until(lambda: bool(unfinished))
    assert app.lecture.findings() is None

    playback.resume(playback.race, playback.race.experiment)
    app.until(lambda: app.lecture.findings() is not None, seconds=15)
    assert narration.script(app.lecture).page.text == "So."


@pytest.mark.parametrize("lr", [1e-3, 1e30])
def test_a_sentence_waits_until_the_picture_is_of_its_own_step(app, lr):
    beat = {"says": "So.", "show": "drop", "step": 20, "check": "1 > 0"}
    app.open(tiny(lr=lr, beat=[beat]))
    app.lecture.show(0, run=False)
    app.answered()  # about the untrained models
    steps_shown = []

    def look():
        if app.lecture.findings() is not None:
            steps_shown.extend((run.answer.step, len(run.history)) for run in app.data.runs())

    for news in (app.workspace.advanced, app.lecture.changed):
        news.connect(look)
    app.advance()
    assert steps_shown and all(answered == trained for answered, trained in steps_shown)


@pytest.mark.parametrize(
    "edit",
    [
        lambda lesson: replace(lesson, grid=replace(lesson.grid, fixed={"steps": 3})),
        lambda lesson: lesson.with_settings({"seed": 7}),
        lambda lesson: lesson.with_settings({"width": 16}),
    ],
    ids=["grid", "seed", "settings"],
)
def test_a_finding_is_not_kept_for_other_work(app, edit):
    def lesson_claiming(loss):
        check = f'0.999999 < swept_loss("post", 1e-2) / {loss!r} < 1.000001'
        beat = {"show": "sweep", "says": "So.", "check": check}
        return tiny(placement="post", sweep={"lr": [1e-2], "steps": 8}, beat=[beat])

    def holds():
        app.until(lambda: not app.workspace.work.playing and app.lecture.findings())
        return app.lecture.findings()[0].holds

    app.open(lesson_claiming(last_record(lr=1e-2, steps=8).mean_loss))
    app.press("PgDown")
    assert holds()
    app.workspace.edit(edit, "Change")
    assert not holds()
