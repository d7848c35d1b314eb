"""The pictures that every model has. Listing them imports no matplotlib."""

from collections.abc import Iterable, Sequence
from typing import Any

from bayeszoo.core.errors import InputError, UnsupportedError
from bayeszoo.zoo.checks.pictures import ON_REQUEST, AllPictures
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model, Regresses

GENERIC = {
    "marginals": "marginal_pictures:marginals",
    "draws": "marginal_pictures:draws",
    "forest": "marginal_pictures:forest",
    "joint": "joint_picture:joint",
    "ecdf": "judge_pictures:ecdf",
    "error": "judge_pictures:error_against_time",
    "trace": "arviz_figures:trace",
    "rank": "arviz_figures:rank",
    "energy": "arviz_figures:energy",
    "ppc": "arviz_figures:ppc",
}
OF_EXACT = ("marginals", "forest", "joint")
OF_DRAWS = ("draws", "forest", "joint", "trace", "rank", "energy", "ppc")
OF_BOTH = (*OF_DRAWS[:3], "ecdf", "error", *OF_DRAWS[3:], "marginals")


def own_pictures(model: Model[Any]) -> AllPictures:
    """Those of its command, and then those of its effects and checks."""
    return AllPictures(model)


def refuse_unknown(model: Model[Any], kind: str | None, generic: Sequence[str]) -> None:
    """Stop at a misspelt kind before the slow part, where the kinds can be known by then."""
    own = own_pictures(model)
    more_to_come = "draws" in generic and command_for(model).pictures_of is not None
    if kind is not None and kind not in own and kind not in generic and not more_to_come:
        has_let_go = isinstance(model, Regresses) and model.response().kept.parts is None
        if has_let_go and str(kind).partition(" ")[0] in ("effects", "residuals", "checks"):
            from bayeszoo.zoo.regression.response import KEPT_ROWS

            raise UnsupportedError(
                f"The {kind} picture needs the rows, which a loaded fit, or one of more than "
                f"{KEPT_ROWS:,}, does not hold."
            )
        raise no_such(kind, [*own, *generic])


def no_such(kind: str, known: Iterable[str]) -> InputError:
    choices = ", ".join(sorted(dict.fromkeys(known), key=lambda each: each in ON_REQUEST))
    if kind in GENERIC:
        needs = "an engine's draws" if kind in OF_DRAWS else "the exact posterior beside draws"
        return UnsupportedError(f"The {kind} picture needs {needs}. Here, choose from: {choices}.")
    return InputError(f"There is no picture {kind!r} of these data. Choose from: {choices}.")
