"""Writes the reference fixtures. From the checkout: python -m tests.reference.generate"""

import math
import sys
from copy import deepcopy
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from normlab.engine.model.initial import draw_weights
from normlab.engine.model.transformer import build_model
from tests.reference.cases import ALPHABET, CASES, FIXTURES, PROMPT, plan_of
from tests.reference.hugging_face import HuggingFaceModel
from tests.reference.torch_equation import BatchNorm, Center, DynamicTanh
from tests.reference.torch_model import (
    TorchModel,
    losses,
    make_mup_optimizer,
    make_optimizer,
    score_scale,
)


def settings_at(plan, step):
    """Worked out here again, not by the engine."""
    s = plan.settings
    u = (step - s.warmup) / max(1, s.steps - s.warmup - 1)
    rates = {
        "constant": s.lr,
        "cosine": s.lr / 10 + 0.9 * s.lr * (1 + math.cos(math.pi * u)) / 2,
        "linear": s.lr - 0.9 * s.lr * u,
        "inverse_sqrt": s.lr * math.sqrt(max(s.warmup, 1) / (step + 1)),
        "gentle_inverse_sqrt": s.lr / math.sqrt(1 + step / 10_000),  # with no warm-up
        "ramp": s.lr * 100**u,
    }
    if s.schedule == "noam":
        lr = s.lr * s.width**-0.5 * min((step + 1) ** -0.5, (step + 1) * s.warmup**-1.5)
    else:
        lr = s.lr * (step + 1) / s.warmup if step < s.warmup else rates[s.schedule]
    return replace(s, **{"lr": lr} | {key: value for at, key, value in plan.changes if at <= step})


def update(optimizer, parameters, s):
    if s.clip:
        torch.nn.utils.clip_grad_norm_(parameters, s.clip)
    for group in optimizer.param_groups:
        group.update(
            lr=s.lr / group.get("widening", 1),
            betas=(s.beta1, s.beta2),
            eps=s.eps,
            momentum=s.momentum,
        )
        if all(parameter.ndim == 2 for parameter in group["params"]):
            group["weight_decay"] = s.weight_decay * group.get("widening", 1)
    optimizer.step()


def divisor(norm, x):
    if isinstance(norm, DynamicTanh):
        return (x.norm(dim=-1) / torch.tanh(norm.alpha * x).norm(dim=-1)).mean().item()
    over = (0, 1) if isinstance(norm, BatchNorm) else -1
    square = (
        x.square().mean(over) if isinstance(norm, torch.nn.RMSNorm) else x.var(over, correction=0)
    )
    return (square + 1e-5).sqrt().mean().item()


def skip_path_divisor(traced):
    each = [divisor(norm, x) for norm, x in traced.on_skip_path if not isinstance(norm, Center)]
    return math.prod(each) if each else math.nan


@torch.no_grad()
def reading(model):
    """What the Tokens view shows of these weights."""
    model = deepcopy(model).eval()
    last = model.stream(torch.tensor([PROMPT]), trace=(trace := []))
    q, k, _ = model.blocks[-1].queries_keys_values(trace[-2].inner)
    scores = q[0, -1] @ k[0, -1].T * score_scale(model.settings)
    hidden = torch.ones_like(scores).triu(1).bool()
    return {
        "prediction": model.read_out(last)[-1].softmax(-1).numpy(),
        "attention": scores.masked_fill(hidden, -torch.inf).softmax(-1).numpy(),
    }


@torch.no_grad()
def losses_without(model, windows, blocks):
    logits = [model.read_out(model.stream(windows[:, :-1], block)) for block in blocks]
    return [losses(each, windows, 0)[0].item() for each in logits]


def evaluated(model, windows):
    """The running statistics after training, and what the model gives with them."""
    statistics, blocks = model.statistics(), [None, *range(model.settings.depth)]
    return {
        "statistic_names": list(statistics),
        "statistics": list(statistics.values()),
        "validations": losses_without(model.eval(), windows[:2], blocks),
    } | {f"final_{name}": value for name, value in reading(model).items()}


