"""Borrowed names for the model: its weights, its block and its context."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from normlab.engine.base.errors import InputError, shown
from normlab.engine.base.values import Number, Several, Switch, Text
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.mlp import ACTIVATIONS
from normlab.engine.settings.spelling import NORM_EPS_KEYS, TO_EMULATE
from normlab.engine.settings.table import MAX_CONTEXT, Settings
from normlab.engine.settings.typed_table import TypedTable

_ACTIVATION_KEYS = ("hidden_act", "hidden_activation")
_CAPACITY_KEYS = ("max_position_embeddings", "n_positions")
_LIMIT_KEYS = ("n_ctx", "max_len", "max_length", "max_seq_len", "max_seq_length")
_BIAS_KEYS = ("attention_bias", "mlp_bias", "qkv_bias")
_PRECISION_KEYS = ("dtype", "torch_dtype")
MODEL_KEYS = ("init_from", "initializer_range", *_BIAS_KEYS, *_LIMIT_KEYS, *_PRECISION_KEYS)
_HALF_PRECISIONS = {"bfloat16", "bf16", "float16", "fp16", "half", "auto"}
_FIXED_SWITCHES = {
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "use_bidirectional_attention": False,
    "add_cross_attention": False,
}
_NOTES_ON_KEYS = {
    "epsilon": "is taken as Adam's `eps`; every norm has ε = 1e-5",
    "qk_layernorm": "is taken as `qk_norm`, which uses the kind of norm that `norm` names",
}
_NOTES_ON_ARCHITECTURES = {
    "gpt": 'is taken as gpt1, which is post-norm; the block of minGPT and nanoGPT is "gpt2"',
    "llama3": "is taken as llama: RoPE's base is 10,000, and no heads share keys and values",
}


def translate_model(table: TypedTable) -> Iterator[str]:
    _init_from(table)
    _norm_first(table)
    _biases(table)
    _initializer_range(table)
    yield from _limits(table)
    yield from _capacity(table)
    yield from _activation(table)
    yield from _half_precision(table)
    yield from _loose_names(table)
    if lacking := list(_lacking(table)):
        yield f"NormLab lacks some parts of this model, and trains its own: {'; '.join(lacking)}."
    if table.find("architectures") and not (
        any(table.in_effect("architecture")) or table.given("pretrained")
    ):
        raise InputError("architectures needs model_type beside it, to say which block to build")


def _init_from(table: TypedTable) -> None:
    if not (key := table.find("init_from")):
        return
    sources = {source.casefold() for source in table.values(key, Text(80))}
    raw = table.typed.pop(key)
    if sources not in ({"scratch"}, {"gpt2"}):
        raise InputError(
            f'{key} must be "scratch" or "gpt2", not {shown(raw)}; '
            "for other weights, give pretrained the folder of a model in Hugging Face's format"
        )
    if sources == {"gpt2"} and not table.key_for("pretrained"):
        table.put("pretrained", ["gpt2"])
    elif table.in_effect("pretrained") != ({"gpt2"} if sources == {"gpt2"} else {None}):
        raise InputError(f"{key} = {shown(raw)} contradicts pretrained; leave one of them out")


def _norm_first(table: TypedTable) -> None:
    """One value needs no help here, but an axis does."""
    key = table.find("norm_first")
    if key and isinstance(table.typed[key], list | tuple) and not table.key_for("placement"):
        switches = Several(Switch()).parse(key, table.typed.pop(key))
        table.typed["placement"] = ["pre" if first else "post" for first in switches]


def _biases(table: TypedTable) -> None:
    """Each key covers some of a block's maps, and the others keep what they have."""
    if not (keys := list(filter(None, map(table.find, _BIAS_KEYS)))):
        return
    wanted = {value for key in keys for value in table.values(key, Switch())}
    covers_all = table.find("attention_bias") and table.find("mlp_bias")
    if len(wanted) == 1 and covers_all and not table.key_for("bias"):
        table.put("bias", wanted)
    elif len(wanted) > 1 or wanted != table.in_effect("bias"):
        raise InputError(
            f"{keys[0]} would give a bias to only some of a block's linear maps; "
            "write bias = true or bias = false, for all of them"
        )
    for key in keys:
        del table.typed[key]


def _initializer_range(table: TypedTable) -> None:
    if not (key := table.find("initializer_range")):
        return
    deviations = table.values(key, Number())
    del table.typed[key]
    if table.given("pretrained"):
        return
    is_gpt2 = table.in_effect("architecture") == {"gpt2"} and not table.given("init")
    if deviations != (0.02,) or not (is_gpt2 or table.given("init") == ("gpt2",)):
        raise InputError(
            f'NormLab cannot draw the weights that {key} asks for; write init = "gpt2" instead, '
            "which has deviation 0.02, and less for each sublayer's last matrix"
        )
    table.put("init", ["gpt2"])


