import math
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.text.corpus import load_corpus
from normlab.engine.text.stories import write_stories
from normlab.engine.training.verdicts import MEAN_STEPS
from normlab.engine.wording import labels
from normlab.engine.wording.remarks import remarks
from normlab.engine.wording.script import pages
from normlab.engine.wording.verdict_sentences import explain, format_loss
from tests.helpers import histories, tiny


def sentence(**values):
    experiment = build_experiment(**values)
    (history,) = histories(experiment, diagnostics=True).values()
    return explain(history, load_corpus(history.plan.settings).baseline)


def test_a_huge_loss_is_far_above_the_baseline():
    assert "far above the baseline" in sentence(placement="none", depth=24, lr=1e-4, steps=10)


def test_a_loss_that_has_halved_is_not_stuck():
    kick = [{"step": 60, "lr": 0.5}, {"step": 63, "lr": 2e-3}]
    said = sentence(placement="pre", depth=3, lr=2e-3, steps=150, change=kick)
    assert "Stuck" not in said
    assert re.search("[Dd]own from", said)


@pytest.mark.parametrize("length", [400, 700])
def test_a_memorised_text_is_called_that(tmp_path, length):
    (tmp_path / "short.txt").write_text(write_stories()[:length])
    values = {"placement": "pre", "lr": 1e-2, "depth": 1, "steps": 300}
    assert re.search(
        r"Memorising the text: validation loss \d", sentence(text=tmp_path / "short.txt", **values)
    )
    assert "Memorising" not in sentence(**values)


@pytest.mark.rehearsal
@settings(max_examples=40)
@given(
    placement=st.sampled_from(["pre", "post", "none", "rezero"]),
    lr=st.sampled_from([1e-6, 1e-3, 3e-2, 0.3, 5]),
    batch=st.sampled_from([1, 8]),
    optimizer=st.sampled_from(["adam", "sgd"]),
    kick=st.sampled_from([[], [{"step": 70, "lr": 0.7}, {"step": 73, "lr": 1e-2}]]),
)
def test_every_sentence_is_true_of_its_own_curve(placement, lr, batch, optimizer, kick):
    values = {"placement": placement, "lr": lr, "batch": batch, "optimizer": optimizer}
    (history,), baseline = histories(tiny(steps=160, change=kick, **values)).values(), 2.868
    for step in range(0, len(history), 7):
        said, means = explain(history, baseline, step), history.mean_loss[: step + 1]
        now, lately = means[-1], means[-MEAN_STEPS - 1 :]
        truths = {
            "far above the baseline": now > 1.4 * baseline,
            "above the baseline": now > baseline,
            "near the baseline": abs(now - baseline) < 0.2,
            "below the baseline": now < baseline,
            "Stuck at": abs(now - baseline) < 0.2 and lately.max() < 1.5 * baseline,
            "Rising": now > 1.1 * lately[0],
            "Recovering": means.min() < now < 0.98 * min(lately[0], baseline),
            "Now down from": means.max() > 1.1 * now > 1.1 * means.min(),
            "Fell back": now > means.min(),
            "Blew up": now > 2 * history.loss[0],
            "Past its best": now > 1.1 * means.min(),
            "Down from": means.max() > 1.4 * now,
            "Barely learning": now > 0.85 * baseline,
            "Not learning yet": history.verdict(step) == "slow",
            "overflowed": not math.isfinite(history.loss[step]),
            "Loss ": f"Loss {format_loss(now)}" in said,
        }
        assert [words for words, true in truths.items() if words in said and not true] == [], said
        assert "far above" in said or "overflowed" in said or not now > 2 * baseline, said


@pytest.mark.parametrize(
    ("values", "remark"),
    [
        ({"lr_end": 1e-5}, "lr_end has no effect: it needs schedule = cosine or"),
        ({"skip": 2}, "skip has no effect: write the block as an equation"),
        ({"momentum": 0.9}, "momentum has no effect: it needs optimizer = sgd"),
        ({"run": [{"optimizer": "sgd", "beta2": 0.9}]}, 'beta2 in "pre" has no effect'),
        ({"warmup": 4000}, "warm-up of 4,000 steps outlasts the run"),
        ({"change": [{"step": 900, "lr": 1}]}, "the run ends before it"),
        ({"run": [{}, {"equation": "x + F(LN(x))"}]}, "are identical"),
        ({"dropout": 0.1}, "NormLab has no dropout"),
    ],
)
def test_what_has_no_effect_earns_a_remark(values, remark):
    assert remark in " ".join(remarks(build_experiment(**values)))


def test_labels_say_what_differs_and_what_is_shared():
    experiment = build_experiment(placement="post", run=[{}, {"name": "gentle", "warmup": 200}])
    assert [labels.run_label(experiment, i) for i in (0, 1)] == [
        "post",
        "gentle · post, warmup 200",
    ]
    assert "warmup" not in labels.caption(experiment)
    assert labels.fairness(experiment) == "Same initial weights, same batches."
    assert (
        labels.fairness(experiment.with_settings({"init": "gpt2"}, 1))
        == "Different initial weights, same batches."
    )
    haunted = replace(experiment, ghosts=(Ghost(experiment.plans[0].reseeded(1), 0, 5),))
    assert labels.fairness(haunted) == "Different initial weights, different batches."


@given(
    st.text("ab .\n猫W", max_size=900),
    st.lists(st.text("ab ", min_size=1, max_size=200), max_size=6),
)
def test_long_text_goes_on_to_further_pages_and_none_is_lost(text, choices):
    found = pages(text, tuple(choices))
    assert "".join("".join(page.text for page in found).split()) == "".join(text.split())
    assert [choice for page in found for choice in page.choices] == choices
    assert max(len(page.text) for page in found) <= 310
