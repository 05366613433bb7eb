"""The code that "Show as code" gives is run, and trained beside NormLab."""

import numpy as np
import pytest

from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.wording.pytorch_code import as_pytorch
from tests.helpers import histories, tiny

EQUATIONS = [
    "BatchNorm(x + F(x))",
    "Norm(x + Center(F(x)))",
    "x + F(Center(x))",
    "F(BatchNorm(x, gain=False))",
    "(RMSNorm(x) - DyT(F(LayerNorm(x, gain=False)*log(N))))/2",
    "Norm(x + F(x)) if 1 < block <= 2 else x + gate*F(DyT(x, gain=False)) if mlp else F(Norm(x))",
    "(Norm if not mlp else RMSNorm)(x + (F(x) if N > 3 else F(Norm(x))))",
    "Norm(F(x))/block if N < 9 else Norm(x + F(x))",
]
CASES = [
    *({"placement": name} for name in PLACEMENTS),
    *({"architecture": name} for name in ARCHITECTURES),
    *({"equation": text} for text in EQUATIONS),
    {"placement": "pre", "parametrization": "mup", "norm": "dyt", "qk_norm": True},
    {"architecture": "llama", "equation": "x + F(BatchNorm(x))", "activation": "silu"},
]


@pytest.mark.pytorch
@pytest.mark.parametrize("values", CASES, ids=str)
def test_the_code_gives_normlabs_losses(values):
    import torch

    scaled_rates = "parametrization" in values  # They are the optimiser's affair.
    experiment = tiny(
        **values, depth=4, heads=1 + (not scaled_rates), steps=1 if scaled_rates else 4, lr=1e-2
    ).with_settings({"precision": "float64"})
    plan = experiment.plans[0]
    s, run, code = plan.settings, TransformerRun(plan), {}
    exec(as_pytorch(s), code)
    stack = torch.nn.Sequential(code["blocks"], code["final_norm"]).double()
    ends = {}
    for name, weight in run.weights.named.items():
        value = torch.tensor(np.array(weight.value))
        match name.split("."):
            case [end]:
                ends[end] = value.requires_grad_()
            case ["blocks", block, part, matrix]:
                function = code["blocks"][2 * int(block) + (part == "mlp")].F
                linear = getattr(function, matrix.removesuffix("_bias"))
                (linear.bias if matrix.endswith("_bias") else linear.weight).data = value

    def loss(windows):
        tokens = torch.tensor(np.array(windows)).long()
        x = ends["embed"][tokens[:, :-1]] * (s.width**0.5 if s.scale_embedding else 1)
        logits = stack(x + ends.get("position", 0)) @ ends.get("head", ends["embed"]).T
        return torch.nn.functional.cross_entropy(logits.mT, tokens[:, 1:])

    optimizer, losses = torch.optim.Adam([*stack.parameters(), *ends.values()], s.lr), []
    for step in range(s.steps):
        optimizer.zero_grad()
        losses.append(loss(run.batches[step]))
        losses[-1].backward()
        optimizer.step()
    (history,) = histories(experiment).values()
    assert [each.item() for each in losses] == pytest.approx(history.loss.tolist(), rel=1e-8)


def test_the_code_is_python_and_holds_only_what_the_run_uses():
    for values in [*CASES, {"model": "textbook"}]:
        settings = tiny(**values).plans[0].settings
        code = as_pytorch(settings)
        compile(code, "block.py", "exec")
        assert ("later tokens" in code) == settings.sees_later_tokens
        assert ("rope" in code) == (settings.position == "rope")
    post = as_pytorch(tiny(placement="post").plans[0].settings)
    assert "return self.norm_out(x + self.F(x))" in post
