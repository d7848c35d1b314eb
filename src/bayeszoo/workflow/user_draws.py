"""Draws of a user's own PyMC model, found and then judged if the model can be solved."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayeszoo.core.errors import DeclinedError, InputError, listing
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Quantity, assembled, select
from bayeszoo.io.draws import Draws
from bayeszoo.zoo.user.entry import UserModel

type Finder = Callable[[Sequence[Quantity]], Draws]


def found_in(model: UserModel, find: Finder, names: list[str] | None) -> Draws:
    """The quantities named, or else the free variables and any deterministics that were kept."""
    try:
        return find(select(model.quantities, names, to_judge=True))
    except InputError:
        if names is not None:
            raise
    kept, lacking = [q for variable in model.free_variables for q in variable.quantities], []
    find(kept)
    for variable in model.variables[len(model.free_variables) :]:
        try:
            find(variable.quantities)
            kept += variable.quantities
        except InputError:
            lacking.append(variable.name)
    draws = find(kept)
    note = f"The draws lack {listing(lacking)}, which the free variables determine."
    return replace(draws, notes=(*draws.notes, note))


def searching_from(model: UserModel, *runs: Draws) -> UserModel:
    """A model whose search for peaks starts from these draws too, as a sampler may have met one."""
    free = [q for variable in model.free_variables for q in variable.quantities]
    if not (whole := [run.values for run in runs if all(q in run.values for q in free)]):
        return model
    hints = assembled({q: np.concatenate([run[q].ravel() for run in whole]) for q in free})
    return model.but(replace(model.data, hints=hints))


def of_posterior(posterior: Posterior, draws: Draws) -> Draws:
    """Under the posterior's own quantities, without those of which it knows too little to judge."""
    own = {quantity.name: quantity for quantity in posterior.quantities}
    kept, dropped = {}, []
    for quantity, values in draws.values.items():
        marginal = None
        with suppress(KeyError):
            marginal = posterior.marginal(own[quantity.name])
        if isinstance(marginal, Continuous) or (marginal and np.isfinite(marginal.sd)):
            kept[own[quantity.name]] = values
        else:
            dropped.append(quantity.name)
    if not kept:
        raise DeclinedError(f"Too little is known of {listing(dropped)} to judge by.")
    names = {variable.name for variable in draws.by_position}
    notes = [f"{listing(dropped)} went unjudged, for want of a CDF or an sd."] * bool(dropped)
    return replace(
        draws,
        values=kept,
        notes=(*draws.notes, *notes),
        by_position=tuple(each for each in posterior.variables if each.name in names),
    )
