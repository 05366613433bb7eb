"""A norm put into a socket or taken out of it, as an edit of the equation's text."""

import ast
from collections.abc import Callable
from contextlib import suppress

from normlab.engine.base.errors import InputError
from normlab.engine.model.equation import EquationError, Reading, equation_wirings, readings
from normlab.engine.model.equation_syntax import parse, written
from normlab.engine.model.wiring import NORM_NAMES, NormSpec, Wiring

_Edit = Callable[[ast.expr], ast.expr]


def with_socket(equation: str, depth: int, socket: str, filled: bool) -> str:
    """The equation with this socket filled or emptied in every sublayer, and nothing else changed.

    A new norm is of the kind that the others are, if they agree.
    """
    before = equation_wirings(equation, depth)
    if socket == "skip" and filled and not any(wiring.skip for wiring in before):
        raise InputError("There is no skip path to put a norm on. Add x to the equation first.")
    # With no skip path the outermost norm is Out, so one in Branch needs 0*x beside it.
    for with_zero_skip in (False, True):
        tree = parse(equation)
        found = list(readings(equation, tree, depth))
        edits = _norm_edits(found, socket, filled)
        for reading in found if with_zero_skip else ():
            if "skip" not in reading.nodes:
                node = reading.nodes["out"]
                if reading.wiring.norm_at("out") and isinstance(node, ast.Call):
                    node = node.args[0]
                edits.append((node, _beside_zero_skip))
        edited = written(_edited(tree, list(dict.fromkeys(edits))))
        with suppress(EquationError):
            pairs = zip(before, equation_wirings(edited, depth), strict=True)
            if all(_is_as_asked(*pair, socket, filled) for pair in pairs):
                return edited
    raise InputError("A click cannot change that socket alone here. Edit the equation instead.")


def _norm_edits(found: list[Reading], socket: str, filled: bool) -> list[tuple[ast.expr, _Edit]]:
    specs = {spec for each in found for _, spec in each.wiring.norms if spec.kind != "center"}
    spec = specs.pop() if len(specs) == 1 else NormSpec()

    def in_a_norm(node: ast.expr) -> ast.expr:
        options = [] if spec.gain else [ast.keyword("gain", ast.Constant(False))]
        return ast.Call(ast.Name(NORM_NAMES[spec.kind]), [node], options)

    return [
        (reading.nodes[socket], in_a_norm if filled else _without_its_norm)
        for reading in found
        if socket in reading.nodes and filled != (socket in reading.wiring.sockets)
    ]


def _without_its_norm(node: ast.expr) -> ast.expr:
    assert isinstance(node, ast.Call)
    return node.args[0]


def _beside_zero_skip(node: ast.expr) -> ast.expr:
    return ast.BinOp(ast.BinOp(ast.Constant(0), ast.Mult(), ast.Name("x")), ast.Add(), node)


def _edited(tree: ast.expr, edits: list[tuple[ast.expr, _Edit]]) -> ast.expr:
    class Editor(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            result = self.generic_visit(node)
            for target, edit in edits:
                if target is node and isinstance(result, ast.expr):
                    result = edit(result)
            return result

    edited = Editor().visit(tree)
    assert isinstance(edited, ast.expr)
    return edited


def _is_as_asked(old: Wiring, new: Wiring, socket: str, filled: bool) -> bool:
    def rest(wiring: Wiring) -> object:
        others = [norm for norm in wiring.norms if norm[0] != socket]
        return others, wiring.skip, wiring.branch, wiring.scale, wiring.rezero

    has_no_such_socket = socket == "skip" and not old.skip
    return rest(old) == rest(new) and (has_no_such_socket or filled == (socket in new.sockets))
