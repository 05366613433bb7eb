"""The faults that a student meets, and the treatments that may be tried on any of them.

After changing a recipe, raise SET_VERSION and run the rehearsal tests of this room.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import View
from normlab.engine.practice.cases import Recipe, with_values

_RATE_FACTOR = 100
_WARM_UP = 120  # steps


class Treatment(NamedTuple):
    label: str
    apply: Callable[[RunPlan], RunPlan]  # One that does not apply changes nothing.


def _setting(**values: object) -> Callable[[RunPlan], RunPlan]:
    return lambda plan: with_values(plan, values)


def _scaling_rate(factor: float) -> Callable[[RunPlan], RunPlan]:
    return lambda plan: with_values(plan, {"lr": float(f"{plan.settings.lr * factor:.3g}")})


def _sparing(kind: str) -> Callable[[RunPlan], RunPlan]:
    return lambda plan: replace(
        plan, incidents=tuple(each for each in plan.incidents if each.kind != kind)
    )


def _add_warm_up(plan: RunPlan) -> RunPlan:
    return with_values(plan, {"warmup": plan.settings.warmup or _WARM_UP})


def _keep_few_blocks(plan: RunPlan) -> RunPlan:
    return with_values(plan, {"depth": min(plan.settings.depth, 3)})


TREATMENTS = {
    "lower-rate": Treatment(f"Divide the rate by {_RATE_FACTOR}", _scaling_rate(1 / _RATE_FACTOR)),
    "higher-rate": Treatment(f"Multiply the rate by {_RATE_FACTOR}", _scaling_rate(_RATE_FACTOR)),
    "warm-up": Treatment("Add a warm-up", _add_warm_up),
    "fewer-blocks": Treatment("Use at most three blocks", _keep_few_blocks),
    "skip-path": Treatment("Add skip paths", _setting(equation=None)),
    "clean-batches": Treatment("Leave out junk batches", _sparing("junk")),
    "keep-optimizer": Treatment("Keep the optimiser's state", _sparing("lost-optimizer")),
    "master-weights": Treatment("Keep the weights in 32 bits", _setting(master_weights=None)),
    "all-text": Treatment("Train on all the text", _setting(text_limit=None)),
}


@dataclass(frozen=True)
class Fault:
    name: str
    label: str  # the cause, as a student picks it
    harm: str  # how it hurts a run
    giveaway: str  # the measurement that tells it from the others
    view: View  # which shows that measurement
    cure: str  # a key of TREATMENTS
    recipe: Recipe  # Its outcome is what it means for this fault to strike.


# Healthy runs that several recipes share.
_PRE_NORM = {"lr": (0.003, 0.004, 0.005), "warmup": (30, 40)}
_POST_NORM = {"placement": "post", "depth": 4, "lr": (0.015, 0.018, 0.02), "warmup": (110, 120)}
_JUNK = {"kind": "junk", "step": (124, 140, 132, 128, 136, 144), "steps": (10, 12, 8)}
_JUNK_IN_WORDS = "From step {step}, feed it {steps} batches of random characters."

_FAULTS = (
    Fault(
        name="high-rate",
        label="Too high a rate, even after a warm-up",
        harm="A warm-up only puts off a rate that is far too high.",
        giveaway="The loss falls while the rate is still low. As the rate climbs towards 0.1 and "
        "beyond, the loss drifts back up to guessing.",
        view=View("train"),
        cure="lower-rate",
        recipe=Recipe(
            {"placement": "post", "lr": (0.002, 0.0022), "warmup": (220, 230, 240), "steps": 250},
            {"lr": (0.2, 0.22)},
            "Raise the rate to {lr}.",
            "fails",
        ),
    ),
    Fault(
        name="low-rate",
        label="Too low a rate, and nothing else",
        harm="Each step is too small to get anywhere in time.",
        giveaway="The loss creeps down, and the rate is tiny: 2e-5 (0.00002) or less. Unlike with "
        "16-bit weights, nearly every weight moves at each step.",
        view=View("train"),
        cure="higher-rate",
        recipe=Recipe(
            {"lr": (0.001, 0.0015, 0.002), "depth": (3, 2), "steps": 300},
            {"lr": (1e-5, 1.5e-5, 2e-5)},
            "Lower the rate to {lr}.",
            "slow",
        ),
    ),
    Fault(
        name="no-warm-up",
        label="No warm-up",
        harm="Post-norm cannot stand full-sized steps before it has learned anything.",
        giveaway="The rate is at its full height from the first step, and most of the signal is "
        "gone within 20 steps.",
        view=View("inside", curves=("signal",), log=True),
        cure="warm-up",
        recipe=Recipe(_POST_NORM, {"warmup": 0}, "Take the warm-up away.", "fails"),
    ),
    Fault(
        name="too-deep",
        label="Too deep for post-norm",
        harm="Each post-norm block shrinks the signal a little, and many leave almost none.",
        giveaway="There are more than a dozen blocks, and the signal fades away along them, even "
        "with a gentle rate and a warm-up.",
        view=View("inside", metric="signal"),
        cure="fewer-blocks",
        recipe=Recipe(
            {"placement": "post", "lr": (0.004, 0.005, 0.006), "warmup": (60, 80), "steps": 150},
            {"depth": (16, 15, 14)},
            "Use {depth} blocks.",
            "fails",
        ),
    ),
    Fault(
        name="no-skip",
        label="No skip path",
        harm="The input has to pass through every branch, and is soon lost in them.",
        giveaway="The skip-path gain is exactly 0, even at the last block. No other fault takes "
        "it that far.",
        view=View("inside", metric="skip_gain"),
        cure="skip-path",
        recipe=Recipe(
            _PRE_NORM | {"depth": (5, 5, 6, 6)},
            {"equation": "F(Norm(x))"},
            "Take the skip paths away.",
            "fails",
        ),
    ),
    Fault(
        name="junk",
        label="Junk batches",
        harm="At this rate, a few bad batches are enough to make post-norm lose its input.",
        giveaway="In a single step the loss leaps above even where it began, while the weights' "
        "moves stay small. Only text that makes no sense is that surprising.",
        view=View("train"),
        cure="clean-batches",
        recipe=Recipe(_POST_NORM, _JUNK, _JUNK_IN_WORDS, "fails"),
    ),
    Fault(
        name="restart",
        label="A restart that lost the optimiser's state",
        harm="A fresh optimiser moves every weight by the full rate, with no warm-up this time.",
        giveaway="In mid-run the weights' moves jump back to nearly the full rate, as at step 0. "
        "The loss spikes just afterwards, and then recovers.",
        view=View("inside", curves=("update_size",)),
        cure="keep-optimizer",
        recipe=Recipe(
            {
                "placement": "post",
                "depth": 2,
                "width": 64,
                "lr": 0.02,
                "warmup": (100, 110),
                "steps": 250,
            },
            {"kind": "lost-optimizer", "step": (152, 168, 160, 176, 144, 160)},
            "At step {step}, restart from the saved weights, without the optimiser's state.",
            "spike",
        ),
    ),
    Fault(
        name="16-bit",
        label="16-bit weights, which round small moves away",
        harm="In 16 bits, a weight plus a small move is the same weight again.",
        giveaway="The loss creeps down as with too low a rate, but from the start most weights do "
        "not move at all. A higher rate helps too, since larger moves survive the rounding.",
        view=View("inside", curves=("unmoved",)),
        cure="master-weights",
        recipe=Recipe(
            {
                "lr": (1.5e-4, 1.4e-4, 1.6e-4),
                "depth": (3, 2),
                "steps": 300,
                "precision": "bfloat16",
            },
            {"master_weights": False},
            "Keep the weights in 16 bits too, with no 32-bit copy.",
            "slow",
            also_fair=("fails",),  # It levels off close to guessing.
        ),
    ),
    Fault(
        name="little-text",
        label="Too little text",
        harm="The model learns so short a text by heart, which is no use on any other.",
        giveaway="The training loss falls unusually low, while the validation loss climbs.",
        view=View("train", validation=True),
        cure="all-text",
        recipe=Recipe(
            _PRE_NORM,
            {"text_limit": (150, 200, 120, 180)},
            "Train on only {text_limit} characters of the text.",
            "memorises",
        ),
    ),
)
FAULTS = {fault.name: fault for fault in _FAULTS}


class NearMiss(NamedTuple):
    """A change like a fault's, which this run survives. It is only ever predicted."""

    fault: Fault
    explanation: str
    recipe: Recipe


