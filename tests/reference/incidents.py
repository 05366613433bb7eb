"""Writes the incidents' fixtures. From the checkout: python -m tests.reference.incidents"""

from unittest import mock

import numpy as np
import torch

from normlab.engine.model.initial import draw_weights
from normlab.engine.model.transformer import build_model
from tests.reference.cases import ALPHABET, FIXTURES, INCIDENT_CASES, incident_plan_of
from tests.reference.torch_model import TorchModel, losses, make_optimizer


class SeparateMuon(torch.optim.Muon):
    """PyTorch's Muon without its rounding, on q, k and v as three matrices."""

    def __init__(self, named, s):
        self.pieces = {p: p.detach().chunk(3 if "qkv" in name else 1) for name, p in named.items()}
        matrices = [piece for pieces in self.pieces.values() for piece in pieces]
        super().__init__(matrices, s.lr, s.weight_decay, adjust_lr_fn="match_rms_adamw")

    def step(self):
        for whole, pieces in self.pieces.items():
            for piece, grad in zip(pieces, whole.grad.chunk(len(pieces)), strict=True):
                piece.grad = grad
        with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
            super().step()


def new_optimizers(s, model):
    """What a script that restarts from saved weights alone would build."""
    if s.optimizer != "muon":
        return [make_optimizer(s, model.parameters())]
    named = model.named()
    in_blocks = [name for name, p in named.items() if name.startswith("blocks") and p.ndim == 2]
    muon = SeparateMuon({name: named[name] for name in in_blocks}, s)
    return [muon, make_optimizer(s, [p for name, p in named.items() if name not in in_blocks])]


def spoiled(batches, entries, seed):
    """Worked out here again, from the entries as they were typed."""
    batches = batches.copy()
    _, sequences, length = batches.shape
    for entry in entries:
        for step in range(entry["step"], entry["step"] + entry.get("steps", 5)):
            random = np.random.default_rng([5, seed, step])
            if entry["kind"] == "junk":
                batches[step] = random.integers(0, ALPHABET, (sequences, length))
            elif entry["kind"] == "repeated":
                batches[step] = random.integers(0, ALPHABET, sequences)[:, None]
    return batches


def reference(plan, entries):
    s, design = plan.settings, plan.settings.design(ALPHABET)
    draw_weights(weights := build_model(design, 1).weights, design, s.init, s.seed)
    named = {name: each.value for name, each in weights.named.items()}
    text = np.random.default_rng(0).integers(0, ALPHABET, (s.steps, s.batch, s.context + 1))
    restarts = [entry["step"] for entry in entries if entry["kind"] == "lost-optimizer"]
    model, trained_on, recorded = (
        TorchModel(s, named, False, None),
        spoiled(text, entries, s.seed),
        [],
    )
    for step, windows in enumerate(torch.tensor(trained_on)):
        if step in (0, *restarts):
            optimizers = new_optimizers(s, model)
        model.zero_grad()
        loss, _ = losses(model.logits(windows[:, :-1]), windows, 0)
        loss.backward()
        recorded.append(loss.item())
        if s.clip:
            torch.nn.utils.clip_grad_norm_(model.parameters(), s.clip)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = s.lr * min(1, (step + 1) / max(s.warmup, 1))
            optimizer.step()
    arrays = model.arrays(lambda p: p)
    final = np.concatenate([arrays[name].ravel() for name in named])
    return {"initial": weights.values, "text": text, "losses": recorded, "final": final}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    for case, values in INCIDENT_CASES.items():
        fixture = reference(incident_plan_of(case), values["incident"])
        np.savez_compressed(FIXTURES / f"incident-{case}.npz", **fixture)
