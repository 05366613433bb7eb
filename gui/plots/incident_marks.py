"""Where on a time axis the incidents stand, and what each is called there."""

from collections import defaultdict
from typing import NamedTuple

from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.time_scale import TimeScale
from normlab.engine.wording.incidents import incident_name
from normlab.gui.plot_data import PlotData, tags

_MOST_NAMED = 2  # More runs are counted.


class IncidentMark(NamedTuple):
    start: float  # places on the time axis
    stop: float
    step: int
    text: str
    sole_run: int | None  # if it struck just one of several runs on show


def incident_marks(data: PlotData, time: TimeScale) -> list[IncidentMark]:
    """List, in order, the incidents that strike a run on show or struck a ghost."""
    if not data.tells_incidents:
        return []
    race, hidden = data.race, data.hidden(data.race.experiment)
    names = {run: tag for run, tag in enumerate(tags(race.experiment)) if run not in hidden}
    struck: dict[tuple[Incident, float], list[int]] = defaultdict(list)
    for run in names:
        plan = race.experiment.plans[run]
        for incident in plan.incidents:
            if race.goes_on(run, incident.step):
                struck[incident, time.stretch(plan)].append(run)
    for ghost in race.ghosts:
        for incident in () if ghost.plan.name in data.view.hide else ghost.plan.incidents:
            if ghost.start <= incident.step < ghost.stop:
                struck.setdefault((incident, time.stretch(ghost.plan)), [])
    marks = []
    for (incident, stretch), runs in sorted(struck.items()):
        text, spared = incident_name(incident), len(runs) < len(names)
        if not runs:
            text = f"earlier: {text}"
        elif spared:
            listed = ", ".join(names[run] for run in runs)
            text += f" ({listed if len(runs) <= _MOST_NAMED else f'{len(runs)} runs'})"
        sole_run = runs[0] if spared and len(runs) == 1 else None
        start, stop = incident.step * stretch, incident.stop * stretch
        marks.append(IncidentMark(start, stop, incident.step, text, sole_run))
    return marks
