"""Mishaps that strike a run in training: bad batches, or the loss of the optimiser's state."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Choice, Number, counted
from normlab.engine.settings.table import MAX_STEPS

JUNK, REPEATED, LOST_OPTIMIZER = KINDS = ("junk", "repeated", "lost-optimizer")
KIND = Choice(KINDS, {"lostoptimiser": LOST_OPTIMIZER})
STEPS = Number(1, MAX_STEPS, whole=True)
USUAL_STEPS = 5
MAX_INCIDENTS = 50  # in one run


class Incident(NamedTuple):
    """Bad batches last for `steps` steps. The optimiser's state is lost once, whatever it says."""

    step: int
    kind: str
    steps: int = USUAL_STEPS

    @property
    def spoils_batches(self) -> bool:
        return self.kind != LOST_OPTIMIZER

    @property
    def stop(self) -> int:
        """The first step after it."""
        return self.step + (self.steps if self.spoils_batches else 1)

    def as_entry(self) -> dict[str, int | str]:
        """As an `[[incident]]` table has it."""
        entry: dict[str, int | str] = {"step": self.step, "kind": self.kind}
        return entry | {"steps": self.steps} if self.spoils_batches else entry


def check_incidents(incidents: Sequence[Incident]) -> None:
    """Refuse what one run cannot have. A restart may fall among bad batches."""
    if len(incidents) > MAX_INCIDENTS:
        raise InputError(f"a run has at most {MAX_INCIDENTS} incidents, not {len(incidents):,}")
    for first, second in pairwise(sorted(each for each in incidents if each.spoils_batches)):
        if second.step < first.stop:
            raise InputError(
                f"two incidents overlap: {first.kind} from step {first.step:,} lasts "
                f"{counted(first.steps, 'step')}, and {second.kind} starts at step {second.step:,}"
            )
