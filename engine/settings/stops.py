"""The values at which each setting's slider stops."""

from typing import Any

from normlab.engine.base.values import Choice, Switch
from normlab.engine.settings.table import SETTINGS

USUAL_SLIDERS = ("lr", "depth", "warmup")
_RATES = (
    *(float(f"{digit}e{power}") for power in range(-5, 0) for digit in (1, 1.5, 2, 3, 5, 7)),
    1.0,
)
_NUMBERS: dict[str, tuple[Any, ...]] = {
    "lr": _RATES,
    "lr_end": _RATES,
    "warmup": (0, 3, 10, 30, 50, 100, 200, 300, 500),
    "depth": (1, 2, 3, 4, 6, 8, 12, 16, 24, 32),
    "steps": (10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000),
    "seed": tuple(range(10)),
    "width": (8, 16, 32, 64, 128, 256),
    "heads": (1, 2, 4, 8),
    "context": (4, 8, 16, 32, 64),
    "batch": (1, 2, 4, 8, 16, 32, 64),
    "z_loss": (0.0, 1e-4, 1e-3, 1e-2, 0.1),
    "beta1": (0.0, 0.5, 0.8, 0.9, 0.95, 0.99),
    "beta2": (0.9, 0.95, 0.99, 0.999, 0.9999),
    "eps": (1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2),
    "momentum": (0.0, 0.5, 0.8, 0.9, 0.95, 0.99),
    "weight_decay": (0.0, 0.01, 0.03, 0.1, 0.3, 1.0),
    "clip": (0.0, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0),
    "gradient_factor": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
}
SLIDER_KEYS = tuple(
    key
    for key, setting in SETTINGS.items()
    if key in _NUMBERS or isinstance(setting.kind, Choice | Switch)
)


def stops(key: str, present: Any) -> tuple[Any, ...]:
    """They include the present value, so that a slider can show any."""
    kind = SETTINGS[key].kind
    usual: tuple[Any, ...]
    if isinstance(kind, Choice):
        usual = kind.options
    elif isinstance(kind, Switch):
        usual = False, True
    else:
        usual = _NUMBERS[key]
    if present is not None and present not in usual:
        usual = (*usual, present) if isinstance(kind, Choice) else tuple(sorted((*usual, present)))
    return (None, *usual) if present is None or key == "gradient_factor" else usual
