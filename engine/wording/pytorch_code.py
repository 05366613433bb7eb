"""A run's block as PyTorch code, to read or to copy. It holds only the parts that the run uses."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

from normlab.engine.model.equation import readings
from normlab.engine.model.equation_syntax import parse
from normlab.engine.model.mlp import ACTIVATIONS
from normlab.engine.model.wiring import NORM_NAMES, NormSpec, has_final_norm
from normlab.engine.settings.table import Settings
from normlab.engine.training import textbook

_KINDS = {name: kind for kind, name in NORM_NAMES.items()}
# Each norm's constructor, and the option that takes its gain away.
_NORMS = {
    "layernorm": ("nn.LayerNorm({})", "elementwise_affine=False"),
    "rmsnorm": ("nn.RMSNorm({}, eps=1e-5)", "elementwise_affine=False"),
    "dyt": ("DyT({})", "gain=False"),
    "batchnorm": ("BatchNorm({})", "affine=False"),
    "center": ("Center({})", ""),
}
_RELU, _SILU, _GELU = "fn.relu({})", "fn.silu({})", 'fn.gelu({}, approximate="tanh")'
_ACTIVATIONS = {"relu": _RELU, "gelu": _GELU, "silu": _SILU, "swiglu": _SILU, "geglu": _GELU}
# Each is added to code that calls it.
_HELPERS = {
    "DyT": """\
class DyT(nn.Module):
    def __init__(self, size, gain=True):
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(()))
        self.weight = nn.Parameter(torch.ones(size)) if gain else 1

    def forward(self, x):
        return self.weight * torch.tanh(self.alpha * x)""",
    "BatchNorm": """\
class BatchNorm(nn.BatchNorm1d):  # In training, a token sees later tokens.
    def forward(self, x):
        return super().forward(x.flatten(0, 1)).view_as(x)""",
    "Center": """\
class Center(nn.Module):  # In training, a token sees later tokens.
    def __init__(self, size):
        super().__init__()
        self.register_buffer("running_mean", torch.zeros(size))

    def forward(self, x):
        if not self.training:
            return x - self.running_mean
        mean = x.mean((0, 1))
        self.running_mean.lerp_(mean.detach(), 0.1)
        return x - mean""",
    "rope": """\
