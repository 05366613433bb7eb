"""The table of settings. It feeds validation, the form, --set, sweeps, files and the docs."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import PurePath
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError, located, shown, unknown
from normlab.engine.base.values import (
    Choice,
    Codec,
    Kind,
    Number,
    Switch,
    Text,
    format_value,
    squeeze,
)
from normlab.engine.model.architectures import ARCHITECTURES, PLAIN
from normlab.engine.model.design import Design
from normlab.engine.model.ends import POSITIONS
from normlab.engine.model.equation import equation_wirings
from normlab.engine.model.initial import INITS
from normlab.engine.model.mlp import ACTIVATIONS
from normlab.engine.model.norms import NORMS
from normlab.engine.model.parametrizations import BASE_WIDTH, PARAMETRIZATIONS
from normlab.engine.model.placements import PLACEMENTS, UNPUBLISHED, placement_of, placement_wirings
from normlab.engine.model.precisions import EMULATED, PRECISIONS
from normlab.engine.model.queries_and_keys import QK_NORM_SPANS
from normlab.engine.model.wiring import Wiring
from normlab.engine.optimizing.optimizers import OPTIMIZERS, Tuning
from normlab.engine.optimizing.schedules import SCHEDULES
from normlab.engine.pretrained.config import ModelSource, config_of, is_absent
from normlab.engine.pretrained.releases import RELEASES
from normlab.engine.settings.equation_kinds import PLACEMENT, Equation

BUILT_IN_TEXT = "stories"
MAX_STEPS = 1_000_000
MAX_CONTEXT = 512
TEXTBOOK_STEPS = 200
PRETRAINED_DEFAULTS = {"batch": 4, "context": 16, "steps": 30, "lr": 1e-4}
# What a pretrained model's weights fix.
SHAPE_KEYS = ("architecture", *PLAIN, "equation", "depth", "width", "heads", "hidden")
WIRING_KEYS = ("placement", "equation")  # Each stands in place of the other.
# These name a file or a folder, unless they have one of these values.
PATH_KEYS = {"text": (BUILT_IN_TEXT,), "pretrained": tuple(RELEASES)}
POSITIVE = Number(open_low=True)
LIVE_KEYS = Tuning._fields  # these may change mid-run
_FRACTION = Number(0, 1, open_high=True)
_SCHEDULE_KEYS = ("lr", "schedule", "warmup", "steps", "lr_end", "schedule_steps")
_TEXTBOOK_KEYS = ("model", *WIRING_KEYS, "seed", *_SCHEDULE_KEYS)
_NO_NORM = ("no", "off", "false", "null", "identity")
_LONGEST_BLOCK_NAME = 32


class Needs(NamedTuple):
    """A setting has an effect only while another has one of these values."""

    key: str
    values: tuple[object, ...]


@dataclass(frozen=True)
class Setting:
    kind: Kind
    label: str
    help: str
    needs: Needs | None


class _CountOrShare(Number):
    """A share stays one until the run's steps are known, in `Settings.from_values`."""

    def parse(self, key: str, raw: object) -> Any:
        with suppress(InputError):
            return Number(0, 1, open_low=True, open_high=True).parse(key, raw)
        return super().parse(key, raw)

    def describe(self) -> str:
        return f"{super().describe()}, or a share below 1"


class _FactorOrOff(Number):
    """Off is 0, which unlike None can be stored, and can win over a shared factor."""

    def parse(self, key: str, raw: object) -> Any:
        with suppress(InputError):
            Number(0, 0).parse(key, raw)
            return 0.0
        return 0.0 if squeeze(str(raw)) in ("off", "false", "none") else super().parse(key, raw)

    def describe(self) -> str:
        return f'{super().describe()}, or "off"'


class _NormKind(Choice):
    """Other programs also use this key to say where the norms stand, or that there are none."""

    def parse(self, key: str, raw: object) -> str:
        word = squeeze(str(raw))
        placement = "none" if word in _NO_NORM else PLACEMENT.aliases.get(word, word)
        if placement in PLACEMENTS:
            raise InputError(
                f"{key} must be {self.describe()}, not {shown(raw)}; "
                f'write placement = "{placement}" instead'
            )
        return super().parse(key, raw)


