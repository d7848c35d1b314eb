"""The pictures of checks and effects, by the kinds that `plot` takes. Listing them is quick."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from bayeszoo.zoo.checks.options import offers
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.pictures import Picture, Pictures

_MAKERS = {
    "checks": ("predictive:predictive_checks", "checks"),
    "residuals": ("residuals:residuals", "checks"),
    "sensitivity": ("sensitivity:sensitivity", "sensitivity"),
}
ON_REQUEST = tuple(_MAKERS)
_OF = "effects of "


class AllPictures(Mapping[str, Callable[[], Picture]]):
    """A model's own pictures, and then these. `effects of x by g` is there without being listed."""

    def __init__(self, model: Model[Any]) -> None:
        self.model, self.listed = model, dict(command_for(model).pictures(model))
        self.listed |= {
            kind: maker for kind, maker in of_checks(model).items() if kind not in self.listed
        }

    @property
    def default(self) -> str | None:
        """A check is drawn only on request."""
        return next((kind for kind in self.listed if kind not in ON_REQUEST), None)

    def __getitem__(self, kind: str) -> Callable[[], Picture]:
        if kind.startswith(_OF) and "effects" in self.listed:
            return partial(_effects, self.model, kind.removeprefix(_OF))
        return self.listed[kind]

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)


def of_checks(model: Model[Any]) -> Pictures:
    found: dict[str, Callable[[], Picture]] = {}
    has_rows = True
    if isinstance(model, Regresses):
        response = model.response()
        has_rows = bool(model.n and response.kept.parts)
        if has_rows and response.design.parsed.parts:
            found["effects"] = partial(_effects, model)
    for kind, (maker, key) in _MAKERS.items():
        if offers(type(model), key) and (has_rows or key == "sensitivity"):
            found[kind] = partial(_made, maker, model)
    return found


def _made(maker: str, model: Model[Any]) -> Picture:
    return pkgutil.resolve_name(f"bayeszoo.zoo.checks.{maker}")(model, 0).picture()


def _effects(model: Model[Any], words: str | None = None) -> Picture:
    from bayeszoo.zoo.checks.effects import Effects
    from bayeszoo.zoo.checks.rows import rows_of

    effects = Effects(model, rows_of(model, "An effect"), 0)
    if words is None or words in effects.predictors or " by " not in words:
        return effects.picture(words and words.strip())
    of, _, by = words.rpartition(" by ")
    return effects.picture(of.strip(), by.strip())
