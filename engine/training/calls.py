"""Training for notebooks and scripts."""

from collections.abc import Iterator
from contextlib import contextmanager

from normlab.engine.base.pool import Pool, parse_jobs
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.training.costs import check_runs
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.race import Race
from normlab.engine.training.record import StepRecord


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
