import pytest

from normlab.engine import InputError
from normlab.engine.settings.spelling import ignored_keys, parse_settings
from normlab.engine.settings.table import Settings


def settings_of(**values):
    return Settings.from_values(parse_settings(values))


@pytest.mark.parametrize(
    ("key", "low", "high"),
    [
        ("warmup", 0, 1_000_000),
        ("depth", 1, 128),
        ("steps", 1, 1_000_000),
        ("seed", 0, 2**32 - 1),
        ("width", 1, 1024),
        ("heads", 1, 1024),
        ("hidden", 1, 8192),
        ("context", 1, 512),
        ("batch", 1, 512),
    ],
)
def test_the_released_ranges(key, low, high):
    assert [parse_settings({key: end}) for end in (low, high)] == [{key: low}, {key: high}]
    for outside in (low - 1, high + 1):
        with pytest.raises(InputError, match=f"{key} must be"):
            parse_settings({key: outside})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"lr": 0}, "above 0"),
        ({"eps": 0}, "above 0"),
        ({"beta1": 1}, "from 0 to below 1"),
        ({"heads": 3}, r"heads \(3\) must divide width \(32\)"),
        ({"position": "rope", "width": 6}, "even size, but width / heads is 3$"),
        ({"schedule": "ramp", "lr_end": 0}, "lr_end must be above 0"),
        ({"model": "textbook", "placement": "none"}, "only the placements pre and post"),
        ({"text": ""}, "not empty"),
        ({"epochs": 3}, "give steps instead"),
        ({"depht": 3}, 'did you mean "depth"'),
        ({"n_layre": 3}, 'did you mean "depth"'),
        ({"depth": 3, "layers": 4}, "given twice, as depth and layers"),
        ({"betas": [0.9]}, "must be two numbers"),
    ],
)
def test_settings_that_cannot_be_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        settings_of(**values)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"betas": "(0.8, 0.95)"}, {"beta1": 0.8, "beta2": 0.95}),
        ({"adam_betas": [1e-5, 0.95]}, {"beta1": 1e-5, "beta2": 0.95}),
        ({"norm_first": True}, {"placement": "pre"}),
        ({"norm_first": False}, {"placement": "post"}),
        ({"depth": 3, "layers": 3, "lr": None, "dropout": 0.1}, {"depth": 3}),
        ({"schedule": "ｒａｍｐ"}, {"schedule": "ramp"}),
        ({"text": "Stories"}, {"text": "stories"}),
        ({"hidden_act": "silu"}, {"activation": "silu"}),
        ({"arch": "llama", "act": "silu"}, {"architecture": "llama", "activation": "silu"}),
        ({"arch": "llama", "hidden_act": "relu"}, {"architecture": "llama", "activation": "relu"}),
    ],
)
def test_other_programs_ways_of_saying_it(typed, meant):
    assert parse_settings(typed) == meant


def test_a_foreign_key_is_noted_however_deep_it_stands():
    assert list(ignored_keys({"lr": 1, "run": [{"device": "cuda"}]})) == [
        "device is ignored: NormLab runs on the processor."
    ]


def test_what_is_left_out_is_worked_out():
    assert settings_of(width=6).phrase("hidden") == "hidden 24"
    assert [settings_of(width=d, activation="geglu").mlp_size for d in (6, 8)] == [16, 24]
    assert settings_of(schedule="cosine", lr=2).phrase("lr_end") == "lr_end 0.2"
    assert (settings_of(model="textbook").steps, settings_of().steps) == (200, 600)
    assert settings_of(text="private/a.txt").phrase("text") == "text a.txt"


def test_non_defaults_leaves_out_what_the_architecture_supplies():
    values = {"architecture": "llama", "norm": "layernorm", "depth": 3}
    assert settings_of(**values, position="rope", lr=1e-3).non_defaults() == values


@pytest.mark.parametrize(
    ("values", "gained", "lost"),
    [
        ({"optimizer": "sgd"}, {"momentum"}, {"beta1", "beta2", "eps"}),
        ({"optimizer": "muon"}, set(), set()),
        ({"schedule": "linear"}, {"lr_end", "schedule_steps"}, set()),
        ({"qk_norm": True}, {"qk_norm_over"}, set()),
        ({"text": "a.txt"}, {"encoding", "held_out", "text_field"}, set()),
    ],
)
def test_which_settings_have_an_effect(values, gained, lost):
    usual, now = set(Settings().keys_in_effect()), set(settings_of(**values).keys_in_effect())
    assert (now - usual, usual - now) == (gained, lost)


def test_the_textbook_model_has_few_settings():
    keys = settings_of(model="textbook").keys_in_effect()
    assert keys == ["lr", "schedule", "warmup", "steps", "seed"]
