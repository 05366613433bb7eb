"""What someone should know before trusting an experiment, though it can be trained as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, dropwhile

from normlab.engine.base.errors import shown
from normlab.engine.base.values import counted, format_value
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import Change, RunPlan
from normlab.engine.settings.table import Settings, display_value, layered
from normlab.engine.studies.trained import trained_points
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.wording.equations import LATER_TOKENS
from normlab.engine.wording.names import plain_name
from normlab.engine.wording.sixteen_bits import emulation_note

_MOST_FACTORS = 3


def remarks(experiment: Experiment, grid: Grid | None = None) -> list[str]:
    """List the remarks on an experiment, or on its sweep of `grid`. Its texts must load."""
    found = [
        *experiment.remarks,
        *_without_effect(experiment, grid),
        *_idle_incidents(experiment, grid),
        *filter(None, [alike_note(experiment, grid)]),
        *_unreached(experiment, grid),
        *_factors_for_rates(experiment, grid),
    ]
    for settings in experiment.all_settings:
        found += _about_decoding(settings)
    return list(dict.fromkeys(found))


def _about_decoding(settings: Settings) -> Iterator[str]:
    if settings.lacks("encoding"):
        return
    corpus = load_corpus(settings)
    name = display_value("text", settings.text)
    if corpus.encoding and not settings.encoding:
        reason = corpus.outside_utf8 and f", since {corpus.outside_utf8} is not UTF-8"
        yield f"{name} was read as {corpus.encoding}{reason}. If that is wrong, set `encoding`."
    if count := corpus.damaged_bytes:
        damage = (
            "1 damaged byte, which was" if count == 1 else f"{count:,} damaged bytes, which were"
        )
        yield (
            f"{name} has {damage} replaced by \ufffd. "
            f"If it is not {settings.encoding} text, change `encoding`."
        )


def _factors(plan: RunPlan) -> str:
    """Describe a run's gradient factors, such as "factor 1, then 0.4 from step 10", if any."""
    settings = plan.settings
    if settings.lacks("gradient_factor"):
        return ""
    parts = [f"{settings.gradient_factor:g}"] if settings.gradient_factor else []
    parts += [
        f"{value:g} from step {step:,}" if value else f"off from step {step:,}"
        for step, key, value in plan.changes
        if key == "gradient_factor" and step < settings.steps
    ]
    parts = list(dropwhile(lambda part: part.startswith("off"), parts))
    if len(parts) > _MOST_FACTORS:
        return "changing factors"
    return f"factor {', then '.join(parts)}" if parts else ""


def run_experiment_note(plan: RunPlan) -> str:
    """Label a run under `gradient_factor`, where its name is already given."""
    factors = _factors(plan)
    return f"Experiment: gradient rescaled ({factors})." if factors else ""


def experiment_note(plans: Sequence[RunPlan], grid: Grid | None = None) -> str:
    """Label a figure of these runs, or of this sweep of them, if it is not ordinary training."""
    return f"{_factor_note(plans, grid)} {emulation_note(plans, grid)}".strip()


def _factor_note(plans: Sequence[RunPlan], grid: Grid | None) -> str:
    if grid and "gradient_factor" in {*grid.axes, *grid.fixed}:
        return "Experiment: the gradient is rescaled on its way back."
    names: dict[str, list[str]] = {}
    for plan in plans:
        if factors := _factors(replace(plan, changes=()) if grid else plan):
            names.setdefault(factors, []).append(plan.name)
    if not names:
        return ""
    if len(names) > 1 and all(map(_factors, plans)):
        return f"Experiment: the gradient is rescaled on its way back ({'; '.join(names)})."
    each = "; ".join(f"{' and '.join(runs)}: {factors}" for factors, runs in names.items())
    return f"Experiment: the gradient is rescaled on its way back ({each})."


def later_tokens_note(experiment: Experiment, grid: Grid | None = None) -> str:
    """Label the results of a study with BatchNorm or Center, where no run has a label."""
    points = trained_points(experiment, grid) if grid else [experiment]
    plans = (plan for point in points for plan in point.plans)
    found = dict.fromkeys(p.settings.equation_text for p in plans if p.settings.sees_later_tokens)
    return " ".join(f"{equation} {LATER_TOKENS} in training." for equation in found)


