"""Incidents in plain words, and whether a run's trouble followed one."""

from collections.abc import Sequence

from normlab.engine.experiments.incident import JUNK, LOST_OPTIMIZER, REPEATED, Incident
from normlab.engine.experiments.plan import RunPlan

AFTERMATH_STEPS = 60  # Trouble that begins later than this after an incident is not put down to it.


def incident_name(incident: Incident) -> str:
    """Such as "5 junk batches". It reads well after the word "after"."""
    batches = "batch" if incident.steps == 1 else "batches"
    return {
        JUNK: f"{incident.steps:,} junk {batches}",
        REPEATED: f"{incident.steps:,} {batches} of repeats",
        LOST_OPTIMIZER: "an optimiser restart",
    }[incident.kind]


def describe_incidents(incidents: Sequence[Incident]) -> str:
    """Such as "5 junk batches at step 300"."""
    if len(incidents) > 2:
        return f"{len(incidents)} incidents"
    return " and ".join(f"{incident_name(each)} at step {each.step:,}" for each in incidents)


def incident_before(plan: RunPlan, step: int) -> Incident | None:
    """Return the latest incident that is under way at this step, or was shortly before."""
    recent = (each for each in plan.incidents if each.step <= step < each.stop + AFTERMATH_STEPS)
    return max(recent, default=None)
