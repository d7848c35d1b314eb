"""The result of `calibrate`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.errors import DeclinedError
from bayeszoo.judge.ranks import uniform_ranks
from bayeszoo.judge.verdicts import Judgement
from bayeszoo.report.blocks import Block, Line
from bayeszoo.report.exact import heading, model_facts, prior_blocks
from bayeszoo.report.result import Result
from bayeszoo.workflow.calibration import Trial
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.sections import Cell, Section

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.report.figures import Figure

_BINS = 10


class Calibration(Result):
    """Where the true parameters fell among an engine's draws, over many simulated data sets.

    Attributes
    ----------
    verdict, detail, resolution
        As for a check.
    ranks
        One row a run and one column a quantity. Each is uniform on (0, 1) if the engine is right.
    """

    def __init__(
        self, model: Model[Any], engine: str, trials: Sequence[Trial], resolution: float, seed: int
    ) -> None:
        self.model, self.engine, self.seed, self._trials = model, engine, seed, trials
        self._failures = [trial.failure for trial in trials if trial.failure]
        done = [trial for trial in trials if not trial.failure]
        if not done:
            raise DeclinedError(f"Every run of {engine} failed. The first: {self._failures[0]}")
        names = dict.fromkeys(name for trial in done for name in trial.ranks)
        self._ranks = {n: np.array([t.ranks[n] for t in done if n in t.ranks]) for n in names}
        kept = float(np.median([trial.kept for trial in done]))
        judgement = uniform_ranks(self._ranks, kept, resolution)
        if self._failures and judgement.verdict != "disagrees":
            detail = f"{len(self._failures)} runs failed. The first: {self._failures[0]}"
            judgement = Judgement("inconclusive", detail, judgement.resolution)
        self.verdict, self.detail = judgement.verdict, judgement.detail
        self.resolution, self._findings = judgement.resolution, judgement.findings

    @property
    def ranks(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([trial.ranks for trial in self._trials]).rename_axis("run")

    def plot(self) -> "Figure":
        """Each quantity's histogram of ranks, with its band, as a matplotlib figure."""
        from bayeszoo.report.figures import draw
        from bayeszoo.report.judge_pictures import calibration_ranks

        accused = [finding.quantity for finding in self._findings]
        return draw(calibration_ranks(self.engine, self._ranks, accused))

    def facts(self) -> dict[str, Any]:
        quantities = {
            name: {"histogram": _histogram(ranks), "coverage_90": _coverage(ranks)}
            for name, ranks in self._ranks.items()
        }
        return model_facts(self.model) | {
            "engine": self.engine,
            "seed": self.seed,
            "runs": len(self._trials),
            "failed_runs": len(self._failures),
            "verdict": self.verdict,
            "detail": self.detail,
            "resolution": self.resolution,
            "findings": [asdict(finding) for finding in self._findings],
            "quantities": quantities,
        }

    def blocks(self) -> list[Block]:
        rows: list[dict[str, Cell]] = [
            {
                "quantity": name,
                "runs in each tenth of the ranks": " ".join(f"{n:3}" for n in _histogram(ranks)),
                "in the 90% interval": f"{_coverage(ranks):.1%}",
            }
            for name, ranks in self._ranks.items()
        ]
        title = f"{self.engine} on {len(self._trials):,} data sets drawn from the prior"
        verdict = Line(self.detail, "Verdict:", self.verdict)
        return [
            heading(self.model),
            Section("ranks", title, rows),
            *prior_blocks(self.model),
            verdict,
        ]


def _histogram(ranks: np.ndarray) -> list[int]:
    return np.histogram(ranks, _BINS, (0, 1))[0].tolist()


def _coverage(ranks: np.ndarray) -> float:
    return float(np.mean(np.abs(ranks - 0.5) < 0.45))
