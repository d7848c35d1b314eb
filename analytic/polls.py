"""An election forecast, exactly.

    share_s = previous_s + swing + region_r(s) + covariates_s . effect + lean_s
    poll_i  ~ Normal(share_s + national_walk(day) + state_walk_s(day)
                     + national_error + region_error_r(s) + state_error_s + house, noise_i)

The walks start from zero on election day and run back in time. Each term is a scale times
standard normals z, so the polls are `offset + A z + noise` and the posterior of z is normal,
with precision `I + A' A / noise²`. That is a Kalman smoother, solved for all days at once.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import ndtr, ndtri

from bayeszoo.analytic.solvers.distributions.closed_forms import JOINTLY_NORMAL, Normal
from bayeszoo.core.checks import proportion
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Array, Point, Quantity, Variable
from bayeszoo.specs.polls import NATION, Polls, Scales, States

if TYPE_CHECKING:
    import pandas as pd

_LOG_2PI = math.log(2 * math.pi)
_ELECTIONS, _BATCH = 250_000, 10_000  # so that a probability's standard error is at most 0.001


class Campaign:
    """The prior: how shares and polls depend on the standard normals z."""

    def __init__(self, states: States, polls: Polls, scales: Scales) -> None:
        self.states, self.polls, self.scales = states, polls, scales
        self.variables = (Variable("share", {"place": states.names}), Variable("national"))
        terms = self._terms(polls.state, polls.day, polls.pollster)
        ends = np.cumsum([block.shape[1] for block in terms.values()])
        self.places = {
            name: slice(end - block.shape[1], end)
            for (name, block), end in zip(terms.items(), ends, strict=True)
            if block.shape[1]
        }
        self.offset, self.A = (
            self._mixture(polls.state) @ states.previous,
            np.hstack([*terms.values()]),
        )
        self.noise = np.sqrt(2500 / polls.size + scales.poll**2)
        count = len(states.names)
        self.share_loadings = self.opinion(np.arange(count), np.zeros(count, dtype=int))[1]

    def _mixture(self, state: Array) -> Array:
        """How much of each state's vote is in each of these places."""
        own = state[:, None] == np.arange(len(self.states.names))
        return np.where((state == NATION)[:, None], self.states.weights, own)

    def _terms(self, state: Array, day: Array, pollster: Array | None) -> dict[str, Array]:
        """The columns of A, by term. With no pollsters it is opinion itself, free of errors."""
        scales, polls, mixture = self.scales, self.polls, self._mixture(state)
        everywhere, regions = np.ones((len(state), 1)), mixture @ self.states.regions
        walker, knot = polls.state_days.T
        gap = np.where(np.diff(walker, prepend=-1) == 0, np.diff(knot, prepend=0), knot)
        national_steps = (polls.days <= day[:, None]) * np.sqrt(np.diff(polls.days, prepend=0))
        state_steps = ((walker == state[:, None]) & (knot <= day[:, None])) * np.sqrt(gap)
        polled = pollster is not None
        houses = (np.full(len(state), "") if pollster is None else pollster)[:, None]
        return {
            "swing": scales.swing * everywhere,
            "region": scales.region * regions,
            "effect": scales.covariate * mixture @ self.states.covariates,
            "lean": scales.lean * mixture,
            "national_step": scales.national_walk * national_steps,
            "state_step": scales.state_walk * state_steps,
            "national_error": polled * scales.national_error * everywhere,
            "region_error": polled * scales.region_error * regions,
            "state_error": polled * scales.state_error * mixture,
            "house": scales.house * (houses == polls.pollsters),
        }

    def opinion(self, state: Array, day: Array) -> tuple[Array, Array]:
        """The offset and loadings of the true share, on election day or a day polled there."""
        loadings = np.hstack([*self._terms(state, day, None).values()])
        return self._mixture(state) @ self.states.previous, loadings

    def point(self, z: Array) -> Point:
        """Values of z, along the last axis, under the names that the PyMC twin uses."""
        share = self.states.previous + z @ self.share_loadings.T
        latent = {name: z[..., place] for name, place in self.places.items()}
        return {"share": share, "national": share @ self.states.weights, **latent}

    def simulate(self, rng: np.random.Generator) -> tuple[Point, Point]:
        z = rng.standard_normal(self.A.shape[1:])
        # Without z, so that the truth's density is of the same things as that of a sampler's draws.
        point = self.point(z)
        truth = {variable.key: point[variable.key] for variable in self.variables}
        return truth, {"poll": rng.normal(self.offset + self.A @ z, self.noise)}


