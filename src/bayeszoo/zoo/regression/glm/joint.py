"""Draws from a regression's prior, and its joint density. Both take any group terms."""

import numpy as np

from bayeszoo.analytic.solvers.glm.scales import Scale
from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Array, Point
from bayeszoo.core.settings import setting
from bayeszoo.specs.mixed import Varying
from bayeszoo.zoo.regression.designs import check_unweighted
from bayeszoo.zoo.regression.glm.priors import as_normal
from bayeszoo.zoo.regression.glm.question import Question


def simulate(question: Question, rng: np.random.Generator) -> tuple[Point, Point]:
    prior, rows = as_normal(question.priors.weights), question.rows("Simulating data")
    if prior.is_flat.any():
        raise InputError(
            f"Nothing can be drawn from a flat prior. Give normal ones with {setting('prior')}."
        )
    check_unweighted(question.data.design, "Simulating data")
    point = {"w": rng.normal(prior.mean, prior.sd)}
    for varying, _, _ in question.groupings:
        point |= _drawn_effects(varying, rng)
    shapes = {scale.name: np.array(scale.draw(rng)) for scale in question.shapes}
    y = question.data.outcome.family.draw(rng, rows.trials, _eta(question, point), *shapes.values())
    return {variable.key: (point | shapes)[variable.key] for variable in question.variables}, {
        "y": y
    }


@np.errstate(all="ignore")
def log_joint(question: Question, points: Point) -> Array:
    """Up to a constant, for points along the first axis."""
    rows, total = question.rows(), as_normal(question.priors.weights).log_density(points["w"])
    shapes = question.priors.known | {name: x[:, None] for name, x in points.items()}
    logs = rows.log_densities(_eta(question, points), *(shapes[s.name] for s in question.shapes))
    for scale in question.shapes:
        total += 0 if scale.is_known else scale.density.log_density(np.log(points[scale.name]))
    total += sum(_of_effects(varying, points) for varying, _, _ in question.groupings)
    return total + rows.counted(logs).sum(axis=1)


def _eta(question: Question, points: Point) -> Array:
    terms = (
        (points[varying.u.key][..., group, :] * Z).sum(axis=-1)
        for varying, group, Z in question.groupings
    )
    return question.rows().eta(points["w"]) + sum(terms)


def _of_effects(varying: Varying, points: Point) -> Array:
    tau, count = points[varying.tau.key], len(varying.groups)
    ties = np.tile(np.eye(len(varying.effects)), (len(tau), 1, 1))
    for k, (j, i) in enumerate(varying.pairs):
        ties[:, i, j] = ties[:, j, i] = points[varying.rho.key][:, k]
    scores = points[varying.u.key] / tau[:, None]
    total = -(scores @ np.linalg.pinv(ties) * scores).sum(axis=(1, 2)) / 2
    for prior, t in zip(varying.prior.taus, np.log(tau).T, strict=True):
        total += Scale("tau", prior).log_prior(t) - count * t
    return total + (varying.prior.eta - 1 - count / 2) * np.linalg.slogdet(ties)[1]


def _drawn_effects(varying: Varying, rng: np.random.Generator) -> Point:
    """From the prior. LKJ's correlations come from partial ones, which are independent betas."""
    tau = np.array([Scale("tau", prior).draw(rng) for prior in varying.prior.taus])
    root = np.eye(len(tau))
    for j, i in varying.pairs:
        last = next(each[-1] for each in varying.sets if j in each)
        shape = varying.prior.eta + (last - j - 1) / 2
        tie = 2 * rng.beta(shape, shape) - 1
        root[i, j], root[i, i] = root[i, i] * tie, root[i, i] * np.sqrt(1 - tie**2)
    rho = np.array([root[i] @ root[j] for j, i in varying.pairs])
    u = rng.standard_normal(varying.u.shape) @ root.T * tau
    return {varying.tau.key: tau, varying.rho.key: rho, varying.u.key: u}
