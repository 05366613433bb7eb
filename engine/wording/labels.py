"""An experiment in words: what sets each run apart, what they share, and a figure's caption."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import Change, Ghost, RunPlan
from normlab.engine.experiments.view import Work
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.placements import UNPUBLISHED
from normlab.engine.settings.table import SETTINGS, Settings, is_path
from normlab.engine.studies.layout import as_swept, grid_of
from normlab.engine.studies.probe import as_probed
from normlab.engine.studies.trained import trained_points
from normlab.engine.training import textbook
from normlab.engine.training.costs import footprint
from normlab.engine.wording import names
from normlab.engine.wording.equations import LATER_TOKENS
from normlab.engine.wording.incidents import describe_incidents

_ALWAYS_STATED = ("lr", "depth", "width", "steps", "seed", "optimizer", "text")


def _differing(
    settings: Settings, others: Iterable[Settings], among: Container[str] = SETTINGS
) -> list[str]:
    others = list(others)
    return [
        key
        for key in settings.keys_in_effect()
        if key in among and any(getattr(other, key) != getattr(settings, key) for other in others)
    ]


def describe_changes(changes: Sequence[Change], plain: bool = False) -> str:
    if len(changes) > 3:
        return f"{len(changes)} changes"
    if plain:
        return ", ".join(
            f"{names.plain_phrase(key, value)} from step {step}" for step, key, value in changes
        )
    return ", ".join(
        f"{key} {names.changed_value(key, value)} from step {step}" for step, key, value in changes
    )


def _striking(plan: RunPlan) -> list[Incident]:
    """List the incidents that have an effect on the run."""
    steps = 0 if plan.settings.scripted else plan.settings.steps
    return [each for each in plan.incidents if each.step < steps]


def _own_incidents(plan: RunPlan, plans: Sequence[RunPlan]) -> list[str]:
    """Name the run's incidents that spare some of these runs."""
    own = [each for each in _striking(plan) if any(each not in _striking(p) for p in plans)]
    return [describe_incidents(own)] if own else []


def _distinctions(
    experiment: Experiment, index: int, ignore: Iterable[str], plain: bool
) -> list[str]:
    """List what this run has that not all the others have, beyond what its name says."""
    plan = experiment.plans[index]
    plans = experiment.plans
    settings, own = plan.settings, experiment.runs[index].overrides
    keys = _differing(settings, (p.settings for p in plans), among=own)
    parts = [textbook.LABEL] if settings.scripted else []
    family = ARCHITECTURES.get(settings.architecture or "", {})
    kinds = []
    name = plan.name.casefold()
    if settings.pretrained:
        family = {"placement": settings.placement}
        if len({p.settings.pretrained for p in plans}) > 1 and experiment.runs[index].name:
            source = names.plain_value("pretrained", settings.pretrained)
            if source.casefold() not in name:
                kinds.append(source)
    elif len({p.settings.architecture for p in plans}) > 1:
        architecture = settings.architecture
        if architecture and architecture not in name:
            kinds.append(architecture)
    if settings.placement == UNPUBLISHED or _matches_at_some_depths_only(experiment, settings):
        if not plan.name.startswith(settings.equation_text):
            kinds.append(names.plain_equation(settings) if plain else settings.equation_text)
    elif settings.placement not in (family.get("placement"), *re.findall(r"\w+", name)):
        kinds.append(settings.placement)
    parts += [names.PLAIN_NAMES.get(kind, kind) if plain else kind for kind in kinds]
    if settings.sees_later_tokens:
        parts.append(LATER_TOKENS)
    if len({bool(p.settings.pretrained) for p in plans}) > 1:
        parts.append(names.origin(settings))
    parts += [_phrase(settings, key, plain) for key in keys if key not in ignore]
    if "changes" not in ignore and plan.changes and any(p.changes != plan.changes for p in plans):
        parts.append(describe_changes(plan.changes, plain))
    if "changes" not in ignore:
        parts += _own_incidents(plan, plans)
    if plain:
        parts = [part for part in parts if not _says(plan.name, part)]
    return parts


def _matches_at_some_depths_only(experiment: Experiment, settings: Settings) -> bool:
    """Then the placement's name would not hold across the grid."""
    depths = experiment.grid.depth if experiment.grid and settings.equation else ()
    try:
        return any(settings.at_depth(depth).placement != settings.placement for depth in depths)
    except InputError:  # The study refuses it, and says why.
        return True


def _says(name: str, phrase: str) -> bool:
    """Whether the name holds the whole phrase. "batch 80" does not hold "batch 8"."""
    return bool(re.search(rf"(?<![\w-]){re.escape(phrase)}(?![\w-]|[.,]\d)", name, re.IGNORECASE))


def _phrase(settings: Settings, key: str, plain: bool) -> str:
    return names.setting_in_words(settings, key) if plain else settings.phrase(key)


