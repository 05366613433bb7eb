"""Which pretrained models an experiment needs on this computer."""

from pathlib import Path

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.pretrained.folder import fingerprint
from normlab.engine.pretrained.releases import RELEASES


def _sources(experiment: Experiment, with_grid: bool) -> set[str]:
    used = {settings.pretrained for settings in experiment.all_settings if settings.pretrained}
    if with_grid and experiment.grid:
        used.update(experiment.grid.axes.get("pretrained", ()))
    return used


def releases_used(experiment: Experiment, with_grid: bool = True) -> list[str]:
    used = _sources(experiment, with_grid)
    return [name for name in RELEASES if name in used]


def folder_fingerprints(experiment: Experiment) -> dict[str, str]:
    """They change when a model in a folder is saved again."""
    folders = _sources(experiment, with_grid=True) - RELEASES.keys()
    return {folder: fingerprint(Path(folder)) for folder in folders}
