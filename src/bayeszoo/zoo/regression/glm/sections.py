"""Extra tables: other routes, beside the reference."""

from collections.abc import Sequence

import numpy as np

from bayeszoo.analytic.parts.glm.posterior import GLMPosterior
from bayeszoo.analytic.solvers.glm.likelihood import Rows
from bayeszoo.analytic.solvers.glm.mode import gradient_descent
from bayeszoo.core.quantities import Quantity
from bayeszoo.zoo.sections import Cell, Section


def laplace_section(posterior: GLMPosterior, shown: Sequence[Quantity]) -> Section:
    laplace = posterior.laplace()
    rows: list[dict[str, Cell]] = []
    for quantity in shown:
        normal, true = laplace.marginal(quantity), posterior.marginal(quantity)
        errors = {
            "shift_in_sd": (normal.mean - true.mean) / true.sd,
            "sd_ratio": normal.sd / true.sd,
        }
        rows.append({"quantity": quantity.name, "mean": normal.mean, "sd": normal.sd, **errors})
    evidence = laplace.log_evidence
    note = None if evidence is None else f"Its log evidence is {evidence:.6f}."
    return Section("laplace", "Laplace's approximation, against the reference", rows, note)


def descent_section(posterior: GLMPosterior, shown: Sequence[Quantity], rows: Rows) -> Section:
    mode = posterior.fit.mode
    w, steps = gradient_descent(rows, posterior.fit.prior)
    table: list[dict[str, Cell]] = [
        {"quantity": q.name, "descent": float(w[q.index]), "newton": float(mode.w[q.index])}
        for q in shown
    ]
    gap = np.linalg.norm(np.linalg.solve(mode.spread, w - mode.w))
    note = f"{steps:,} steps of descent end {gap:.0e} sd from where {mode.passes} of Newton's did."
    return Section("gradient_descent", "The MAP by gradient descent", table, note)
