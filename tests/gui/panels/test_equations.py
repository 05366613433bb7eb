"""Typing an equation, and changing the optimiser, as a lecturer would."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from normlab.engine.formats.sources import LAB_FILE
from normlab.engine.wording.pytorch_code import as_pytorch
from normlab.gui.panels.code_dialog import CodeDialog
from tests.gui.driver import spin, words_of
from tests.helpers import TINY, losses, tiny

SCALED = "Norm(x + 0.3*F(x))"
LONG = "Norm(x + F(x)) if attention and block < 3 else x + 0.5*F(RMSNorm(x, gain=False))"


@pytest.fixture
def lab(launch):
    app = launch()
    app.window.startup.open(LAB_FILE, TINY)
    app.playback.set_pace("Flat out")
    app.window.refresh()
    return app


def console(app, experiment):
    app.open(experiment)
    app.menu("Lecture", "Present in a Window")
    app.activate(app.window.presenter.projector)  # Otherwise it may take the focus late.
    app.activate()
    app.window.refresh()
    return app.window.stage.equations


def write(app, row, text, *keys):
    row.field.setFocus()
    row.field.selectAll()
    QTest.keyClicks(row.field, text)
    app.press(*keys)
    app.window.refresh()


def test_enter_trains_runs_at_rest_and_hands_the_keys_back(lab):
    rows, seed = lab.sidebar.equations.rows, lab.workspace.experiment.shared["seed"]
    assert [(row.name.text(), row.field.typed) for row in rows] == [
        ("pre-norm", "x + F(Norm(x))"),
        ("post-norm", "Norm(x + F(x))"),
    ]
    write(lab, rows[1], SCALED, "Up", "Down", "Return")
    lab.finish()
    settings = lab.data.race.experiment.plans[1].settings
    assert (settings.equation, settings.seed, lab.data.view.show) == (SCALED, seed, "lab")
    assert lab.losses == losses(lab.workspace.experiment)
    assert QApplication.focusWidget() is lab.window


def test_a_run_that_has_ended_trains_again_over_its_ghost_beside_the_other_curve(lab):
    lab.run()
    pre, post = lab.losses
    row = lab.sidebar.equations.rows[1]
    row.field.setPlainText(SCALED)
    row.field.commit(entered=True)
    assert (lab.data.step, [each.loss.tobytes() for each in lab.data.race.ahead]) == (0, [pre])
    lab.finish()
    assert [ghost.loss.tobytes() for ghost in lab.data.race.ghosts.values()] == [post]
    assert lab.losses[0] == pre and lab.losses[1] != post


def test_a_mistake_is_underlined_and_guarded_and_escape_gives_it_up(lab):
    row, before = lab.sidebar.equations.rows[1], lab.workspace.experiment
    write(lab, row, "Norm(x + G(x))", "Return")
    (underlined,) = row.field.extraSelections()
    assert underlined.cursor.selectedText() in ("G", "G(x)")
    assert row.mistake.isVisible() and row.field.hasFocus()
    assert (lab.workspace.experiment, lab.message) == (before, "")
    lab.press("Ctrl+2")
    assert lab.workspace.in_lab and "Equation of post-norm" in lab.message
    assert not lab.window.close()
    lab.press("Esc")
    assert (row.field.typed, row.mistake.isVisible()) == ("Norm(x + F(x))", False)
    lab.run()


@pytest.mark.rehearsal
def test_on_the_console_an_equation_is_a_what_if_and_the_class_sees_no_mistake(app):
    row = console(app, tiny(beat=[{"says": "All.", "step": 40}])).rows[1]
    app.advance()
    shown = words_of(app.slide)
    write(app, row, "Norm(x + ", "Return")
    assert row.mistake.isVisible() and words_of(app.slide) == shown
    assert not app.window.presenter.projector.message.text
    write(app, row, SCALED, "Return")
    app.finish()
    assert app.slide.script.overline.replace("\u2060", "").startswith("What if: x ← Norm(x + 0.3")
    assert "ghost" not in words_of(app.slide).lower() and not app.document.modified
    app.press("Backspace")
    assert (words_of(app.slide), row.field.typed) == (shown, "Norm(x + F(x))")
    write(app, row, "Norm(x + ", "Return")
    app.menu("Lecture", "Present in a Window")
    app.window.refresh()
    assert app.window.typing.may_save()


def test_eight_long_equations_leave_room_for_the_slide_and_one_in_use_is_whole(app):
    runs = [{"equation": LONG, "seed": seed} for seed in range(8)]
    rows = console(app, tiny(run=runs, beat=[{"step": 0}])).rows
    rows[7].field.setFocus()
    for _ in range(3):
        spin()
        app.window.refresh()
    stage = app.window.stage
    for row in rows:
        assert row.field.visibleRegion().boundingRect().size() == row.field.size()
    assert rows[7].field.verticalScrollBar().maximum() == 0
    assert stage.slide.height() > 250 and stage.next.visibleRegion().boundingRect().height() > 20


def test_all_settings_has_the_chosen_runs_equation_but_none_for_the_textbook(app):
    row = app.form.equation
    app.open(tiny(run=[{"placement": "post"}, {"model": "textbook"}]))
    app.window.refresh()
    assert not row.isVisible()
    app.choose_run("post-norm")
    write(app, row, "x + F(LN(x))", "Return")
    app.finish()
    assert app.losses[0] == losses(tiny())[0]
    app.sidebar.runs.select(1)
    assert not row.isVisible()


def test_the_code_is_that_of_the_run_whose_field_was_asked(lab):
    field, plans = lab.sidebar.equations.rows[1].field, lab.workspace.experiment.plans
    asked = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, QPoint(5, 5), QPoint(5, 5))
    QApplication.sendEvent(field.viewport(), asked)
    menu = field.findChild(QMenu)
    menu.actions()[-1].trigger()
    menu.close()
    dialog = lab.window.findChild(CodeDialog)
    lab.click(dialog.copy)
    assert QApplication.clipboard().text() == as_pytorch(plans[1].settings)
    dialog.close()
    spin()
    lab.menu("View", "Show as Code")
    dialog = lab.window.findChild(CodeDialog)
    assert dialog.code.toPlainText() == as_pytorch(plans[0].settings)
    dialog.close()


def test_sgd_gets_a_ramp_that_suits_it_and_one_click_keeps_adams(lab):
    def ends():
        settings = lab.workspace.experiment.plans[0].settings
        return settings.lr, settings.lr_end

    adams, offer = ends(), lab.form.rate_offer
    lab.choose("optimizer", "SGD")
    lab.window.refresh()
    suited = ends()
    assert suited == pytest.approx([15 * rate for rate in adams])
    assert offer.isVisible() and "low for SGD" not in words_of(lab.slide)
    lab.click(offer.button)
    lab.run()
    assert ends() == adams and "The rate is low for SGD." in words_of(lab.slide)
    lab.click(offer.button)
    assert ends() == suited
    lab.type("seed", "3")
    lab.window.refresh()
    assert not offer.isVisible()
    lab.choose("optimizer", "Adam")
    assert ends() == adams


def test_the_class_is_told_whose_rate_sgd_has(app):
    console(app, tiny(lesson={"sliders": ["optimizer"]}, beat=[{"step": 0}]))
    row = app.window.stage.sliders.rows["optimizer"]
    row.slider.triggerAction(row.slider.SliderAction.SliderSingleStepAdd)
    app.until(lambda: app.workspace.what_if)
    assert app.slide.script.overline.endswith("SGD, not Adam, at a rate that suits it")
    app.click(row.rate_offer.button)
    assert app.slide.script.overline.endswith("SGD, not Adam, at Adam’s learning rate")


def test_a_mistake_on_the_console_does_not_move_the_field(app):
    row = console(app, tiny()).rows[1]
    spin(20)
    before = row.field.mapTo(app.window, QPoint())
    write(app, row, "x + G(x)", "Return")
    spin(20)
    assert row.mistake.isVisible() and row.field.mapTo(app.window, QPoint()) == before


def test_the_class_never_sees_an_edited_block_under_its_old_name(app):
    runs = [{"placement": "pre"}, {"name": "post-norm, high", "placement": "post"}]
    write(app, console(app, tiny(run=runs)).rows[1], "x + 0.5*F(Norm(x))", "Return")
    app.finish()
    assert [run.tag for run in app.data.runs()] == ["pre-norm", "x + 0.5·F(Norm(x))"]
    app.press("Backspace")
    assert app.workspace.experiment.plans[1].name == "post-norm, high"
