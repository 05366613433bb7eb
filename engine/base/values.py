"""Values as people type them: numbers, words and switches, each with its allowed range."""

import codecs
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

from normlab.engine.base.errors import InputError, shown

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS_OR_DECIMALS = r"[+-]?[1-9]\d{0,2}%s\d{3}"
_SWITCH_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Kind(Protocol):
    """What a key accepts."""

    def parse(self, key: str, raw: object) -> Any:
        """The clean value, or an InputError naming the key and its range."""

    def describe(self) -> str:
        """The allowed values, in words."""


@lru_cache(maxsize=4096)
def squeeze(word: str) -> str:
    """A name without its case, width and punctuation, so that "Pre-LN" meets "preln"."""
    return re.sub(r"[\s_\-‐-―]", "", unicodedata.normalize("NFKC", word)).casefold()


def format_number(value: float, digits: int = 3) -> str:
    """Rounded, with small rates written as people say them: 3e-4."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -1 <= int(exponent) <= 2:
        return f"{float(f'{mantissa}e{exponent}'):g}"
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def format_value(value: object) -> str:
    """Text that parses back to exactly this value."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        short = format_number(value)
        return short if float(short) == value else repr(value)
    if isinstance(value, tuple):
        nested = any(isinstance(item, tuple) for item in value)
        return ("; " if nested else ", ").join(map(format_value, value))
    return "" if value is None else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _refusal(key: str, kind: Kind, raw: object) -> InputError:
    return InputError(f"{key} must be {kind.describe()}, not {shown(raw)}")


class TypedFloat(float):
    """A number from a file that remembers its spelling: 10.000 may not mean ten."""

    def __init__(self, typed: str) -> None:
        self.typed = typed


@dataclass(frozen=True)
class Number:
    low: float = 0
    high: float = math.inf
    whole: bool = False
    open_low: bool = False  # the bound itself is not allowed
    open_high: bool = False

    def parse(self, key: str, raw: object) -> Any:
        if isinstance(raw, TypedFloat) and self.whole:
            self._read(key, raw.typed)
        value = self._read(key, raw) if isinstance(raw, str) else raw
        try:
            number = math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
        except (TypeError, OverflowError):
            number = math.nan
        above = number > self.low if self.open_low else number >= self.low
        below = number < self.high if self.open_high else number <= self.high
        if not (math.isfinite(number) and above and below) or (self.whole and number % 1):
            raise _refusal(key, self, raw)
        return int(number) if self.whole else number

    def _read(self, key: str, raw: str) -> float:
        text = raw.strip().lower().replace("−", "-").replace("_", "")
        if re.fullmatch(_THOUSANDS_OR_DECIMALS % ("[.,]" if self.whole else ","), text):
            large, small = re.sub("[.,]", "", text), float(text.replace(",", "."))
            if not self.whole or int(large) <= self.high:
                other = "" if self.whole and small % 1 else f", or {small:g} if you mean that"
                raise InputError(
                    f"{key} = {raw.strip()} could be thousands or decimals; write {large}{other}"
                )
        return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan

    def describe(self) -> str:
        if self.whole:
            return f"a whole number from {self.low:,.0f} to {self.high:,.0f}"
        lower = f"above {self.low:g}" if self.open_low else f"from {self.low:g}"
        if self.high == math.inf:
            return f"a finite number {lower}"
        return f"a number {lower} to {'below ' if self.open_high else ''}{self.high:g}"


@dataclass(frozen=True)
class Choice:
    options: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)  # squeezed spelling -> option

    def parse(self, key: str, raw: object) -> str:
        spellings = {squeeze(option): option for option in self.options} | dict(self.aliases)
        if isinstance(raw, str) and squeeze(raw) in spellings:
            return spellings[squeeze(raw)]
        raise _refusal(key, self, raw)

    def describe(self) -> str:
        return "one of " + ", ".join(self.options)


@dataclass(frozen=True)
class Switch:
    def parse(self, key: str, raw: object) -> bool:
        word = squeeze(str(raw)) if isinstance(raw, str) or raw in (0, 1) else ""
        if word not in _SWITCH_WORDS:
            raise _refusal(key, self, raw)
        return _SWITCH_WORDS[word]

    def describe(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Text:
    longest: int
    one_line: bool = True
    exact: bool = False  # spaces at its ends count

    def parse(self, key: str, raw: object) -> str:
        if isinstance(raw, int | float) and not isinstance(raw, bool):
            raw = shown(raw)  # name = 1
        if not isinstance(raw, str) or len(raw) > self.longest or "\0" in raw:
            raise _refusal(key, self, raw)
        if self.exact:
            return raw
        return " ".join(raw.splitlines()).strip() if self.one_line else raw.strip()

    def describe(self) -> str:
        return f"text of at most {self.longest:,} characters"


@dataclass(frozen=True)
class Span:
    end: Number

    def parse(self, key: str, raw: object) -> tuple[Any, ...]:
        ends = Several(self.end).parse(key, raw)
        if len(ends) != 2:
            raise _refusal(key, self, raw)
        return tuple(sorted(ends))

    def describe(self) -> str:
        return "two different numbers, where it starts and where it ends"


@dataclass(frozen=True)
class Codec:
    def parse(self, key: str, raw: object) -> str:
        try:
            "a".encode(str(raw))
        except (LookupError, ValueError) as error:
            raise _refusal(key, self, raw) from error
        return codecs.lookup(str(raw)).name

    def describe(self) -> str:
        return "an encoding's name, such as utf-8, cp1250 or gbk"


@dataclass(frozen=True)
class Several:
    """A list. One bare value, or values typed in one string, count as a list."""

    item: Kind
    at_least_one: bool = False
    order: tuple[str, ...] = ()  # to sort it by
    keeps_repeats: bool = False  # Otherwise a value counts once, as on an axis.

    def parse(self, key: str, raw: object) -> tuple[Any, ...]:
        if isinstance(raw, str):
            items: Any = self._split(raw)
        else:
            items = raw if hasattr(raw, "__iter__") and not isinstance(raw, Mapping) else [raw]
        parsed = [self.item.parse(key, item) for item in items]
        values = tuple(parsed if self.keeps_repeats else dict.fromkeys(parsed))
        if self.at_least_one and not values:
            raise InputError(f"{key} is an empty list; give it values or leave it out")
        return tuple(sorted(values, key=self.order.index)) if self.order else values

    def _split(self, raw: str) -> list[str]:
        if isinstance(self.item, Text):
            return [raw]
        if isinstance(self.item, Several):  # lists of lists: "in; in, out"
            return raw.split(";")
        parts = [part.strip(",") for part in re.split(r"[\s;\[\]\"']+", raw)]
        fractional = isinstance(self.item, Number) and not self.item.whole
        items: list[str] = []
        for part in parts:  # "0,001" is one rate; "1e-3,1e-2" and "2,6" are two values
            items += [part] if fractional and _NUMBER.fullmatch(part.lower()) else part.split(",")
        return [*filter(None, items if self.keeps_repeats else dict.fromkeys(items))]

    def describe(self) -> str:
        return f"a list, each {self.item.describe()}"
