"""The faults that a student meets, and the treatments that may be tried on any of them.

After changing a recipe, raise SET_VERSION and run the rehearsal tests of this room.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import View
from normlab.engine.practice.cases import Recipe, with_values

_RATE_FACTOR = 30
_WARM_UP = 150


class Treatment(NamedTuple):
    label: str
    apply: Callable[[RunPlan], RunPlan]  # One that does not apply changes nothing.


def _setting(**values: object) -> Callable[[RunPlan], RunPlan]:
    return lambda plan: with_values(plan, values)


def _scaling_rate(factor: float) -> Callable[[RunPlan], RunPlan]:
    return lambda plan: with_values(plan, {"lr": float(f"{plan.settings.lr * factor:.2g}")})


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
    giveaway: str  # the measurement that tells it from the others
    view: View  # which shows that measurement
    cure: str  # a key of TREATMENTS
    recipe: Recipe


_FAULTS = (
    Fault(
        "high-rate",
        "Too high a rate, even after a warm-up",
        "It learns while the rate is still low. As the rate climbs, so does the loss.",
        View("train"),
        "lower-rate",
        Recipe(
            {"placement": "post", "lr": 0.005, "warmup": 200},
            {"lr": (0.2, 0.15, 0.3)},
            "Raise the rate to {lr}.",
            "fails",
        ),
    ),
    Fault(
        "low-rate",
        "Too low a rate",
        "The loss falls slowly, and the rate is tiny.",
        View("inside", curves=("update_size",)),
        "higher-rate",
        Recipe({"lr": 0.003}, {"lr": 1e-4}, "Lower the rate to {lr}.", "slow"),
    ),
    Fault(
        "no-warm-up",
        "No warm-up",
        "The rate is at its full height from the first step, and the signal is lost at once.",
        View("lab"),
        "warm-up",
        Recipe(
            {"placement": "post", "depth": 4, "lr": 0.02, "warmup": _WARM_UP},
            {"warmup": 0},
            "Take the warm-up away.",
            "fails",
        ),
    ),
    Fault(
        "too-deep",
        "Too deep for post-norm",
        "There are many blocks, and the signal fades from each to the next.",
        View("signal"),
        "fewer-blocks",
        Recipe(
            {"placement": "post", "lr": 0.01, "warmup": 30},
            {"depth": 16},
            "Use {depth} blocks.",
            "fails",
        ),
    ),
    Fault(
        "no-skip",
        "No skip path",
        "The skip-path gain is zero in every block, from the first step.",
        View("inside", metric="skip_gain"),
        "skip-path",
        Recipe(
            {"lr": 0.003, "warmup": 30},
            {"equation": "F(Norm(x))"},
            "Take the skip paths away.",
            "fails",
        ),
    ),
    Fault(
        "junk",
        "Junk batches",
        "The loss leaps in a single step, to above where it began.",
        View("train"),
        "clean-batches",
        Recipe(
            {"placement": "post", "depth": 4, "lr": 0.02, "warmup": 100},
            {"kind": "junk", "step": 130, "steps": 10},
            "From step {step}, feed it {steps} batches of random characters.",
            "fails",
        ),
    ),
    Fault(
        "restart",
        "A restart that lost the optimiser's state",
        "The weights' moves jump to the full rate, and the loss jumps just afterwards.",
        View("inside", curves=("update_size",)),
        "keep-optimizer",
        Recipe(
            {"lr": 0.02, "warmup": 50},
            {"kind": "lost-optimizer", "step": 160},
            "At step {step}, restart from the saved weights, without the optimiser's state.",
            "spike",
        ),
    ),
    Fault(
        "16-bit",
        "16-bit weights",
        "The weights move by a tiny share of the rate, because small moves are rounded away.",
        View("inside", curves=("update_size",)),
        "master-weights",
        Recipe(
            {"lr": 3e-4, "precision": "bfloat16"},
            {"master_weights": False},
            "Keep the weights in 16 bits too, with no 32-bit copy.",
            "slow",
        ),
    ),
    Fault(
        "little-text",
        "Too little text",
        "The training loss falls very low, while the validation loss climbs.",
        View("train", validation=True),
        "all-text",
        Recipe(
            {"lr": 0.005},
            {"text_limit": (200, 300)},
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
        FAULTS["no-warm-up"],
        "Pre-norm needs no warm-up at this rate.",
        Recipe({"lr": 0.005, "warmup": 30}, {"warmup": 0}, "Take the warm-up away.", "same"),
    ),
    NearMiss(
        FAULTS["too-deep"],
        "Pre-norm never divides its skip path, so more blocks do it no harm.",
        Recipe({"lr": 0.005, "warmup": 30}, {"depth": 8}, "Use {depth} blocks.", "same"),
    ),
)
