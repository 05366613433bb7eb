"""The settings that the PyTorch fixtures cover."""

from pathlib import Path

import numpy as np

from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.transformer import build_model

FIXTURES = Path(__file__).parent / "fixtures"
ALPHABET = 7
PROMPT = [3, 0, 6]
SMALL = {
    "precision": "float64",
    "depth": 2,
    "width": 6,
    "heads": 2,
    "context": 5,
    "batch": 3,
    "steps": 20,
    "lr": 3e-3,
}
CASES = {
    "pre": {"placement": "pre"},
    "post": {"placement": "post"},
    "pre-adamw-cosine": {
        "placement": "pre",
        "weight_decay": 0.1,
        "schedule": "cosine",
        "warmup": 4,
        "clip": 0.5,
        "beta1": 0.8,
        "beta2": 0.95,
        "eps": 1e-6,
    },
    "post-sgd-ramp": {
        "placement": "post",
        "optimizer": "sgd",
        "momentum": 0.9,
        "weight_decay": 0.1,
        "schedule": "ramp",
        "lr": 1e-3,
        "clip": 2.0,
    },
    "pre-gelu-rms-zloss": {
        "placement": "pre",
        "activation": "gelu",
        "norm": "rmsnorm",
        "z_loss": 0.01,
    },
    "post-qknorm-gpt2": {"placement": "post", "qk_norm": True, "init": "gpt2"},
    "deepnorm": {"placement": "deepnorm"},
    "admin": {"placement": "admin", "optimizer": "sgd", "lr": 0.1},
    "sandwich": {"placement": "sandwich", "activation": "gelu"},
    "olmo2": {"placement": "olmo2", "norm": "rmsnorm", "qk_norm": True, "z_loss": 1e-4},
    "mixln": {"placement": "mixln", "depth": 4},
    "lnscale": {"placement": "lnscale", "heads": 3},
    "rezero": {"placement": "rezero", "weight_decay": 0.1},
    "none": {"placement": "none", "heads": 1},
    "custom": {"equation": "Norm(0.7*x + Norm(F(Norm(x))))"},
    "keel": {"placement": "keel", "norm": "rmsnorm", "schedule": "inverse_sqrt", "warmup": 3},
    "gentle": {"placement": "pre", "schedule": "gentle_inverse_sqrt", "depth": 1},
    "noam": {"placement": "post", "schedule": "noam", "lr": 0.05, "warmup": 3},
    "dyt": {
        "placement": "sandwich",
        "norm": "dyt",
        "qk_norm": True,
        "heads": 1,
        "position": "none",
    },
    "post-llama": {
        "placement": "post",
        "position": "rope",
        "activation": "swiglu",
        "bias": True,
        "heads": 3,
        "hidden": 5,
    },
    "silu-tied": {
        "placement": "pre",
        "activation": "silu",
        "tie": True,
        "scale_embedding": True,
        "schedule": "linear",
        "qk_norm": True,
        "qk_norm_over": "width",
    },
    "changes-adam": {
        "placement": "post",
        "change": [
            {"step": 3, "beta1": 0.5, "clip": 0.3},
            {"step": 7, "beta2": 0.9, "lr": 1e-2},
            {"step": 12, "eps": 1e-3, "weight_decay": 0.2, "z_loss": 0.1, "beta1": 0, "clip": 0},
        ],
    },
    "changes-sgd": {
        "placement": "pre",
        "optimizer": "sgd",
        "lr": 0.1,
        "change": [
            {"step": 3, "momentum": 0.9},
            {"step": 8, "momentum": 0},
            {"step": 12, "momentum": 0.5, "weight_decay": 0.1},
        ],
    },
    "post-factor": {"placement": "post", "gradient_factor": 1},
    "pre-factor": {"placement": "pre", "gradient_factor": 0.4, "optimizer": "sgd", "lr": 0.1},
    "changes-factor": {
        "placement": "post",
        "change": [{"step": 4, "gradient_factor": 0.4}, {"step": 11, "gradient_factor": 1.5}],
    },
    "ends-factor": {
        "placement": "post",
        "gradient_factor": 0.4,
        "change": [{"step": 9, "gradient_factor": "off"}],
    },
    "mup-narrow": {"placement": "pre", "parametrization": "mup", "weight_decay": 0.1, "bias": True},
    "mup-wide": {
        "placement": "post",
        "parametrization": "mup",
        "width": 40,
        "depth": 1,
        "hidden": 8,
        "position": "rope",
        "clip": 0.5,
        "change": [{"step": 7, "lr": 1e-2, "weight_decay": 0.2}],
    },
    "muon": {"placement": "pre", "optimizer": "muon", "weight_decay": 0.1, "activation": "geglu"},
    "eq-skip-norm": {"equation": "Norm(x) + F(Norm(x))"},
    "eq-four-norms": {"equation": "RMSNorm(2*LayerNorm(x) + 0.3*DyT(F(Norm(x)/sqrt(block))))"},
    "eq-no-skip": {"equation": "Norm(F(x))", "bias": True},
    "eq-bare": {"equation": "F(x) if block == 1 else F(x)*1.5 - x", "activation": "gelu"},
    "eq-no-gain": {
        "equation": "LayerNorm(DyT(x, gain=False) + RMSNorm(F(x), gain=False), gain=False)",
        "weight_decay": 0.1,
    },
    "eq-gate": {"equation": "x + gate*Norm(F(x))/N if mlp else x + F(Norm(x))", "norm": "rmsnorm"},
    "eq-zero-branch": {"equation": "Norm(x + (block - 1)*F(x))", "optimizer": "sgd", "lr": 0.1},
    "eq-choice": {
        "equation": "DyT(log(N)*x + F(x)) if attention and not block % 2 == 1 or block <= N//3 "
        "else F(RMSNorm(x))*2**-block + x",
        "depth": 3,
    },
    "eq-batchnorm-post": {"equation": "BatchNorm(x + F(x))", "weight_decay": 0.1, "clip": 0.5},
    "eq-batchnorm-pre": {"equation": "x + F(BatchNorm(x))", "qk_norm": True, "norm": "rmsnorm"},
    "eq-center": {"equation": "Norm(x + Center(F(x)))"},
    "eq-center-out": {"equation": "Center(x + F(Norm(x))) if mlp else Center(x) + F(Center(x))"},
    "eq-batchnorm-factor": {
        "equation": "BatchNorm(x, gain=False) + gate*BatchNorm(F(x)) if mlp else Norm(F(x))",
        "gradient_factor": 0.7,
        "optimizer": "sgd",
        "momentum": 0.9,
    },
    **{
        f"hf-{name}": {"architecture": name, "width": 8, "weight_decay": 0.1}
        for name in ARCHITECTURES
    },
}