class PollsPosterior(Posterior):
    """The first candidate's two-party share on election day, in percent."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._states = campaign, campaign.states
        self.variables = campaign.variables
        A = campaign.A / campaign.noise[:, None]
        y = (campaign.polls.share - campaign.offset) / campaign.noise
        precision = A.T @ A
        precision[np.diag_indices_from(precision)] += 1
        self._root = cholesky(precision, lower=True, overwrite_a=True)
        self._z = cho_solve((self._root, True), A.T @ y)
        self._log_root = float(np.log(self._root.diagonal()).sum())
        misfit = np.sum((y - A @ self._z) ** 2) + self._z @ self._z + len(y) * _LOG_2PI
        self.log_evidence = float(-misfit / 2 - self._log_root - np.log(campaign.noise).sum())

        spread = solve_triangular(self._root, campaign.share_loadings.T, lower=True)
        self._mean = campaign.point(self._z)["share"]
        self._share_root = np.linalg.qr(spread, mode="r").T
        self._sd = np.linalg.norm(spread, axis=0)
        if (beyond := abs(self._mean - 50) + 1.96 * self._sd > 50).any():
            self.remarks = (
                f"The interval for {self._states.names[beyond.argmax()]} passes 0 or 100: "
                "the model is linear in the share, and does not know those bounds.",
            )

    @property
    def closed_form(self) -> dict[str, str]:
        return {"share": JOINTLY_NORMAL, "national": str(self.marginal(self.quantities[-1]))}

    def marginal(self, quantity: Quantity) -> Normal:
        if quantity.index:
            return Normal(self._mean[quantity.index], self._sd[quantity.index])
        weights = self._states.weights
        return Normal(float(weights @ self._mean), math.hypot(*weights @ self._share_root))

    def combination(self, coefficients: Mapping[Quantity, float]) -> Normal | None:
        weights = np.zeros(len(self._mean))
        for quantity, coefficient in coefficients.items():
            if quantity.index:
                weights[quantity.index] += coefficient
            else:
                weights += coefficient * self._states.weights
        sd = math.hypot(*weights @ self._share_root)
        return Normal(float(weights @ self._mean), sd) if sd else None

    def find_mode(self) -> Estimate:
        return Estimate(self._campaign.point(self._z))

    def log_density(self, point: Point) -> float:
        """Of the standard normals z or, if `point` does not hold them, of the shares."""
        if "swing" in point:
            z = np.concatenate([point[name] for name in self._campaign.places])
            scores, log_root = (z - self._z) @ self._root, self._log_root
        else:
            scores = solve_triangular(self._share_root, point["share"] - self._mean, lower=True)
            log_root = -np.log(abs(self._share_root.diagonal())).sum()
        return float(log_root - (scores @ scores + len(scores) * _LOG_2PI) / 2)

    def draw(self, size: int, rng: np.random.Generator) -> Point:
        scores = rng.normal(size=(len(self._z), size))
        spread = solve_triangular(self._root, scores, lower=True, trans="T")
        return self._campaign.point(self._z + spread.T)

    def predict(self, *, level: float = 0.95) -> "pd.DataFrame":
        """By state: the share's `mean`, `sd`, `lower` and `upper`, and the chance to `win`."""
        import pandas as pd

        columns = _described(self._mean, self._sd, level) | {"win": self._wins}
        columns["electoral_votes"] = self._states.electoral_votes
        return pd.DataFrame(columns, pd.Index(self._states.names, name="state"))

    def opinion(self, state: int, level: float) -> dict[str, Array]:
        """The smoothed share in one place, on election day and each `day` that it was polled."""
        polls = self._campaign.polls
        days = np.union1d(0, polls.day if state == NATION else polls.day[polls.state == state])
        offset, loadings = self._campaign.opinion(np.full(len(days), state), days)
        sd = np.linalg.norm(solve_triangular(self._root, loadings.T, lower=True), axis=0)
        return {"day": days, **_described(offset + loadings @ self._z, sd, level)}

    def electoral_votes(self) -> "pd.DataFrame":
        """The `probability` of each total for the first candidate, and its standard `error`.

        This has no closed form. It counts 250,000 elections drawn from the exact posterior,
        the same ones every time.
        """
        import pandas as pd

        columns = {"probability": self._totals, "error": _standard_error(self._totals)}
        return pd.DataFrame(columns).rename_axis("electoral_votes")

    def electoral_college(self, *, level: float = 0.95) -> dict[str, float]:
        """The chances to `win`, `tie` and `lose`, and the total's `mean`, `lower` and `upper`.

        The mean is exact. The rest come from `electoral_votes`, and `error` is that of `win`.
        """
        votes, tail = self._states.electoral_votes, (1 - proportion("level", level)) / 2
        side = np.sign(2 * np.arange(len(self._totals)) - votes.sum())
        lose, tie, win = (float(self._totals[side == each].sum()) for each in (-1, 0, 1))
        limits = np.searchsorted(self._totals.cumsum(), [tail, 1 - tail]).clip(max=votes.sum())
        chances = {"win": win, "tie": tie, "lose": lose, "error": float(_standard_error(win))}
        mean = float(votes @ self._wins)
        return chances | {"mean": mean, "lower": int(limits[0]), "upper": int(limits[1])}

    @property
    def _wins(self) -> Array:
        return ndtr((self._mean - 50) / self._sd)

    @cached_property
    def _totals(self) -> Array:
        rng, votes = np.random.default_rng(0), self._states.electoral_votes
        counts = np.zeros(votes.sum() + 1)
        for _ in range(_ELECTIONS // _BATCH):
            shares = self._mean + rng.normal(size=(_BATCH, len(votes))) @ self._share_root.T
            counts += np.bincount((shares > 50) @ votes, minlength=len(counts))
        return counts / _ELECTIONS


def _described(mean: Array, sd: Array, level: float) -> dict[str, Array]:
    reach = ndtri((1 + proportion("level", level)) / 2) * sd
    return {"mean": mean, "sd": sd, "lower": mean - reach, "upper": mean + reach}


def _standard_error(probability: Array | float) -> Array:
    """Never zero: an outcome that was not drawn may still be possible."""
    return np.sqrt(np.maximum(probability * (1 - probability), 1 / _ELECTIONS) / _ELECTIONS)


if __name__ == "__main__":
    from bayeszoo.cli.main import run_script

    run_script("polls", "exact")
