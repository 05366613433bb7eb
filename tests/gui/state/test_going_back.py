"""What-ifs, and the ways back to the lecture."""

import pytest

from normlab.engine.studies.probe import probe
from normlab.engine.training.transformer_run import TransformerRun
from normlab.gui.state import looking, steering
from tests.gui.driver import layout_faults, words_of
from tests.helpers import TINY_TOML, histories, losses, tiny

BEATS = [
    {"says": "Ten.", "step": 10, "check": 'probability("pre", "a", "b") > 0'},
    {"says": "All.", "check": 'loss("pre") > 0'},
]
LESSON = """[[beat]]
says = "Start {0}."
step = 0
[[beat]]
says = "Ten {0}."
step = 10
[[beat]]
says = "Words {0}."
show = "tokens"
check = 'probability("pre", "a", "b") > 0'
"""


def final(experiment, run):
    return f"{histories(experiment)[run].mean_loss[-1]:.2f}"


def picture(app):
    return app.slide.script, app.data.view, app.losses, words_of(app.slide)


@pytest.fixture
def presenting(app):
    app.open(tiny(beat=BEATS))
    app.press("F5")
    app.activate(app.window.presenter.projector)
    app.advance()
    return app


@pytest.fixture
def lecture(launch, tmp_path):
    for number in (1, 2):
        (tmp_path / f"{number}.toml").write_text(TINY_TOML + LESSON.format(number))
    (app := launch(tmp_path)).playback.set_pace("Flat out")
    return app


def test_a_new_seed_is_named_and_compared_with_the_rehearsal(presenting):
    presenting.advance()
    presenting.press("N")
    presenting.finish()
    script = presenting.slide.script
    assert script.overline == "What if: seed 1, not 0"
    for run in ("pre", "post"):
        clause = f"with loss {final(tiny(seed=1), run)} (before: {final(tiny(), run)})"
        assert f"{run}-norm is slow, {clause}" in script.page.text
    assert (presenting.document.modified, layout_faults(presenting.slide)) == (False, [])


@pytest.mark.rehearsal
def test_a_change_at_a_beats_stop_is_compared_further_than_the_rehearsal_went(presenting):
    steering.set_setting(
        presenting.workspace, "lr", 1e30, presenting.workspace.experiment.runs[1].id
    )
    presenting.until(lambda: presenting.slide.script.page.text)
    script = presenting.slide.script
    assert script.overline == "What if: learning rate 1e+30 from step 10 (post-norm)"
    assert script.page.text.startswith("After 40 steps, post-norm has diverged")
    assert script.page.text.endswith(f"(before: slow, {final(tiny(), 'post')}).")


@pytest.mark.parametrize("key", ["Backspace", "PgDown", "PgUp", "Ctrl+Z"])
def test_one_key_returns_to_the_beat_with_no_training(presenting, monkeypatch, key):
    rehearsed = picture(presenting)
    presenting.press("N", "+")
    presenting.finish()
    looking.show(presenting.workspace, "flow")
    with monkeypatch.context() as patch, presenting.playback.worker.held():
        patch.setattr(presenting.playback.worker, "send", lambda command: None)
        presenting.press(key)
        assert picture(presenting) == rehearsed
    assert not presenting.document.modified


def test_the_lecture_goes_on_as_rehearsed_after_a_what_if(presenting):
    steering.set_setting(presenting.workspace, "depth", 1)
    presenting.rest()
    presenting.press("PgDown")
    presenting.advance()
    assert (presenting.losses, presenting.slide.script.page.text) == (losses(tiny()), "All.")
    assert not presenting.data.race.ghosts


def test_a_what_if_outlasts_presenting_and_changes_the_lesson_only_if_kept(presenting):
    presenting.press("N", "Esc")
    presenting.activate()
    presenting.rest()
    assert ("This is a what-if" in presenting.state, presenting.document.modified) == (True, False)
    presenting.click(presenting.window.stage.state.buttons[1])
    presenting.until(presenting.lecture.findings)
    assert presenting.document.experiment == tiny(seed=1, beat=BEATS)
    assert (presenting.slide.script.page.text, presenting.state) == ("Ten.", "")
    presenting.press("Ctrl+Z")
    assert (presenting.document.modified, presenting.data.step) == (False, 10)


def test_words_written_during_a_what_if_stay_when_it_is_kept(presenting):
    presenting.press("N")
    presenting.press("Ctrl+Shift+L")
    presenting.window.editor.lesson.boxes["title"].setPlainText("Mine")
    assert presenting.slide.script.overline == "What if: seed 1, not 0"
    presenting.workspace.keep_what_if()
    assert presenting.document.experiment == tiny(seed=1, beat=BEATS, title="Mine")


