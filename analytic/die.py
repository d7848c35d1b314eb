"""The die, exactly.

    theta ~ Dirichlet(alpha)
    counts ~ Multinomial(rolls, theta)
    theta | counts ~ Dirichlet(alpha + counts)

Run `python analytic/die.py --counts 3,0,5` to solve it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayeszoo.analytic.solvers.distributions import dirichlet
from bayeszoo.analytic.solvers.distributions.closed_forms import Beta
from bayeszoo.core.checks import whole_number
from bayeszoo.core.errors import listing
from bayeszoo.core.posterior import Estimate, Posterior, named
from bayeszoo.core.quantities import Array, Point, Quantity, Variable

if TYPE_CHECKING:
    import pandas as pd


class DiePosterior(Posterior):
    def __init__(self, counts: Array, alpha: Array, faces: Sequence[str]) -> None:
        self.faces = faces
        self.variables = (Variable("theta", {"face": faces}),)
        self.alpha = alpha + counts
        self.log_evidence = dirichlet.log_evidence(alpha, counts)
        # Summed from both sides, since subtracting from the total would lose a small rest.
        before = np.cumsum(np.r_[0, self.alpha[:-1]])
        after = np.cumsum(np.r_[0, self.alpha[:0:-1]])[::-1]
        self.rest = before + after

    @property
    def closed_form(self) -> dict[str, str]:
        return {"theta": named("Dirichlet", *self.alpha)}

    def marginal(self, quantity: Quantity) -> Beta:
        return Beta(self.alpha[quantity.index], self.rest[quantity.index])

    def find_mode(self) -> Estimate:
        excess, faces = self.alpha - 1, np.asarray(self.faces)
        if not excess.any():
            return Estimate(None, "There is no single MAP: the posterior is flat.")
        if len(faces) == 2 and (excess < 0).sum() == 1:
            excess = (excess >= 0) * 1.0  # two faces leave one point where the other is 0
        if (excess < 0).any():
            where = f"theta is 0 for face {listing(faces[excess < 0])}"
            return Estimate(
                None, f"There is no single MAP: the density is unbounded where {where}."
            )
        point = {"theta": excess / excess.sum()}
        if excess.all():
            return Estimate(point)
        note = f"The MAP lies on the boundary: theta is 0 for {listing(faces[excess == 0])}."
        return Estimate(point, note, on_boundary=True)

    def log_density(self, point: Point) -> float:
        kernel = special.xlogy(self.alpha - 1, point["theta"]).sum()
        return float(kernel - dirichlet.log_beta(self.alpha))

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        return {"theta": dirichlet.draw_dirichlet(self.alpha, size, rng)}

    def predict(self, rolls: int = 1) -> "pd.DataFrame":
        """Each face's chance on the next roll, and its count's mean and sd over `rolls` rolls."""
        import pandas as pd

        rolls, total = whole_number("rolls", rolls, 1), self.alpha.sum()
        probability = self.alpha / total
        variance = rolls * probability * (self.rest / total) * (total + rolls) / (total + 1)
        columns = {"probability": probability, "mean": rolls * probability, "sd": np.sqrt(variance)}
        return pd.DataFrame(columns, pd.Index(self.faces, name="face"))


def die_mle(counts: Array) -> Estimate:
    if counts.sum() == 0:
        return Estimate(None, "There is no MLE without data.")
    return Estimate({"theta": counts / counts.sum()})


def simulate_die(rolls: int, alpha: Array, rng: np.random.Generator) -> tuple[Point, Point]:
    theta = dirichlet.draw_dirichlet(alpha, 1, rng)[0]
    return {"theta": theta}, {"counts": rng.multinomial(rolls, theta)}


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("die", "exact")
