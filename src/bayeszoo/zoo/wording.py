"""Numbers and lists as a sentence says them: few digits, and never more certain than they are."""

import math
from collections.abc import Iterable


def figure(value: float, spread: float | None = None) -> str:
    """Three digits, or down to the second digit of `spread`, such as an sd, if there is one."""
    if not math.isfinite(value):
        return "unbounded" if math.isinf(value) else "undefined"
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    last = size - 2
    if spread is not None and 0 < spread < math.inf:
        last = max(min(math.floor(math.log10(spread)) - 1, size), size - 14)
    if not -5 <= size < 12:
        return f"{value:.{size - last}e}"
    return f"{round(value, -last):,.{max(0, -last)}f}"


def percent(share: float, spread: float | None = None) -> str:
    return f"{figure(100 * share, spread and 100 * spread)}%"


def share(value: float, spread: float | None = None) -> str:
    """A percentage of a whole, which rounding never turns into all of it."""
    rest = 1 - value
    if 0 <= rest < 1e-6:
        return "nearly 100%" if rest else "100%"
    return percent(value, min(spread or 0.01, 10 * rest) if 0 < rest < 0.05 else spread)


def chance(probability: float, error: float = 0.0) -> str:
    """Such as 62% or over 99.9%. Rounding never makes it certain, or finer than its error."""
    finest = 0.001 if not error > 0.0005 else 0.01
    if probability < finest:
        return f"under {100 * finest:g}%"
    if probability > 1 - finest:
        return f"over {100 - 100 * finest:g}%"
    is_extreme = finest < 0.01 and not 0.0995 <= probability <= 0.9005
    return f"{100 * probability:.{int(is_extreme)}f}%"


def joined(words: Iterable[str], most: int = 6) -> str:
    """A list in prose, which counts what it has no room for."""
    words = list(words)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]
