"""Kubernetes quantities, held as whole thousandths ("milli") as the HPA holds them."""

import math
import re
from fractions import Fraction
from functools import lru_cache

MAX_MILLI = 2**63 - 1

_DECIMAL = ("m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_MULTIPLIERS = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", *_DECIMAL), -3)},
    **{suffix: Fraction(1024) ** power for power, suffix in enumerate(_BINARY)},
}
SUFFIX_PATTERN = r"([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?"
_QUANTITY = re.compile(rf"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)){SUFFIX_PATTERN}")
MAX_LENGTH = 64


@lru_cache(maxsize=4096)
def parse_quantity(quantity: str | int | float) -> Fraction:
    text = str(quantity)
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_LENGTH else None
    if match is None:
        raise ValueError(f"{text[:MAX_LENGTH]!r} is not a quantity. Write one such as 100, 500m or 2Gi")
    number, suffix = match.groups(default="")
    multiplier = _MULTIPLIERS.get(suffix) or Fraction(10) ** int(suffix[1:])
    return Fraction(number) * multiplier


@lru_cache(maxsize=4096)
def parse_milli(quantity: str | int | float) -> int:
    """Thousandths, rounded away from zero as `Quantity.MilliValue` does."""
    milli = parse_quantity(quantity) * 1000
    return math.ceil(milli) if milli >= 0 else math.floor(milli)


def stored_milli(quantity: str) -> int:
    """For what the API server has accepted, which may be absurd (`1e102`) but must not stop a loop."""
    try:
        return min(parse_milli(quantity), MAX_MILLI)
    except ValueError:
        return MAX_MILLI


def float_to_milli(value: float) -> int:
    """A finite sample in thousandths, cut toward zero as prometheus-adapter does, and kept within int64."""
    return int(max(-MAX_MILLI, min(MAX_MILLI, value * 1000)))


def format_milli(milli: int, *, binary: bool = False) -> str:
    """The canonical spelling: an integer with the largest suffix that keeps it exact."""
    if milli == 0:
        return "0"
    if milli % 1000:
        return f"{milli}m"
    number, step, suffixes = milli, 1000, list(_DECIMAL)
    if binary and abs(milli) >= 1024_000:
        number, step, suffixes = milli // 1000, 1024, list(_BINARY)
    power = 0
    while number % step == 0 and power < len(suffixes) - 1:
        number //= step
        power += 1
    return f"{number}{suffixes[power]}"


def approximate(milli: int, *, binary: bool = False) -> str:
    """Three or four digits for people: 123456 thousandths gives `123`, not `123456m`."""
    number = milli / 1000
    step, suffixes = (1024, _BINARY) if binary else (1000, _DECIMAL[1:])
    power = 0
    while abs(number) >= (step if binary or power else 10_000) and power < len(suffixes) - 1:
        number /= step
        power += 1
    digits = f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"
    return digits + suffixes[power]
