"""What a regression refuses, and what it says of its rows, its groups and its priors."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bayeszoo.analytic.parts.glm.regression import Regression
from bayeszoo.analytic.solvers.distributions import conflict
from bayeszoo.analytic.solvers.glm.families import BINOMIAL, POISSON
from bayeszoo.analytic.solvers.glm.likelihood import Quadratic, Rows
from bayeszoo.analytic.solvers.glm.mode import Mode
from bayeszoo.core.errors import DeclinedError, InputError, listing
from bayeszoo.core.posterior import Estimate
from bayeszoo.core.priors import Prior
from bayeszoo.core.settings import setting
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.syntax import INTERCEPT
from bayeszoo.zoo.conflicts import Conflict, in_scale, in_weights
from bayeszoo.zoo.regression.glm.contents import Contents
from bayeszoo.zoo.regression.glm.priors import Priors, as_normal
from bayeszoo.zoo.regression.mixed.members import sizes_note
from bayeszoo.zoo.regression.mixed.spreads import check_several

_OVERDISPERSED = 1.5


def check_groups(data: Contents, priors: Priors) -> None:
    if data.members is None:
        return
    family = data.outcome.family
    for grouping, groups in zip(data.design.groupings, data.members.groups, strict=True):
        check_several(grouping, groups)
        noise = family.shapes[0] if family.shapes else None
        has_repeats = len(groups) < max(data.n, len(data.members.Z))
        if has_repeats or family == POISSON or noise in priors.known:
            continue
        way_out = f", or fix {noise} with {setting('prior', f'{noise}=1')}" if noise else ""
        raise InputError(
            f"{grouping.name} has a group for every row, so its effects cannot be told from the "
            f"noise. Name a column whose labels repeat{way_out}."
        )


def is_integrable(design: Design) -> bool:
    """Only then is each group's integral in one dimension, and apart from the others'."""
    return [each.effects for each in design.groupings] in ([], [(INTERCEPT,)])


def beyond_reference(design: Design) -> str | None:
    if is_integrable(design):
        return None
    varying = listing(f"{e} by {each.name}" for each in design.groupings for e in each.effects)
    return f"The reference can vouch for one varying intercept, and this formula varies {varying}."


def check_one_intercept(design: Design) -> None:
    if why := beyond_reference(design):
        raise DeclinedError(
            f"{why} `sample` runs its PyMC twin, with no exact answer to check the draws against."
        )


def notes_on(data: Contents) -> Iterator[str]:
    design, family = data.design, data.outcome.family
    if data.members:
        yield sizes_note(design, data.members.groups)
        for each, groups in zip(design.groupings, data.members.groups, strict=True):
            if len(groups) == len(data.members.Z) and family.is_discrete:
                yield f"{each.name} has a group for every row, so its spread is extra noise."
    is_count = family.is_discrete and family != BINOMIAL
    if is_count and data.seen.is_held and not any(rows.y.any() for rows in data.seen.parts):
        yield "Every count is 0, so the data only limit the rate from above. The rest is the prior."


def overdispersion(rows: Rows, mode: Mode) -> tuple[str, ...]:
    """By Pearson's statistic, where that is both large and far past chance under a Poisson."""
    means, freedom = np.exp(rows.eta(mode.w)), rows.counted(rows.trials).sum() - rows.width
    if freedom < 1 or not means.min() > 1e-100:
        return ()
    ratio = rows.counted(np.square(rows.y - means) / means).sum() / freedom
    sd = np.sqrt(rows.counted(2 + 1 / means).sum()) / freedom
    if ratio < max(_OVERDISPERSED, 1 + 5 * sd):
        return ()
    return (
        f"The counts vary {ratio:.3g} times as much as a Poisson's would, so these intervals are "
        f"too narrow. {setting('family', 'negative-binomial')} allows for that.",
    )


def weight_conflicts(
    names: Sequence[str],
    priors: Sequence[Prior],
    likelihood: Quadratic,
    mle: Callable[[], Estimate],
    is_held: bool,
) -> list[Conflict]:
    """By the likelihood's slope and curvature at the MAP, which need no MLE to be found."""
    try:
        spread = np.linalg.inv(likelihood.root)
    except np.linalg.LinAlgError:
        return []
    peak, prior = likelihood.centre + spread @ (likelihood.slope @ spread), as_normal(priors)
    scores = conflict.of_weights(prior.mean, prior.sd, peak, spread)
    if not scores.any() or ((point := mle().point) is None and is_held):
        return []  # separated outcomes have their own note
    return in_weights(names, priors, scores, point["w"] if point else peak)


def scaled_conflicts(
    regression: Regression, names: Sequence[str], priors: Sequence[Prior]
) -> list[Conflict]:
    """The priors against the maximum likelihood, with as few degrees of freedom as it may have."""
    if (found := regression.likeliest) is None:
        return []
    joint, top, rows = regression.joint, found.top, regression.rows
    freedom = rows.counted(rows.trials).sum() - joint.width
    if joint.intercepts:
        freedom = min(freedom, len(joint.intercepts.sizes) - min(joint.width, 2))
    w, spread, prior = joint.weights(top.place), joint.basis @ top.root[: joint.width], joint.prior
    scores = conflict.of_weights(prior.mean, prior.sd, w, spread, max(freedom, 1))
    conflicts = in_weights(names, priors, scores, w)
    for axis, scale in enumerate(joint.free, joint.width):
        sd = np.linalg.norm(top.root[axis])
        # Only then is the likelihood near enough to a normal in the logarithm.
        if 0 < sd < 0.5 and (scale.is_sd or scale.prior.family != "invgamma"):
            values = scale.transform.value(top.place[axis] + 1.2 * sd * conflict.data_scores())
            name = regression.variable_of(scale).quantities[0].name
            conflicts += in_scale(name, scale.prior, values)
    return conflicts
