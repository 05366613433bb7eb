from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from normlab.engine import Verdict, build_experiment, sweep, train
from normlab.engine.experiments.incident import KINDS, Incident
from normlab.engine.experiments.plan import steps_in_common
from normlab.engine.formats.sweep_results import read_sweep, write_sweep
from normlab.engine.training.race import Race
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.wording.verdict_sentences import explain
from tests.checkpoints import write_checkpoint
from tests.helpers import histories, kill_workers, tiny
from tests.reference.cases import FIXTURES, INCIDENT_CASES, incident_plan_of

EACH_KIND = [{"step": step, "kind": kind} for step, kind in zip((10, 30, 36), KINDS, strict=True)]


def struck(kind="junk", step=10, **values):
    return tiny(placement="pre", incident=[{"step": step, "kind": kind}], **values)


def losses_of(records):
    return [record.loss for record in records]


@pytest.mark.parametrize("case", INCIDENT_CASES)
def test_losses_and_weights_match_pytorch(case, tmp_path):
    (text := tmp_path / "text.txt").write_text("abcdefg" * 20)
    plan, torch = incident_plan_of(case), np.load(FIXTURES / f"incident-{case}.npz")
    run = TransformerRun(replace(plan, settings=replace(plan.settings, text=str(text))))
    run.weights.values[:], run.batches = torch["initial"], torch["text"]
    losses = [run.advance().loss for _ in torch["losses"]]
    np.testing.assert_allclose(losses, torch["losses"], rtol=1e-8)
    np.testing.assert_allclose(run.weights.values, torch["final"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", ["junk", "repeated"])
@pytest.mark.parametrize("pretrained", [False, True])
def test_only_its_own_steps_get_other_batches(kind, pretrained, tmp_path):
    experiment = struck(kind, batch=8)
    if pretrained:
        folder = str(write_checkpoint(tmp_path / "model", "gpt2"))
        incident = {"step": 10, "kind": kind}
        experiment = build_experiment(pretrained=folder, context=4, batch=8, incident=incident)
    run = TransformerRun(plan := experiment.plans[0])
    spared = TransformerRun(replace(plan, incidents=()))
    other = [step for step in range(20) if (run.batch_at(step) != spared.batch_at(step)).any()]
    assert other == [10, 11, 12, 13, 14]
    bad = np.concatenate([run.batch_at(step) for step in other])
    assert (bad == bad[:, :1]).all() == (kind == "repeated")
    assert len(np.unique(bad[:, 0])) > 8
    pairs = [(run.advance().loss, spared.advance().loss) for _ in range(11)]
    assert [ours == theirs for ours, theirs in pairs] == [True] * 10 + [False]


def test_a_bad_batch_alone_reaches_the_running_statistics():
    plan = tiny(equation="BatchNorm(x + F(x))", incident={"step": 0, "kind": "junk"}).plans[0]
    run, fed = TransformerRun(plan), TransformerRun(replace(plan, incidents=()))
    fed.batches = [run.batch_at(0)]
    run.advance(diagnose=True), fed.advance()
    assert (run.copy_weights() == fed.copy_weights()).all()


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "muon"])
def test_going_back_and_forth_across_them_gives_the_same_bits(optimizer):
    experiment = tiny(placement="pre", optimizer=optimizer, momentum=0.9, incident=EACH_KIND)
    straight = losses_of(train(experiment))
    with Race(experiment.plans, rewindable=True) as race:
        for step in (38, 36, 37, 12, 33):  # There is a checkpoint at 32.
            race.go_to(step)
            assert losses_of(race) == straight[step:]


@pytest.mark.parametrize("kind", KINDS)
def test_one_is_added_or_skipped_without_starting_again(kind):
    plans, spared = struck(kind, 34).plans, tiny(placement="pre").plans
    assert steps_in_common(spared, plans) == steps_in_common(plans, spared) == 34
    with Race(spared, rewindable=True) as race:
        first = [record.loss for _, record in race.by_trial(until=34)]
        race.replan(plans)
        ruined = first + losses_of(race)
        race.go_to(34)
        race.replan(spared)
        skipped = first + losses_of(race)
    assert ruined == losses_of(train(struck(kind, 34))) != skipped
    assert skipped == losses_of(train(tiny(placement="pre")))


@pytest.mark.rehearsal
def test_a_worker_may_die_after_them():
    experiment, records = tiny(steps=600, incident=EACH_KIND), []
    for record in train(experiment, jobs=2):
        records.append(record)
        if len(records) in (24, 76, 450):
            kill_workers()
    assert losses_of(records) == losses_of(train(experiment))


@pytest.mark.parametrize("kind", ["junk", "repeated"])
def test_the_verdict_rests_on_the_text_and_the_final_loss_on_what_trained(kind):
    """At a rate of almost 0 the bad batches do no harm, however high or low their loss."""
    shape = {"placement": "pre", "depth": 1, "width": 16, "context": 8, "batch": 32, "steps": 110}
    frozen = shape | {"lr": 2e-2, "change": {"step": 80, "lr": 1e-9}}
    incident = {"step": 80, "kind": kind, "steps": 25}
    spared, run = (histories(tiny(**frozen, incident=each))["pre"] for each in ([], [incident]))
    assert run.verdict() is spared.verdict() is Verdict.LEARNING
    assert run.judged(Verdict.LEARNING)[80:].all()
    assert run.mean_loss[-1] == pytest.approx(run.loss[-20:].mean())
    assert run.mean_loss[-1] > spared.mean_loss[-1] + 1
    assert "with the bad batches" in explain(run, baseline=2.87)


@pytest.mark.rehearsal
def test_junk_ruins_post_norm_from_when_it_strikes_and_pre_norm_recovers():
    incident = {"step": 300, "kind": "junk"}
    runs = histories(build_experiment(lr=1e-2, warmup=200, steps=400, incident=incident))
    assert (runs["pre"].verdict(), runs["pre"].failed_at()) == (Verdict.LEARNING, None)
    assert runs["post"].verdict().failed
    assert 300 <= runs["post"].failed_at() <= 310


def test_a_sweep_repeats_them_stores_them_apart_and_replays_them(tmp_path):
    grid, store = {"lr": [1e-2]}, tmp_path / "cells"
    incident = {"step": 10, "kind": "junk", "run": "post"}
    with ThreadPoolExecutor(1) as executor:
        spared = sweep(tiny(steps=20, sweep=grid), executor, store=store)
        result = sweep(tiny(steps=20, sweep=grid, incident=incident), executor, store=store)
    pre, post = sorted(result.cells)
    assert result.cells[pre] == spared.cells[pre]
    assert result.cells[post].final_loss != spared.cells[post].final_loss
    write_sweep(result, tmp_path / "out")
    replayed = read_sweep(tmp_path / "out").layout.alone(post)
    assert replayed.plans[0].incidents == (Incident(10, "junk"),)
    assert [*train(replayed)][-1].mean_loss == result.cells[post].final_loss
