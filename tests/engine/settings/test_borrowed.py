import json
import math

import pytest

from normlab.engine import InputError
from normlab.engine.experiments.grid import parse_axis
from normlab.engine.formats.experiment_file import (
    build_experiment,
    parse_experiment,
    parse_overrides,
    read_experiment,
    save_experiment,
)
from normlab.engine.studies.probe import probe
from normlab.engine.wording.remarks import remarks


def as_toml(values):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


@pytest.fixture(params=["file", "run", "--set", "Python", "overrides", "saved over", "saved anew"])
def read(request, tmp_path):
    """The experiment with these keys, by each way in which they can arrive."""

    def reading(**values):
        one_run = build_experiment(placement="pre")
        match request.param:
            case "--set":
                words = [f"{key}={json.dumps(value)}" for key, value in values.items()]
                return one_run.overridden(parse_overrides(words))
            case "Python":
                return build_experiment(placement="pre", **values)
            case "overrides":
                return one_run.overridden(values)
            case "run":
                return parse_experiment('[[run]]\nplacement = "pre"\n' + as_toml(values))
        path = tmp_path / "typed.toml"
        path.write_text('placement = "pre"\n' + as_toml(values))
        first = read_experiment(path)
        if request.param != "file":
            save_experiment(first, path, keep_comments=request.param == "saved over")
            assert read_experiment(path) == first
        return first

    return reading


@pytest.mark.parametrize(
    ("borrowed", "own"),
    [
        ({"lr_scheduler_type": "cosine"}, {"schedule": "cosine", "lr_end": 0}),
        ({"lr_decay_style": "linear"}, {"schedule": "linear", "lr_end": 0}),
        ({"schedule": "cosine_annealing"}, {"schedule": "cosine", "lr_end": 0}),
        ({"lr_scheduler": "linear", "min_lr": 2e-5}, {"schedule": "linear", "lr_end": 2e-5}),
        (
            {"lr_scheduler_type": "inverse_sqrt", "warmup": 5},
            {"schedule": "gentle_inverse_sqrt", "warmup": 5},
        ),
        ({"warmup_steps": 0.25, "max_steps": 30}, {"warmup": 8, "steps": 30}),
        ({"warmup_steps": 0, "warmup_ratio": 0.05}, {"warmup": 30}),
        ({"warmup_ratio": 0.05, "warmup_steps": 7}, {"warmup": 7}),
        ({"decay_lr": False, "warmup_iters": 4}, {}),
        ({"lr_scheduler_type": "constant", "warmup_ratio": 0.1}, {}),
        ({"lr_scheduler_type": "constant_with_warmup", "warmup_steps": 4}, {"warmup": 4}),
        ({"batch_size": 3, "gradient_accumulation_steps": 4}, {"batch": 12}),
        ({"init_from": "scratch"}, {}),
        ({"attention_bias": True, "mlp_bias": True}, {"bias": True}),
        ({"qkv_bias": False}, {}),
        (
            {"model_type": "gpt2", "initializer_range": 0.02},
            {"architecture": "gpt2", "init": "gpt2"},
        ),
        (
            {"decay_lr": True, "min_lr": 3e-5, "lr_decay_iters": 50, "max_iters": 50},
            {"schedule": "cosine", "lr_end": 3e-5, "steps": 50, "schedule_steps": 50},
        ),
        (
            {"hidden_activation": "gelu_pytorch_tanh", "model_type": "gemma3_text"},
            {"architecture": "gemma3", "activation": "geglu"},
        ),
        ({"lr_decay_style": "inverse-square-root"}, {"schedule": "inverse_sqrt"}),
        ({"lr_scheduler": "fixed", "max_update": 40}, {"steps": 40}),
        ({"n_ctx": 512}, {"context": 512}),
        ({"max_l2_norm": 2}, {"clip": 2}),
        ({"betas": "(8e-1, 0.9)"}, {"beta1": 0.8, "beta2": 0.9}),
    ],
)
def test_a_borrowed_name_means_what_it_means_at_home(read, borrowed, own):
    experiment = read(**borrowed)
    assert experiment.all_settings == build_experiment(placement="pre", **own).all_settings
    assert remarks(experiment) == []