NEAR_MISSES = (
    NearMiss(
        FAULTS["high-rate"],
        "Pre-norm learns well over a wide range of rates, and this one is still inside it.",
        Recipe(_PRE_NORM, {"lr": (0.009, 0.012, 0.015)}, "Raise the rate to {lr}.", "same"),
    ),
    NearMiss(
        FAULTS["no-warm-up"],
        "Pre-norm needs no warm-up at this rate, because no norm stands on its skip path.",
        Recipe(_PRE_NORM, {"warmup": 0}, "Take the warm-up away.", "same"),
    ),
    NearMiss(
        FAULTS["too-deep"],
        "Pre-norm's skip path carries the input past every block, so more blocks do no harm.",
        Recipe(_PRE_NORM, {"depth": (8, 9)}, "Use {depth} blocks.", "same"),
    ),
    NearMiss(
        FAULTS["junk"],
        "No model can predict junk, so the loss leaps. But pre-norm keeps its input, and goes on.",
        Recipe(_PRE_NORM, _JUNK | {"steps": (5, 4)}, _JUNK_IN_WORDS, "spike"),
    ),
    NearMiss(
        FAULTS["16-bit"],
        "The sums are a little rougher, but small moves still add up in the 32-bit weights.",
        Recipe(
            _PRE_NORM,
            {"precision": "bfloat16"},
            "Compute in 16 bits, but keep a 32-bit copy of the weights.",
            "same",
        ),
    ),
)
