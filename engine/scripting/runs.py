"""Training an experiment's runs to the end, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from normlab.engine.base.errors import InputError, shown, unknown
from normlab.engine.base.pool import Pool, parse_jobs
from normlab.engine.base.progress import ProgressBar
from normlab.engine.base.values import Number, counted
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.outputs import Row, diagnostic_rows, run_summary, step_rows
from normlab.engine.scripting.display import html_table
from normlab.engine.scripting.experiments import check_is_experiment
from normlab.engine.scripting.models import (
    DropCost,
    NamedWeights,
    Prediction,
    TrainedModels,
    check_prompt,
    trained_weights,
)
from normlab.engine.scripting.notes import warn
from normlab.engine.settings.table import MAX_STEPS
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.calls import racing
from normlab.engine.training.costs import check_runs
from normlab.engine.training.history import History
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.race import Race, finish, ghost_records
from normlab.engine.training.reader import SAMPLE_LENGTH, Reader
from normlab.engine.wording.remarks import experiment_note, remarks
from normlab.engine.wording.sixteen_bits import site_in_words
from normlab.engine.wording.verdict_sentences import judged

_TABLE_COLUMNS = ("name", "seed", "verdict", "failed_at", "final_loss", "val_loss", "model")
_OVERFLOW_COLUMNS = ("overflow_block", "overflow_product")


def check_trainable(experiment: Experiment) -> None:
    check_runs(plan.settings for plan in experiment.trial_plans)
    for ghost in experiment.ghosts:  # they train afterwards, one at a time
        check_runs([ghost.plan.settings])


def start_race(experiment: Experiment, diagnostics: bool, pool: Pool) -> Race:
    return Race(experiment.trial_plans, Watch(diagnostics, validation=True), pool)


def record_race(race: Race, progress: bool, until: int = MAX_STEPS) -> list[History]:
    """Train it, and give a history for each trial."""
    histories = [History(trial.plan) for trial in race.trials]
    total = sum(trial.plan.settings.steps for trial in race.trials)
    with ProgressBar("steps", total, progress) as bar:
        for trial, record in bar.over(race.by_trial(until)):
            histories[trial].add(record)
    return histories


def train_ghosts(experiment: Experiment, progress: bool) -> dict[Ghost, History]:
    histories = {}
    for ghost in experiment.ghosts:
        with ProgressBar("ghost's steps", ghost.stop, progress) as bar:
            histories[ghost] = History(ghost.plan, bar.over(ghost_records(ghost)))
    return histories


def sample_of(reader: Reader | None) -> str:
    return "".join(reader.write(SAMPLE_LENGTH)) if reader else ""


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(TrainedModels):
    """What `run` gives. Its tables are lists of dicts, which pandas and polars take as they are."""

    ghosts: dict[Ghost, History]
    has_diagnostics: bool
    _summaries: list[Row]  # one for each trial
    _alphabets: dict[str, Sequence[str]]  # by run

    def rows(self) -> list[Row]:
        """A row for each run, seed and step, as in steps.csv."""
        return step_rows(self.histories)

    def summary(self) -> list[Row]:
        """A row for each run and seed, as in summary.json."""
        return [dict(row) for row in self._summaries]

    def diagnostics(self) -> list[Row]:
        """A row for each run, seed, measured step and block, as in diagnostics.csv."""
        if not self.has_diagnostics:
            raise InputError("no diagnostics were measured; use run(experiment, diagnostics=True)")
        return diagnostic_rows(self.histories)

    def weights(self, run: str, seed: int | None = None) -> NamedWeights:
        """A copy of a run's trained weights by name; of its first seed unless one is given."""
        trial_plans = self.experiment.trial_plans
        trials = {
            plan.settings.seed: trial for trial, plan in enumerate(trial_plans) if plan.name == run
        }
        if not trials:
            raise unknown("run", run, [plan.name for plan in self.experiment.plans])
        if seed is not None and seed not in trials:
            seeds = ", ".join(map(str, trials))
            raise InputError(f"{shown(run)} has no seed {shown(seed)}; it has {seeds}")
        weights = self._weights[min(trials.values()) if seed is None else trials[seed]]
        if not weights:
            raise InputError(f"the {textbook.LABEL} has no weights")
        return {name: value.copy() for name, value in weights.items()}

    @property
    def alphabet(self) -> Sequence[str]:
        """A token's id is its index here. Runs on different texts need `alphabet_of`."""
        real = [plan.name for plan in self.experiment.plans if not plan.settings.scripted]
        first, *others = map(self.alphabet_of, real or [self.experiment.plans[0].name])
        if any(other != first for other in others):
            raise InputError("these runs have different alphabets; use alphabet_of(run)")
        return first

    def alphabet_of(self, run: str) -> Sequence[str]:
        if run not in self._alphabets:
            raise unknown("run", run, self._alphabets)
        if not self._alphabets[run]:
            raise InputError(f"the {textbook.LABEL} has no alphabet")
        return list(self._alphabets[run])

    def __repr__(self) -> str:
        count, plans = self.experiment.repeats, self.experiment.plans
        outcomes = ", ".join(
            f"{plan.name!r} {judged(self.histories[run * count :][:count])}"
            for run, plan in enumerate(plans)
        )
        overflows = [
            f"; {history.plan.name!r} overflowed emulated float16 in {site_in_words(site)}"
            for history in self.histories
            if (site := history.overflow())
        ]
        return f"<RunResult of {self._size()}: {outcomes}{''.join(dict.fromkeys(overflows))}>"

    def _repr_html_(self) -> str:
        columns = (*_TABLE_COLUMNS, *_OVERFLOW_COLUMNS)
        rows = [{key: row[key] for key in columns} for row in self.summary()]
        return html_table(self._size(), rows, experiment_note(self.experiment.plans))

    def _size(self) -> str:
        experiment = self.experiment
        seeds = f" × {experiment.repeats} seeds" if experiment.repeats > 1 else ""
        runs, steps = counted(len(experiment.plans), "run"), counted(experiment.steps, "step")
        return f"{runs}{seeds}, {steps}"


