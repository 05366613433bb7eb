"""Measurements at initialisation, against depth."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.errors import InputError, located
from normlab.engine.base.streams import Stream
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import Grid, check_size
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import Work
from normlab.engine.model.gradients import length
from normlab.engine.training.costs import check_runs
from normlab.engine.training.flow import FlowObserver, root_mean_square
from normlab.engine.training.textbook import LABEL
from normlab.engine.training.transformer_run import TransformerRun

DEFAULT_GRID = Grid({"depth": (2, 6, 12, 24, 48), "seed": (0, 1, 2, 3, 4)})


class ProbeRow(NamedTuple):
    run: str
    depth: int
    seed: int
    last_grad: float
    residual_rms: float
    similarity: float
    logit_change: float


def check_probeable(experiment: Experiment) -> None:
    """Refuse what no download could make fit for a probe."""
    grid = experiment.grid or DEFAULT_GRID
    if any(plan.settings.scripted for plan in experiment.plans):
        raise InputError(f"the {LABEL} has no weights to probe")
    check_size(len(experiment.plans), grid.depth, grid.seed)
    for plan in experiment.plans:
        if plan.settings.pretrained and set(grid.depth) - {plan.settings.depth}:
            raise InputError(f'"{plan.name}" is pretrained, so its depth cannot be varied')
        with located(f'"{plan.name}"'):
            for depth in grid.depth:
                plan.settings.at_depth(depth)  # Its equation may fail there.


def probe_plans(experiment: Experiment) -> list[RunPlan]:
    """The plans go seed by seed, so that a whole curve appears early."""
    check_probeable(experiment)
    grid, plans = experiment.grid or DEFAULT_GRID, []
    for plan in experiment.plans:
        depths = sorted(grid.depth) or [plan.settings.depth]
        check_runs([plan.settings.at_depth(depths[-1])])
        plans += [
            RunPlan(plan.name, replace(plan.settings.at_depth(depth), seed=seed))
            for depth in depths
            for seed in grid.seed or [plan.settings.seed]
        ]
    return sorted(plans, key=lambda plan: (plan.settings.seed, plan.settings.depth))


@one_blas_thread()
@np.errstate(all="ignore")
def measure(plan: RunPlan) -> ProbeRow:
    settings, run = plan.settings, TransformerRun(plan)
    random = Stream.PROBE.generator(settings.seed)
    windows = run.corpus.training_windows(
        settings.batch, settings.context, random, settings.text_limit
    )
    observer = FlowObserver(run.model)
    run.model.loss(windows, observer)
    before = run.model.head.y.copy()
    run.model.backward(settings.z_loss, observer, settings.gradient_factor)
    last_grad = length(run.model.blocks[-1].mlp.down.weight.grad)
    tuning = plan.tuning_at(0)._replace(lr=settings.full_rate)
    update = partial(run.optimizer.update, 0, tuning)
    measured = run.instruments.read_around(update, tuning.lr, observer)
    last = {name: float(values[-1]) for name, values in measured.metrics.items()}
    change = root_mean_square(run.model.logits(windows[:, :-1]) - before)
    return ProbeRow(
        plan.name,
        settings.depth,
        settings.seed,
        last_grad,
        last["residual_rms"],
        last["similarity"],
        change,
    )


def probe(experiment: Experiment) -> Generator[ProbeRow, None, None]:
    """Yield a row for each run, depth and seed of the experiment's grid."""
    yield from map(measure, probe_plans(experiment))


def as_probed(experiment: Experiment) -> Experiment:
    """Give the experiment the Depth view's depths and seeds: its own, or the usual ones."""
    grid = experiment.grid
    if grid and (grid.depth or experiment.view.work is Work.PROBE):
        return replace(
            experiment, grid=Grid().with_axis("depth", grid.depth).with_axis("seed", grid.seed)
        )
    return replace(experiment, grid=DEFAULT_GRID)
