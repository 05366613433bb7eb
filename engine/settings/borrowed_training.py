"""Borrowed names for the schedule, the batch and the optimiser."""

from collections.abc import Iterator

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Number, Several, Switch, squeeze
from normlab.engine.settings.table import SETTINGS
from normlab.engine.settings.typed_table import TypedTable

ACCUMULATION = "gradient_accumulation_steps"
# Hugging Face, fairseq and Megatron decay to 0 unless they are given a final rate.
_KEYS_THAT_END_AT_0 = ("lr_scheduler_type", "lr_scheduler", "lr_decay_style")
_COSINE_LENGTHS = {"lr_decay_iters": "nanoGPT", "cosine_cycle_iters": "CS336"}
TRAINING_KEYS = ("decay_lr", ACCUMULATION, "num_train_epochs", "warmup_ratio")


def translate_training(table: TypedTable) -> Iterator[str]:
    _warmup_ratio(table)
    _nanogpt_decay(table)
    yield from _cosine_length(table)
    yield from _skipped_warmup(table)
    yield from _end_of_decay(table)
    _fairseq_warmup(table)
    _hugging_face_inverse_sqrt(table)
    _accumulation(table)
    _adam_with_decay(table)
    _no_training(table)
    yield from _epochs(table)
    yield from _betas(table)
    for key in filter(None, map(table.find, ("decay_lr", ACCUMULATION))):
        del table.typed[key]


def _warmups(table: TypedTable) -> tuple[float, ...]:
    """The warm-ups that were typed. Hugging Face's steps win over its ratio, unless they are 0."""
    table = table.deciding("warmup")
    if not (ratio := table.find("warmup_ratio")):
        return table.given("warmup")
    others = TypedTable({key: raw for key, raw in table.typed.items() if key != ratio})
    shares = table.values(ratio, Number(0, 1, open_high=True))
    return others.given("warmup") if any(others.given("warmup")) else shares


def _warmup_ratio(table: TypedTable) -> None:
    if not (ratio := table.find("warmup_ratio")):
        return
    warmups = _warmups(table)
    del table.typed[ratio]
    if not table.key_for("warmup") or table.given("warmup") == (0,):
        table.typed[table.key_for("warmup") or ratio] = 0
        table.put("warmup", warmups)


def _nanogpt_decay(table: TypedTable) -> None:
    if not (switch := table.find("decay_lr")):
        return
    decays = table.values(switch, Switch())
    if not (key := table.key_for("schedule")):
        table.put("schedule", ["cosine" if decay else "constant" for decay in decays])
    elif any((name != "constant") != decay for name in table.given("schedule") for decay in decays):
        raise InputError(f"{switch} contradicts {key}; leave one of them out")


def _cosine_length(table: TypedTable) -> Iterator[str]:
    for name, home in _COSINE_LENGTHS.items():
        key = table.find(name)
        if key and not _chooses_schedule(table.deciding("schedule", "decay_lr")):
            table.put("schedule", ["cosine"])
            yield f"{key} brings {home}'s cosine decay; set `schedule` for another."


def _skips_warmup(table: TypedTable) -> tuple[str, set[bool]]:
    """The key that chooses the schedule, and whether each of its values leaves the warm-up out."""
    table = table.deciding("schedule", "decay_lr")
    if key := table.find("decay_lr"):
        return key, {not decay for decay in table.values(key, Switch())}
    if key := table.find("lr_scheduler_type"):
        return key, {word == "constant" for word in table.words(key)}
    return "", {False}


def _skipped_warmup(table: TypedTable) -> Iterator[str]:
    """nanoGPT without decay, and Hugging Face's constant, do not warm up."""
    chooses = table.key_for("schedule")
    if not chooses and (table.find("warmup") or not table.key_for("warmup")):
        return  # NormLab's own key wins over the schedule above it.
    key, skips = _skips_warmup(table)
    warmups = _warmups(table)
    runs_warm_up = not table.key_for("warmup") and any(any(_warmups(run)) for run in table.runs)
    if not (any(warmups) or runs_warm_up):
        return
    if skips == {True}:
        if table.find("warmup") and any(warmups):
            yield f'With this {key} there is no warm-up. For one, write schedule = "constant".'
        table.put("warmup", [0])
    elif True in skips:
        raise InputError(
            f"some values of {key} skip the warm-up, which an axis cannot do; "
            "give each a [[run]], or sweep over schedule"
        )
    elif not table.key_for("warmup") and table.above and True in _skips_warmup(table.above)[1]:
        table.put("warmup", warmups)


