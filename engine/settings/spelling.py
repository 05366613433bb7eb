"""Settings under the names that people give them."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from normlab.engine.base.errors import InputError, nearest, shown, unknown
from normlab.engine.base.values import Switch, squeeze
from normlab.engine.settings.table import SETTINGS, check_settings

# Each setting's names in nanoGPT, Hugging Face configs and course code.
OTHER_NAMES = {
    "architecture": "model_type arch",
    "placement": "norm_position norm_placement",
    "lr": "learning_rate rate max_lr peak_lr base_lr max_learning_rate",
    "schedule": "lr_scheduler_type lr_scheduler lr_schedule scheduler lr_decay_style decay_method",
    "warmup": (
        "warmup_steps warmup_iters num_warmup_steps warmup_updates lr_warmup_steps "
        "lr_warmup_iters warmup_ratio"
    ),
    "depth": (
        "layers n_layer n_layers num_layers num_hidden_layers n_blocks num_blocks "
        "num_decoder_layers"
    ),
    "steps": (
        "max_steps max_iters n_steps num_steps train_steps total_steps training_steps "
        "num_training_steps num_train_steps iters n_iters num_iters iterations num_iterations "
        "train_iters max_update"
    ),
    "seed": "random_seed manual_seed rng_seed",
    "lr_end": "min_lr lr_min end_lr final_lr eta_min min_learning_rate end_learning_rate",
    "width": (
        "n_embd n_embed d_model hidden_size dim model_dim embed_dim emb_dim embedding_dim "
        "embed_size embedding_size"
    ),
    "heads": "n_head n_heads num_heads num_attention_heads attention_heads",
    "hidden": (
        "intermediate_size n_inner d_ff d_mlp dim_feedforward ffn_dim ff_dim mlp_dim "
        "ffn_hidden_size"
    ),
    "context": (
        "block_size context_length context_size context_len context_window ctx_len n_ctx seq_len "
        "seq_length sequence_length max_seq_len max_seq_length max_len max_length"
    ),
    "batch": "batch_size bs train_batch_size per_device_train_batch_size micro_batch_size",
    "text": "text_file train_file input_file data_path corpus",
    "encoding": "charset",
    "norm": "norm_type normalization",
    "activation": "hidden_act hidden_activation activation_function act act_fn afn",
    "position": "position_embedding_type pos_emb positional_encoding",
    "bias": "use_bias",
    "tie": "tie_word_embeddings tie_weights tie_embeddings weight_tying",
    "init": "initialization weight_init",
    "qk_norm": "use_qk_norm qk_layernorm",
    "z_loss": "z_loss_weight z_loss_coef",
    "optimizer": "optimiser optim opt",
    "beta1": "adam_beta1 b1",
    "beta2": "adam_beta2 b2",
    "eps": "epsilon adam_eps adam_epsilon",
    "weight_decay": "wd",
    "clip": (
        "grad_clip max_grad_norm clip_grad clip_grad_norm clip_norm max_norm max_l2_norm "
        "grad_norm_clip gradient_clip gradient_clip_val gradient_clipping"
    ),
    "precision": "dtype torch_dtype",
    "pretrained": "model_name_or_path pretrained_model_name_or_path from_pretrained",
    "parametrization": "parameterization parametrisation parameterisation",
    "schedule_steps": "lr_decay_iters cosine_cycle_iters",
}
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
TO_EMULATE = 'to emulate 16 bits, write precision = "bfloat16" or "float16"'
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
    TO_EMULATE: "fp16 bf16",
    "only `precision` decides how NormLab rounds": "tf32 reorder_and_upcast_attn",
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
_ALIASES = {squeeze(alias): key for key, names in OTHER_NAMES.items() for alias in names.split()}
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
