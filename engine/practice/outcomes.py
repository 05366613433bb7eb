"""What a changed run really did, from its measurements alone."""

import numpy as np

from normlab.engine.practice.tasks import Task
from normlab.engine.training.history import History
from normlab.engine.training.verdicts import MEAN_STEPS

# All are differences between losses.
MEMORISED = 1.0  # validation above training
SPIKE = 0.6  # one step above the running mean before it
FAR_BEHIND = 0.3  # above the healthy run, at the end


def outcome_of(task: Task, *histories: History) -> str:
    """A key of OUTCOMES. The histories, in any order, include the healthy and the faulty run's."""
    by_run = {(each.plan.settings, each.plan.incidents): each for each in histories}
    healthy, faulty = (
        by_run[plan.settings, plan.incidents] for plan in (task.healthy, task.faulty)
    )
    return outcome_beside(healthy, faulty)


def outcome_beside(healthy: History, changed: History) -> str:
    if changed.verdict().failed:
        return "fails"
    if validation_gap(changed) > MEMORISED:
        return "memorises"
    if highest_jump(changed) > SPIKE:
        return "spike"
    return "slow" if changed.mean_loss[-1] - healthy.mean_loss[-1] > FAR_BEHIND else "same"


def validation_gap(history: History) -> float:
    return history.validations[-1].loss - float(history.mean_loss[-1])


def highest_jump(history: History) -> float:
    return float(np.max(history.loss[MEAN_STEPS:] - history.mean_loss[MEAN_STEPS - 1 : -1]))
