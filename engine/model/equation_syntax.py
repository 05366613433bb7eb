"""An equation's text to and from a syntax tree. It is parsed, and never executed."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

from normlab.engine.model.equation_tokens import (
    FUNCTIONS,
    EquationError,
    Token,
    refusal,
    tokens_of,
)
from normlab.engine.model.wiring import NORM_NAMES

MAX_LENGTH = 500
MAX_NESTING = 30
MAX_NUMBER = 1e15  # Up to here, floats do the arithmetic of whole numbers exactly.
TOO_LARGE = "is too large. Numbers go up to 1e15."
_EXAMPLE = "x + F(Norm(x))"
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Constant)


def fault(typed: str, node: ast.expr | ast.keyword, reason: str) -> EquationError:
    return refusal(typed, node.col_offset, node.end_col_offset or len(typed), reason)


def written(tree: ast.expr) -> str:
    """The tree in Python's syntax, spaced as mathematics is."""
    return re.sub(r" (\*\*?|/) ", r"\1", ast.unparse(tree))


@lru_cache(maxsize=1024)
def tidy(typed: str) -> str:
    """The one spelling in which an equation is stored."""
    return written(parse(typed))


def parse(typed: str) -> ast.expr:
    """A tree of known parts. Its nodes' column offsets are places in `typed`."""
    too_long = f"An equation has at most {MAX_LENGTH} characters."
    if len(typed) > MAX_LENGTH:
        raise EquationError(too_long, MAX_LENGTH, len(typed))
    tokens = tokens_of(typed)
    if not tokens:
        raise EquationError(f"The equation is empty. Write one such as {_EXAMPLE}.", 0, len(typed))
    _check_brackets(typed, tokens)
    source = " ".join(token.text for token in tokens)
    token_at = [token for token in tokens for _ in f"{token.text} "]  # by place in the source
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise _unreadable(typed, tokens, token_at, error) from None
    except (RecursionError, MemoryError):
        raise _too_deep(0, len(typed)) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.keyword):
            node.col_offset = token_at[node.col_offset].start
            node.end_col_offset = token_at[(node.end_col_offset or 1) - 1].stop
    _check(typed, tree, [token.start for token in tokens if token.start == token.stop], 1)
    if len(written(tree)) > MAX_LENGTH:
        raise EquationError(too_long, 0, len(typed))
    return tree


def _too_deep(start: int, stop: int) -> EquationError:
    return EquationError(f"An equation nests at most {MAX_NESTING} levels deep.", start, stop)


def _check_brackets(typed: str, tokens: list[Token]) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.text == "(":
            opened.append(token)
        elif token.text == ")":
            if not opened:
                reason = "closes no bracket. Remove it, or open one before it."
                raise refusal(typed, token.start, token.stop, reason)
            opened.pop()
        if len(opened) > MAX_NESTING:
            raise _too_deep(token.start, token.stop)
    if opened:
        raise refusal(typed, opened[-1].start, len(typed.rstrip()), "needs a closing bracket.")


def _unreadable(
    typed: str, tokens: list[Token], token_at: list[Token], error: SyntaxError
) -> EquationError:
    texts = [token.text for token in tokens]
    for before, token in zip(["", *texts], tokens, strict=False):
        if token.text == "=" and before != "gain":
            reason = "stands only after the x on the left, and in gain=False. Write == to compare."
            return refusal(typed, token.start, token.stop, reason)
    if texts.count("if") > texts.count("else"):
        token = next(token for token in reversed(tokens) if token.text == "if")
        return refusal(typed, token.start, token.stop, "needs an else: write A if TEST else B.")
    if not error.offset or error.offset >= len(token_at):
        return refusal(typed, *tokens[-1][1:], "needs something after it.")
    token = next(token for token in token_at[error.offset - 1 :] if token.stop > token.start)
    stop = token_at[min(len(token_at), max(error.end_offset or 0, error.offset + 1)) - 2].stop
    reason = f"cannot be read here. Is a sign or a term missing? Write it like {_EXAMPLE}."
    return refusal(typed, token.start, max(token.stop, stop), reason)


def _check(typed: str, node: ast.expr, unwritten_signs: list[int], level: int) -> None:
    """Refuse what is wrong whichever way the tests go."""
    if level > MAX_NESTING:
        raise _too_deep(node.col_offset, node.end_col_offset or len(typed))
    inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    match node:
        case ast.Name(id=name) if name in FUNCTIONS:
            raise fault(typed, node, f"needs brackets, as in {name}({_argument_of(name)}).")
        case ast.Name(id="gain") | ast.Constant(value=bool()):
            raise fault(typed, node, "belongs in a norm, as in Norm(x, gain=False).")
        case ast.Constant(value=int() | float() as number) if number > MAX_NUMBER:
            raise fault(typed, node, TOO_LARGE)
        case ast.Call():
            inner = [*_tests_in_call(typed, node, node.func), *node.args]
        case ast.BinOp(left=ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod() | ast.Pow())):
            if _is_ambiguous(typed, node, unwritten_signs):
                raise fault(typed, node, "can be read in two ways. Add brackets, or write the *.")
        case _ if not isinstance(node, (*_NODES, ast.Name)):
            raise fault(typed, node, f"is no single term. Write it like {_EXAMPLE}.")
    for child in inner:
        _check(typed, child, unwritten_signs, level + 1)


def _argument_of(function: str) -> str:
    return "N" if function in ("sqrt", "log") else "x"


def _is_ambiguous(typed: str, product: ast.BinOp, unwritten_signs: list[int]) -> bool:
    """x/2N may mean x/(2*N), though Python would multiply by N. 1/2x can only be half of x."""
    left_end, right = product.left.end_col_offset or 0, product.right
    unwritten = any(left_end <= place <= right.col_offset for place in unwritten_signs)
    bracketed = (
        ")" in typed[left_end : right.col_offset] and product.col_offset < product.left.col_offset
    )
    names = {node.id for node in ast.walk(right) if isinstance(node, ast.Name)}
    return unwritten and not bracketed and not names & {"x", "gate"}


def _tests_in_call(
    typed: str, call: ast.Call, function: ast.expr, level: int = 1
) -> Iterator[ast.expr]:
    """Check a call, and give the tests that choose its function."""
    if level > MAX_NESTING:
        raise _too_deep(call.col_offset, call.end_col_offset or len(typed))
    if isinstance(function, ast.IfExp):
        yield function.test
        yield from _tests_in_call(typed, call, function.body, level + 1)
        yield from _tests_in_call(typed, call, function.orelse, level + 1)
        return
    if not (isinstance(function, ast.Name) and function.id in FUNCTIONS):
        if isinstance(function, ast.Name) and function.id in ("attention", "mlp"):
            reason = (
                "is no function. Write F once: it is attention, then the MLP, never both at once."
            )
            raise fault(typed, function, reason)
        raise fault(typed, function, "is no function. Write * to multiply, or Norm for a norm.")
    name = function.id
    if len(call.args) != 1:
        raise fault(typed, call, f"needs exactly one term, as in {name}({_argument_of(name)}).")
    for index, keyword in enumerate(call.keywords):
        is_switch = isinstance(keyword.value, ast.Constant) and isinstance(
            keyword.value.value, bool
        )
        if index or keyword.arg != "gain" or not is_switch or name not in NORM_NAMES.values():
            raise fault(typed, keyword, "is no option here. A norm has one: Norm(x, gain=False).")