def test_a_refused_what_if_changes_nothing(presenting):
    assert not steering.set_setting(presenting.workspace, "heads", 3)
    assert ("must divide" in presenting.message, presenting.workspace.what_if) == (True, None)


def test_what_ifs_on_a_sweep_and_on_a_probe(presenting):
    grid = {"lr": [1e-3, 1e-2], "depth": [2]}
    presenting.open(tiny(model="textbook", steps=200, sweep=grid, view={"show": "sweep"}))
    presenting.run()
    rehearsed = presenting.data.sweep
    steering.set_axis(presenting.workspace, "lr", [1e-3, 4e-3])
    presenting.finish()
    script = presenting.slide.script
    assert script.overline == "What if: other values of learning rate"
    assert "post-norm: 4e-3 (before: 1e-3)" in script.page.text
    presenting.press("Backspace")
    assert presenting.data.sweep is rehearsed

    presenting.open(tiny(sweep={"depth": [1, 3]}, view={"show": "depth", "probed": "residual_rms"}))
    presenting.run()
    steering.set_setting(presenting.workspace, "init", "gpt2")
    presenting.finish()
    (old,) = probe(tiny(placement="pre", sweep={"depth": [3]}))
    assert f"(before: {old.residual_rms:.2g}); post-norm: 1 " in presenting.slide.script.page.text


@pytest.mark.rehearsal
def test_page_up_shows_each_slide_as_it_was_left_across_lessons(lecture, monkeypatch):
    left = []
    for _ in range(4):
        lecture.press("L") if lecture.data.view.step == 10 else None
        left.append(picture(lecture)[:2] + picture(lecture)[3:])
        lecture.advance()
    assert lecture.slide.script.page.text == "Ten 2."
    monkeypatch.setattr(TransformerRun, "advance", lambda *_: 1 / 0)
    monkeypatch.setattr(lecture.playback.worker, "send", lambda command: None)
    while left:
        lecture.press("PgUp")
        assert picture(lecture)[:2] + picture(lecture)[3:] == left.pop()
    monkeypatch.undo()
    assert lecture.losses == losses(tiny())


def test_page_up_into_a_lesson_never_seen_trains_its_last_slide(lecture):
    lecture.lecture.playlist.go_to(1)
    lecture.lecture._visits.clear()
    lecture.advance("PgUp")
    assert (lecture.slide.script.page.text, lecture.losses) == ("Words 1.", losses(tiny()))


def test_page_up_never_discards_an_edit_and_the_next_lesson_is_taught_afresh(lecture):
    lecture.advance()
    lecture.press("Ctrl+PgDown")
    lecture.advance()
    lecture.type("seed", "7")
    lecture.press("PgUp", "PgUp")
    assert (lecture.slide.script.page.text, lecture.data.step) == ("Ten 1.", 10)
    lecture.press("PgUp", "PgUp", "PgUp", "Ctrl+PgDown")
    assert (lecture.document.experiment.shared["seed"], lecture.data.race.step) == (7, 0)
    lecture.press("Ctrl+Z")
    assert not lecture.document.modified


def test_page_up_leads_back_from_a_file_opened_mid_lecture(lecture):
    lecture.advance()
    lecture.press("Ctrl+N", "PgUp")
    assert (lecture.slide.script.page.text, lecture.data.step) == ("Ten 1.", 10)


def test_backspace_returns_from_another_view_and_from_a_cell(app):
    beats = [{"ask": True, "show": "map"}, {"says": "Tiles.", "show": "map"}]
    app.open(tiny(sweep={"lr": [1e-3]}, beat=beats))
    app.advance()
    for detour in (["Right", "Return"], ["1"]):
        app.press(*detour)
        assert app.slide.script.page.text == ""
        app.press("Backspace")
        assert (app.slide.script.page.text, app.workspace.replay_of_cell) == ("Tiles.", None)
    app.press("PgUp")
    assert app.data.sweep is None  # the question does not show its answer


def test_a_bad_check_is_named_as_the_lesson_opens(app):
    app.open(tiny(beat=[{"says": "Fine.", "step": 0}, {"check": 'loss("pots") > 1'}]))
    assert ('did you mean "post"' in app.message, app.slide.script.page.text) == (True, "Fine.")


def test_a_refused_entry_holds_the_lesson_and_the_window_once(lecture):
    lecture.type("depth", "500")
    assert not lecture.window.close()
    lecture.press("Ctrl+PgDown")
    assert lecture.slide.script.page.text == "Start 1."
    lecture.press("Ctrl+PgDown")
    assert lecture.slide.script.page.text == "Start 2."
