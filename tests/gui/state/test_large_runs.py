"""Runs too large to copy, in the window. Tiny checkpoints stand in, with the threshold at 0."""

import pytest

from normlab.engine import build_experiment, predict
from normlab.engine.training import costs
from normlab.engine.training.questions import question_of
from normlab.engine.training.reader import Reader
from tests.checkpoints import write_checkpoint
from tests.helpers import losses

TOKENS = {"show": "tokens", "prompt": "the old"}
CHECK = 'prompt_effect("one", "the old", "a") > 0'


@pytest.fixture
def pair(tmp_path):
    runs = [
        {"pretrained": write_checkpoint(tmp_path / name, kind)}
        for name, kind in (("one", "gpt1"), ("two", "gpt2"))
    ]
    beats = [{**TOKENS, "step": step, "says": f"At {step}.", "check": CHECK} for step in (0, 6, 9)]
    return build_experiment(run=runs, steps=9, lr=1e-2, beat=beats)


@pytest.mark.rehearsal
def test_a_lesson_asks_them_at_each_beat_and_an_earlier_step_spoils_nothing(app, pair, monkeypatch):
    def on_show():
        app.answered()
        return app.data.race.answers[question_of(app.data.view)][0].value[0].tolist()

    expected = {
        step: pytest.approx(
            [p.probability for p in predict(pair, "the old", step) if p.run == "one"]
        )
        for step in (0, 3, 6, 9)
    }
    trained = losses(pair)
    monkeypatch.setattr(costs, "LARGE_BYTES", 0)
    monkeypatch.setattr(Reader, "of_copy", None)
    app.open(pair)
    app.until(lambda: app.slide.script.page.text == "At 0.")
    assert on_show() == expected[0]
    app.advance()
    assert (app.slide.script.page.text, on_show()) == ("At 6.", expected[6])
    app.workspace.look(cursor=2)
    assert on_show() == expected[3]
    app.advance()
    assert (app.slide.script.page.text, on_show()) == ("At 9.", expected[9])
    assert app.losses == trained
