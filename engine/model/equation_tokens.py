"""An equation as people type it, cut into Python's tokens. Each remembers where it was typed."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from normlab.engine.base.errors import InputError, nearest, shown
from normlab.engine.model.wiring import NORM_NAMES

FUNCTIONS = ("F", *NORM_NAMES.values(), "sqrt", "log")
VALUES = ("x", "N", "block", "gate", "attention", "mlp")
_KEYWORDS = ("if", "else", "and", "or", "not", "gain", "True", "False")
_WORDS = {word.lower(): word for word in (*FUNCTIONS, *VALUES, *_KEYWORDS)} | {
    "ln": "LayerNorm",
    "rms": "RMSNorm",
    "bn": "BatchNorm",
    "centre": "Center",
    "attn": "attention",
}
_INSTEAD = {
    "F, which is attention or the MLP": "sublayer ffn ff branch g",
    "block, which counts from 1": "l i layer",
    "N, the number of blocks": "depth layers blocks",
    "a number, or gate for a learned one": "a b c alpha beta lambda α β λ skip scale",
    "x, the stream": "h y z",
    "x, with no subscript": "xl xi xt xn",
    "A if TEST else B": "for when where otherwise",
}
_SIGNS = {
    **dict.fromkeys("·×⋅∙•∗", "*"),
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("÷⁄∕", "/"),
    "^": "**",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "[": "(",
    "]": ")",
    "{": "(",
    "}": ")",
}
_SUPERSCRIPTS = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LEFT_SIDE = re.compile(r"\s*[xy](['′]|_\([^()]*\)|_\w+)?\s*(←|⟵|<-+|:=|=(?!=))", re.IGNORECASE)
_TOKEN = re.compile(
    r"(?P<number>(?:\d+(?:_\d+)*(?:,\d+|\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    r"|(?P<sign>\*\*|//|[<>=!]=|[-+*/%<>=(),√])"
    r"|\S"
)


class EquationError(InputError):
    """`start` and `stop` enclose the faulty characters, in the text as it was typed."""

    def __init__(self, message: str, start: int = 0, stop: int = 0) -> None:
        super().__init__(message)
        self.start, self.stop = start, stop


class Token(NamedTuple):
    text: str  # as Python writes it
    start: int
    stop: int  # the same as `start` for a multiplication sign that was left out


def refusal(typed: str, start: int, stop: int, reason: str) -> EquationError:
    """`reason` goes on from the faulty part, which is quoted."""
    return EquationError(f"{shown(typed[start:stop])} {reason}", start, stop)


def tokens_of(typed: str) -> list[Token]:
    """The right-hand side, with every multiplication sign written."""
    tokens: list[Token] = []
    for token in _with_roots_as_calls(typed, list(_scanned(typed))):
        if _multiplies(tokens, token):
            tokens.append(Token("*", token.start, token.start))
        tokens.append(token)
    return tokens


def _plain_characters(typed: str) -> Iterator[tuple[str, int]]:
    """Each character in its plain form, which may be several or none, with its place."""
    for place, character in enumerate(typed):
        plain = unicodedata.normalize("NFKC", character)
        if unicodedata.category(character) == "Cf":  # invisible, and brought along by pasting
            plain = ""
        elif character in _SUPERSCRIPTS:
            plain = plain if place and typed[place - 1] in _SUPERSCRIPTS else f"^{plain}"
        elif len(plain) > 1 and "⁄" in plain:  # ½
            plain = f"({plain})"
        for each in "".join(_SIGNS.get(each, each) for each in plain):
            yield each, place


def _scanned(typed: str) -> Iterator[Token]:
    characters = list(_plain_characters(typed))
    plain = "".join(character for character, _ in characters)
    left_side = _LEFT_SIDE.match(plain)
    for found in _TOKEN.finditer(plain, left_side.end() if left_side else 0):
        text, start, stop = (
            found[0],
            characters[found.start()][1],
            characters[found.end() - 1][1] + 1,
        )
        if found["number"]:
            before = plain[: found.start()].lower().replace(" ", "")
            if "," in text and (before.endswith("log(") or re.fullmatch(r"[1-9]\d*,\d{3}", text)):
                reason = "can be read in two ways. Write decimals with a point, and no comma."
                raise refusal(typed, start, stop, reason)
            text = re.sub(r"^0+(?=\d)", "", text.replace(",", "."))
        elif found["word"]:
            word = text.lower().replace("_", "")
            if word not in _WORDS:
                raise refusal(typed, start, stop, f"is not known here. {_instead_of(word)}")
            text = _WORDS[word]
        if not found.lastgroup or not (text.isascii() or text == "√"):
            reason = "has no meaning here. The signs are + - * / // % **, brackets and comparisons."
            raise refusal(typed, start, stop, reason)
        yield Token(text, start, stop)


def _instead_of(word: str) -> str:
    for advice, words in _INSTEAD.items():
        if word in words.split():
            return f"Write {advice}."
    if meant := nearest(word, _WORDS):
        return f"Did you mean {_WORDS[meant]}?"
    return f"There are {', '.join((*VALUES, *FUNCTIONS))}."


def _with_roots_as_calls(typed: str, tokens: list[Token]) -> Iterator[Token]:
    """√ takes a bracket, or one number or name."""
    under_root = False
    for token, following in zip(tokens, [*tokens[1:], Token("", 0, 0)], strict=False):
        if token.text == "√":
            under_root = following.text != "("
            yield token._replace(text="sqrt")
        elif under_root:
            if not _is_value(token) or following.text in ("N", "block"):
                stop = max(token.stop, following.stop)
                raise refusal(typed, token.start, stop, "needs brackets after √, as in √(2*N).")
            under_root = False
            yield from (token._replace(text="("), token, token._replace(text=")"))
        else:
            yield token


def _is_value(token: Token) -> bool:
    return token.text in VALUES or token.text[0] in "0123456789."


def _multiplies(before: list[Token], token: Token) -> bool:
    """Whether a sign is left out, as in 2x. N(x) is no product: it may well mean a norm."""
    if not before:
        return False
    last = before[-1]
    # (Norm if attention else DyT)(x) is a call.
    closes = last.text == ")" and len(before) > 1 and before[-2].text not in FUNCTIONS
    if token.text == "(":
        return closes or (_is_value(last) and last.text not in VALUES)
    return token.text in (*VALUES, *FUNCTIONS) and (closes or _is_value(last))
