"""The text of a check: spelling a measurement, and parting its conditions."""

import ast
import json

from normlab.engine.claims.expressions import parse_check


def literal(value: object) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)  # JSON's escapes are Python's too.
    return repr(value)


def call(name: str, *values: object, **named: object) -> str:
    """Spell a call to a measurement, such as `loss("pre", 20)`."""
    keywords = [f"{key}={literal(value)}" for key, value in named.items()]
    return f"{name}({', '.join([*map(literal, values), *keywords])})"


def conditions(check: str) -> list[str]:
    """The parts that `and` joins, as typed. It raises if the check cannot be read."""
    check = check.strip()
    if not check:
        return []
    tree = parse_check(check)
    parts = [tree]
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        parts = tree.values
    texts = [ast.get_source_segment(check, part) or ast.unparse(part) for part in parts]
    return [
        f"({text})" if isinstance(part, ast.BoolOp) else text
        for part, text in zip(parts, texts, strict=True)
    ]