def _limits(table: TypedTable) -> Iterator[str]:
    """A limit serves as the context, unless another key gives that or it repeats the capacity."""
    for key in filter(None, map(table.find, _LIMIT_KEYS)):
        raw = table.typed.pop(key)
        too_long = _too_long_for_context(raw)
        if table.key_for("context") or (too_long and table.find(*_CAPACITY_KEYS)):
            yield f"{key} is ignored: it is a limit, and `context` sets the length of sequences."
            continue
        if too_long:
            raise InputError(
                f"{key} = {shown(raw)} is longer than NormLab's sequences can be; "
                f"add a context of at most {MAX_CONTEXT}"
            )
        table.typed[key] = raw
        if key != table.find("n_ctx"):  # GPT's is also the length on which it was trained.
            yield (
                f"{key} is taken as `context`, the length of every training sequence, "
                "and not as a limit."
            )


def _too_long_for_context(raw: object) -> bool:
    with suppress(InputError):
        return bool(Number(whole=True).parse("context", raw) > MAX_CONTEXT)
    return False


def _capacity(table: TypedTable) -> Iterator[str]:
    """A capacity is ignored, with a note, unless the default context would not fit into it."""
    key = table.find(*_CAPACITY_KEYS)
    if not key or table.given("context"):
        return
    with suppress(InputError):
        capacity = Number(1, Settings.context - 1, whole=True).parse(key, table.typed[key])
        del table.typed[key]
        table.typed.setdefault("context", capacity)
        yield f"{key} is a capacity, so `context` is cut to {capacity} to fit it."


def _activation(table: TypedTable) -> Iterator[str]:
    """In a Hugging Face config the family decides on the gate: Llama's "silu" is SwiGLU."""
    if "gelu" in table.words(key := table.find(*_ACTIVATION_KEYS, "activation_function")):
        yield f'{key} = "gelu" gives the tanh form, "gelu_new": NormLab lacks the exact one.'
    if not (key := table.find(*_ACTIVATION_KEYS)) or not (names := table.given("activation")):
        return
    families = [ARCHITECTURES[name] for name in table.in_effect("architecture") if name]
    gates = {ACTIVATIONS[str(family["activation"])].gated for family in families}
    if len(gates) > 1:
        raise InputError(f"{key} is gated in only some of these architectures; give activation")
    if gates:
        gated = gates.pop()
        table.put("activation", [_with_gate(key, name, gated) for name in names])
    elif "silu" in names:
        yield f'{key} gives an MLP with no gate here; Llama\'s is activation = "swiglu".'


def _with_gate(key: str, activation: str, gated: bool) -> str:
    wanted = ACTIVATIONS[activation].function, gated
    for name, row in ACTIVATIONS.items():
        if row == wanted:
            return name
    raise InputError(f"this architecture gates its {key}, and NormLab has no gated {activation}")


def _half_precision(table: TypedTable) -> Iterator[str]:
    key = table.find(*_PRECISION_KEYS)
    if key and table.words(key) and table.words(key) - {"torch"} <= _HALF_PRECISIONS:
        del table.typed[key]  # Stored files hold it, and must keep their losses.
        yield f"{key} is ignored: {TO_EMULATE}."


def _loose_names(table: TypedTable) -> Iterator[str]:
    """These mean different things in different programs."""
    for name, note in _NOTES_ON_KEYS.items():
        if key := table.find(name):
            yield f"{key} {note}."
    for word, note in _NOTES_ON_ARCHITECTURES.items():
        if word in table.words(table.key_for("architecture")):
            yield f'The architecture "{word}" {note}.'


def _lacking(table: TypedTable) -> Iterator[str]:
    """The keys that ask for another value of something that NormLab holds fixed."""

    def differs(name: str, ours: set[float]) -> bool:
        return any({value} != ours for value in table.values(name, Number()))

    for name in NORM_EPS_KEYS:
        if differs(name, {1e-5}):
            yield f"{name} can only be 1e-5"
    for name, ours in _FIXED_SWITCHES.items():
        if (not ours) in table.values(name, Switch()):
            yield f"{name} can only be {str(ours).lower()}"
    for name in ("num_key_value_heads", "n_kv_heads"):
        if table.values(name, Number()) and differs(name, table.in_effect("heads")):
            yield f"{name} can only be the number of heads"
    for name in ("head_dim", "query_pre_attn_scalar"):
        if table.values(name, Number()) and differs(name, _head_sizes(table)):
            yield f"{name} can only be width / heads"
    windows = table.values("sliding_window", Number())
    slides = windows and False not in table.values("use_sliding_window", Switch())
    if slides and 0 < min(windows) < max(table.in_effect("context")):
        yield "sliding_window cannot be shorter than the context"
    if differs("rope_theta", {1e4}):
        yield "rope_theta can only be 10000"
    for key in filter(None, map(table.find, ("rope_parameters", "rope_scaling"))):
        if not _is_plain_rope(table.typed[key]):
            yield f"{key} can only give plain RoPE, with a base of 10000"


def _head_sizes(table: TypedTable) -> set[float]:
    return {
        width / heads for width in table.in_effect("width") for heads in table.in_effect("heads")
    }


def _is_plain_rope(raw: object) -> bool:
    """Gemma's parameters have one table for each kind of layer."""
    if not isinstance(raw, Mapping):
        return str(raw).casefold() in ("", "none", "null", "false", "default", "10000", "10000.0")
    return all(map(_is_plain_rope, raw.values()))
