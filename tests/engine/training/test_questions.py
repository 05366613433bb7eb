import pytest

from normlab.engine import InputError, predict
from normlab.engine.experiments.view import View
from normlab.engine.training.calls import racing
from normlab.engine.training.model_cache import make_run
from normlab.engine.training.questions import Question, answer, question_of
from normlab.engine.training.race import finish
from normlab.engine.training.reader import Reader
from tests.helpers import tiny


def answer_after_training(question, **values):
    with racing(tiny(placement="pre", steps=5, **values), jobs=1) as race:
        list(race)
        return finish(answer(race, 0, question))


def reader_after(updates):
    run = make_run(tiny(placement="pre").plans[0])
    for _ in range(updates):
        run.advance()
    return Reader.of_copy(run.plan, updates, run.copy_weights())


def test_what_each_view_asks():
    tokens = View("tokens", panel="attention", prompt="a", block=2, head=3, step=9)
    assert question_of(tokens) == Question("attention", 9, "a", 2, 3)
    assert question_of(View("drop", step=9, cursor=4)) == Question("drop", 5)
    assert question_of(View("train")) == Question("sample")
    assert question_of(View("tokens", panel="text")) is question_of(View("flow")) is None


@pytest.mark.parametrize(("step", "updates"), [(None, 5), (0, 0), (4, 4), (9, 5)])
def test_the_model_of_the_step_that_was_asked_for_answers(step, updates):
    found = answer_after_training(Question("next", step, "the"))
    assert (found.step, found.value[0].tolist()) == (
        updates,
        reader_after(updates).predict("the").tolist(),
    )


def test_blocks_and_heads_are_asked_for_from_one():
    for number in (1, 2):
        rows = answer_after_training(Question("attention", None, "the", number, number)).value
        expected = reader_after(5).attention("the", number - 1, number - 1)
        assert [row.tolist() for row in rows] == expected.tolist()


def test_a_sample_is_short_and_writing_is_long():
    kinds = "sample", "writing", "drop"
    assert [len(answer_after_training(Question(kind)).value) for kind in kinds] == [60, 200, 2]


@pytest.mark.parametrize(
    ("question", "values", "problem"),
    [
        (Question("attention", block=3), {}, "it has 2 blocks of 2 heads"),
        (Question("attention", head=3), {}, "it has 2 blocks of 2 heads"),
        (Question("next", prompt="éé"), {}, "has 'é' (latin small letter e with acute), which"),
        (Question("next"), {"model": "textbook"}, "has no weights"),
    ],
)
def test_a_question_with_no_answer_gets_the_reason(question, values, problem):
    assert problem in answer_after_training(question, **values).problem


@pytest.mark.parametrize(
    ("values", "prompt", "step", "message"),
    [
        ({"model": "textbook"}, "a", None, "predicts nothing"),
        ({}, "", None, "the prompt is empty"),
        ({}, "a", 41, "from 0 to 40"),
    ],
)
def test_predict_refuses_what_it_cannot_answer(values, prompt, step, message):
    with pytest.raises(InputError, match=message):
        predict(tiny(**values), prompt, step)
