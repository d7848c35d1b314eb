"""Choosing between linear models: leave-one-out beside ArviZ's, and the best prior scale."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.analytic.linear import LinearPosterior, Regression
from bayeszoo.analytic.parts.linear_selection import best_scale, leave_one_out, rescaled
from bayeszoo.analytic.solvers.gaussian.weights import LOG_ROOT_2PI
from bayeszoo.core.priors import Prior
from bayeszoo.core.quantities import Array
from bayeszoo.core.seeds import generator, resolve_seed
from bayeszoo.data.formula.design import Design
from bayeszoo.zoo.regression.weight_priors import prior_texts
from bayeszoo.zoo.sections import Cell, Section

if TYPE_CHECKING:
    import pandas as pd

NARROWEST = (
    "The evidence is greatest as the priors shrink to their means, so these data give no reason "
    "to move those weights."
)
PSIS_ROWS = 20_000  # past this, smoothing each row's weights takes minutes
_CHAINS, _DRAWS, _BLOCK = 4, 1000, 1000


def at_best_scale(regression: Regression) -> tuple[float, Regression]:
    """The factor of greatest evidence, and the regression with it, to the digits that are known."""
    factor = best_scale(regression)
    priors = [
        Prior(p.family, (p.parameters[0], float(f"{p.parameters[1]:.6g}"))) if p.parameters else p
        for p in rescaled(regression, factor).priors
    ]
    return factor, replace(regression, priors=priors)


def scale_section(regression: Regression, design: Design) -> Section:
    title, (factor, best) = "The prior scale of greatest evidence", at_best_scale(regression)
    if not factor:
        row: dict[str, Cell] = {"factor": 0.0, "log_evidence": None, "log_evidence_gain": None}
        return Section("best_scale", title, [row], NARROWEST)
    posterior = best.solve()
    gain = posterior.log_normaliser - regression.solve().log_normaliser
    row = {"factor": factor, "log_evidence": posterior.log_evidence, "log_evidence_gain": gain}
    texts = prior_texts(best.priors, design).items()
    pasted = " ".join(f'--prior "{name}={text.replace(" ", "")}"' for name, text in texts)
    note = f"Every proper prior on a weight is made `factor` times as wide. To use it: {pasted}"
    return Section("best_scale", title, [row], note)


def loo_table(
    posterior: LinearPosterior, X: Array, y: Array, seed: int | None, numbers: Array | None
) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame({"exact": leave_one_out(posterior, X, y, numbers=numbers)})
    if len(y) <= PSIS_ROWS:
        table[["psis", "pareto_k"]] = _psis(posterior, X, y, seed)
    return table


def loo_section(loo: Callable[..., "pd.DataFrame"], seed: int | None) -> Section:
    seed = resolve_seed(seed)
    table = loo(seed=seed)

    def row(method: str, column: str, pareto_k: float | None) -> dict[str, Cell]:
        values = table[column].to_numpy()
        se = math.sqrt(len(values) * values.var())
        return {"method": method, "elpd": float(values.sum()), "se": se, "pareto_k": pareto_k}

    rows = [row("exact", "exact", None)]
    note = f"PSIS-LOO is left out past {PSIS_ROWS:,} rows."
    if "psis" in table:
        rows.append(row("PSIS-LOO", "psis", float(table["pareto_k"].max())))
        note = (
            f"PSIS-LOO is ArviZ's, from {_CHAINS * _DRAWS:,} exact draws with seed {seed}. It is "
            "unreliable where the largest Pareto k passes 0.7."
        )
    return Section("loo", "Leave-one-out log predictive density", rows, note)


def _psis(posterior: LinearPosterior, X: Array, y: Array, seed: int | None) -> Array:
    from arviz_base import from_dict
    from arviz_stats import loo

    draws = posterior.draw(_CHAINS * _DRAWS, generator(seed))
    w = draws["w"].reshape(_CHAINS, _DRAWS, -1)
    sigma = np.reshape(draws["sigma"], (_CHAINS, _DRAWS, 1)) if "sigma" in draws else None
    sd = posterior.noise.scale if sigma is None else sigma
    blocks = []
    for start in range(0, len(y), _BLOCK):
        scores = (y[start : start + _BLOCK] - w @ X[start : start + _BLOCK].T) / sd
        log_likelihood = {"y": -(scores**2) / 2 - np.log(sd) - LOG_ROOT_2PI}
        tree = from_dict({"posterior": {"w": w}, "log_likelihood": log_likelihood})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of a high Pareto k, which we report
            result = loo(tree, pointwise=True, reff=1.0)
        blocks.append(np.column_stack([result.elpd_i, result.pareto_k]))
    return np.vstack(blocks)
