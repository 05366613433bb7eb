"""The same transformer in PyTorch, for the fixtures and the benchmark.

It takes nothing from the engine but settings and weights by name, so it is an independent check.
Plain pre- and post-norm blocks are `nn.TransformerEncoderLayer`; the other placements are written
out, and an equation is evaluated as it stands.
"""

import math
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from tests.reference.torch_equation import Equation, make_norm


class Traced(NamedTuple):
    """What went through one sublayer."""

    entry: torch.Tensor
    skipped: torch.Tensor
    branch: torch.Tensor
    inner: torch.Tensor  # the input of its F
    on_skip_path: list  # each norm there, with its input


def activation(settings):
    gelu, silu = nn.GELU("tanh"), nn.SiLU()
    return {"relu": nn.ReLU(), "gelu": gelu, "geglu": gelu, "silu": silu, "swiglu": silu}[
        settings.activation
    ]


def score_scale(settings):
    size = settings.width // settings.heads
    return 4 / size if settings.parametrization == "mup" else size**-0.5


def sockets(settings, block, part="mlp"):
    return {
        "post": ["out"],
        "deepnorm": ["out"],
        "admin": ["out"],
        "pre": ["in"],
        "lnscale": ["in"],
        "sandwich": ["in", "branch"],
        "olmo2": ["branch"],
        "rezero": [],
        "none": [],
        "mixln": ["out" if block < settings.depth // 4 else "in"],
        "keel": ["in"] if (block, part) == (0, "attn") else ["in", "out"],
    }[settings.placement]


class StockBlock(nn.TransformerEncoderLayer):
    def __init__(self, s, _block):
        super().__init__(
            s.width,
            s.heads,
            4 * s.width,
            dropout=0.0,
            activation=activation(s),
            bias=False,
            batch_first=True,
            norm_first=s.placement == "pre",
        )
        self.norm1, self.norm2 = make_norm(s.norm, s.width), make_norm(s.norm, s.width)

    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], dtype=x.dtype)
        return super().forward(x, mask, is_causal=True)

    def named(self):
        socket = "in" if self.norm_first else "out"
        return {
            "attn.qkv": self.self_attn.in_proj_weight,
            "attn.o": self.self_attn.out_proj.weight,
            "mlp.up": self.linear1.weight,
            "mlp.down": self.linear2.weight,
            **norm_parameters(f"attn.norm_{socket}", self.norm1),
            **norm_parameters(f"mlp.norm_{socket}", self.norm2),
        }


class Block(nn.Module):
    """Attention and the MLP. A subclass wires them into sublayers."""

    def __init__(self, s):
        super().__init__()
        d, e = s.width, s.width // s.heads
        self.settings, self.activation = s, activation(s)
        gated = s.activation.endswith("glu")
        h = s.hidden or (8 * math.ceil(d / 3) if gated else 4 * d)
        shapes = {"attn_qkv": (d, 3 * d), "attn_o": (d, d), "mlp_up": (d, h), "mlp_down": (h, d)}
        shapes |= {"mlp_gate": (d, h)} if gated else {}
        self.maps = nn.ModuleDict(
            {name: nn.Linear(*shape, bias=s.bias) for name, shape in shapes.items()}
        )
        self.norms = nn.ModuleDict()
        if s.qk_norm:
            size = e if s.qk_norm_over == "head" else d
            self.norms.update({f"attn_{x}_norm": make_norm(s.norm, size) for x in "qk"})
        frequencies = 10_000 ** (-torch.arange(0, e, 2, dtype=torch.float64) / e)
        angles = torch.outer(torch.arange(s.context), frequencies).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def normed(self, name, x):
        return self.norms[name](x) if name in self.norms else x

    def queries_keys_values(self, x):
        s = self.settings
        q, k, v = self.maps["attn_qkv"](x).chunk(3, -1)
        if s.qk_norm_over == "width":
            q, k = self.normed("attn_q_norm", q), self.normed("attn_k_norm", k)
        q, k, v = (each.unflatten(-1, (s.heads, -1)).transpose(1, 2) for each in (q, k, v))
        if s.qk_norm_over == "head":
            q, k = self.normed("attn_q_norm", q), self.normed("attn_k_norm", k)
        return (self.turned(q), self.turned(k), v) if s.position == "rope" else (q, k, v)

    def turned(self, x):
        a, b = x.chunk(2, -1)
        return x * self.cos[: x.shape[2]] + torch.cat([-b, a], -1) * self.sin[: x.shape[2]]

    def attend(self, x):
        mixed = functional.scaled_dot_product_attention(
            *self.queries_keys_values(x), is_causal=True, scale=score_scale(self.settings)
        )
        return self.maps["attn_o"](mixed.transpose(1, 2).flatten(2))

    def mlp(self, x):
        up = self.maps["mlp_up"](x)
        gated = "mlp_gate" in self.maps
        return self.maps["mlp_down"](
            self.activation(self.maps["mlp_gate"](x)) * up if gated else self.activation(up)
        )

    def forward(self, x, trace=None, hold_branches=False, factor=None):
        """`trace` gets a `Traced` for each sublayer."""
        for part, function in (("attn", self.attend), ("mlp", self.mlp)):
            entry = x
            if factor:
                x, leave = rescaling_gradient(x, factor)
            x, *inside = self.sublayer(x, part, function, hold_branches)
            if trace is not None:
                trace.append(Traced(entry, *inside))
            x = leave(x) if factor else x
        return x

    def named(self):
        named = {} if self.gate is None else {"gate": self.gate}
        for name, linear in self.maps.items():
            for key, parameter in linear.named_parameters():
                named[name.replace("_", ".") + ("_bias" if key == "bias" else "")] = parameter
        for name, norm in self.norms.items():
            named |= norm_parameters(name.replace("_", ".", 1), norm)
        return named


