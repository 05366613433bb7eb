"""What the lecturer changed in a what-if. Whatever merely followed from it goes unsaid."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.suited_rates import rate_factors, scaled, with_scaled_rates
from normlab.engine.model.placements import UNPUBLISHED
from normlab.engine.settings.table import SETTINGS, WIRING_KEYS, layered
from normlab.engine.studies.layout import as_swept, grid_of
from normlab.engine.studies.probe import as_probed
from normlab.engine.wording.comparisons import listed, name_in_sentence
from normlab.engine.wording.incidents import describe_incidents
from normlab.engine.wording.names import plain_block, plain_name, plain_value, setting_name

_LONGEST_LIST = 90  # characters
_BRINGERS = ("model", "architecture", "pretrained", "text")  # Each sets or clears other settings.


def _entered(experiment: Experiment, run: int) -> dict[str, Any]:
    return layered(experiment.shared, experiment.runs[run].overrides)


def _changed_keys(
    old: RunPlan, new: RunPlan, before: dict[str, Any], after: dict[str, Any]
) -> list[str]:
    """List the settings that differ in effect, and also in what was entered for them."""
    keys = [
        key
        for key in SETTINGS
        if getattr(old.settings, key) != getattr(new.settings, key)
        and before.get(key) != after.get(key)
        and key != "text_sha256"
    ]
    if "pretrained" in keys and not new.settings.pretrained:
        return ["pretrained"]  # The run has its own size and rate back.
    if set(keys) & set(_BRINGERS):
        return [key for key in keys if key in after or key in _BRINGERS]
    return keys


def _setting(key: str, old: RunPlan, new: RunPlan) -> str:
    name, was, now = setting_name(key), getattr(old.settings, key), getattr(new.settings, key)
    if key == "lr_end" and (cut := new.schedule_cut_at) and cut > new.settings.warmup + 1:
        # The form asks for the rate at which the schedule is cut, and works out its end from that.
        return f"{setting_name('lr')} {new.rate_at(cut - 1):.3g} by step {cut:,}"
    if now is None and key in ("lr_end", "hidden", "schedule_steps"):
        return f"the usual {name}"
    if now is None and key == "text_limit":
        return "all the text"
    said = f"{name} {plain_value(key, now)}"
    # The old rate of another optimiser is no measure of the new one.
    unlike = key in ("lr", "lr_end") and old.settings.optimizer != new.settings.optimizer
    return said if was is None or unlike else f"{said}, not {plain_value(key, was)}"


def _wiring(old: RunPlan, new: RunPlan) -> str:
    settings = new.settings
    known = "" if settings.placement == UNPUBLISHED else f" ({plain_block(settings)})"
    return f"x ← {settings.equation_text}{known} in place of {name_in_sentence(old)}"


def _mid_run(old: RunPlan, new: RunPlan) -> Iterator[str]:
    added = [change for change in new.changes if change not in old.changes]
    for step, key, value in {change.key: change for change in added}.values():
        said = "off" if key == "gradient_factor" and not value else f"{value:g}"
        yield f"{setting_name(key)} {said} from step {step:,}"
    if not added and old.changes != new.changes:
        yield "no change mid-run"
    if struck := [each for each in new.incidents if each not in old.incidents]:
        yield describe_incidents(struck)
    replaced = {each.step for each in struck}
    spared = [e for e in old.incidents if e not in new.incidents and e.step not in replaced]
    if spared:
        yield f"without {describe_incidents(spared)}"


def _run_differences(old: RunPlan, new: RunPlan, keys: list[str], factor: float) -> Iterator[str]:
    rates = ""
    if factor != 1:
        suited = with_scaled_rates(old, factor)
        if new.settings.lr == old.settings.lr:
            rates = f", at {plain_value('optimizer', old.settings.optimizer)}’s learning rate"
        else:
            old = suited  # Its rates followed the optimiser, and only later changes are news.
            rates = ", at a rate that suits it" if new.settings.lr == suited.settings.lr else ""
    for key in keys:
        if key not in WIRING_KEYS and getattr(old.settings, key) != getattr(new.settings, key):
            yield _setting(key, old, new) + (rates if key == "optimizer" else "")
    yield from _mid_run(old, new)


def _grid_keys(old: Experiment, new: Experiment, factor: float) -> list[str]:
    """List the axes that differ from those that the sweep or the probe had on show."""
    if not new.grid or new.grid == old.grid:
        return []
    shown = [grid_of(as_swept(old)), grid_of(as_probed(old))]
    now = {**new.grid.fixed, **new.grid.axes}
    before = [{**grid.fixed, **grid.axes} for grid in shown]
    if shown[0].lr and new.grid.lr == tuple(scaled(rate, factor) for rate in shown[0].lr):
        before[0]["lr"] = new.grid.lr
    removed = old.grid.axes.keys() - now.keys() if old.grid else set()
    changed = {key for key in now if all(each.get(key) != now[key] for each in before)}
    return sorted(changed | removed)


def _rate_factors(old: Experiment, new: Experiment) -> list[float]:
    """Return the factor by which each old run's rates would have followed its optimiser."""
    now = {run.id: plan for run, plan in zip(new.runs, new.plans, strict=True)}
    pairs = zip(old.runs, old.plans, strict=True)
    return rate_factors(old.plans, [now.get(run.id, plan).settings for run, plan in pairs])


def differences(old: Experiment, new: Experiment, hidden: Collection[int] = ()) -> str:
    """Say how the new runs on show differ, such as "learning rate 0.001, not 0.01"."""
    runs_with: dict[str, list[str]] = defaultdict(list)
    factors = _rate_factors(old, new)
    parts, told, kept = [], set(), 0
    for number, (run, plan) in enumerate(zip(new.runs, new.plans, strict=True)):
        if number in hidden:
            continue
        if (index := old.index_of(run.id)) is None:
            parts.append(f"with {plain_name(plan)}")
            continue
        kept += 1
        was = old.plans[index]
        keys = _changed_keys(was, plan, _entered(old, index), _entered(new, number))
        told.update(keys)
        if set(keys) & set(WIRING_KEYS):
            parts.append(_wiring(was, plan))
        elif run.name != old.runs[index].name:
            parts.append(f"{name_in_sentence(was)} is called {name_in_sentence(plan)}")
        for difference in _run_differences(was, plan, keys, factors[index]):
            runs_with[difference].append(name_in_sentence(plan))
    parts += [
        difference if len(names) == kept else f"{difference} ({', '.join(names)})"
        for difference, names in runs_with.items()
    ]
    parts += [
        f"without {plain_name(plan)}"
        for run, plan in zip(old.runs, old.plans, strict=True)
        if new.index_of(run.id) is None
    ]
    if old.repeats != new.repeats:
        parts.append(f"{new.repeats} {'seed' if new.repeats == 1 else 'seeds'}, not {old.repeats}")
    if axes := [key for key in _grid_keys(old, new, factors[0]) if key not in told]:
        parts.append(f"other values of {', '.join(map(setting_name, axes))}")
    rewound = [ghost.start for ghost in new.ghosts if ghost.start and ghost not in old.ghosts]
    plain = f"back to step {rewound[-1]:,}" if rewound else "the runs on show, unchanged"
    return listed(parts, _LONGEST_LIST) or plain
