"""Settings under the names that people give them."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from normlab.engine.base.errors import InputError, nearest, shown, unknown
from normlab.engine.base.values import Switch, squeeze
from normlab.engine.settings.table import SETTINGS, check_settings

NORM_EPS_KEYS = (
    "rms_norm_eps",
    "rms_norm_epsilon",
    "layer_norm_eps",
    "layer_norm_epsilon",
    "norm_eps",
    "norm_epsilon",
    "ln_eps",
    "ln_epsilon",
)
# Keys of other programs that have no counterpart here, and why. They earn a note, unless
# `translate` finds that their values ask for another model, and refuses them.
_FOREIGN = {
    "NormLab has no dropout": (
        "dropout drop_rate dropout_rate dropout_p attention_dropout attn_dropout attn_pdrop "
        "embd_pdrop resid_pdrop hidden_dropout_prob attention_probs_dropout_prob"
    ),
    "the alphabet comes from the text": (
        "vocab_size n_vocab bos_token_id eos_token_id pad_token_id n_special predict_special_tokens"
    ),
    "NormLab only predicts the next token": (
        "summary_type summary_use_proj summary_activation summary_proj_to_labels "
        "summary_first_dropout task_specific_params num_labels id2label label2id"
    ),
    "each token attends to itself and all before it, with logits divided by √(width / heads)": (
        "sliding_window sliding_window_pattern use_sliding_window max_window_layers layer_types "
        "use_bidirectional_attention add_cross_attention query_pre_attn_scalar "
        "scale_attn_weights scale_attn_by_inverse_layer_idx"
    ),
    "NormLab does not smooth labels": "label_smoothing label_smoothing_factor",
    "NormLab's `precision` is float32 or float64": "fp16 bf16 tf32 reorder_and_upcast_attn",
    (
        "every head has its own keys and values, of size width / heads"
    ): "num_key_value_heads n_kv_heads head_dim",
    "every norm has ε = 1e-5": " ".join(NORM_EPS_KEYS),
    "it is a capacity, and `context` sets the length of the training sequences": (
        "max_position_embeddings n_positions"
    ),
    "`architecture` chooses the block": "architectures transformers_version name_or_path",
    "RoPE's base is 10,000": "rope_theta rope_parameters rope_scaling",
    "NormLab runs on the processor": (
        "device compile backend use_cache use_cpu torch_compile pretraining_tp "
        "gradient_checkpointing dataloader_num_workers"
    ),
    "NormLab reports in its own way": (
        "eval_interval eval_iters eval_steps log_interval logging_steps save_steps out_dir "
        "output_dir wandb_log wandb_project wandb_run_name always_save_checkpoint "
        "eval_only eval_strategy evaluation_strategy save_strategy logging_strategy logging_dir "
        "save_total_limit load_best_model_at_end overwrite_output_dir report_to push_to_hub "
        "per_device_eval_batch_size do_train do_eval"
    ),
}
_REASONS = {squeeze(key): reason for reason, keys in _FOREIGN.items() for key in keys.split()}
_ALIASES = {squeeze(alias): key for key, row in SETTINGS.items() for alias in row.aliases}
_OWN_KEYS = {squeeze(key): key for key in SETTINGS}
_INSTEAD = {
    "epochs": "steps",
    "numepochs": "steps",
    "numtrainepochs": "steps",
    "lrschedulerkwargs": "lr_end",
    "hiddendim": "width or hidden",
    "dataset": "text",
}


def why_ignored(typed: str) -> str | None:
    return _REASONS.get(squeeze(typed))


def setting_named(typed: str) -> str | None:
    return _OWN_KEYS.get(squeeze(typed)) or _ALIASES.get(squeeze(typed))


def proper_key(typed: str, known: Collection[str]) -> str:
    word = squeeze(typed)
    spellings = {alias: key for alias, key in _ALIASES.items() if key in known}
    spellings |= {squeeze(key): key for key in known}
    if word in spellings:
        return spellings[word]
    if word in _INSTEAD:
        raise InputError(f"NormLab has no setting {shown(typed)}; give {_INSTEAD[word]} instead")
    # There are so many aliases that one must be closer than a key to count as a slip.
    close_aliases = difflib.get_close_matches(word[:60], spellings, 1, 0.82)
    near = nearest(word, map(squeeze, known)) or next(iter(close_aliases), None)
    raise unknown("key", typed, (), spellings[near] if near else None)


def _unpacked(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Without foreign keys, and with PyTorch's `betas` and `norm_first` in our terms."""
    for typed, value in table.items():
        if squeeze(typed) in ("betas", "adambetas"):
            is_list = isinstance(value, list | tuple)
            pair = value if is_list else re.findall(r"[^\s,;()\[\]]+", str(value))
            if len(pair) != 2:
                raise InputError(f"{typed} must be two numbers, not {shown(value)}")
            yield from zip(("beta1", "beta2"), pair, strict=True)
        elif squeeze(typed) == "normfirst":
            yield "placement", "pre" if Switch().parse(typed, value) else "post"
        elif not why_ignored(typed):
            yield typed, value


def match_keys(table: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The table under its keys' proper spellings."""
    matched: dict[str, Any] = {}
    typed_as: dict[str, str] = {}
    for typed, value in _unpacked(table):
        key = typed if typed in known else proper_key(typed, known)
        if key in matched and matched[key] != value:
            raise InputError(f'the key "{key}" is given twice, as {typed_as[key]} and {typed}')
        matched[key], typed_as[key] = value, typed
    return matched


def parse_settings(table: Mapping[str, object]) -> dict[str, Any]:
    """Clean values for some of the settings, however they are spelled. None leaves one out."""
    return check_settings(match_keys(table, SETTINGS))


def ignored_keys(table: object) -> Iterator[str]:
    """A note for each foreign key, anywhere in a file's nested tables."""
    if isinstance(table, Mapping):
        for typed, value in table.items():
            if reason := why_ignored(typed):
                yield f"{typed} is ignored: {reason}."
            else:
                yield from ignored_keys(value)
    elif isinstance(table, list):
        for entry in table:
            yield from ignored_keys(entry)