def _setting(default: object, kind: Kind, label: str, help: str, needs: Needs | None = None) -> Any:
    setting = Setting(kind, label, help, needs)
    return field(default=default, metadata={"setting": setting})


def _count(low: int, high: int) -> Number:
    return Number(low, high, whole=True)


def _choice(table: Iterable[str], **aliases: str) -> Choice:
    return Choice(tuple(table), aliases)


def _optimizer_using(key: str) -> Needs:
    return Needs("optimizer", tuple(name for name, row in OPTIMIZERS.items() if key in row.uses))


_HAS_FINAL_RATE = Needs("schedule", tuple(name for name, row in SCHEDULES.items() if row.usual_end))


@dataclass(frozen=True)
class Settings:
    """Everything that decides one run. Build it with `from_values`, from checked values."""

    model: str = _setting(
        "transformer",
        _choice(("transformer", "textbook")),
        "Model",
        "A real transformer, or the scripted textbook model, which trains nothing.",
    )
    architecture: str | None = _setting(
        None,
        _choice(
            ARCHITECTURES,
            gpt="gpt1",
            openaigpt="gpt1",
            llama2="llama",
            llama3="llama",
            gemma3text="gemma3",
        ),
        "Architecture",
        "A published model's block. It supplies the block's settings, and your own win over it.",
    )
    placement: str = _setting(
        "pre",
        PLACEMENT,
        "Placement",
        "Where the norms stand in each sublayer.",
    )
    # With an equation, `placement` is worked out: the one that it matches, or else UNPUBLISHED.
    equation: str | None = _setting(
        None,
        Equation(),
        "Equation",
        "The sublayer written out, such as Norm(x + 0.3*F(x)). It replaces the placement.",
    )
    lr: float = _setting(
        1e-3,
        POSITIVE,
        "Rate",
        "The learning rate. Type 1e-5, 0.001 or 0,001.",
    )
    schedule: str = _setting(
        "constant",
        _choice(
            SCHEDULES,
            constantwithwarmup="constant",
            cosinewithminlr="cosine",
            cos="cosine",
            cosineannealing="cosine",
            invsqrt="inverse_sqrt",
            inversesquareroot="inverse_sqrt",
            fixed="constant",
        ),
        "Schedule",
        "After warm-up the rate stays, falls, or climbs by a fixed factor a step. For noam, lr is "
        "a factor on 1/√(width × warm-up).",
    )
    warmup: int = _setting(
        0,
        _CountOrShare(0, MAX_STEPS, whole=True),
        "Warm-up",
        "Steps over which the rate rises in a straight line to its full value. A number below 1 "
        "is a share of the steps.",
    )
    depth: int = _setting(
        6,
        _count(1, 128),
        "Depth",
        "Number of blocks, each an attention and an MLP sublayer.",
    )
    steps: int = _setting(
        600,
        _count(1, MAX_STEPS),
        "Steps",
        f"Number of updates ({TEXTBOOK_STEPS} by default for the textbook model).",
    )
    seed: int = _setting(
        0,
        _count(0, 2**32 - 1),
        "Seed",
        "Decides the initial weights and the batches.",
    )
    lr_end: float | None = _setting(
        None,
        Number(),
        "Final rate",
        "Where the schedule ends. Left out: a tenth of the rate, or 100 times it for a ramp.",
        _HAS_FINAL_RATE,
    )
    width: int = _setting(
        32,
        _count(1, 1024),
        "Width",
        "Size of each token's vector.",
    )
    heads: int = _setting(
        2,
        _count(1, 1024),
        "Heads",
        "Attention heads. They must divide the width.",
    )
    hidden: int | None = _setting(
        None,
        _count(1, 8192),
        "MLP size",
        "Size of the MLP's middle. Left out: 4 × width, or about 8/3 × width if it is gated.",
    )
    context: int = _setting(
        16,
        _count(1, MAX_CONTEXT),
        "Context",
        "Tokens in each training sequence: characters, unless the model is pretrained.",
    )
    batch: int = _setting(
        16,
        _count(1, 512),
        "Batch",
        "Sequences in each step.",
    )
    text: str = _setting(
        BUILT_IN_TEXT,
        Text(4096),
        "Text",
        "What to learn: the built-in stories, or the path of a text file.",
    )
    text_sha256: str = _setting(
        "",
        Text(64),
        "Text hash",
        "Written into exports. If given, a text with another hash is refused.",
    )
    encoding: str | None = _setting(
        None, Codec(), "Encoding", "The text file's encoding. Left out, it is detected."
    )
    held_out: str = _setting(
        "spread",
        _choice(("spread", "end")),
        "Held out",
        "The tenth of a text file that is kept for validation: stretches from all over it, or its "
        "end.",
    )
    text_field: bool = _setting(
        True, Switch(), "Text field", "Of JSON records, learn only their text fields."
    )
    text_limit: int | None = _setting(
        None,
        _count(2, 100_000_000),
        "Text limit",
        "Train on only this many tokens from the text's start. Validation is unchanged.",
    )
    norm: str = _setting(
        "layernorm",
        _NormKind(tuple(NORMS), {"ln": "layernorm", "rms": "rmsnorm", "dynamictanh": "dyt"}),
        "Norm",
        "LayerNorm centres and rescales each token; RMSNorm only rescales it; DyT squashes "
        "it with tanh.",
    )
    activation: str = _setting(
        "relu",
        _choice(ACTIVATIONS, swish="silu", gelunew="gelu", gelutanh="gelu", gelupytorchtanh="gelu"),
        "Activation",
        "The MLP's nonlinearity. SwiGLU and GeGLU are gated.",
    )
    position: str = _setting(
        "learned",
        _choice(POSITIONS, absolute="learned", rotary="rope", nope="none"),
        "Positions",
        "Learned position vectors, rotary positions (RoPE), or none.",
    )
    bias: bool = _setting(False, Switch(), "Biases", "Give every linear map in a block a bias.")
    tie: bool = _setting(
        False,
        Switch(),
        "Tied head",
        "Use the token embedding as the output matrix.",
    )
    scale_embedding: bool = _setting(
        False, Switch(), "Scaled input", "Multiply the token embedding by √width."
    )
    init: str = _setting(
        "xavier",
        _choice(INITS, glorot="xavier"),
        "Initial weights",
        "Xavier's variance, or GPT-2's much smaller standard deviation of 0.02.",
    )
    qk_norm: bool = _setting(
        False,
        Switch(),
        "QK-norm",
        "Normalise the queries and keys, which bounds the attention logits.",
    )
    qk_norm_over: str = _setting(
        "head",
        _choice(QK_NORM_SPANS),
        "QK-norm over",
        "Normalise each head apart, or all heads at once.",
        needs=Needs("qk_norm", (True,)),
    )
    z_loss: float = _setting(
        0.0,
        Number(),
        "z-loss",
        "Weight of a penalty on the output softmax's normaliser. Not part of the plotted loss.",
    )
    optimizer: str = _setting(
        "adam",
        _choice(OPTIMIZERS, adamw="adam", adamwtorch="adam", adamwtorchfused="adam"),
        "Optimiser",
        "AdamW, SGD or Muon, each as PyTorch defines it.",
    )
    beta1: float = _setting(
        0.9,
        _FRACTION,
        "Adam β₁",
        "How slowly Adam forgets the mean gradient.",
        _optimizer_using("beta1"),
    )
    beta2: float = _setting(
        0.999,
        _FRACTION,
        "Adam β₂",
        "How slowly Adam forgets the mean squared gradient.",
        _optimizer_using("beta2"),
    )
    eps: float = _setting(
        1e-8,
        POSITIVE,
        "Adam ε",
        "Added to the root in Adam's denominator.",
        _optimizer_using("eps"),
    )
    momentum: float = _setting(
        0.0, _FRACTION, "Momentum", "SGD's momentum.", needs=_optimizer_using("momentum")
    )
    weight_decay: float = _setting(
        0.0, Number(), "Weight decay", "Shrinks matrices and embeddings at each step."
    )
    clip: float = _setting(
        0.0,
        Number(),
        "Clipping",
        "Largest allowed norm of the whole gradient; 0 turns clipping off.",
    )
    gradient_factor: float | None = _setting(
        None,
        _FactorOrOff(open_low=True),
        "Gradient factor",
        "An experiment, not ordinary training: each sublayer passes back a gradient this many "
        "times as long as the one it got. 1 lets nothing fade.",
    )
    precision: str = _setting(
        "float32",
        _choice(PRECISIONS, fp32="float32", fp64="float64", fp16="float16", bf16="bfloat16"),
        "Precision",
        "The floating-point type. float16 and bfloat16 are emulated: the forward pass rounds each "
        "matrix product and its operands, and the rest is float32.",
    )
    master_weights: bool = _setting(
        True,
        Switch(),
        "Master weights",
        "In emulated 16 bits, keep the weights in float32. Off, each update rounds them, and a "
        "small one is lost.",
        Needs("precision", EMULATED),
    )
    pretrained: str | None = _setting(
        None,
        ModelSource(4096),
        "Pretrained model",
        "Start from the released GPT-1 or GPT-2, or from a folder in their format. It brings its "
        "own architecture, size and tokenizer.",
    )
    parametrization: str = _setting(
        "standard",
        _choice(PARAMETRIZATIONS, sp="standard", μp="mup"),
        "Width scaling",
        "With μP, a wider model's matrices take smaller steps, so that the best rate carries over.",
    )
    schedule_steps: int | None = _setting(
        None,
        _count(1, MAX_STEPS),
        "Schedule's steps",
        "After this many steps the schedule stays at its final rate. Left out: all the steps.",
        _HAS_FINAL_RATE,
    )

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "Settings":
        settings = cls(**_implied_by(values) | dict(values))
        if settings.equation in PLACEMENTS:
            settings = replace(settings, placement=settings.equation, equation=None)
        settings = settings.at_depth(settings.depth)
        if 0 < settings.warmup < 1:
            settings = replace(settings, warmup=math.ceil(settings.steps * settings.warmup))
        if settings.gradient_factor == 0:
            settings = replace(settings, gradient_factor=None)
        if settings.pretrained:
            settings._check_against(settings.pretrained)
        if settings.parametrization == "mup" and not settings.scripted:
            settings._check_for_mup()
        width, heads = settings.width, settings.heads
        if width % heads:
            raise InputError(f"heads ({heads}) must divide width ({width})")
        if POSITIONS[settings.position].rotary and width // heads % 2:
            raise InputError(
                f"RoPE needs heads of an even size, but width / heads is {width // heads}"
            )
        if settings.batch * settings.context == 1 and settings.sees_later_tokens:
            raise InputError(
                "BatchNorm and Center need at least two tokens in a batch; raise batch or context"
            )
        if settings.text_limit and settings.text_limit <= settings.context:
            raise InputError(
                f"text_limit ({settings.text_limit}) must be above context ({settings.context})"
            )
        if settings.schedule == "ramp" and settings.lr_end == 0:
            raise InputError("a ramp multiplies the rate, so its lr_end must be above 0")
        if settings.scripted and settings.placement not in ("pre", "post"):
            raise InputError(
                "the textbook model has only the placements pre and post, not "
                f"{settings.equation or settings.placement}"
            )
        return settings

    def at_depth(self, depth: int) -> "Settings":
        """An equation may match another placement at another depth, or fail there."""
        if not self.equation:
            return self if depth == self.depth else replace(self, depth=depth)
        with located("equation"):
            return replace(
                self, depth=depth, placement=placement_of(self.equation, depth, self.norm)
            )

    def _check_for_mup(self) -> None:
        needed = {"pretrained": None, "optimizer": "adam", "init": "xavier", "tie": False}
        for key, value in needed.items():
            if getattr(self, key) != value:
                raise InputError(
                    f"parametrization mup contradicts {self.phrase(key)}: it is defined for adam, "
                    "new xavier weights and an untied head"
                )

    def _check_against(self, pretrained: str) -> None:
        name = f"pretrained {display_value('pretrained', pretrained)}"
        if self.scripted:
            raise InputError(f"model textbook contradicts {name}, which is a real transformer")
        if is_absent(pretrained):
            return
        config = config_of(pretrained)
        fixed = Settings(**config.settings)
        if self.equation and self.placement != fixed.placement:
            raise InputError(
                f"equation {self.equation} contradicts {name}, which has {fixed.equation_text}; "
                "leave equation out"
            )
        for key in SHAPE_KEYS:
            if key != "equation" and self.phrase(key) != fixed.phrase(key) and not self.lacks(key):
                raise InputError(
                    f"{self.phrase(key)} contradicts {name}, which has {fixed.phrase(key)}; "
                    f"leave {key} out"
                )
        if self.context > config.positions:
            raise InputError(
                f"context {self.context} contradicts {name}, which has {config.positions} positions"
            )

    @property
    def scripted(self) -> bool:
        return self.model == "textbook"

    @property
    def emulated(self) -> bool:
        """Whether it trains in sixteen bits."""
        return self.precision in EMULATED and not self.scripted

    @property
    def full_rate(self) -> float:
        """The rate at the end of the warm-up."""
        if SCHEDULES[self.schedule].lr_is_factor:
            return self.lr / math.sqrt(self.width * max(self.warmup, 1))
        return self.lr

    @property
    def final_rate(self) -> float:
        """Where a schedule that has an end ends."""
        usual_end = SCHEDULES[self.schedule].usual_end
        if self.lr_end is not None:
            return self.lr_end
        return usual_end(self.lr) if usual_end else self.lr

    @property
    def schedule_length(self) -> int:
        return self.schedule_steps or self.steps

    @property
    def wirings(self) -> tuple[Wiring, ...]:
        if not self.equation:
            return placement_wirings(self.placement, self.depth)
        placement = placement_of(self.equation, self.depth, self.norm)
        if placement == UNPUBLISHED:
            return equation_wirings(self.equation, self.depth)
        return placement_wirings(placement, self.depth)

    @property
    def equation_text(self) -> str:
        """The right-hand side of the run's equation, or of its placement's."""
        return self.equation or PLACEMENTS[self.placement]

    @property
    def block_name(self) -> str:
        """Its placement, or else its equation if that is short enough for a name."""
        brief = self.placement == UNPUBLISHED and len(self.equation_text) <= _LONGEST_BLOCK_NAME
        return self.equation_text if brief else self.placement

    @property
    def wiring_setting(self) -> dict[str, str]:
        """Its equation or else its placement, under its key."""
        return {"equation": self.equation} if self.equation else {"placement": self.placement}

    @property
    def sees_later_tokens(self) -> bool:
        return bool(self.equation) and any(wiring.sees_later_tokens for wiring in self.wirings)

    @property
    def mlp_size(self) -> int:
        return self.hidden or self._usual_mlp_size(self.width)

    def _usual_mlp_size(self, width: int) -> int:
        return 8 * math.ceil(width / 3) if ACTIVATIONS[self.activation].gated else 4 * width

    def design(self, alphabet: int) -> Design:
        """Each field of the design that is not worked out here is the setting of that name."""
        worked_out = {
            "alphabet": alphabet,
            "wirings": self.wirings,
            "hidden": self.mlp_size,
            "base_hidden": self._usual_mlp_size(BASE_WIDTH),
        }
        values: dict[str, Any] = vars(self) | worked_out
        return Design(**{each.name: values[each.name] for each in fields(Design)})

    def lacks(self, key: str) -> Needs | None:
        """What would give this setting an effect, if it has none."""
        if self.scripted and key not in _TEXTBOOK_KEYS:
            return Needs("model", ("transformer",))
        if key == "init" and self.pretrained:
            return Needs("pretrained", ("none",))
        if key in ("encoding", "held_out", "text_field") and self.text == BUILT_IN_TEXT:
            return Needs("text", ("a file of your own",))
        needs = SETTINGS[key].needs
        return needs if needs and getattr(self, needs.key) not in needs.values else None

    def can_change(self, key: str) -> bool:
        return not self.lacks(key) and not (self.pretrained and key in SHAPE_KEYS)

    def keys_in_effect(self) -> list[str]:
        """The settings that matter to this run, besides those that say what kind of run it is."""
        unstated = ("model", "architecture", *WIRING_KEYS, "text_sha256", "pretrained")
        return [key for key in SETTINGS if key not in unstated and not self.lacks(key)]

    def non_defaults(self) -> dict[str, Any]:
        """The fewest values that rebuild these settings."""
        plain = Settings(**_implied_by(vars(self)))
        values = self.as_values()
        return {key: value for key, value in values.items() if value != getattr(plain, key)}

    def as_values(self) -> dict[str, Any]:
        """Every setting, but for the placement of a run that has an equation."""
        worked_out = ("placement",) if self.equation else ()
        return {key: value for key, value in vars(self).items() if key not in worked_out}

    def phrase(self, key: str) -> str:
        """One setting for a legend or caption."""
        if key == "gradient_factor":
            factor = self.gradient_factor
            return f"gradient factor {factor:g} (experiment)" if factor else "its own gradient"
        return f"{key} {display_value(key, self.in_effect(key))}"

    def in_effect(self, key: str) -> Any:
        """A setting's value, worked out if it was left out."""
        worked_out = {
            "lr_end": self.final_rate,
            "hidden": self.mlp_size,
            "equation": self.equation_text,
            "schedule_steps": self.schedule_length,
        }
        return worked_out.get(key, getattr(self, key))

    def trains_like(self, other: "Settings") -> bool:
        """Whether the two runs take the same steps, for as long as both last."""
        same_schedule = self.lacks("lr_end") or self.schedule_length == other.schedule_length
        lengths = {"steps": other.steps, "schedule_steps": other.schedule_steps}
        return bool(same_schedule) and vars(self) | lengths == vars(other)


