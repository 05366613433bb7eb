"""NormLab's engine: numpy only, no Qt. These names are its public interface (docs/python.md)."""

import logging

from normlab.engine.base.errors import InputError
from normlab.engine.base.version import VERSION as __version__
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.experiment_file import save_experiment
from normlab.engine.pretrained.releases import NotDownloaded
from normlab.engine.scripting.experiments import build_experiment, load_experiment
from normlab.engine.scripting.models import DropCost, Prediction
from normlab.engine.scripting.notes import NormLabWarning
from normlab.engine.scripting.runs import RunResult, drop_costs, predict, run
from normlab.engine.scripting.sweeps import interrupted_sweep, sweep
from normlab.engine.studies.probe import ProbeRow, probe
from normlab.engine.studies.result import SweepResult
from normlab.engine.training.calls import train
from normlab.engine.training.record import StepRecord
from normlab.engine.training.textbook import simulate_lr_sensitivity
from normlab.engine.training.verdicts import Verdict

__all__ = [
    "DropCost",
    "Experiment",
    "InputError",
    "NormLabWarning",
    "NotDownloaded",
    "Prediction",
    "ProbeRow",
    "RunResult",
    "StepRecord",
    "SweepResult",
    "Verdict",
    "__version__",
    "build_experiment",
    "drop_costs",
    "interrupted_sweep",
    "load_experiment",
    "predict",
    "probe",
    "run",
    "save_experiment",
    "simulate_lr_sensitivity",
    "sweep",
    "train",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
