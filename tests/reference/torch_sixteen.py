"""Sixteen bits in PyTorch. To write the fixture: python -m tests.reference.torch_sixteen"""

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tests.reference.cases import (
    FIXTURES,
    SIXTEEN_BIT_CASES,
    SIXTEEN_BIT_SEEDS,
    awkward_floats,
    sixteen_bit_model,
)
from tests.reference.torch_model import TorchModel, make_optimizer


def cast(x, precision):
    return x.to(getattr(torch, precision)).float()


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, precision):
        return cast(x, precision)

    @staticmethod
    def backward(ctx, grad):
        return grad, None


class RoundingProducts(TorchFunctionMode):
    """Meanwhile, every linear map and every attention rounds its products."""

    def __init__(self, precision):
        super().__init__()
        self.precision = precision

    def product(self, a, b):
        a, b = (StraightThrough.apply(each, self.precision) for each in (a, b))
        return StraightThrough.apply(a @ b, self.precision)

    def linear(self, x, weight, bias=None):
        y = self.product(x, weight.T)
        return y if bias is None else y + bias

    def attention(self, q, k, v, is_causal, scale):
        scores = self.product(q * scale, k.mT)
        hidden = torch.ones_like(scores).triu(1).bool()
        return self.product(scores.masked_fill(hidden, -torch.inf).softmax(-1), v)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        rounded = {
            functional.linear: self.linear,
            functional.scaled_dot_product_attention: self.attention,
        }
        return rounded.get(function, function)(*args, **kwargs or {})


def one_step(case, seed):
    """The logits, the gradients, and the weights after an update."""
    settings, ours, windows = sixteen_bit_model(case, seed)
    named = {name: each.value for name, each in ours.weights.named.items()}
    model = TorchModel(settings, named, stock=False)

    def flat(pick):
        arrays = model.arrays(pick)
        return np.concatenate([arrays[name].ravel() for name in named])

    with RoundingProducts(settings.precision):
        logits = model.logits(torch.tensor(windows[:, :-1]))
    functional.cross_entropy(logits, torch.tensor(windows[:, 1:]).flatten()).backward()
    grads = flat(lambda p: p.grad)
    make_optimizer(settings, model.parameters()).step()
    after = flat(lambda p: p if settings.master_weights else cast(p, settings.precision))
    return {"logits": logits.detach().numpy(), "grads": grads, "after": after}


if __name__ == "__main__":
    floats = awkward_floats()
    fixture = {name: cast(torch.tensor(floats), name).numpy() for name in ("float16", "bfloat16")}
    for case in SIXTEEN_BIT_CASES:
        steps = [one_step(case, seed) for seed in SIXTEEN_BIT_SEEDS]
        fixture |= {f"{case} {key}": [step[key] for step in steps] for key in steps[0]}
    np.savez_compressed(FIXTURES / "sixteen-bits.npz", **fixture)