def _implied_by(values: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that a model, an architecture or pretrained weights change."""
    if source := values.get("pretrained"):
        if is_absent(source):
            return dict(PRETRAINED_DEFAULTS)
        config = config_of(source)
        context = min(int(PRETRAINED_DEFAULTS["context"]), config.positions)
        return {**config.settings, **PRETRAINED_DEFAULTS, "context": context}
    steps = {"steps": TEXTBOOK_STEPS} if values.get("model") == "textbook" else {}
    return {**ARCHITECTURES.get(values.get("architecture") or "", {}), **steps}


def check_settings(given: Mapping[str, object]) -> dict[str, Any]:
    """Clean values for some of the settings, under NormLab's own keys. None leaves one out."""
    for key in given:
        if key not in SETTINGS:
            raise unknown("key", key, SETTINGS)
    values = {
        key: SETTINGS[key].kind.parse(key, raw) for key, raw in given.items() if raw is not None
    }
    check_one_wiring(values)
    if values.get("text") == "":
        raise InputError(f'text must be "{BUILT_IN_TEXT}" or the path of a file, not empty')
    if values.get("text", "").casefold() == BUILT_IN_TEXT:
        values["text"] = BUILT_IN_TEXT
    return values


def check_one_wiring(values: Mapping[str, object]) -> None:
    if all(key in values for key in WIRING_KEYS):
        raise InputError("equation stands in place of placement, so give only one of them")


def is_path(key: str, value: object) -> bool:
    return key in PATH_KEYS and value is not None and value not in PATH_KEYS[key]


def display_value(key: str, value: Any) -> str:
    """A text or a model is given by name, never by its path. Sixteen bits are labelled."""
    if key == "precision" and value in EMULATED:
        return f"{value} (emulated)"
    return format_value(PurePath(value).name if is_path(key, value) else value) or "none"


def layered(upper: Mapping[str, Any], lower: Mapping[str, Any]) -> dict[str, Any]:
    """The lower values win. An architecture among them wins with its whole row."""
    stale = {
        *(PLAIN if "architecture" in lower else ()),
        *(WIRING_KEYS if lower.keys() & {"architecture", *WIRING_KEYS} else ()),
        *(["text_sha256"] if "text" in lower else ()),
    }
    return {key: value for key, value in upper.items() if key not in stale} | dict(lower)


SETTINGS: dict[str, Setting] = {entry.name: entry.metadata["setting"] for entry in fields(Settings)}
