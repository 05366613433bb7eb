"""What is wrong with a lesson, as far as that can be told without training."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

from normlab.engine.base.errors import InputError, unknown
from normlab.engine.base.values import format_value
from normlab.engine.claims.expressions import MEASURES, holds
from normlab.engine.claims.measures import (
    OF_DIAGNOSTICS,
    OF_MODELS,
    WORK_BEHIND,
    check_block,
    check_steps,
    check_stretch,
    one_token,
    sweep_point,
)
from normlab.engine.claims.writing import call as spelled
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import METRICS, PROBED, Work
from normlab.engine.settings.spelling import parse_settings
from normlab.engine.studies.layout import Layout, as_swept
from normlab.engine.studies.probe import as_probed
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.verdicts import Verdict


class _Unmeasured(int):
    """Stands for a number that only training can give."""


def lesson_faults(experiment: Experiment) -> list[str]:
    """Each bad check, and each name in a beat that is no run's, after its beat's number."""
    lesson = experiment.lesson
    if not lesson:
        return []
    names = [plan.name for plan in experiment.plans]
    faults = []
    for number, beat in enumerate(lesson.beats, start=1):
        found = [check_fault(beat.check, beat, experiment)] if beat.check else []
        for key, runs in (("hide", beat.view.hide), ("highlight", beat.view.highlight)):
            found += [f"{key}: {unknown('run', run, names)}" for run in runs if run not in names]
        faults += [f"beat {number}: {fault}" for fault in found if fault]
    return faults


def check_fault(check: str, beat: Beat, experiment: Experiment) -> str:
    """The cause, then a check that would be sound at this beat. Empty if the check is sound."""
    cause = _cause(check, beat, experiment)
    if not cause:
        return ""
    for example in _examples(check, experiment):
        if not _cause(example, beat, experiment):
            sentence = cause if cause.endswith("?") else f"{cause}."
            return f"{sentence} For example: {example}"
    return cause


def _cause(check: str, beat: Beat, experiment: Experiment) -> str:
    """The first fault of a check, found by working it out with stand-ins for its measurements."""
    try:
        holds(check, partial(_stand_in, beat, experiment))
    except InputError as error:
        return str(error)
    return ""


def _examples(check: str, experiment: Experiment) -> Iterator[str]:
    """Checks on the experiment's own runs, first with the measurements that `check` names."""
    runs = sorted(experiment.plans, key=lambda plan: f'"{plan.name}"' not in check)
    usual = {"metric": "signal", "measure": "last_grad", "block": 1, "start": 0, "stop": 1}
    usual |= {"prompt": "th", "symbol": "e", "first": "the", "second": "and"}
    usual |= {"placement": "post", "lr": 0.01}
    named = [word for word in re.findall(r"\w+", check) if word in MEASURES]
    for name, plan in product(dict.fromkeys([*named, "verdict"]), runs):
        signature, axes = MEASURES[name], {}
        grid = as_probed(experiment).grid
        depth = grid.depth[0] if grid and grid.depth else plan.settings.depth
        given = usual | {"run": plan.name, "depth": depth}
        values = [
            given[key]
            for key, parameter in signature.parameters.items()
            if parameter.default is parameter.empty and key != "axes"
        ]
        if WORK_BEHIND[name] is Work.SWEEP and (grid := as_swept(experiment).grid):
            free = ("seed", "lr") if name == "largest_working_lr" else ("seed",)
            axes = {key: axis[0] for key, axis in grid.axes.items() if key not in free}
        test = '== "learning"' if signature.return_annotation is Verdict else "> 0.01"
        yield f"{spelled(name, *values, **axes)} {test}"


def _stand_in(
    beat: Beat, experiment: Experiment, call: ast.Call, name: str, given: inspect.BoundArguments
) -> Verdict | _Unmeasured:
    values = dict(given.arguments)
    values |= values.pop("axes", {})
    if not any(isinstance(value, _Unmeasured) for value in values.values()):
        _check_call(name, values, beat, experiment)
    return Verdict.LEARNING if MEASURES[name].return_annotation is Verdict else _Unmeasured(1)


def _check_call(name: str, values: dict[str, Any], beat: Beat, experiment: Experiment) -> None:
    work = WORK_BEHIND[name]
    if work is Work.NONE:
        textbook.simulate_lr_sensitivity(values["placement"], [])
        parse_settings({"lr": values["lr"]})
        return
    plans, run = {plan.name: plan for plan in experiment.plans}, values.pop("run")
    if run not in plans:
        raise unknown("run", run, plans)
    if work is Work.SWEEP:
        free = "lr" if name in ("best_lr", "largest_working_lr") else ""
        sweep_point(Layout(as_swept(experiment)), run, values, free)
    elif work is Work.PROBE:
        _check_probed(plans[run], values, experiment)
    elif name in OF_MODELS:
        _check_model(plans[run], values)
    else:
        _check_training(name, plans[run], values, beat)


def _check_training(name: str, plan: RunPlan, values: Mapping[str, Any], beat: Beat) -> None:
    if "metric" in values and values["metric"] not in METRICS:
        raise unknown("metric", values["metric"], METRICS)
    if name in OF_DIAGNOSTICS and plan.settings.scripted:
        raise InputError(f'"{plan.name}" has no diagnostics')
    if name == "peak_loss":
        check_stretch(values["start"], values["stop"])
    trained = plan.settings.steps if beat.stop is None else min(beat.stop, plan.settings.steps)
    for key in ("step", "start", "stop"):
        check_steps(plan.name, trained, [values.get(key)])


def _check_model(plan: RunPlan, values: Mapping[str, Any]) -> None:
    if plan.settings.scripted:
        raise InputError(f'"{plan.name}" has no weights to ask')
    for key in values.keys() & {"block", "from_block"}:
        check_block(values[key], plan.settings.depth)
    prompts = [values[key] for key in ("prompt", "first", "second") if key in values]
    if not prompts:
        return
    try:
        corpus = load_corpus(plan.settings)
    except InputError:
        return  # that is the text's fault, and training names it
    for prompt in prompts:
        corpus.read(prompt)
    if "symbol" in values:
        one_token(corpus, values["symbol"])


def _check_probed(plan: RunPlan, values: Mapping[str, Any], experiment: Experiment) -> None:
    if any(each.settings.scripted for each in experiment.plans):
        raise InputError(f"the {textbook.LABEL} has no weights to probe")
    if values["measure"] not in PROBED:
        raise unknown("measure", values["measure"], PROBED)
    grid = as_probed(experiment).grid
    depths = grid.depth if grid and grid.depth else (plan.settings.depth,)
    if values["depth"] not in depths:
        raise InputError(f"give one of the depth view's depths: {format_value(depths)}")