def contrast(experiment: Experiment, index: int, shown: Sequence[int]) -> list[str]:
    """List, in plain words, what sets a run apart from the others on show."""
    plan = experiment.plans[index]
    others = [experiment.plans[run] for run in shown]
    settings = plan.settings
    parts = []
    own = {key for run in shown for key in experiment.runs[run].overrides}
    keys = _differing(settings, (p.settings for p in others), among=own)
    if len(keys) > 1:  # Listing all that a run lacks would hide what it has.
        keys = [key for key in keys if key in experiment.runs[index].overrides or key == "lr"]
    if settings.wirings[0].init_scale != 1 and "init" not in experiment.runs[index].overrides:
        keys = [key for key in keys if key != "init"]  # Its placement shrinks the usual ones.
    if settings.scripted:
        parts.append(textbook.LABEL)
    model = settings.pretrained or settings.architecture
    if len({p.settings.architecture for p in others}) > 1 and model in names.YEARS:
        parts.append(str(names.YEARS[model]))
    if any(p.settings.pretrained for p in others):
        parts.append(names.origin(settings))
    block = names.plain_block(settings)
    named = block.casefold() in names.plain_name(plan).casefold()
    if len({names.plain_block(p.settings) for p in others}) > 1 and not named:
        parts.append(block)
    if settings.sees_later_tokens:
        parts.append(LATER_TOKENS)
    parts += [
        names.setting_in_words(settings, key) for key in keys if key not in names.named_keys(plan)
    ]
    if plan.changes and any(p.changes != plan.changes for p in others):
        parts.append(describe_changes(plan.changes, plain=True))
    parts += _own_incidents(plan, others)
    return [] if parts == [plan.name] else parts


def plan_in_words(experiment: Experiment, work: Work, shown: Sequence[int]) -> str:
    """Say what a study will vary, or what the runs of a race have in common."""
    if work is Work.RACE:
        first, *others = (experiment.plans[run] for run in shown)
        differing = _differing(first.settings, (plan.settings for plan in others))
        steady = first.settings.schedule != "ramp"
        keys = ["depth", "lr" if steady else "schedule"]
        if "schedule" in differing:
            keys.pop()
        parts = [
            names.setting_in_words(first.settings, key)
            for key in keys
            if key not in differing and key in first.settings.keys_in_effect()
        ]
        if first.settings.emulated and "precision" not in differing:
            parts.append(names.setting_in_words(first.settings, "precision"))
        if steady and first.changes and all(plan.changes == first.changes for plan in others):
            parts.append(f"then {describe_changes(first.changes, plain=True)}")
        return f"In every run: {', '.join(parts)}." if parts else ""
    axes = grid_of(as_probed(experiment) if work is Work.PROBE else as_swept(experiment)).axes
    varied = [
        _span(key, values)
        for key, values in axes.items()
        if len(values) > 1 and key != "seed" and (work is Work.SWEEP or key == "depth")
    ]
    return f"We will vary {', and '.join(varied)}." if varied else ""


def _span(key: str, values: Sequence[Any]) -> str:
    name = "number of blocks" if key == "depth" else names.setting_name(key)
    if all(type(value) in (int, float) for value in values):
        low, high = (names.plain_value(key, end) for end in (min(values), max(values)))
        return f"the {name} from {low} to {high}"
    return f"the {name} ({', '.join(names.plain_value(key, value) for value in values)})"


def run_label(experiment: Experiment, index: int) -> str:
    name = experiment.plans[index].name
    extra = ", ".join(_distinctions(experiment, index, ignore=(), plain=False))
    return f"{name} · {extra}" if extra else name


def plain_run_label(experiment: Experiment, index: int, ignore: Iterable[str] = ()) -> str:
    """Label a run as a class reads it."""
    plan = experiment.plans[index]
    extra = _distinctions(experiment, index, [*ignore, *names.named_keys(plan)], plain=True)
    return " · ".join(filter(None, [names.plain_name(plan), ", ".join(extra)]))


def _common(lists: Sequence[list[str]]) -> list[str]:
    return [part for part in lists[0] if all(part in each for each in lists)]


def swept_labels(points: Sequence[Experiment], grid: Grid) -> list[str]:
    """Label each run of a sweep, as a class reads it, by what holds at its `trained_points`."""
    found = []
    for run, plan in enumerate(points[0].plans):
        ignore = [*names.named_keys(plan), *grid.axes]
        extra = _common([_distinctions(point, run, ignore, plain=True) for point in points])
        found.append(" · ".join(filter(None, [names.plain_name(plan), ", ".join(extra)])))
    return found


