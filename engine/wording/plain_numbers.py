"""Numbers as a class would say them: 0.01 and 0.04%, where that is short."""

import math

import numpy as np

from normlab.engine.base.values import format_number

_LONGEST_DECIMAL = len("0.0003")
_LEAST_SHARE = 1e-5


def decimal(value: float, digits: int = 2) -> str:
    """Write a number as a decimal where that is short: 0.01 and 0.0003, but 1e-5."""
    text = np.format_float_positional(value, digits, fractional=False, trim="-")
    short = 0 < value < 1 and len(text) <= _LONGEST_DECIMAL
    return text if short else format_number(value, digits)


def percentage(share: float) -> str:
    """Write a share as 19%, 4.7%, 0.04% or "under 0.001%"."""
    if math.isnan(share):
        return "overflow"
    if share < _LEAST_SHARE:
        return f"under {percentage(_LEAST_SHARE)}"
    digits = 2 if share >= 0.01 else 1
    return np.format_float_positional(100 * share, digits, fractional=False, trim="-") + "%"


def whole_percentage(share: float) -> str:
    """Write a share where there is room for only three characters: 19%, 5% or <1%."""
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def degrees(radians: float) -> str:
    """Write an angle as 87°, 4.7°, 0.04° or "under 0.001°"."""
    if math.isnan(radians):
        return "overflow"
    angle = math.degrees(radians)
    if angle < 0.001:
        return "under 0.001°"
    return f"{angle:.0f}°" if angle >= 10 else f"{angle:.{2 if angle >= 1 else 1}g}°"


def amount(value: float) -> str:
    """Write two digits, with no exponent up to a thousand million."""
    if 0.001 <= value < 0.995:
        return f"{value:.2g}"
    if 0.995 <= value < 9.95:
        return f"{value:.1f}"
    if 9.95 <= value < 1e9:
        return f"{float(f'{value:.2g}'):,.0f}"
    return format_number(value, 2)


def brief_amount(value: float) -> str:
    """Write an amount where room is short: 1.4 and 0.25 as `amount` does, but 3e-2 and 1e4."""
    if 0.995 <= value < 9.95:
        return f"{value:.1f}"
    return format_number(value, 2 if 0.1 <= value < 995 else 1)