def _without_effect(experiment: Experiment, grid: Grid | None) -> Iterator[str]:
    pairs = list(zip(experiment.runs, experiment.plans, strict=True))
    swept = {*experiment.grid.axes, *experiment.grid.fixed} if experiment.grid else set()

    def idle(key: str, plans: Sequence[RunPlan], where: str = "") -> Iterator[str]:
        needs = [plan.settings.lacks(key) for plan in plans]
        need = needs[0] if all(needs) else None
        if need and key != "text_sha256" and not swept & {need.key, "architecture"}:
            values = " or ".join(map(format_value, need.values))
            yield f"{key}{where} has no effect: it needs {need.key} = {values}."

    for key in experiment.shared:
        takers = [
            plan
            for run, plan in pairs
            if key in layered({key: 0}, run.overrides) and key not in run.overrides
        ]
        if takers:
            yield from idle(key, takers)
        elif key != "text_sha256":
            yield f"{key} at the top has no effect: every run has its own."
    for run, plan in pairs:
        for key in run.overrides:
            yield from idle(key, [plan], f" in {shown(plan.name)}")
    changed: dict[Change, list[RunPlan]] = {}
    for plan in experiment.plans:
        for change in plan.changes:
            changed.setdefault(change, []).append(plan)
    for change, plans in changed.items():
        yield from idle(change.key, plans, " in a change")
        if grid:
            yield "Mid-run changes do not apply to a sweep's cells."
        elif all(change.step >= plan.settings.steps for plan in plans):
            yield f"The change at step {change.step:,} has no effect: the run ends before it."
    for key in grid.axes if grid else ():
        yield from idle(key, experiment.plans, " in the sweep")


def _idle_incidents(experiment: Experiment, grid: Grid | None) -> Iterator[str]:
    if not any(run.incidents for run in experiment.runs):
        return
    struck: dict[Incident, list[Settings]] = {}
    for point in trained_points(experiment, grid) if grid else [experiment]:
        for plan in point.plans:
            for incident in plan.incidents:
                struck.setdefault(incident, []).append(plan.settings)
    for incident, runs in sorted(struck.items()):
        real = [settings for settings in runs if not settings.scripted]
        idle = f"The incident at step {incident.step:,} has no effect"
        if len(real) < len(runs):
            yield f"Incidents have no effect on the {textbook.LABEL}: it trains nothing."
        if real and incident.step >= (steps := max(settings.steps for settings in real)):
            who = "the sweep's cells end" if grid else "the run ends"
            yield f"{idle}: {who} before it, after {counted(steps, 'step')}."


def _factors_for_rates(experiment: Experiment, grid: Grid | None) -> Iterator[str]:
    lead = "With the noam schedule, lr is a factor on 1/√(width × warm-up)"
    swept = grid.axes.get("schedule", [grid.fixed.get("schedule")]) if grid else []
    for settings in (plan.settings for plan in experiment.plans):
        if "noam" in swept or (grid and settings.schedule == "noam" and not any(swept)):
            yield f"{lead}, and not the rate itself."
        elif settings.schedule == "noam" and not grid:
            yield f"{lead}, so the rate peaks at {settings.full_rate:.2g}."


def _essence(plan: RunPlan) -> object:
    s = plan.settings
    return (
        s.model,
        s.pretrained,
        [wiring.with_norm_as(s.norm) for wiring in s.wirings],
        [getattr(s, key) for key in s.keys_in_effect()],
        plan.changes,
        plan.incidents,
    )


def _are_alike(experiment: Experiment, first: int, second: int) -> bool:
    return _essence(experiment.plans[first]) == _essence(experiment.plans[second])


def alike_note(experiment: Experiment, grid: Grid | None = None) -> str:
    """Name the first two runs that train alike, on their own or in a sweep of `grid`."""
    return alike_at(experiment, trained_points(experiment, grid) if grid else [experiment])


def alike_at(experiment: Experiment, points: Sequence[Experiment]) -> str:
    """Name the first two runs that train alike at all of these points of a grid."""
    for pair in combinations(range(len(experiment.plans)), 2):
        if all(_are_alike(point, *pair) for point in points):
            first, second = (shown(plain_name(points[0].plans[run])) for run in pair)
            if _are_alike(experiment, *pair):
                return f"The runs {first} and {second} are identical: they have the same settings."
            return f"The runs {first} and {second} are now alike: the sweep replaces what differed."
    return ""


def _unreached(experiment: Experiment, grid: Grid | None) -> Iterator[str]:
    grid = grid or Grid()
    for settings in (plan.settings for plan in experiment.plans):
        warmup = max(grid.axes.get("warmup", [settings.warmup]))
        steps = min(grid.axes.get("steps", [grid.fixed.get("steps", settings.steps)]))
        if warmup > steps:
            yield (
                f"The warm-up of {warmup:,} steps outlasts the run of {steps:,}, "
                f"so the rate gets to only {100 * steps / warmup:.3g}% of lr."
            )