def ghost_label(ghost: Ghost, plans: Sequence[RunPlan]) -> str:
    """Label a ghost by how it differs from the present run of its name."""
    plan = ghost.plan
    now = next((other for other in plans if other.name == plan.name), plans[0])
    plan = replace(plan, known_by=now.known_by if now.name == plan.name else ())
    keys = [
        key
        for key in _differing(plan.settings, [now.settings])
        if key not in names.named_keys(plan)
    ]
    parts = [names.setting_in_words(plan.settings, key) for key in keys]
    block = names.plain_block(plan.settings)
    if now.name == plan.name and block != names.plain_block(now.settings):
        parts.insert(0, block)
    if plan.settings.sees_later_tokens:
        parts.append(LATER_TOKENS)
    if plan.settings.scripted:
        parts.insert(0, textbook.LABEL)
    if plan.changes != now.changes:
        parts.append(describe_changes(plan.changes, plain=True) or "no changes")
    if _striking(plan) != _striking(now):
        parts += _own_incidents(plan, [now]) or ["spared"]
    state = f"abandoned at {ghost.start}" if ghost.start else "earlier"
    return " · ".join(filter(None, [f"{names.plain_name(plan)}, {state}", ", ".join(parts)]))


def fairness(experiment: Experiment) -> str:
    """Say whether the curves on show, ghosts too, share their initial weights and batches."""
    runs = experiment.all_settings

    def same(*keys: str) -> bool:
        return all(getattr(run, key) == getattr(runs[0], key) for run in runs for key in keys)

    if any(run.scripted for run in runs):
        return f"The {textbook.LABEL} has no weights or batches."
    if any(run.pretrained for run in runs):
        return _pretrained_fairness(runs, same("seed", "text", "context", "batch"))
    if len(runs) == 1:
        return f"{experiment.repeats} seeds." if experiment.repeats > 1 else "One run."
    shapes = [footprint(run.design(alphabet=2), batch=1).matrix_shapes for run in runs]
    weights = same("seed", "text", "init") and all(each == shapes[0] for each in shapes)
    batches = same("seed", "text", "context", "batch")
    rescaled = weights and len({run.wirings[0].init_scale for run in runs}) > 1
    sentence = "Same initial weights" if weights else "Different initial weights"
    if rescaled:
        sentence += " (DeepNorm scales them)"
    sentence += ", same batches" if batches else ", different batches"
    plans = (*experiment.plans, *(ghost.plan for ghost in experiment.ghosts))
    spoiled = {tuple(each for each in _striking(plan) if each.spoils_batches) for plan in plans}
    if batches and len(spoiled) > 1:
        sentence += " but for the bad ones"
    if experiment.repeats > 1:
        sentence += f", on each of {experiment.repeats} seeds"
    return f"{sentence}."


def _pretrained_fairness(runs: Sequence[Settings], same_batches: bool) -> str:
    sources = list(dict.fromkeys(run.pretrained for run in runs if run.pretrained))
    models = " and ".join(names.plain_value("pretrained", source) for source in sources)
    released = not any(is_path("pretrained", source) for source in sources)
    start = f"The {'released' if released else 'pretrained'} weights of {models}"
    if not all(run.pretrained for run in runs):
        return f"{start}, beside random ones. They differ in data and tokenizer too."
    if len(sources) > 1:
        differ = "also differ" if released else "may also differ"
        return f"{start}, which {differ} in their training data and tokenizers."
    if len(runs) > 1:
        return f"{start}, on {'the same' if same_batches else 'different'} batches."
    return f"{start}."


def caption(experiment: Experiment, ignore: Iterable[str] = ()) -> str:
    """List the settings that the runs have in common. The legend gives the rest."""
    return " · ".join(_shared_phrases(experiment, set(ignore)))


def swept_caption(experiment: Experiment, grid: Grid) -> str:
    """List the settings that all the cells have in common, but for the grid's axes."""
    points = trained_points(experiment, grid)
    return " · ".join(_common([_shared_phrases(point, set(grid.axes)) for point in points]))


def _shared_phrases(experiment: Experiment, ignore: set[str]) -> list[str]:
    plans = experiment.plans
    parts = [textbook.LABEL] if all(plan.settings.scripted for plan in plans) else []
    families = {plan.settings.architecture for plan in plans}
    any_pretrained = any(plan.settings.pretrained for plan in plans)
    if len(families) == 1 and "architecture" not in ignore and not any_pretrained:
        parts += filter(None, families)
    for key in SETTINGS:
        # The value of the runs that the legend leaves to the caption.
        agreed = all(getattr(p.settings, key) == getattr(plans[0].settings, key) for p in plans)
        stated = [
            plan.settings
            for plan, run in zip(plans, experiment.runs, strict=True)
            if (agreed or key not in run.overrides) and key in plan.settings.keys_in_effect()
        ]
        if any_pretrained and len({getattr(each, key) for each in stated}) != 1:
            continue  # Each pretrained model brings its own default.
        if stated and key not in ignore:
            notable = key in (*_ALWAYS_STATED, "lr_end") or key in stated[0].non_defaults()
            if notable:
                parts.append(stated[0].phrase(key))
    if "changes" not in ignore and all(plan.changes == plans[0].changes for plan in plans):
        parts.append(describe_changes(plans[0].changes))
    if "changes" not in ignore:
        common = set.intersection(*(set(_striking(plan)) for plan in plans))
        parts.append(describe_incidents(sorted(common)))
    return [*filter(None, parts)]