def inside(model, windows):
    """What the Flow, Tokens and Drop cost views show of these weights."""
    s, gains, read = model.settings, [], reading(model)
    for hold in (False, True):
        factor = None if hold else s.gradient_factor
        last = model.stream(windows[:, :-1], trace=(trace := []), hold_branches=hold, factor=factor)
        objective = losses(model.read_out(last), windows, s.z_loss)[1]
        streams = [*(each.entry for each in trace), last]
        *inputs, output = torch.autograd.grad(objective, streams, materialize_grads=True)
        gains.append([(each.norm() / output.norm()).item() for each in inputs])
    divisors = [skip_path_divisor(each) for each in trace]
    ratios = [
        (each.branch.norm() / each.skipped.norm()).item() if each.skipped.any() else math.nan
        for each in trace
    ]
    # The input, then each block's output.
    units = [torch.nn.functional.normalize(x.flatten(0, 1), dim=-1) for x in streams[::2]]
    return read | {
        "flow": [*gains, ratios, divisors],
        "signals": [u.var(0, correction=0).sum().sqrt().item() for u in units],
        "pushes": [each.branch.mean((0, 1)).square().mean().sqrt().item() for each in trace],
        "without": losses_without(model, windows, range(s.depth)),
    }


def muon_steps(named, gradients, settings):
    """Where torch.optim.Muon takes the blocks' matrices, given these gradients."""
    matrices = {
        name: torch.tensor(value)
        for name, value in named.items()
        if name.startswith("blocks") and value.ndim == 2
    }
    optimizer = torch.optim.Muon(
        matrices.values(), settings.lr, settings.weight_decay, adjust_lr_fn="match_rms_adamw"
    )
    for by_name in gradients:
        for name, matrix in matrices.items():
            matrix.grad = torch.tensor(by_name[name])
        optimizer.step()
    return np.concatenate([matrix.numpy().ravel() for matrix in matrices.values()])


def reference(plan, equation):
    """`equation` is the text as the case has it, untouched by the engine."""
    s, random = plan.settings, np.random.default_rng(0)
    design = s.design(ALPHABET)
    draw_weights(weights := build_model(design, 1).weights, design, s.init, s.seed)
    # Gains of 1, and biases and gates of 0, would hide mistakes.
    others = weights.values[weights.span(matrices=False)]
    others += 0.2 * random.standard_normal(len(others))
    named = {name: each.value for name, each in weights.named.items()}
    batches = random.integers(0, ALPHABET, (s.steps, s.batch, s.context + 1))
    # PyTorch's own block has no hook for the factor.
    rescaled = any(settings_at(plan, step).gradient_factor for step in range(s.steps))
    model = (
        HuggingFaceModel(s, named)
        if s.architecture
        else TorchModel(s, named, not rescaled, equation)
    )
    mup = s.parametrization == "mup"
    optimizer = (
        make_mup_optimizer(s, model.named()) if mup else make_optimizer(s, model.parameters())
    )

    def flat(arrays):
        return np.concatenate([arrays[name].ravel() for name in named])

    fixture = {"names": list(named), "batches": batches, "initial": weights.values, "losses": []}
    # A forward pass would move the running statistics, so a copy makes this one.
    fixture["logits"] = deepcopy(model).logits(torch.tensor(batches[0, :, :-1])).detach().numpy()
    fixture |= inside(TorchModel(s, named, False, equation), torch.tensor(batches[0]))
    gradients = []
    for step, windows in enumerate(torch.tensor(batches)):
        now = settings_at(plan, step)
        optimizer.zero_grad()
        options = {"factor": now.gradient_factor} if rescaled else {}
        loss, objective = losses(model.logits(windows[:, :-1], **options), windows, now.z_loss)
        objective.backward()
        fixture["losses"].append(loss.item())
        gradients.append(model.arrays(lambda p: p.grad))
        update(optimizer, model.parameters(), now)
        if step == 0:
            fixture["after_one"] = flat(model.arrays(lambda p: p))
    if equation and model.statistics():
        fixture |= evaluated(model, torch.tensor(batches[0]))
    if s.optimizer == "muon":  # both sides are given the same gradients; the rest is Adam's
        fixture |= {"gradients": [*map(flat, gradients)], "muon": muon_steps(named, gradients, s)}
        with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
            fixture["muon_unrounded"] = muon_steps(named, gradients, s)
    return fixture | {"grads": flat(gradients[0]), "final": flat(model.arrays(lambda p: p))}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    for case in sys.argv[1:] or CASES:
        fixture = reference(plan_of(case), CASES[case].get("equation"))
        np.savez_compressed(FIXTURES / f"{case}.npz", **fixture)