@pytest.mark.parametrize(
    ("borrowed", "own", "note"),
    [
        ({"scheduler": "cosine"}, {"schedule": "cosine"}, "unless `lr_end` is set"),
        ({"lr_scheduler_type": "constant", "warmup": 4}, {}, "no warm-up"),
        ({"decay_lr": True}, {"schedule": "cosine"}, "a tenth"),
        ({"lr_decay_iters": 90}, {"schedule": "cosine", "schedule_steps": 90}, "nanoGPT's cosine"),
        ({"lr_decay_iters": 90, "decay_lr": False}, {"schedule_steps": 90}, "has no effect"),
        ({"max_position_embeddings": 4096}, {}, "a capacity"),
        ({"n_positions": 64, "block_size": 24}, {"context": 24}, "a capacity"),
        ({"n_positions": 12}, {"context": 12}, "cut to 12"),
        ({"max_len": 40}, {"context": 40}, "not as a limit"),
        (
            {"cosine_cycle_iters": 60},
            {"schedule": "cosine", "schedule_steps": 60},
            "CS336's cosine",
        ),
        ({"hidden_act": "silu"}, {"activation": "silu"}, "no gate"),
        ({"torch_dtype": "bfloat16"}, {}, 'write precision = "bfloat16"'),
        ({"norm_epsilon": 1e-5}, {}, "every norm has ε = 1e-5"),
        ({"dropout": 0.1}, {}, "no dropout"),
        ({"sliding_window": 4096}, {}, "all before it"),
        ({"model_type": "gpt"}, {"architecture": "gpt1"}, "post-norm"),
    ],
)
def test_or_it_earns_a_note(read, borrowed, own, note):
    experiment = read(**borrowed)
    assert experiment.all_settings == build_experiment(placement="pre", **own).all_settings
    (remark,) = remarks(experiment)
    assert note in remark


def test_noam_takes_lr_for_a_factor(read):
    experiment = read(schedule="noam", lr=3, d_model=64, warmup_steps=25)
    rates = [experiment.plans[0].rate_at(step) for step in (0, 24, 99)]
    assert rates == pytest.approx([0.003, 0.075, 0.0375])
    assert "peaks at 0.075" in remarks(experiment)[0]
    assert read(schedule="noam", lr=1).plans[0].rate_at(1) == pytest.approx(1 / math.sqrt(64))


def test_a_share_follows_the_steps_of_each_run_and_cell():
    experiment = build_experiment(warmup_ratio=0.1, run=[{"steps": 20}, {"steps": 55}])
    assert [settings.warmup for settings in experiment.all_settings] == [2, 6]
    assert experiment.settings_of(0, {"steps": 300}).warmup == 30
    with pytest.raises(InputError, match="list shares one by one"):
        parse_axis("warmup", "0.1 to 0.5")


@pytest.mark.parametrize(
    ("axes", "meant", "noted"),
    [
        ({"decay_lr": [True, False]}, {"schedule": ("cosine", "constant")}, True),
        (
            {"lr_scheduler_type": ["cosine", "linear"]},
            {"schedule": ("cosine", "linear"), "lr_end": (0,)},
            False,
        ),
        ({"gradient_accumulation_steps": [1, 3]}, {"batch": (16, 48)}, False),
        ({"warmup_ratio": [0, 0.2]}, {"warmup": (0, 0.2)}, False),
        ({"norm_first": [False, True]}, {"placement": ("post", "pre")}, False),
        ({"hidden_act": ["silu", "gelu_new"]}, {"activation": ("swiglu", "geglu")}, False),
        ({"betas": [[0.5, 0.6], [0.7, 0.8]]}, {"beta1": (0.5, 0.7), "beta2": (0.6, 0.8)}, True),
        ({"n_positions": [32, 64]}, {}, True),
    ],
)
def test_borrowed_names_as_axes(axes, meant, noted):
    experiment = build_experiment(model_type="llama", sweep=axes)
    assert (experiment.grid.axes, bool(experiment.remarks)) == (meant, noted)


def test_an_end_at_0_is_not_forced_on_another_schedule():
    runs = [{"schedule": "ramp"}, {"schedule": "linear"}, {}]
    mixed = build_experiment(lr=1, lr_scheduler_type="cosine", run=runs)
    assert [settings.final_rate for settings in mixed.all_settings] == [100, 0.1, 0]
    ramp = build_experiment(lr=1, lr_scheduler_type="cosine").overridden({"schedule": "ramp"})
    assert ramp.all_settings[0].final_rate == 100
    kept = build_experiment(lr_end=1e-5).overridden({"lr_scheduler_type": "cosine"})
    assert kept.all_settings[0].final_rate == 1e-5