class PlacedBlock(Block):
    def __init__(self, s, block):
        super().__init__(s)
        n = s.depth
        names = [f"{part}_norm_{at}" for part in ("attn", "mlp") for at in sockets(s, block, part)]
        self.norms.update({name: make_norm(s.norm, s.width) for name in names})
        self.gate = nn.Parameter(torch.zeros(())) if s.placement == "rezero" else None
        self.scale = (block + 1) ** -0.5 if s.placement == "lnscale" else 1
        self.skip = {
            "deepnorm": (2 * n) ** 0.25,
            "admin": math.sqrt((2 * n + 1) / math.log(2 * n + 1) - 1),
            "keel": 2 * n if block else 1,
        }.get(s.placement, 1)

    def sublayer(self, x, part, function, hold_branch):
        inner = self.normed(f"{part}_norm_in", x)
        inner = inner if self.scale == 1 else self.scale * inner
        h = self.normed(f"{part}_norm_branch", function(inner))
        h = h if self.gate is None else self.gate * h
        skipped = x if self.skip == 1 else self.skip * x
        total, out = skipped + (h.detach() if hold_branch else h), f"{part}_norm_out"
        on_skip_path = [(self.norms[out], total)] if out in self.norms else []
        return self.normed(out, total), skipped, h, inner, on_skip_path


class EquationBlock(Block):
    def __init__(self, s, block, text):
        super().__init__(s)
        self.equations = {part: Equation(text, s, block, part) for part in ("attn", "mlp")}
        for part, equation in self.equations.items():
            for socket, (kind, gain) in equation.norms.items():
                self.norms[f"{part}_norm_{socket}"] = make_norm(kind, s.width, gain)
        gated = any(equation.gated for equation in self.equations.values())
        self.gate = nn.Parameter(torch.zeros(())) if gated else None

    def sublayer(self, x, part, function, hold_branch):
        equation, inputs, outputs = self.equations[part], {}, {}

        def traced_function(inner):
            inputs["F"] = inner
            return function(inner.detach() if hold_branch else inner)

        def normed(socket, x):
            inputs[socket], outputs[socket] = x, self.normed(f"{part}_norm_{socket}", x)
            return outputs[socket]

        def skip_path_alone(socket, x):
            return outputs[socket] if socket == "skip" else x

        y = equation(x, traced_function, normed, self.gate)
        skipped = equation(x, torch.zeros_like, skip_path_alone, self.gate)
        on_skip_path = [
            (self.norms[f"{part}_norm_{socket}"], inputs[socket])
            for socket in ("skip", "out")
            if socket in inputs and skipped.any()
        ]
        return y, skipped, inputs.get("out", y) - skipped, inputs["F"], on_skip_path


def rescaling_gradient(x, factor):
    """A sublayer's input, and a function to put its output through, for `gradient_factor`."""
    lengths, inside = [], x.clone()
    inside.register_hook(lambda grad: grad * factor * lengths[-1] / grad.norm())

    def leave(y):
        y = y.clone()
        y.register_hook(lambda grad: lengths.append(grad.norm()))
        return y

    return inside, leave


def norm_parameters(name, norm):
    return {f"{name}.{key.replace('weight', 'gain')}": p for key, p in norm.named_parameters()}


def parts(name):
    """The engine's names for a PyTorch parameter: q, k and v are one matrix here."""
    return [name.replace("qkv", x) for x in "qkv"] if "qkv" in name else [name]


