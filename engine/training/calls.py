"""Training for notebooks and scripts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool, parse_jobs
from normlab.engine.base.values import Number
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.costs import check_runs
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.race import Race, finish
from normlab.engine.training.reader import Reader
from normlab.engine.training.record import StepRecord


class Prediction(NamedTuple):
    run: str
    symbol: str
    probability: float
    seed: int


class DropCost(NamedTuple):
    run: str
    block: int  # from 1
    cost: float
    seed: int


@contextmanager
def racing(experiment: Experiment, jobs: int, watch: Watch = Watch()) -> Iterator[Race]:
    with Pool(jobs) as pool, Race(experiment.pinned().trial_plans, watch, pool) as race:
        yield race


def train(experiment: Experiment, diagnostics: bool = False, jobs: int = 1) -> Iterator[StepRecord]:
    """Train an experiment's runs side by side, giving a record for each run at each step.

    It starts no process unless `jobs` is above 1, or -1 for all cores.
    """
    check_runs(plan.settings for plan in experiment.trial_plans)  # now, not at the first step
    jobs = parse_jobs(jobs)

    def records() -> Iterator[StepRecord]:
        with racing(experiment, jobs, Watch(diagnostics, validation=diagnostics)) as race:
            yield from race

    return records()


def check_prompt(experiment: Experiment, prompt: str) -> None:
    real = [plan.settings for plan in experiment.plans if not plan.settings.scripted]
    if not real:
        raise InputError(f"the {textbook.LABEL} predicts nothing")
    for settings in real:
        load_corpus(settings).read(prompt)


def predictions(reader: Reader, prompt: str) -> list[Prediction]:
    plan = reader.plan
    with one_blas_thread():
        probabilities = reader.predict(prompt).tolist()
    return [
        Prediction(plan.name, symbol, probability, plan.settings.seed)
        for symbol, probability in zip(reader.corpus.alphabet, probabilities, strict=True)
    ]


def _readers(experiment: Experiment, step: int | None, jobs: int) -> Iterator[Reader]:
    stop = experiment.steps
    if step is not None:
        stop = Number(0, experiment.steps, whole=True).parse("step", step)
    with racing(experiment, parse_jobs(jobs)) as race:
        race.go_to(stop)
        for trial_number in range(len(race.trials)):
            reader = finish(race.reader(trial_number))
            if reader:
                yield reader


def predict(
    experiment: Experiment, prompt: str, step: int | None = None, jobs: int = 1
) -> list[Prediction]:
    """Each symbol's probability after the prompt, once the runs have trained (for `step` steps)."""
    check_prompt(experiment, prompt)
    return [
        row for reader in _readers(experiment, step, jobs) for row in predictions(reader, prompt)
    ]


def drop_costs(experiment: Experiment, step: int | None = None, jobs: int = 1) -> list[DropCost]:
    """The rise in validation loss without each block, once the runs have trained."""
    with one_blas_thread():
        return [
            DropCost(reader.plan.name, block, cost, reader.plan.settings.seed)
            for reader in _readers(experiment, step, jobs)
            for block, cost in enumerate(reader.drop_costs(), start=1)
        ]