def run(
    experiment: Experiment, diagnostics: bool = False, jobs: int = 1, progress: bool = False
) -> RunResult:
    """Train an experiment's runs to the end, as `normlab run` does.

    It starts no process unless `jobs` is above 1, or -1 for all cores. `progress` shows a bar.
    """
    check_is_experiment(experiment)
    check_trainable(experiment)
    jobs, pinned = parse_jobs(jobs), experiment.pinned()
    warn(remarks(experiment))
    # They are kept, since a text file may have changed by the time that someone asks.
    alphabets = {
        plan.name: () if plan.settings.scripted else load_corpus(plan.settings).alphabet
        for plan in pinned.plans
    }
    with Pool(jobs) as pool, start_race(pinned, diagnostics, pool) as race:
        histories, trials = record_race(race, progress), range(len(race.trials))
        summaries = [
            run_summary(histories[trial], sample_of(finish(race.reader(trial)))) for trial in trials
        ]
        weights = [trained_weights(race, trial) for trial in trials]
    ghosts = train_ghosts(pinned, progress)
    return RunResult(pinned, histories, weights, ghosts, diagnostics, summaries, alphabets)


def _train_until(experiment: Experiment, step: int | None, jobs: int) -> TrainedModels:
    steps = experiment.steps
    until = steps if step is None else Number(0, steps, whole=True).parse("step", step)
    with racing(pinned := experiment.pinned(), parse_jobs(jobs)) as race:
        histories = record_race(race, progress=False, until=until)
        weights = [trained_weights(race, trial) for trial in range(len(histories))]
    return TrainedModels(pinned, histories, weights)


def predict(
    experiment: Experiment, prompt: str, step: int | None = None, jobs: int = 1
) -> list[Prediction]:
    """Train for `step` steps, or to the end, and give what `RunResult.predict` gives."""
    check_prompt(experiment, prompt)  # before the training, which may be long
    return _train_until(experiment, step, jobs).predict(prompt)


def drop_costs(experiment: Experiment, step: int | None = None, jobs: int = 1) -> list[DropCost]:
    """Train for `step` steps, or to the end, and give what `RunResult.drop_costs` gives."""
    return _train_until(experiment, step, jobs).drop_costs()
