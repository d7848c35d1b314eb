"""Priors as plain values: a family's name and its numbers."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

from bayeszoo.core.errors import InputError, unknown

type Families = Mapping[str, tuple[str, ...]]
"""Each family's parameter names. `mean` takes any number and the rest must be positive;
a last name of `...` repeats the one before it."""

SCALE_FAMILIES: Families = {
    "halfnormal": ("sd",),
    "halfcauchy": ("scale",),
    "halft": ("df", "scale"),
    "exponential": ("rate",),
    "lognormal": ("mean", "sd"),
    "gamma": ("shape", "rate"),
    "invgamma": ("shape", "scale"),
    "flat": (),
    "jeffreys": (),
}
"""The priors on a positive number. On an sd, `invgamma` is the prior of its square."""

_SYNONYMS = {"halfstudentt": "halft", "inversegamma": "invgamma"}
_CALL = re.compile(r"\s*([A-Za-z][\w-]*(?: [\w-]+)*)\s*(?:\((.*)\))?\s*", re.DOTALL)
_FIXED_VALUE = re.compile(r"[-+.,e\d]+|infinite")
_DECIMAL_AND_NEXT = re.compile(
    r"(?<![^\s(,=:])(-?\d+\.\d+(?:e[-+]?\d+)?)(?![^\s),;])"  # not a part of some name
    r"(?=(?:, (\d+(?:\.\d+)?(?:e[-+]?\d+)?)\))?)"
)
_MOST_DIGITS_TYPED = 6
ROUNDED = "≈"


@dataclass(frozen=True)
class Prior:
    """A prior such as `beta(2, 2)`. Its text parses back to an equal value."""

    family: str
    parameters: tuple[float, ...] = ()

    def __str__(self) -> str:
        numbers = ", ".join(repr(float(value)).removesuffix(".0") for value in self.parameters)
        return f"{self.family}({numbers})" if numbers else self.family


def parse_prior(text: "str | Prior", families: Families) -> Prior:
    """Read a prior, checking it against the families that the caller can use."""
    forms = {
        family: f"{family}({', '.join(names)})" if names else family
        for family, names in families.items()
    }
    if ROUNDED in str(text):
        raise InputError(
            f"The prior {text!r} was rounded for show. Leave out the {ROUNDED} to use these "
            "numbers, or take the exact ones from the fit's priors."
        )
    call = _CALL.fullmatch(str(text))
    if call is None:
        raise InputError(f"Cannot read the prior {text!r}. Write {' or '.join(forms.values())}.")
    family = re.sub("[-_ ]", "", call[1].lower())
    family = _SYNONYMS.get(family, family)
    if family not in families:
        raise unknown("prior", call[1], forms.values(), "for this quantity")
    words = [word.strip() for word in call[2].split(",")] if (call[2] or "").strip() else []
    names = families[family]
    if names[-1:] == ("...",):
        names = names[:-1] + names[-2:-1] * (len(words) - len(names) + 1)
    if len(words) != len(names):
        raise InputError(f"The prior {text!r} has {len(words)} numbers. Write {forms[family]}.")
    pairs = zip(names, words, strict=True)
    return Prior(family, tuple(_parameter(str(text), name, word) for name, word in pairs))


def parse_scale(name: str, given: object, largest: float, without: Collection[str] = ()) -> Prior:
    """A prior on a positive number, or the number itself, which is the prior `known`.

    Its numbers must lie within a factor `largest` of 1. The families `without` are not offered.
    """
    try:
        prior = Prior("known", (float(str(given)),))
    except ValueError:
        families = {"known": ("sd",), **SCALE_FAMILIES}
        prior = parse_prior(str(given), {k: v for k, v in families.items() if k not in without})
    if prior.family in without:
        raise InputError(f"{name} needs a prior, such as halfnormal(1), not the number {given}.")
    limits = f"between {1 / largest:g} and {largest:g}".replace("+", "")
    if prior.family == "known" and not 1 / largest <= prior.parameters[0] <= largest:
        raise InputError(
            f"{name} must be positive and finite, {limits}, or a prior, not {given!s:.60}."
        )
    if prior.family == "lognormal":
        if max(map(abs, prior.parameters)) > math.log(largest):
            raise InputError(
                f"The prior {prior} is out of range. A lognormal takes the mean and sd of the "
                "logarithm."
            )
    elif not all(1 / largest <= number <= largest for number in prior.parameters):
        raise InputError(f"The numbers in the prior {prior} must lie {limits}.")
    return prior


def stated(name: str, text: str, digits: int | None = None) -> str:
    """`theta ~ beta(2, 2)` for a distribution, but `hidden = 8` for a fixed number.

    With `digits`, long numbers are rounded to so many, and marked so that they do not parse.
    """
    short = text if digits is None else _DECIMAL_AND_NEXT.sub(partial(_shortened, digits), text)
    sign = "=" if _FIXED_VALUE.fullmatch(text) else "~"
    if short.startswith(ROUNDED) and "," not in short:
        sign, short = ROUNDED, short.removeprefix(ROUNDED)
    return f"{name} {sign} {short}"


def in_brief(priors: Mapping[str, str], most: int) -> list[str]:
    """The priors, rounded. Of too many, the first few of each variable, and a count of the rest."""
    by_variable: dict[str, list[str]] = {}
    for name in priors:
        by_variable.setdefault(name.partition("[")[0], []).append(name)
    kept = list(priors)
    if len(kept) > most:
        each = max(1, most // 2 // len(by_variable))
        kept = [name for names in by_variable.values() for name in names[:each]][: most - 1]
    rest = [f"and {len(priors) - len(kept):,} more"] * (len(kept) < len(priors))
    return [stated(name, priors[name], 3) for name in kept] + rest


def _shortened(digits: int, match: re.Match[str]) -> str:
    """A number that a person might have typed stays. A mean keeps the digits that its sd needs."""
    text, value = match[1], float(match[1])
    if len(re.sub(r"e.*|\D", "", text).strip("0")) <= _MOST_DIGITS_TYPED:
        return text
    size = math.floor(math.log10(abs(value)))
    if match[2] and 0 < float(match[2]) < abs(value):
        digits += size - math.floor(math.log10(float(match[2]))) - 1
        digits = max(digits, 3)
    short = f"{value:.{max(digits, size + 1) if size < 6 else digits}g}"
    return text if float(short) == value else ROUNDED + short


def _parameter(text: str, name: str, word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"In the prior {text!r}, {name} must be a finite number, not {word!r}.")
    if name != "mean" and value <= 0:
        raise InputError(f"In the prior {text!r}, {name} must be positive, not {word}.")
    return value
