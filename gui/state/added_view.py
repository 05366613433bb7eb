"""The scene on show, as a lesson of one beat."""

from dataclasses import replace

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import VIEWS, View, Work
from normlab.engine.formats.schema import TITLE
from normlab.engine.wording.names import plain_name
from normlab.gui.plot_data import PlotData


def view_for_a_beat(data: PlotData) -> View:
    """Return the view on show, which stops at its step if that is part-way through the runs."""
    step = data.step if data.view.cursor is None else data.view.cursor + 1
    partway = data.view.work is Work.RACE and 0 < step < data.race.experiment.steps
    return replace(data.view, step=step if partway else None, cursor=None)


def view_as_lesson(data: PlotData) -> Experiment:
    """A lesson's own words are left behind, since they may not be true of this scene."""
    view = view_for_a_beat(data)
    # The race's experiment also has the ghosts that the last edit left.
    experiment = data.race.experiment if view.work is Work.RACE else data.experiment
    names = [plain_name(plan) for plan in experiment.plans if plan.name not in view.hide]
    title = f"{VIEWS[view.show].label}: {', '.join(names)}"[: TITLE.longest]
    sliders = experiment.lesson.sliders if experiment.lesson else ()
    lesson = Lesson(beats=(Beat(view=view),), sliders=sliders)
    return replace(experiment, title=title, view=replace(view, step=None), lesson=lesson)
