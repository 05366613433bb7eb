"""An equation read as wirings: its terms, fitted to the one form of a sublayer."""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from normlab.engine.model.equation_syntax import fault, parse
from normlab.engine.model.equation_terms import Evaluator, Place, Term
from normlab.engine.model.equation_tokens import EquationError
from normlab.engine.model.wiring import SOCKETS, Wiring

__all__ = ["EquationError", "Reading", "check_equation", "equation_wirings", "readings"]

_FORM = (
    "The form is Norm(a*Norm(x) + b*Norm(F(c*Norm(x)))), and any norm, any factor and the skip "
    "path may be left out."
)


class Reading(NamedTuple):
    """One sublayer's wiring, and where in the tree its sockets are."""

    wiring: Wiring
    # By socket: the call of its norm, or else what a norm would enclose. There is no "skip" if no
    # skip path is written.
    nodes: dict[str, ast.expr]


def check_equation(typed: str, depth: int) -> None:
    """Raise an EquationError unless it wires every sublayer of so many blocks."""
    equation_wirings(typed, depth)


@lru_cache(maxsize=1024)
def equation_wirings(typed: str, depth: int) -> tuple[Wiring, ...]:
    """A wiring for each of the 2N sublayers, from the input on."""
    return tuple(reading.wiring for reading in readings(typed, parse(typed), depth))


def readings(typed: str, tree: ast.expr, depth: int) -> Iterator[Reading]:
    for block in range(1, depth + 1):
        for attention in (True, False):
            evaluator = Evaluator(typed, Place(depth, block, attention))
            terms = evaluator.terms(tree, f"has neither x nor F. {_FORM}")
            yield _Fitter(typed).fit(evaluator.chosen(tree), terms)


def _calls_of_f(terms: Sequence[Term]) -> list[Term]:
    return [call for term in terms for call in [term] * term.is_f + _calls_of_f(term.inner)]


class _Fitter:
    """Takes a sublayer's terms apart, from the outside in."""

    def __init__(self, typed: str) -> None:
        self.typed = typed
        self.normed: dict[str, Term] = {}
        self.nodes: dict[str, ast.expr] = {}

    def fit(self, whole: ast.expr, terms: Sequence[Term]) -> Reading:
        calls = _calls_of_f(terms)
        if not calls:
            raise self._misfit(whole, "has no F, which is attention or the MLP.")
        if len(calls) > 1:
            raise self._misfit(calls[1].node, "is a second F, and a sublayer has one.")
        self.nodes["out"] = whole
        if len(terms) == 1 and terms[0].norm and terms[0].is_bare:
            self.normed["out"], self.nodes["out"] = terms[0], terms[0].node
            terms = terms[0].inner
        branch = next(term for term in terms if _calls_of_f([term]))
        self._fill("branch", branch, branch.is_f or all(term.is_f for term in branch.inner))
        scale = self._stream("in", calls[0].inner)
        skip = self._stream("skip", [term for term in terms if term is not branch])
        specs = {socket: term.norm for socket, term in self.normed.items() if term.norm}
        norms = tuple((socket, specs[socket]) for socket in SOCKETS if socket in specs)
        return Reading(Wiring(norms, skip, branch.factor, scale, branch.gated), self.nodes)

    def _stream(self, socket: str, terms: Sequence[Term]) -> float:
        """Fit a multiple of x or of one norm of x, and give the factor."""
        for term in terms:
            if term.gated:
                raise self._misfit(term.node, "has the gate, which belongs on the branch.")
            if term.norm and len(terms) > 1:
                path = "the skip path" if socket == "skip" else "F's input"
                raise self._misfit(term.node, f"is one of several terms in {path}, which has one.")
            self._fill(socket, term, all(inner.is_x for inner in term.inner))
        return float(sum(term.factor for term in terms))

    def _fill(self, socket: str, term: Term, holds_the_right_term: bool) -> None:
        self.nodes[socket] = term.node
        if not term.norm:
            return
        if socket == "branch" and len(term.inner) > 1:
            reason = (
                "is the norm of a sum, so nothing can multiply it, enclose it or be added to it."
            )
            raise self._misfit(term.node, reason)
        if not holds_the_right_term:
            raise self._misfit(term.node, "holds a second norm, and each socket takes one.")
        if len(term.inner) > 1 or not term.inner[0].is_bare:
            raise self._misfit(term.node, "has a factor inside the norm. Put it outside.")
        self.normed[socket] = term

    def _misfit(self, node: ast.expr, reason: str) -> EquationError:
        return fault(self.typed, node, f"{reason} {_FORM}")