def plan_of(case):
    return build_experiment(**SMALL | CASES[case]).plans[0]


_RESTARTS = {
    "incident": [{"step": step, "kind": "lost-optimizer"} for step in (6, 13)],
    "warmup": 16,  # It goes on through them.
    "weight_decay": 0.1,
}
INCIDENT_CASES = {
    "junk": {"placement": "post", "clip": 0.5, "incident": [{"step": 6, "kind": "junk"}]},
    "repeated": {"seed": 3, "incident": [{"step": 0, "kind": "repeated", "steps": 9}]},
    "lost-adam": _RESTARTS,
    "lost-sgd": _RESTARTS | {"optimizer": "sgd", "momentum": 0.9, "lr": 0.1},
    "lost-muon": _RESTARTS | {"optimizer": "muon"},
    "all": {
        "incident": [
            {"step": 4, "kind": "junk", "steps": 4},
            {"step": 6, "kind": "lost-optimizer"},
            {"step": 8, "kind": "repeated", "steps": 2},
        ]
    },
}


def incident_plan_of(case):
    return build_experiment(**SMALL | INCIDENT_CASES[case]).plans[0]


SIXTEEN_BIT_SEEDS = range(5)
SIXTEEN_BIT_CASES = {
    f"{name}-{precision}": {"precision": precision, "optimizer": "sgd", "lr": 0.1, "hidden": 6}
    | values
    for precision in ("float16", "bfloat16")
    for name, values in {
        "pre": {"placement": "pre"},
        "post": {"placement": "post", "bias": True, "tie": True, "activation": "gelu"},
        "qwen3": {"architecture": "qwen3", "width": 8, "master_weights": False},
    }.items()
}


def sixteen_bit_model(case, seed):
    """Its settings, the engine's model with no weight at 0 or 1, and a batch."""
    settings = build_experiment(**SMALL | SIXTEEN_BIT_CASES[case]).plans[0].settings
    model = build_model(settings.design(ALPHABET), settings.batch)
    random = np.random.RandomState(seed)  # Its numbers are the same in every numpy.
    model.weights.values += 0.3 * random.standard_normal(model.weights.size)
    shape = settings.batch, settings.context + 1
    return settings, model, random.randint(0, ALPHABET, shape).astype(np.int64)


def awkward_floats():
    """Ties of both types and their neighbours, at every exponent and sign, with ∞ and NaN."""
    ties = [odd << bit for bit in range(12, 23) for odd in (1, 3)] + [0x7FF000, 0x7F8000, 0]
    fractions = np.add.outer(ties, [-1, 0, 1]).ravel() % 2**23
    return np.add.outer(np.arange(512) << 23, fractions).astype(np.uint32).view(np.float32)
