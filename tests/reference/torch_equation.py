"""A sublayer that is Python's own `eval` of an equation, over PyTorch's modules.

It shares nothing with the engine's parser. Even the socket that names a norm's weights is found
by running the equation, and asking autograd what depends on what.
"""

import math
from functools import partial

import torch
from torch import nn

KINDS = ("Norm", "LayerNorm", "RMSNorm", "DyT", "BatchNorm", "Center")


class DynamicTanh(nn.Module):
    def __init__(self, size, gain):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size)) if gain else 1
        self.alpha = nn.Parameter(torch.ones(()))

    def forward(self, x):
        return self.weight * torch.tanh(self.alpha * x)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.flatten(0, 1)).view_as(x)


class Center(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("running_mean", torch.zeros(size))

    def reset_running_stats(self):
        self.running_mean.zero_()

    def forward(self, x):
        if not self.training:
            return x - self.running_mean
        mean = x.mean((0, 1))
        self.running_mean.lerp_(mean.detach(), 0.1)
        return x - mean


def make_norm(kind, size, gain=True):
    return {
        "layernorm": lambda: nn.LayerNorm(size, eps=1e-5, elementwise_affine=gain),
        "rmsnorm": lambda: nn.RMSNorm(size, eps=1e-5, elementwise_affine=gain),
        "dyt": lambda: DynamicTanh(size, gain),
        "batchnorm": lambda: BatchNorm(size, affine=gain),
        "center": lambda: Center(size),
    }[kind]()


def depends(result, on):
    (gradient,) = torch.autograd.grad(result.sum(), on, allow_unused=True, retain_graph=True)
    return gradient is not None


class Equation:
    """One sublayer's equation. `norms` gives each socket's kind and gain, in the order called."""

    def __init__(self, text, settings, block, part):
        self.text = text
        self.names = {"N": settings.depth, "block": block + 1, "sqrt": math.sqrt, "log": math.log}
        self.names |= {"attention": part == "attn", "mlp": part == "mlp"}
        calls, ends = [], []

        def norm(kind, x, gain=True):
            calls.append((settings.norm if kind == "Norm" else kind.lower(), gain, x.clone()))
            return calls[-1][-1]

        def function(x):
            ends.extend([x, x.clone()])
            return ends[-1]

        def socket(output):
            if output is result:
                return "out"
            if depends(ends[0], output):
                return "in"
            return "branch" if depends(output, ends[1]) else "skip"

        x, gate = (torch.ones((), requires_grad=True) for _ in range(2))
        result = self._evaluate(x, function, norm, gate)
        self.norms = {socket(output): (kind, gain) for kind, gain, output in calls}
        self.gated = depends(result, gate)

    def _evaluate(self, x, function, norm, gate):
        norms = {kind: partial(norm, kind) for kind in KINDS}
        return eval(self.text, self.names | norms | {"x": x, "F": function, "gate": gate})

    def __call__(self, x, function, normed, gate):
        """`normed(socket, x)` applies that socket's norm."""
        sockets = iter(self.norms)
        return self._evaluate(x, function, lambda _, x, gain=True: normed(next(sockets), x), gate)
