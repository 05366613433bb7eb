"""An equation worked out for one sublayer, as Python would, with symbols for x, F and the norms."""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from normlab.engine.model.equation_syntax import MAX_NUMBER, TOO_LARGE, fault
from normlab.engine.model.equation_tokens import EquationError
from normlab.engine.model.wiring import NORM_NAMES, NormSpec

_KINDS = {name: kind for kind, name in NORM_NAMES.items()}
_OPERATORS: dict[type, Callable[[float, float], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Place(NamedTuple):
    """Where in the stack a sublayer stands."""

    depth: int
    block: int  # from 1
    attention: bool


@dataclass(frozen=True)
class Term:
    """factor·gate·x, or with F or a norm of some inner terms in x's place."""

    node: ast.expr  # the x, or the call
    inner: tuple["Term", ...] = ()
    norm: NormSpec | None = None
    factor: float = 1.0
    gated: bool = False

    @property
    def is_x(self) -> bool:
        return not self.inner

    @property
    def is_f(self) -> bool:
        return bool(self.inner) and not self.norm

    @property
    def is_bare(self) -> bool:
        return self.factor == 1 and not self.gated


class _Gate(NamedTuple):
    factor: float


_Value = float | _Gate | list[Term]  # a list is a sum


@dataclass(frozen=True)
class Evaluator:
    typed: str
    at: Place

    def chosen(self, node: ast.expr) -> ast.expr:
        """The side of a conditional that holds here. Any other node is itself."""
        while isinstance(node, ast.IfExp):
            node = node.body if self._holds(node.test) else node.orelse
        return node

    def terms(self, node: ast.expr, reason: str) -> tuple[Term, ...]:
        """A sum of terms in x. Anything else is refused for this reason."""
        value = self._value(node)
        if not isinstance(value, list):
            raise fault(self.typed, self.chosen(node), reason)
        return tuple(value)

    def _number(self, node: ast.expr) -> float:
        value = self._value(node)
        if not isinstance(value, float):
            raise fault(self.typed, node, "must be a number, which may use N and block.")
        return value

    def _holds(self, node: ast.expr) -> bool:
        match self.chosen(node):
            case ast.Name(id="attention" | "mlp" as name):
                return self.at.attention == (name == "attention")
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not self._holds(operand)
            case ast.BoolOp(op=op, values=values):
                return (all if isinstance(op, ast.And) else any)(map(self._holds, values))
            case ast.Compare(left=left, ops=ops, comparators=comparators):
                terms = zip(ops, [left, *comparators], comparators, strict=False)
                return all(
                    _OPERATORS[type(op)](self._number(first), self._number(second))
                    for op, first, second in terms
                )
        reason = "is no test. Compare numbers, as in block % 2 == 1, or write attention or mlp."
        raise fault(self.typed, node, reason)

    def _value(self, node: ast.expr) -> _Value:
        node = self.chosen(node)
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id="N"):
                return float(self.at.depth)
            case ast.Name(id="block"):
                return float(self.at.block)
            case ast.Name(id="x"):
                return [Term(node)]
            case ast.Name(id="gate"):
                return _Gate(1.0)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._value(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._scaled(node, self._value(operand), operator.mul, -1.0)
            case ast.BinOp():
                return self._combined(node, self._value(node.left), self._value(node.right))
            case ast.Call():
                return self._called(node)
        raise fault(self.typed, node, "is a test. Use it to choose: A if TEST else B.")

    def _called(self, call: ast.Call) -> _Value:
        name, argument = ast.unparse(self.chosen(call.func)), call.args[0]
        if name in ("sqrt", "log"):
            function = math.sqrt if name == "sqrt" else math.log
            return self._worked_out(call, function, self._number(argument))
        hint = " LN is LayerNorm, and the logarithm is log." if name == "LayerNorm" else ""
        inner = self.terms(argument, f"is a number, but {name} needs x.{hint}")
        if name == "F":
            return [Term(call, inner)]
        gain = name == "Center" or all(ast.literal_eval(each.value) for each in call.keywords)
        return [Term(call, inner, NormSpec(_KINDS[name], gain))]

    def _combined(self, node: ast.BinOp, left: _Value, right: _Value) -> _Value:
        if isinstance(left, float) and isinstance(right, float):
            return self._worked_out(node, _OPERATORS[type(node.op)], left, right)
        match left, node.op, right:
            case list(), ast.Add(), list():
                return left + right
            case list(), ast.Sub(), list():
                return left + [replace(term, factor=-term.factor) for term in right]
            case _, ast.Mult() | ast.Div(), float():
                return self._scaled(node, left, _OPERATORS[type(node.op)], right)
            case float(), ast.Mult(), _:
                return self._scaled(node, right, operator.mul, left)
            case (_Gate(factor), ast.Mult(), list(terms)) | (
                list(terms),
                ast.Mult(),
                _Gate(factor),
            ):
                if not any(term.gated for term in terms):
                    gated = [replace(term, gated=True) for term in terms]
                    return self._scaled(node, gated, operator.mul, factor)
        if isinstance(left, _Gate) or isinstance(right, _Gate):
            reason = "misuses gate. It multiplies the branch once, as in x + gate*F(x)."
        elif isinstance(node.op, ast.Add | ast.Sub):
            reason = "adds a number to the stream. A number can only multiply or divide it."
        else:
            reason = "cannot be built. The stream can only be multiplied or divided by a number."
        raise fault(self.typed, node, reason)

    def _scaled(
        self, node: ast.expr, value: _Value, how: Callable[[float, float], Any], by: float
    ) -> _Value:
        if isinstance(value, float):
            return self._worked_out(node, how, value, by)
        if isinstance(value, _Gate):
            return _Gate(self._worked_out(node, how, value.factor, by))
        return [replace(t, factor=self._worked_out(node, how, t.factor, by)) for t in value]

    def _worked_out(self, node: ast.expr, function: Callable[..., Any], *numbers: float) -> float:
        try:
            result = function(*numbers)
        except ZeroDivisionError:
            raise self._impossible(node, "divides by zero") from None
        except ValueError:
            raise self._impossible(node, "has no real value") from None
        except OverflowError:
            result = math.inf
        if isinstance(result, complex):
            raise self._impossible(node, "has no real value")
        if abs(result) > MAX_NUMBER:
            raise fault(self.typed, node, TOO_LARGE.replace(".", f"{self._where(node)}.", 1))
        return float(result)

    def _impossible(self, node: ast.expr, what: str) -> EquationError:
        return fault(self.typed, node, f"{what}{self._where(node)}. It must give a finite number.")

    def _where(self, node: ast.expr) -> str:
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        block = f" in block {self.at.block}" if "block" in names else ""
        return block + (f" when N is {self.at.depth}" if "N" in names else "")
