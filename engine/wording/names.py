"""What a class hears things called. Files, claims and the terminal keep the keys."""

from textwrap import shorten

from normlab.engine.base.values import format_number
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.placements import PLACEMENTS, UNPUBLISHED
from normlab.engine.model.wiring import NORM_NAMES, OVER_THE_BATCH
from normlab.engine.settings.equation_kinds import OWN
from normlab.engine.settings.table import SETTINGS, Settings, display_value, is_path
from normlab.engine.wording.equations import LATER_TOKENS, as_mathematics

PLAIN_NAMES = {
    # Placements
    "pre": "pre-norm",
    "post": "post-norm",
    "deepnorm": "DeepNorm",
    "admin": "Admin",
    "sandwich": "sandwich norm",
    "mixln": "Mix-LN",
    "lnscale": "LayerNorm Scaling",
    "rezero": "ReZero",
    "keel": "Keel",
    "none": "no norm",
    UNPUBLISHED: "own equation",
    # Architectures
    "gpt1": "GPT-1",
    "gpt2": "GPT-2",
    "llama": "Llama",
    "qwen3": "Qwen3",
    "olmo2": "OLMo 2",
    "gemma3": "Gemma 3",
}
YEARS = {"gpt1": 2018, "gpt2": 2019, "llama": 2023, "olmo2": 2024, "qwen3": 2025, "gemma3": 2025}
# Values that are named without their setting.
_OPTIONS: dict[str, dict[object, str]] = {
    "norm": {"layernorm": "LayerNorm", "rmsnorm": "RMSNorm", "dyt": "DyT"},
    "activation": {
        "relu": "ReLU",
        "gelu": "GELU",
        "silu": "SiLU",
        "swiglu": "SwiGLU",
        "geglu": "GeGLU",
    },
    "position": {"learned": "learned positions", "rope": "RoPE", "none": "no positions"},
    "optimizer": {"adam": "Adam", "sgd": "SGD", "muon": "Muon"},
    "init": {"xavier": "usual initial weights", "gpt2": "small initial weights"},
    "schedule": {
        "constant": "steady learning rate",
        "ramp": "rising learning rate",
        "inverse_sqrt": "inverse square root schedule",
        "gentle_inverse_sqrt": "gentle inverse square root schedule",
        "noam": "Noam schedule",
    },
    "parametrization": {"standard": "without μP", "mup": "with μP"},
    "qk_norm": {True: "QK-norm", False: "no QK-norm"},
    "qk_norm_over": {"head": "QK-norm on each head", "width": "QK-norm over all heads"},
    "bias": {True: "biases", False: "no biases"},
    "tie": {True: "tied head", False: "untied head"},
    "scale_embedding": {True: "scaled input", False: "unscaled input"},
    "master_weights": {True: "master weights", False: "no master weights"},
    "warmup": {0: "no warm-up"},
    "clip": {0: "no clipping"},
    "depth": {1: "1 block"},
}
_PHRASES = {
    "warmup": "warm-up of {} steps",
    "clip": "gradient clipped at {}",
    "depth": "{} blocks",
    "steps": "{} steps",
    "heads": "{} heads",
    "schedule": "{} schedule",
    "precision": "{}",
    "gradient_factor": "experiment: gradient × {}",
}
_SETTING_NAMES = {"lr": "learning rate", "lr_end": "final learning rate"}
_BRIEF_NAMES = {"lr": "rate", "warmup": "warm-up", "clip": "clipped at", "batch": "batch"}
_LONGEST_DESCRIPTION = 32  # characters, to stand beside a curve
_LONGEST_EQUATION = 64
_SHORTEST_DECIMAL = 1e-4


def plain_name(plan: RunPlan) -> str:
    """Name a run for a class. A name that the user gave stays.

    A run called "post 2" after its placement is "post-norm, rate 0.01", or "post-norm 2" if no
    setting tells it apart briefly.
    """
    settings = plan.settings
    kind, _, number = plan.name.rpartition(" ")
    if not number.isdecimal() or plan.name == settings.block_name:
        kind, number = plan.name, ""
    own = (settings.block_name, settings.architecture)
    implied = kind == settings.pretrained if settings.pretrained else kind in own
    implied &= not is_path("pretrained", settings.pretrained)
    if implied:
        if kind == settings.equation:
            kind, number = as_mathematics(kind), number and f"({number})"
        described = f"{PLAIN_NAMES.get(kind, kind)}, {difference(plan)}"
        if plan.known_by and len(described) <= _LONGEST_DESCRIPTION:
            return described
        return f"{PLAIN_NAMES.get(kind, kind)} {number}".strip()
    return plan.name