class TorchModel(nn.Module):
    def __init__(self, settings, weights, stock=True, equation=None):
        super().__init__()
        s, alphabet = settings, len(weights["embed"])
        plain = not (s.qk_norm or s.bias or s.hidden or s.position == "rope" or s.norm == "dyt")
        plain = plain and s.parametrization == "standard" and not equation
        stock = stock and plain and s.placement in ("pre", "post") and "glu" not in s.activation
        self.settings = s
        self.embed = nn.Embedding(alphabet, s.width)
        self.position = (
            nn.Parameter(torch.zeros(s.context, s.width)) if s.position == "learned" else None
        )
        if equation:
            self.blocks = nn.ModuleList(EquationBlock(s, i, equation) for i in range(s.depth))
            norms = self.blocks[-1].equations["mlp"].norms
            last = [socket for socket, (kind, _) in norms.items() if kind != "center"]
        else:
            kind = StockBlock if stock else PlacedBlock
            self.blocks = nn.ModuleList(kind(s, i) for i in range(s.depth))
            last = sockets(s, s.depth - 1)
        has_final_norm = last and "out" not in last
        self.final_norm = make_norm(s.norm, s.width) if has_final_norm else nn.Identity()
        self.head = nn.Linear(s.width, alphabet, bias=False)
        if s.tie:
            self.head.weight = self.embed.weight
        self.to(torch.float64 if s.precision == "float64" else torch.float32)
        assert {part for name in self.named() for part in parts(name)} == set(weights)
        with torch.no_grad():
            for name, parameter in self.named().items():
                pieces = [torch.tensor(weights[part]) for part in parts(name)]
                parameter.copy_(torch.cat(pieces) if len(pieces) > 1 else pieces[0])

    def named(self):
        head = None if self.settings.tie else self.head.weight
        ends = {"embed": self.embed.weight, "position": self.position, "head": head}
        named = {name: parameter for name, parameter in ends.items() if parameter is not None}
        for index, block in enumerate(self.blocks):
            named |= {f"blocks.{index}.{name}": p for name, p in block.named().items()}
        return named | norm_parameters("final_norm", self.final_norm)

    def arrays(self, pick):
        """`pick(parameter)` as numpy arrays under the engine's names."""
        arrays = {}
        for name, parameter in self.named().items():
            tensor = pick(parameter).detach().clone()
            pieces = tensor.chunk(3) if "qkv" in name else [tensor]
            arrays |= {part: piece.numpy() for part, piece in zip(parts(name), pieces, strict=True)}
        return arrays

    def statistics(self):
        """The running statistics under the engine's names."""
        return {
            f"blocks.{index}.{name.replace('_', '.', 1)}.{key}": buffer.numpy()
            for index, block in enumerate(self.blocks)
            for name, norm in block.norms.items()
            for key, buffer in norm.named_buffers()
            if key.startswith("running")
        }

    def stream(self, tokens, without=None, **options):
        x = self.embed(tokens)
        x = x * math.sqrt(x.shape[-1]) if self.settings.scale_embedding else x
        x = x if self.position is None else x + self.position[: tokens.shape[1]]
        for index, block in enumerate(self.blocks):
            x = x if index == without else block(x, **options)
        return x

    def read_out(self, x):
        return self.head(self.final_norm(x)).flatten(0, 1)

    def logits(self, tokens, **options):
        return self.read_out(self.stream(tokens, **options))

    def forward(self, windows, z_loss=0):
        return losses(self.logits(windows[:, :-1]), windows, z_loss)


def losses(logits, windows, z_loss):
    """The reported loss, and the one to differentiate."""
    loss = functional.cross_entropy(logits, windows[:, 1:].flatten())
    return loss, loss + z_loss * logits.logsumexp(-1).square().mean() if z_loss else loss


def make_mup_optimizer(s, named):
    """As microsoft/mup's MuAdamW: `update` divides a rate by `widening`, and multiplies a decay."""
    base_hidden = 88 if s.activation in ("swiglu", "geglu") else 128
    groups = []
    for name, p in named.items():
        if p.ndim != 2:
            groups.append({"params": [p], "weight_decay": 0.0})
        elif name in ("embed", "position"):
            groups.append({"params": [p]})
        else:
            base_inputs = base_hidden if name.endswith("down") else 32
            groups.append({"params": [p], "widening": p.shape[1] / base_inputs})
    return torch.optim.AdamW(groups, s.lr, (s.beta1, s.beta2), s.eps, s.weight_decay)


def make_optimizer(s, parameters, **options):
    parameters = list(parameters)
    groups = [
        {"params": [p for p in parameters if p.ndim == 2], "weight_decay": s.weight_decay},
        {"params": [p for p in parameters if p.ndim != 2], "weight_decay": 0.0},
    ]
    if s.optimizer == "sgd":
        return torch.optim.SGD(groups, s.lr, momentum=s.momentum, **options)
    return torch.optim.AdamW(groups, s.lr, (s.beta1, s.beta2), s.eps, **options)
