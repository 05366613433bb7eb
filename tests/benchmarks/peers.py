"""Training against PyTorch and JAX. Each side has its own processes, and they take turns."""

import multiprocessing
import os
import time
from itertools import cycle
from statistics import median

import numpy as np

from normlab.engine.base.pool import Pool
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.training.race import Race
from normlab.engine.training.transformer_run import TransformerRun
from tests.benchmarks.timing import report

EAGER = ("PyTorch eager, stock layers", "PyTorch eager, lean layers")
SIZES = {
    "default size": ({}, (*EAGER, "torch.compile", "JAX")),
    "width 64, 4 heads, context 32": ({"width": 64, "heads": 4, "context": 32}, (*EAGER, "JAX")),
    "Llama block": ({"architecture": "llama"}, EAGER[1:]),
}
NANOGPT = {"activation": "gelu", "init": "gpt2", "depth": 4, "heads": 4, "width": 128}
ONE_CORE = {  # the settings, the steps of a turn, and the target
    "default size": ({}, 10, 2.1),
    "width 256, depth 2": ({"width": 256, "depth": 2}, 3, 0.95),
    "nanoGPT's CPU recipe": (NANOGPT | {"context": 64, "batch": 12}, 2, 0.85),
    "GPT-2, batch 4, context 16": ({"pretrained": "gpt2"}, 1, 0.95),
}


def torch_step(settings, runs, kind, threads):
    import torch

    from tests.reference.torch_model import TorchModel, make_optimizer

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    models = [TorchModel(settings, arrays, stock="stock" in kind) for arrays in runs]
    optimizers = [make_optimizer(settings, model.parameters(), fused=True) for model in models]
    models = [*map(torch.compile, models)] if "compile" in kind else models

    def step(model, optimizer, windows):
        optimizer.zero_grad()
        loss, _ = model(torch.from_numpy(windows))
        loss.backward()
        optimizer.step()
        return loss.item()

    return lambda batches: list(map(step, models, optimizers, batches))


def our_step(experiment, jobs):
    """Through the public call: batches, verdicts and records too."""
    pool = Pool(jobs)
    race = Race(experiment.trial_plans, pool=pool)

    def run(steps):
        """In the rounds of a command, and no further: nothing may train during a peer's turn."""
        stop, losses = race.step + steps, []
        while race.step < stop:
            while race.ordered < stop and len(race.rounds) < 2:
                race.order(min(race.steps_lasting(0.04), stop - race.ordered))
            losses += [record.loss for _, record in race.collect()]
        return losses

    return run


def peer_step(experiment, kind, threads):
    runs = [*map(TransformerRun, experiment.trial_plans)]
    arrays = [{name: each.value for name, each in run.weights.named.items()} for run in runs]
    if "JAX" in kind:
        from tests.benchmarks.jax_model import make_step

        step = make_step(runs[0].plan.settings, arrays, "vmap" in kind)
    else:
        step = torch_step(runs[0].plan.settings, arrays, kind, threads)
    batches = cycle([np.stack([run.batches[index] for run in runs]) for index in range(256)])
    return lambda steps: [loss for _ in range(steps) for loss in step(next(batches))]


def serve(connection, values, kind, cores):
    os.sched_setaffinity(0, cores)  # which also sizes XLA's thread pools
    experiment = build_experiment(placement="pre", steps=1_000_000, **values)
    run = (
        our_step(experiment, len(cores))
        if kind == "NormLab"
        else peer_step(experiment, kind, len(cores))
    )
    while steps := connection.recv():
        start = time.process_time()
        losses = run(steps)
        connection.send((losses, time.process_time() - start))


class Team:
    """The processes of one side. Each member is its runs' settings and its cores."""

    def __init__(self, kind, *members):
        self.kind, self.connections, context = kind, [], multiprocessing.get_context("spawn")
        for values, cores in members:
            ours, theirs = context.Pipe()
            context.Process(target=serve, args=(theirs, values, kind, cores)).start()
            theirs.close()
            self.connections.append(ours)
        self.first_losses = sorted(self.train(5))

    def train(self, steps):
        for connection in self.connections:
            connection.send(steps)
        answers = [connection.recv() for connection in self.connections if steps]
        self.cpu_used = sum(seconds for _, seconds in answers)
        return [loss for losses, _ in answers for loss in losses]

    def cpu_seconds(self, steps):
        """For one core alone. Time spent waiting for the core does not count."""
        if steps > 1:
            self.train(1)  # warms the caches, for a model that fits them
        self.train(steps)
        return self.cpu_used / steps

    def seconds(self, steps):
        time.sleep(0.02)  # lets a rival's threads stop spinning
        self.train(1)  # and warms the caches after it
        start = time.perf_counter()
        self.train(steps)
        return (time.perf_counter() - start) / steps


def against(us, them, steps, rounds=25, clock=Team.seconds):
    """Their time over ours, and ours. Each of their turns is paired with one of ours."""
    np.testing.assert_allclose(them.first_losses, us.first_losses, rtol=2e-3)  # the same models
    pairs = [(clock(us, steps), clock(them, steps)) for _ in range(rounds)]
    them.train(0)
    return median(b / a for a, b in pairs), median(a for a, _ in pairs)


CORES = sorted(os.sched_getaffinity(0))[:2]


def at_best_threads(us, kind, values, steps):
    return min(against(us, Team(kind, (values, cores)), steps) for cores in (CORES[:1], CORES))


def one_core():
    """Against the faster of PyTorch's two kinds of layer. The stock ones here have no biases."""
    for name, (values, steps, target) in ONE_CORE.items():
        member, real = (values, CORES[:1]), "pretrained" in values
        us = Team("NormLab", member)
        ratio, ours = min(
            against(us, Team(kind, member), steps, 9 if real else 15, Team.cpu_seconds)
            for kind in (EAGER[1:] if real else EAGER)
        )
        us.train(0)
        report(
            f"One core, {name} ({1e3 * ours:.1f} ms), against PyTorch eager",
            f"{ratio:.2f}×",
            f"{target}×",
            ratio >= target,
        )


def steps():
    for name, (values, kinds) in SIZES.items():
        us = Team("NormLab", (values, CORES[:1]))
        for kind in kinds:
            ratio, ours = at_best_threads(us, kind, values, 10)
            target = ("2×", ratio >= 2) if "Llama" in name else ()
            report(f"Step, {name} ({1e3 * ours:.1f} ms), against {kind}", f"{ratio:.2f}×", *target)
        us.train(0)


def race():
    four, halves = (
        {"repeats": 4},
        [({"repeats": 2, "seed": 2 * i}, [core]) for i, core in enumerate(CORES)],
    )
    us = Team("NormLab", (four, CORES))
    ratio, ours = against(us, Team("NormLab", (four, CORES[:1])), 30)
    report(
        f"Four runs on two cores ({1e3 * ours:.1f} ms a step), against one core",
        f"{ratio:.2f}×",
        "1.7×",
        ratio >= 1.7,
    )
    ratio, _ = min(at_best_threads(us, kind, four, 30) for kind in EAGER)
    report("– against PyTorch eager in one process", f"{ratio:.2f}×", "3.5×", ratio >= 3.5)
    rivals = {
        "PyTorch eager, a process a core": min(
            against(us, Team(kind, *halves), 30) for kind in EAGER
        ),
        "JAX, a process a core": against(us, Team("JAX", *halves), 30),
        "JAX with vmap": at_best_threads(us, "JAX vmap", four, 30),
    }
    for name, (ratio, _) in rivals.items():
        report(f"– against {name}", f"{ratio:.2f}×", "1×", ratio > 1)
    us.train(0)
