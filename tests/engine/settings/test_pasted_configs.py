"""Whole configs of other programs, turned into TOML as a user would."""

import pytest

from normlab.engine import InputError
from normlab.engine.formats.experiment_file import (
    build_experiment,
    parse_experiment,
    parse_overrides,
    read_experiment,
    save_experiment,
)
from normlab.engine.wording.remarks import remarks

NANOGPT = """out_dir = 'out'; eval_iters = 200; always_save_checkpoint = false; batch_size = 64
block_size = 256; n_layer = 6; n_head = 6; n_embd = 384; dropout = 0.2; learning_rate = 1e-3
max_iters = 5000; lr_decay_iters = 5000; min_lr = 1e-4; beta2 = 0.99; warmup_iters = 100"""
TRAINER = """output_dir = 'out'; num_train_epochs = 3; max_steps = 200; learning_rate = 3e-4
per_device_train_batch_size = 8; per_device_eval_batch_size = 32; warmup_steps = 0.1; bf16 = true
eval_strategy = 'steps'; save_total_limit = 2; report_to = 'none'; optim = 'adamw_torch'"""
GPT2 = """model_type = 'gpt2'; activation_function = 'gelu_new'; n_ctx = 1024; n_positions = 1024
n_embd = 768; n_head = 12; n_layer = 12; summary_type = 'cls_index'; summary_use_proj = true
initializer_range = 0.02; [task_specific_params.text-generation]; max_length = 50"""
LLAMA = """_name_or_path = 'small'; model_type = 'llama'; hidden_act = 'silu'; hidden_size = 64
intermediate_size = 160; num_attention_heads = 4; num_hidden_layers = 2; pretraining_tp = 1
max_position_embeddings = 2048; tie_word_embeddings = true
rope_parameters = {rope_theta = 1e4, rope_type = 'default'}"""
CS336 = """context_length = 256; d_model = 512; d_ff = 1344; num_layers = 4; num_heads = 16
max_learning_rate = 2e-3; min_learning_rate = 1e-5; warmup_iters = 50; max_iters = 900
cosine_cycle_iters = 900; max_l2_norm = 1.0"""


def toml(config):
    return config.replace("; ", "\n") + "\n"


@pytest.mark.parametrize(
    ("config", "own", "note"),
    [
        (
            NANOGPT,
            "batch=64 context=256 heads=6 width=384 steps=5000 schedule=cosine lr_end=1e-4 "
            "beta2=0.99 warmup=100 schedule_steps=5000",
            'add activation = "gelu", tie = true, init = "gpt2", weight_decay = 0.1, clip = 1.',
        ),
        (
            TRAINER,
            "steps=200 lr=3e-4 batch=8 warmup=20",
            'add lr_scheduler_type = "linear", clip = 1.',
        ),
        (GPT2, "architecture=gpt2 width=768 heads=12 depth=12 init=gpt2", "n_ctx is ignored"),
        (
            LLAMA,
            "architecture=llama width=64 hidden=160 heads=4 depth=2 tie=true",
            "rope_parameters is ignored",
        ),
        (
            CS336,
            "context=256 width=512 hidden=1344 depth=4 heads=16 lr=2e-3 lr_end=1e-5 warmup=50 "
            "steps=900 schedule=cosine clip=1 schedule_steps=900",
            "CS336's cosine",
        ),
        ("n_ctx = 512; n_positions = 512", "context=512", "n_positions is ignored"),
        ("max_seq_len = 128; block_size = 32", "context=32", "max_seq_len is ignored"),
    ],
    ids=["nanoGPT", "Trainer", "GPT-2", "Llama", "CS336", "GPT-1", "two lengths"],
)
def test_a_pasted_config_opens_and_saves_with_its_meaning(tmp_path, config, own, note):
    path = tmp_path / "pasted.toml"
    path.write_text(toml(config))
    experiment = read_experiment(path)
    assert experiment.all_settings == build_experiment(**parse_overrides(own.split())).all_settings
    assert any(note in remark for remark in remarks(experiment))
    save_experiment(experiment, path, keep_comments=True)
    assert read_experiment(path).all_settings == experiment.all_settings


@pytest.mark.parametrize("config", [NANOGPT, TRAINER], ids=["nanoGPT", "Trainer"])
def test_following_the_advice_on_defaults_ends_it(config):
    def advice(text):
        return [note for note in remarks(parse_experiment(text)) if "To match" in note]

    (note,) = advice(toml(config))
    lines = note.partition(", add ")[2].removesuffix(".").replace(", ", "\n")
    assert advice(toml(config) + lines) == []


def test_nanogpts_fine_tuning_tunes_gpt2_at_a_constant_rate():
    config = """init_from = 'gpt2'; batch_size = 1; gradient_accumulation_steps = 4; max_iters = 3
    learning_rate = 3e-5; decay_lr = false; warmup_iters = 2000"""
    experiment = parse_experiment(toml(config))
    (plan,) = experiment.plans
    assert (plan.settings.pretrained, plan.settings.batch, experiment.remarks) == ("gpt2", 4, ())
    assert [plan.rate_at(step) for step in range(3)] == [3e-5] * 3


def test_hugging_faces_inverse_sqrt_falls_by_half_a_percent_in_100_steps():
    experiment = build_experiment(lr_scheduler_type="inverse_sqrt", learning_rate=1)
    rates = [experiment.plans[0].rate_at(step) for step in (0, 100)]
    assert (rates, experiment.remarks) == (pytest.approx([1, 0.995037]), ())


def test_another_rope_is_noted():
    assert "rope_parameters can only" in " ".join(
        parse_experiment(toml(LLAMA.replace("1e4", "5e5"))).remarks
    )


def test_epochs_alone_are_refused():
    with pytest.raises(InputError, match="give steps instead"):
        build_experiment(num_train_epochs=3)


# The rates of transformers 5.27's `get_scheduler` at steps 0 to 8, for lr 1 and 3 steps of warm-up.
@pytest.mark.parametrize(
    ("name", "at_home"),
    [
        ("linear", [0, 0.333, 0.667, 1, 0.8, 0.6, 0.4, 0.2, 0]),
        ("cosine", [0, 0.333, 0.667, 1, 0.905, 0.655, 0.345, 0.095, 0]),
        ("inverse_sqrt", [0, 0.333, 0.667, 1, 0.866, 0.775, 0.707, 0.655, 0.612]),
        ("constant_with_warmup", [0, 0.333, 0.667, 1, 1, 1, 1, 1, 1]),
    ],
)
def test_a_schedule_is_at_most_one_step_ahead_of_hugging_faces(name, at_home):
    plan = build_experiment(lr_scheduler_type=name, lr=1, warmup_steps=3, max_steps=8).plans[0]
    for step in range(8):
        low, high = sorted(at_home[step : step + 2])
        assert low <= round(plan.rate_at(step), 3) <= high
