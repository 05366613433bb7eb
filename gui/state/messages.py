"""What the window and the training thread say to each other. All of it is immutable.

A generation is one unbroken stretch of training. Every restart and rewind begins a new one, and
steps and answers from an older generation are dropped.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from normlab.engine.claims.beat_checks import Findings, Results
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.plan import Ghost
from normlab.engine.training.questions import Answer, Question
from normlab.engine.training.record import StepRecord


class Load(NamedTuple):
    """Begins a generation, in which `step` is the next step. The window has those before it."""

    generation: int
    experiment: Experiment | None  # None frees the last one
    step: int = 0


class Amend(NamedTuple):
    """The same runs go on. They differ, if at all, only in steps that have yet to be ordered."""

    experiment: Experiment


class Play(NamedTuple):
    pace: float  # steps a second; 0 pauses, and infinity is flat out
    until: int | None = None
    rush: int = 0  # up to this step it is flat out at any pace


class SingleStep(NamedTuple):
    pass


class Ask(NamedTuple):
    """From now on, the worker keeps the answers to this question up to date."""

    question: Question | None
    known: Mapping[int, int]  # for each run, the step of the answer that the window has


class AskAhead(NamedTuple):
    """A question that the next slide will ask. It is answered once, if the worker is idle."""

    question: Question


class TrainGhosts(NamedTuple):
    ghosts: tuple[Ghost, ...]


class CheckClaims(NamedTuple):
    key: Hashable
    beat: Beat
    results: Results  # copies


WorkerCommand = Load | Amend | Play | SingleStep | Ask | AskAhead | TrainGhosts | CheckClaims


class Stepped(NamedTuple):
    trial_number: int
    record: StepRecord


class GhostStep(NamedTuple):
    ghost: Ghost
    record: StepRecord


class Answered(NamedTuple):
    question: Question
    run: int
    answer: Answer


class Checked(NamedTuple):
    key: Hashable
    findings: Findings


class CatchingUp(NamedTuple):
    """Whether the models are being trained again to a step that the window has already."""

    under_way: bool


class Failed(NamedTuple):
    message: str


News = Stepped | GhostStep | Answered | Checked | CatchingUp | Failed


class Report(NamedTuple):
    generation: int
    news: tuple[News, ...]
