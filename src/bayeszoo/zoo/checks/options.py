"""The flags of checks and comparisons, and which models take each."""

from typing import Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.settings import Options, setting
from bayeszoo.zoo.command import EXACT, Command, Option, picked
from bayeszoo.zoo.contract import LeavesOneOut, Model, Regresses
from bayeszoo.zoo.registry import OWN_MODEL

_OPTIONS = (
    Option("--loo", "How well it predicts each row from the others.", kind=bool, verbs=EXACT),
    Option(
        "--against",
        "A rival to compare by leave-one-out and its Bayes factor: a formula, a family, or both, "
        "as in 'student-t: y ~ x'. May be repeated.",
        "RIVAL",
        multiple=True,
        verbs=EXACT,
    ),
    Option("--checks", "Does it fit? Predictive checks and residuals.", kind=bool, verbs=EXACT),
    Option("--sensitivity", "Does the prior matter, and to what?", kind=bool, verbs=EXACT),
    Option(
        "--log-likelihood",
        "Save each observation's log likelihood with the draws, for az.loo.",
        kind=bool,
        verbs=("sample",),
    ),
    Option(
        "--posterior-predictive",
        "Save replicates of the data with the draws.",
        kind=bool,
        verbs=("sample",),
    ),
)
_GROUPS = ("log_likelihood", "posterior_predictive")
# Besides the regressions: the models whose twins observe rows one by one, given what they report.
_OF_ROWS = (OWN_MODEL, "hierarchical-binomial", "hierarchical-normal", "polls", "bnn")
_THROUGH_TWIN = {
    "loo": _OF_ROWS,
    "checks": (*_OF_ROWS, "die"),
    "sensitivity": (*_OF_ROWS, "coin", "die", "poisson", "gp"),
}


def offers(kind: type[Model[Any]], key: str) -> bool:
    if issubclass(kind, Regresses) or key in _GROUPS:
        return True
    if key in ("loo", "against") and issubclass(kind, LeavesOneOut):
        return True
    return kind.name in _THROUGH_TWIN.get(key, ())


def options_for(kind: type[Model[Any]], command: Command[Any]) -> tuple[Option, ...]:
    """Its command's options, and those of these that suit it."""
    own = {option.flag for option in command.options}
    more = (each for each in _OPTIONS if each.flag not in own and offers(kind, each.key))
    return (*command.options, *more)


def own_options(name: str, file: str | None, options: Options) -> Options:
    """The first model's options, less the priors on what only its rivals have."""
    if file is None or not (options.get("against") and options.get("prior")):
        return options
    from bayeszoo.zoo.checks.rivals import first_priors

    return {**options, "prior": first_priors(name, file, options)}


def groups_to_save(options: Options, is_saved: bool) -> dict[str, Any]:
    """What `sample` is to add to draws. Those that nobody saves need nothing."""
    asked = picked(options, *_GROUPS)
    if asked and not is_saved:
        raise InputError(f"{setting(next(iter(asked)), True)} needs -o FILE, to save it in.")
    return asked if is_saved else dict.fromkeys(_GROUPS, False)