def difference(plan: RunPlan) -> str:
    """Say what tells an unnamed run from those of its kind, such as "rate 0.01"."""
    return ", ".join(_brief_phrase(plan.settings, key) for key in plan.known_by)


def named_keys(plan: RunPlan) -> tuple[str, ...]:
    """Return the settings that the run's plain name already gives."""
    return plan.known_by if plain_name(plan).endswith(f", {difference(plan)}") else ()


def _brief_phrase(settings: Settings, key: str) -> str:
    if key in _BRIEF_NAMES and (value := getattr(settings, key)):
        return f"{_BRIEF_NAMES[key]} {plain_value(key, value)}"
    return setting_in_words(settings, key)


def origin(settings: Settings) -> str:
    """Say where a run's first weights come from."""
    if not settings.pretrained:
        return "random initial weights"
    if is_path("pretrained", settings.pretrained):
        return f"weights from {plain_value('pretrained', settings.pretrained)}"
    return "released weights"


def setting_name(key: str) -> str:
    label = _SETTING_NAMES.get(key, SETTINGS[key].label)
    return label if label.startswith(("Adam", "MLP", "QK")) else label.lower()


def plain_value(key: str, value: object) -> str:
    """Write a value for a class, such as 0.01 for 1e-2, or RMSNorm for rmsnorm."""
    if key in ("placement", "architecture", "pretrained") and value and not is_path(key, value):
        return PLAIN_NAMES.get(str(value), str(value))
    if key == "equation" and value:
        return " | ".join(map(_equation_or_name, str(value).split(" | ")))
    if key == "parametrization":
        return "μP" if value == "mup" else str(value)
    if key in ("norm", "activation", "optimizer"):
        return _OPTIONS[key].get(value, str(value))
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float) and _SHORTEST_DECIMAL <= abs(value) < 1000:
        return f"{value:g}"
    return display_value(key, value)


def _equation_or_name(text: str) -> str:
    if text in (*PLACEMENTS, OWN):
        return PLAIN_NAMES.get(text, text)
    over_the_batch = any(NORM_NAMES[kind] in text for kind in OVER_THE_BATCH)
    return as_mathematics(text) + (f", {LATER_TOKENS}" if over_the_batch else "")


def plain_block(settings: Settings) -> str:
    """Name a run's placement, or else write its equation."""
    if settings.placement != UNPUBLISHED:
        return plain_value("placement", settings.placement)
    return plain_equation(settings)


def plain_equation(settings: Settings) -> str:
    """Write a run's equation, cut short if it would fill a legend."""
    return shorten(as_mathematics(settings.equation_text), _LONGEST_EQUATION, placeholder=" …")


def plain_phrase(key: str, value: object) -> str:
    """Put one setting in words, such as "warm-up of 200 steps"."""
    if key in ("placement", "equation", "architecture"):
        return plain_value(key, value)
    if value in _OPTIONS.get(key, {}):
        return _OPTIONS[key][value]
    if key == "gradient_factor" and not value:
        return "its own gradient"
    return _PHRASES.get(key, f"{setting_name(key)} {{}}").format(plain_value(key, value))


def changed_value(key: str, value: float) -> str:
    return "off" if key == "gradient_factor" and not value else format_number(value)


def slider_label(key: str) -> str:
    name = "blocks" if key == "depth" else setting_name(key)
    return name[0].upper() + name[1:]


def slider_owner(key: str, plan: RunPlan) -> str:
    """Name the run that a slider is for, unless its name only repeats the slider's."""
    name = plain_name(plan)
    repeated = name.casefold().removeprefix("with ") in (key, slider_label(key).casefold())
    return "" if repeated else name


def slider_value(key: str, value: object) -> str:
    if key in ("warmup", "clip", "weight_decay", "z_loss", "gradient_factor") and not value:
        return "none"
    if key == "init":
        return _OPTIONS[key][value].split()[0]
    return f"{value} steps" if key == "warmup" else plain_value(key, value)


def setting_in_words(settings: Settings, key: str) -> str:
    return plain_phrase(key, settings.in_effect(key))