def _end_of_decay(table: TypedTable) -> Iterator[str]:
    """If some runs have schedules of their own, each of the others is given the end at 0."""
    chooser = table.deciding("schedule", "decay_lr")
    ends = [each.deciding("lr_end").key_for("lr_end") for each in table.runs or [table]]
    has_end = table.key_for("lr_end") or all(ends)
    key = chooser.find("decay_lr") or chooser.key_for("schedule")
    if not key or has_end or (table.runs and chooser is not table):
        return
    words = chooser.words(key)
    if "cosinewithminlr" in words:
        if not (table.below and all(run.key_for("lr_end") for run in table.below)):
            raise InputError(f'{key} = "cosine_with_min_lr" needs a final rate; add min_lr')
        return
    if not (chooser.find("decay_lr") or {"cosine", "linear"} & set(table.given("schedule"))):
        return
    if chooser.find(*_KEYS_THAT_END_AT_0) or "cosineannealing" in words:
        if any(ends):
            raise InputError(f"{key} ends at 0, but some runs have a final rate; give lr_end too")
        if not any(map(_chooses_schedule, table.below)) and not _ends_at_0_above(table, chooser):
            table.put("lr_end", [0])
    elif (
        chooser is table and squeeze(key) != "schedule" and table.given("schedule") != ("constant",)
    ):
        yield f"{key} decays to a tenth of the rate here, unless `lr_end` is set."


def _chooses_schedule(table: TypedTable) -> bool:
    return bool(table.key_for("schedule") or table.find("decay_lr"))


def _ends_at_0_above(table: TypedTable, chooser: TypedTable) -> bool:
    return chooser is not table and not any(map(_chooses_schedule, chooser.below))


def _fairseq_warmup(table: TypedTable) -> None:
    key = table.deciding("warmup").find("warmup_updates")
    warms_up = key and any(table.given("warmup"))
    if warms_up and "cosine" in table.given("schedule") and any(table.given("lr_end")):
        raise InputError(
            f"with {key}, fairseq's cosine warms up from its final rate, which NormLab's cannot; "
            "write warmup instead, to start from almost 0"
        )


def _hugging_face_inverse_sqrt(table: TypedTable) -> None:
    names = table.given("schedule")
    if names and "inversesqrt" in table.words(table.find("lr_scheduler_type")):
        gentle = ["gentle_inverse_sqrt" if name == "inverse_sqrt" else name for name in names]
        table.put("schedule", gentle)


def _accumulation(table: TypedTable) -> None:
    """The mean gradient of several equal batches is the gradient of one that holds them all."""
    if not (table.find(ACCUMULATION) or table.key_for("batch") or table.key_for("pretrained")):
        return
    counts = table.values(ACCUMULATION, Number(1, 1e9, whole=True))
    runs_accumulate = not table.find(ACCUMULATION) and any(
        run.find(ACCUMULATION) for run in table.runs
    )
    if not (counts or runs_accumulate) or (table.key_for("batch") and not table.given("batch")):
        return
    batches = sorted(table.in_effect("batch"))
    if runs_accumulate or (len(batches) > 1 and not table.key_for("batch")):
        raise InputError(
            f"{ACCUMULATION} cannot multiply batches that differ from run to run; "
            "give the whole batch as batch"
        )
    wholes = list(dict.fromkeys(batch * count for batch in batches for count in counts))
    Several(SETTINGS["batch"].kind).parse(f"the batch times {ACCUMULATION}", wholes)
    table.put("batch", wholes)


def _adam_with_decay(table: TypedTable) -> None:
    chooser = table.deciding("optimizer")
    key = chooser.find("optim", "opt")
    if "adam" in chooser.words(key) and any(table.in_effect("weight_decay")):
        raise InputError(
            f'{key} = "adam" adds the weight decay to the gradient, and NormLab has only AdamW; '
            'write "adamw", or leave weight_decay out'
        )


def _no_training(table: TypedTable) -> None:
    for name, refused in (("eval_only", True), ("do_train", False)):
        if refused in table.values(name, Switch()):
            raise InputError(
                f"{name} asks for no training, but NormLab always trains; leave it out"
            )


def _epochs(table: TypedTable) -> Iterator[str]:
    """Hugging Face's `max_steps` wins over its epochs. Epochs alone are refused later."""
    if (key := table.find("num_train_epochs")) and table.given("steps"):
        del table.typed[key]
        yield f"{key} is ignored: `steps` sets the length of the run."


def _betas(table: TypedTable) -> Iterator[str]:
    """An axis of PyTorch's pairs becomes two axes."""
    key = table.find("betas", "adam_betas")
    pairs = table.typed[key] if key else None
    if not (key and pairs and isinstance(pairs, list | tuple)):
        return
    if all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        table.typed[key] = [[pair[0] for pair in pairs], [pair[1] for pair in pairs]]
        yield f"{key} becomes two axes, so every beta1 is tried with every beta2."