def test_runs_and_sweeps_take_up_the_borrowed_names_above_them():
    top = {"batch_size": 2, "gradient_accumulation_steps": 4, "decay_lr": False, "warmup_iters": 9}
    runs = [
        {},
        {"batch_size": 3, "warmup_iters": 5},
        {"gradient_accumulation_steps": 1, "decay_lr": True},
        {"warmup": 7},
    ]
    found = [(s.batch, s.warmup) for s in build_experiment(**top, run=runs).all_settings]
    assert found == [(8, 0), (12, 0), (2, 9), (8, 7)]
    assert build_experiment(**top, sweep={"batch_size": [1, 2]}).grid.axes == {"batch": (4, 8)}
    with pytest.raises(InputError, match="an axis cannot"):
        build_experiment(**top, sweep={"decay_lr": [True, False]})
    with pytest.raises(InputError, match="differ from run to run"):
        build_experiment(run=[{}, {"batch": 2}], sweep={"gradient_accumulation_steps": [1, 2]})


def test_overridden_takes_borrowed_names_and_an_edit_only_normlabs_own():
    borrowed = {"lr_scheduler_type": "cosine", "n_layer": 3}
    assert build_experiment().overridden(borrowed) == build_experiment(**borrowed)
    with pytest.raises(InputError, match='unknown key "lr_scheduler_type"'):
        build_experiment().with_settings(borrowed)


def test_the_last_set_wins_however_it_is_spelled():
    assert parse_overrides(["lr_scheduler_type=cosine", "schedule=ramp"]) == {"schedule": "ramp"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"norm": "none"}, 'write placement = "none"'),
        ({"norm_type": False}, 'write placement = "none"'),
        ({"norm": "Post-LN"}, 'write placement = "post"'),
        ({"init_from": "resume"}, 'must be "scratch" or "gpt2"'),
        ({"init_from": "gpt2-xl"}, 'must be "scratch" or "gpt2"'),
        ({"init_from": "scratch", "pretrained": "gpt2"}, "contradicts pretrained"),
        ({"batch_size": 64, "gradient_accumulation_steps": 40}, "the batch times.*512"),
        ({"gradient_accumulation_steps": 0}, "gradient_accumulation_steps must be"),
        ({"decay_lr": False, "schedule": "linear"}, "decay_lr contradicts schedule"),
        ({"decay_lr": "maybe"}, "decay_lr must be true or false"),
        ({"lr_scheduler_type": "cosine_with_min_lr"}, "add min_lr"),
        ({"lr_scheduler": "cosine", "warmup_updates": 5, "min_lr": 1e-4}, "from its final rate"),
        ({"optim": "adam", "wd": 0.1}, "only AdamW"),
        ({"eval_only": True}, "always trains"),
        ({"max_seq_len": 2048}, "context of at most 512"),
        ({"hidden_act": "relu", "model_type": "llama"}, "no gated relu"),
        ({"attention_bias": True}, "only some"),
        ({"initializer_range": 0.02}, 'write init = "gpt2"'),
        ({"architectures": "LlamaForCausalLM"}, "needs model_type"),
        ({"warmup_ratio": 5}, "warmup_ratio must be a number from 0 to below 1"),
        ({"warmup_steps": 1.5}, "or a share below 1"),
        ({"norm_precision": 1}, r'unknown key "norm_precision"(?!.*placement)'),
    ],
)
def test_refusals_point_the_right_way(read, values, message):
    with pytest.raises(InputError, match=message):
        read(**values)


@pytest.mark.parametrize(
    ("values", "note"),
    [
        ({"hidden_act": "gelu"}, "gelu_new"),
        ({"num_key_value_heads": 1, "rope_theta": 5e5}, "number of heads; rope_theta can only"),
        ({"head_dim": 128}, "width / heads"),
        ({"rms_norm_eps": 1e-6}, "only be 1e-5"),
        ({"sliding_window": 4}, "shorter than the context"),
        ({"scale_attn_by_inverse_layer_idx": True}, "only be false"),
    ],
)
def test_what_normlab_lacks_altogether_is_noted_and_the_file_still_opens(read, values, note):
    assert note in " ".join(read(**values).remarks)


def test_a_probe_steps_at_noams_peak():
    def logit_change(**values):
        experiment = build_experiment(placement="pre", depth=1, width=16, sweep={}, **values)
        return [row.logit_change for row in probe(experiment)]

    assert logit_change(schedule="noam", lr=0.08, warmup=4) == logit_change(lr=0.01)
