import pytest

from normlab.engine.base.values import squeeze
from normlab.engine.formats.experiment_file import (
    build_experiment,
    parse_experiment,
    parse_overrides,
)
from normlab.engine.settings.spelling import OTHER_NAMES
from normlab.engine.settings.table import SETTINGS

USUAL_NAMES = {
    "depth": "n_layer n_layers num_layers num_hidden_layers",
    "width": "n_embd d_model hidden_size emb_dim",
    "heads": "n_head nhead num_heads num_attention_heads",
    "context": "block_size context_length n_ctx seq_len",
    "steps": "max_iters max_steps num_training_steps",
    "lr_end": "min_lr",
    "clip": "grad_clip max_grad_norm",
    "warmup": "warmup_iters num_warmup_steps",
    "hidden": "intermediate_size d_ff",
    "batch": "batch_size per_device_train_batch_size",
}


@pytest.mark.parametrize(
    ("key", "name"), [(k, n) for k, names in USUAL_NAMES.items() for n in names.split()]
)
def test_the_usual_names(key, name):
    assert parse_experiment(f"{name} = 4") == parse_experiment(f"{key} = 4")
    overridden = build_experiment().overridden(parse_overrides([f"{name}=4"]))
    assert overridden.shared == {key: 4}


def test_no_name_stands_for_two_settings():
    assert OTHER_NAMES.keys() <= SETTINGS.keys()
    names = [*map(squeeze, (*SETTINGS, *" ".join(OTHER_NAMES.values()).split()))]
    assert len(set(names)) == len(names)


def test_a_hugging_face_config():
    config = 'model_type = "llama"\nhidden_act = "silu"\nattention_dropout = 0.0\noptim = "adamw"'
    experiment = parse_experiment(config)
    (settings,) = experiment.all_settings
    assert (settings.activation, settings.position, settings.optimizer) == (
        "swiglu",
        "rope",
        "adam",
    )
    assert experiment.remarks == ("attention_dropout is ignored: NormLab has no dropout.",)


def test_an_architecture_is_a_row_that_any_setting_beside_or_below_it_wins_over():
    runs = [{}, {"placement": "post"}, {"architecture": "gpt2"}]
    experiment = build_experiment(architecture="llama", norm="dyt", run=runs)
    assert [(s.placement, s.norm, s.position) for s in experiment.all_settings] == [
        ("pre", "dyt", "rope"),
        ("post", "dyt", "rope"),
        ("pre", "layernorm", "learned"),
    ]
