"""The ways of looking at an experiment, and the measurements that they can show."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Work(StrEnum):
    """What must be computed before a view has anything to show."""

    NONE = "none"
    RACE = "race"
    PROBE = "probe"
    SWEEP = "sweep"


class ViewKind(NamedTuple):
    heading: str
    label: str
    key: str  # on the keyboard
    work: Work
    help: str


VIEWS = {
    "train": ViewKind("Train", "Loss", "1", Work.RACE, "How well each run has learned."),
    "tokens": ViewKind("Train", "Tokens", "2", Work.RACE, "What each run predicts and writes."),
    "lab": ViewKind("Train", "Loss and signal", "", Work.RACE, "The Lab's picture."),
    "blocks": ViewKind("Blocks", "Blocks", "3", Work.NONE, "Where the norms stand."),
    "signal": ViewKind("Inside", "Signal", "4", Work.RACE, "How much of the input is left."),
    "sublayer": ViewKind(
        "Inside", "Up close", "5", Work.RACE, "What a block does to three tokens."
    ),
    "flow": ViewKind("Inside", "Flow", "6", Work.RACE, "The gradient on its way back."),
    "inside": ViewKind("Inside", "Measurements", "7", Work.RACE, "Numbers by block or step."),
    "drop": ViewKind("Inside", "Drop cost", "", Work.RACE, "How much each block is missed."),
    "sweep": ViewKind("Sweep", "Sweep", "8", Work.SWEEP, "The outcome over one setting."),
    "map": ViewKind("Sweep", "Map", "9", Work.SWEEP, "The outcome over two settings."),
    "depth": ViewKind("Sweep", "Depth", "0", Work.PROBE, "Untrained models of each depth."),
    "textbook": ViewKind(
        "Sweep", "Textbook", "", Work.NONE, "A scripted model, which trains nothing."
    ),
}


def file_stem(figure: str) -> str:
    """What a figure's file is called."""
    return {"train": "loss", "depth": "probe"}.get(figure, figure)


class Metric(NamedTuple):
    label: str
    hint: str  # what to look for
    top: Callable[[int], float] | None = None  # from the context; None for a logarithmic scale


METRICS = {
    "grad_norm": Metric(
        "Gradient norm", "Look for early blocks fading out: with no gradient they cannot learn."
    ),
    "residual_rms": Metric(
        "Residual length", "Look for growth with depth: a long stream drowns what a block adds."
    ),
    "similarity": Metric(
        "Token similarity",
        "Look for staying at 1: the tokens are then alike, and the input is lost.",
        lambda context: 1,
    ),
    "attention_logit": Metric(
        "Attention logit", "Look for runaway growth: huge logits saturate the softmax."
    ),
    "attention_entropy": Metric(
        "Attention entropy",
        "Look at both ends: 0 attends to one token, and the top to all alike, as after a collapse.",
        lambda context: max(math.lgamma(context + 1) / context, 0.1),
    ),
    "stream_grad": Metric(
        "Arriving gradient", "The share of the output's gradient that reaches each block."
    ),
    "skip_gain": Metric(
        "Skip-path gain", "What the skip paths alone carry back. With no norm on them it is 1."
    ),
    "branch_ratio": Metric(
        "Branch over skip", "What a branch adds beside its skip path. Small keeps that path open."
    ),
    "update_size": Metric(
        "Update size", "How far a block moves, in rates. Adam keeps it near 0.1 to 1 if it can."
    ),
    "signal": Metric(
        "Signal", "What still tells the tokens apart. Near 0, the model has lost its input."
    ),
    "push": Metric(
        "Shared push",
        "What a branch adds to every token alike. A normed token has length 1.",
    ),
    "unmoved": Metric(
        "Unmoved weights",
        "The share that a step leaves as they were. Look for moves that 16 bits round away.",
        lambda context: 1,
    ),
}
CURVES = {  # what can be drawn against the step
    **METRICS,
    "update_size": METRICS["update_size"]._replace(label="How far a weight moves, in rates"),
    "move": Metric("How far a weight moves", "In one step: the update size times the rate."),
}
PROBED = {  # the depth view's measurements
    "last_grad": "Last gradient",
    "residual_rms": "Residual length",
    "logit_change": "Logit change",
    "similarity": "Token similarity",
}
PROBED_HELP = {
    "last_grad": "The length of the gradient on the last block's last matrix.",
    "residual_rms": "How long a token's vector is after the last block.",
    "logit_change": "How far one update moves the model's output.",
    "similarity": "How alike the tokens are after the last block; 1 is all the same.",
}
MEASURED_VIEWS = ("lab", "signal", "sublayer", "inside", "flow")  # They draw diagnostics.
FORMATS = ("png", "pdf", "svg", "gif")  # of an exported figure
PANELS = ("next", "attention", "writing", "text")  # of the Tokens view
# Of the close-up, but for "arrows", which is the Signal view's.
PIECES = ("tokens", "length", "push", "all", "stack", "moves", "arrows")


@dataclass(frozen=True)
class View:
    show: str = "train"
    metric: str = "grad_norm"
    log: bool = False
    plot: str = "score"  # the sweep's vertical axis
    textbook: bool = False  # its overlay
    step: int | None = None  # show only this many steps, and train up to there on opening
    cursor: int | None = None
    steps: tuple[int, ...] = ()  # the ends of the time axis, when zoomed
    losses: tuple[float, ...] = ()  # the same for the loss axis
    highlight: tuple[str, ...] = ()  # runs, by name
    hide: tuple[str, ...] = ()
    seeds: bool = False  # each repeat's own curve
    validation: bool = False  # Loss: the validation loss, over a pale training loss
    by_tokens: bool = False  # Loss: the time axis counts tokens seen
    over_time: bool = False  # Inside: a heat map in place of the profile
    probed: str = "last_grad"
    x: str = ""  # a sweep's axes; empty chooses
    y: str = ""
    prompt: str = ""
    panel: str = "next"
    block: int = 1
    head: int = 1
    plain: bool = False  # only the numbers that a headline needs
    parts: bool = False  # Blocks: a table of the runs' parts in place of their diagrams
    piece: str = "all"  # Up close and Signal: how much of the picture has been built
    second_prompt: str = ""  # Tokens: its predictions stand beside the first prompt's
    curves: tuple[str, ...] = ()  # Inside: these against the step, in place of the profile
    formula: str = ""  # a line of mathematics above the picture, in a lesson's markup

    @property
    def work(self) -> Work:
        return VIEWS[self.show].work

    @property
    def draws_answers(self) -> bool:
        """Whether its picture is of what the models answer when they are asked."""
        arrows = self.show == "signal" and self.piece == "arrows"
        return arrows or self.show in ("tokens", "sublayer", "drop")


@dataclass(frozen=True)
class Export:
    """How a figure was exported. Its PNG carries this."""

    figure: str = ""
    width: int = 1920
    height: int = 1080
    type: int = 0  # the size of its text, in pixels; 0 is a slide's
    title: str | None = None
    caption: bool = True
    hints: bool = False
    cursor: bool = False
