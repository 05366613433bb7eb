"""A wiring is one sublayer's norms and factors in the one form

    x ← Out( skip·Skip(x) + branch·gate·Branch( F( scale·In(x) ) ) )

The model is built from wirings, and the diagrams are drawn from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

SOCKETS = ("in", "branch", "skip", "out")  # the four places in a sublayer where a norm can stand

# Each kind of norm, and how an equation writes it. "norm" is the kind that the setting names.
NORM_NAMES = {
    "norm": "Norm",
    "layernorm": "LayerNorm",
    "rmsnorm": "RMSNorm",
    "dyt": "DyT",
    "batchnorm": "BatchNorm",
    "center": "Center",
}
OVER_THE_BATCH = ("batchnorm", "center")


class NormSpec(NamedTuple):
    kind: str = "norm"  # a key of NORM_NAMES
    gain: bool = True  # False leaves out the gain and the bias


@dataclass(frozen=True)
class Wiring:
    """How one sublayer is wired."""

    norms: tuple[tuple[str, NormSpec], ...] = ()  # (socket, spec), in the order of SOCKETS
    skip: float = 1.0  # 0 means that there is no skip path
    branch: float = 1.0
    scale: float = 1.0
    rezero: bool = False  # whether a learned gate, at first 0, multiplies the branch
    init_scale: float = 1.0  # on the initial v, o and MLP

    @property
    def sockets(self) -> tuple[str, ...]:
        """Those that hold a norm."""
        return tuple(socket for socket, _ in self.norms)

    def norm_at(self, socket: str) -> NormSpec | None:
        return dict(self.norms).get(socket)

    @property
    def sees_later_tokens(self) -> bool:
        return any(spec.kind in OVER_THE_BATCH for _, spec in self.norms)

    def with_norm_as(self, kind: str) -> "Wiring":
        """The same wiring, with the setting's kind of norm named outright."""
        named = (
            (socket, spec._replace(kind=kind) if spec.kind == "norm" else spec)
            for socket, spec in self.norms
        )
        return replace(self, norms=tuple(named))

    def equation(self, norm: str = "Norm") -> str:
        """This one sublayer, with its factors worked out. `norm` stands for the setting's kind."""

        def normed(socket: str, term: str) -> str:
            spec = self.norm_at(socket)
            if spec is None:
                return term
            name = norm if spec.kind == "norm" else NORM_NAMES[spec.kind]
            return f"{name}({term})" if spec.gain else f"{name}({term}, gain=False)"

        def times(factor: float, term: str) -> str:
            sign = "−" if factor < 0 else ""
            return sign + (term if abs(factor) == 1 else f"{abs(factor):.3g}·{term}")

        function = normed("branch", f"F({times(self.scale, normed('in', 'x'))})")
        total = times(self.branch, f"gate·{function}" if self.rezero else function)
        if self.skip:
            total = f"{times(self.skip, normed('skip', 'x'))} + {total}".replace("+ −", "− ")
        return "x ← " + normed("out", total)


def has_final_norm(wirings: Sequence[Wiring]) -> bool:
    """Whether a norm stands before the head. Center counts as no norm here."""
    normed = [socket for socket, spec in wirings[-1].norms if spec.kind != "center"]
    return bool(normed) and "out" not in normed
