"""Names from other programs that mean more than the setting which they spell.

They are translated once, as a file or a call comes in. One that changes the result gets its
meaning from the settings around it, or is refused.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from normlab.engine.base.values import squeeze
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.settings.borrowed_model import MODEL_KEYS, translate_model
from normlab.engine.settings.borrowed_training import TRAINING_KEYS, translate_training
from normlab.engine.settings.spelling import setting_named
from normlab.engine.settings.typed_table import TypedTable


class _Home(NamedTuple):
    """A program whose configs list only what differs from its own defaults."""

    name: str
    marks: tuple[str, ...]  # A table with all of these keys comes from it.
    defaults: dict[str, str]  # These differ from NormLab's, and are written as in TOML.


_HOMES = (
    _Home(
        "nanoGPT",
        ("always_save_checkpoint",),
        {
            "activation": '"gelu"',
            "tie": "true",
            "init": '"gpt2"',
            "beta2": "0.95",
            "weight_decay": "0.1",
            "clip": "1",
        },
    ),
    _Home(
        "Hugging Face's Trainer",
        ("output_dir", "per_device_train_batch_size"),
        {"lr": "5e-5", "lr_scheduler_type": '"linear"', "clip": "1"},
    ),
)


class Translation(NamedTuple):
    table: dict[str, Any]
    notes: list[str]


def translate(typed: TypedTable) -> Translation:
    """The table with its borrowed names in NormLab's terms, and the notes that they earn."""
    table = TypedTable(typed.typed, typed.above, typed.runs, typed.below)  # The rules rewrite it.
    notes = [*translate_model(table), *translate_training(table), *_defaults_at_home(table)]
    return Translation(table.typed, notes)


def needs_translating(key: str) -> bool:
    """Whether the key or its value can be judged only among the settings around it."""
    return squeeze(key) in map(squeeze, (*MODEL_KEYS, *TRAINING_KEYS))


def _defaults_at_home(table: TypedTable) -> Iterator[str]:
    for home in _HOMES:
        if not all(map(table.find, home.marks)):
            continue
        families = filter(None, table.in_effect("architecture"))
        supplied = {key for name in families for key in ARCHITECTURES[name]}
        supplied |= {"init"} if table.given("pretrained") else set()
        missing = [
            f"{key} = {value}"
            for key, value in home.defaults.items()
            if key not in supplied and not table.given(setting_named(key) or key)
        ]
        if missing:
            yield (
                f"What is left out has NormLab's default. To match {home.name}, "
                f"add {', '.join(missing)}."
            )