def rope(x):  # (batch, heads, time, e)
    time, e = x.shape[-2:]
    speeds = 10000 ** (-torch.arange(0, e, 2).to(x) / e)
    angles = torch.outer(torch.arange(time).to(x), speeds)
    (a, b), cos, sin = x.chunk(2, -1), angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)""",
}


def as_pytorch(settings: Settings) -> str:
    """Code that defines `blocks` and `final_norm`, for a stream of shape (batch, time, d)."""
    if settings.scripted:
        return f"# The {textbook.LABEL} has no block.\n"
    tree = parse(settings.equation_text)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    classes = [_sublayer(settings, names), _attention(settings), _mlp(settings)]
    stack = "\n".join(_stack(settings, names))
    used = "".join([*classes, stack])
    helpers = [code for name, code in _HELPERS.items() if f"{name}(" in used]
    return "\n\n\n".join(["\n".join(_opening(settings, names)), *classes, *helpers, stack]) + "\n"


def _opening(s: Settings, names: set[str]) -> Iterator[str]:
    if functions := sorted(names & {"log", "sqrt"}):
        yield f"from math import {', '.join(functions)}\n"
    yield "import torch\nfrom torch import nn\nfrom torch.nn import functional as fn\n"
    yield f"N, d, heads, hidden = {s.depth}, {s.width}, {s.heads}, {s.mlp_size}"
    if s.emulated:
        yield f"# This is float32. The run emulates {s.precision}, as torch.autocast roughly would."


def _module(name: str, arguments: str, init: Iterable[str], forward: Iterable[str]) -> str:
    lines = [
        f"class {name}(nn.Module):",
        f"    def __init__(self{arguments}):",
        *(f"        {line}" for line in ["super().__init__()", *init]),
        "",
        "    def forward(self, x):",
        *(f"        {line}" for line in forward),
    ]
    return "\n".join(lines)


def _norm(s: Settings, spec: NormSpec, size: str = "d") -> str:
    constructor, without_gain = _NORMS[s.norm if spec.kind == "norm" else spec.kind]
    code = constructor.format(size)
    return f"{code[:-1]}, {without_gain})" if without_gain and not spec.gain else code


def _sublayer_arguments(names: set[str]) -> list[str]:
    """What a sublayer must be told, beside its F."""
    needed = names | ({"attention"} if "mlp" in names else set())
    return [name for name in ("block", "attention", "gate") if name in needed]


def _sublayer(s: Settings, names: set[str]) -> str:
    """Its forward pass is the equation itself, with a module for each norm."""
    tree = parse(s.equation_text)
    sockets: dict[ast.expr, set[str]] = defaultdict(set)
    for wiring, nodes in readings(s.equation_text, tree, s.depth):
        for socket in wiring.sockets:
            sockets[nodes[socket]].add(socket)
    modules: dict[str, str] = {}  # by attribute
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda node: node.col_offset):
        gain = all(ast.literal_eval(keyword.value) for keyword in call.keywords)
        call.keywords = []
        for node in ast.walk(call.func):
            if isinstance(node, ast.Name) and node.id in _KINDS:
                module = _norm(s, NormSpec(_KINDS[node.id], gain))
                name = "_".join(["norm", *sorted(sockets[call])])
                if not sockets[call] or modules.get(name, module) != module:
                    name += f"_{len(modules) + 1}"
                modules[name], node.id = module, f"self.{name}"
    arguments = ["F", *_sublayer_arguments(names)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in arguments:
            node.id = f"self.{node.id}"
        elif isinstance(node, ast.Name) and node.id == "mlp":
            node.id = "(not self.attention)"
    init = [f"self.{name} = {name}" for name in arguments]
    init += [f"self.{name} = {module}" for name, module in modules.items()]
    return _module("Sublayer", f", {', '.join(arguments)}", init, _returns(tree))


def _returns(tree: ast.expr) -> Iterator[str]:
    while isinstance(tree, ast.IfExp):
        yield f"if {ast.unparse(tree.test)}:"
        yield f"    return {ast.unparse(tree.body)}"
        tree = tree.orelse
    yield f"return {ast.unparse(tree)}"


def _linear(s: Settings, inputs: str, outputs: str) -> str:
    return f"nn.Linear({inputs}, {outputs}{'' if s.bias else ', bias=False'})"


def _attention(s: Settings) -> str:
    init = [f"self.q, self.k, self.v, self.o = ({_linear(s, 'd', 'd')} for _ in range(4))"]
    forward = [
        "q, k, v = self.q(x), self.k(x), self.v(x)",
        "q, k, v = (y.unflatten(-1, (heads, -1)).transpose(1, 2) for y in (q, k, v))",
    ]
    if s.qk_norm:
        on_each_head = s.qk_norm_over == "head"
        norm = _norm(s, NormSpec(), "d // heads" if on_each_head else "d")
        init += [f"self.q_norm = {norm}", f"self.k_norm = {norm}"]
        forward.insert(2 if on_each_head else 1, "q, k = self.q_norm(q), self.k_norm(k)")
    if s.position == "rope":
        forward.append("q, k = rope(q), rope(k)")
    scale = ", scale=4 * heads / d" if s.parametrization == "mup" else ""
    forward += [
        f"y = fn.scaled_dot_product_attention(q, k, v, is_causal=True{scale})",
        "return self.o(y.transpose(1, 2).flatten(2))",
    ]
    return _module("Attention", "", init, forward)


def _mlp(s: Settings) -> str:
    init = [f"self.up = {_linear(s, 'd', 'hidden')}", f"self.down = {_linear(s, 'hidden', 'd')}"]
    middle = _ACTIVATIONS[s.activation].format("self.up(x)")
    if ACTIVATIONS[s.activation].gated:
        init.insert(0, f"self.gate = {_linear(s, 'd', 'hidden')}")
        middle = _ACTIVATIONS[s.activation].format("self.gate(x)") + " * self.up(x)"
    return _module("MLP", "", init, [f"return self.down({middle})"])


def _stack(s: Settings, names: set[str]) -> Iterator[str]:
    yield "# These act on a stream of shape (batch, time, d), between the embedding and the head."
    yield "blocks = nn.Sequential()"
    yield "for block in range(1, N + 1):"
    if "gate" in names:
        yield "    gate = nn.Parameter(torch.zeros(()))"
    for function, attention in (("Attention()", "True"), ("MLP()", "False")):
        values = [attention if name == "attention" else name for name in _sublayer_arguments(names)]
        yield f"    blocks.append(Sublayer({', '.join([function, *values])}))"
    yield f"final_norm = {_norm(s, NormSpec()) if has_final_norm(s.wirings) else 'nn.Identity()'}"
    if (scale := s.wirings[0].init_scale) != 1:
        yield f"# DeepNorm also multiplies the initial v, o and MLP weights by {scale:.3g}."
