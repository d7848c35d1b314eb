"""The result of `check` or `compare` for a PyMC model that has no exact answer."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from os import PathLike
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import DeclinedError
from bayeszoo.core.quantities import Quantity, select
from bayeszoo.judge.verdicts import Verdict
from bayeszoo.report.blocks import Block, Heading, Line, Note
from bayeszoo.report.comparison import Check
from bayeszoo.report.exact import heading, model_facts
from bayeszoo.report.runs import UNCONVERGED, Run
from bayeszoo.zoo.contract import Model

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.report.figures import Figure


class Unjudged(Check):
    """ArviZ's diagnostics, and why there is no verdict. It is "inconclusive", and so false."""

    def __init__(
        self,
        model: Model[Any],
        runs: Sequence[Run],
        reason: str,
        quantities: Iterable[str] | None = None,
        seed: int | None = None,
    ) -> None:
        self.model, self.runs, self.answers, self.seed = model, runs, {}, seed
        self._reason = reason
        drawn = [run.assessment.draws for run in runs if run.assessment]
        self._shown = select(list(drawn[0]) if drawn else model.quantities, quantities)

    def __getattr__(self, name: str) -> Any:
        if name == "exact":
            raise DeclinedError(self._reason)
        raise AttributeError(name)

    @property
    def verdict(self) -> Verdict:
        return "inconclusive"

    @property
    def detail(self) -> str:
        return (
            f"There is no exact answer to judge by. {self._reason} `calibrate` tests a sampler on "
            "this model without one, if its priors are proper."
        )

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {run.name: _overview(run) for run in self.runs}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("engine")

    def plot(
        self,
        kind: str | None = None,
        *,
        engine: str | None = None,
        quantities: Iterable[str] | None = None,
    ) -> "Figure":
        from bayeszoo.report.plots import of_engine, plot_subject

        return plot_subject(of_engine(self._subject(select(self._shown, quantities)), engine), kind)

    def _subject(self, shown: Sequence[Quantity]) -> Any:
        from bayeszoo.report.subject import Subject, sources_of

        if not (sources := sources_of(self.runs)):
            raise DeclinedError(f"There is nothing to plot. {self._reason}")
        return Subject(self.model, shown, None, sources)

    def report(self, path: str | PathLike[str], *, command: str | None = None) -> None:
        from bayeszoo.report import page
        from bayeszoo.report.html import as_html
        from bayeszoo.report.kinds import OF_DRAWS

        def text() -> str:
            has_draws = any(run.assessment for run in self.runs)
            plots = page.figures(self._subject(self._shown), OF_DRAWS) if has_draws else ()
            parts = {
                "Diagnostics": as_html(self._diagnostics(), page.MOST_ROWS),
                "Plots": "\n".join(plots),
                "To reproduce this": page.reproduction(self.seed, command, "compare"),
            }
            headline = "These draws were not judged."
            return page.document(self.model.name, self.verdict, headline, self.detail, "", parts)

        page.write_page(path, text)

    def facts(self) -> dict[str, Any]:
        engines = {}
        for run in self.runs:
            summary = run.assessment.summary if run.assessment else {}
            rows = {q.name: summary[q.name] for q in self._shown if q.name in summary}
            engines[run.name] = _overview(run) | {"checks": {}, "quantities": rows}
        return model_facts(self.model) | {
            "seed": self.seed,
            "verdict": self.verdict,
            "detail": self.detail,
            "declined": self._reason,
            "resolution": None,
            "findings": [],
            "checks": {},
            "quantities": {},
            "engines": engines,
        }

    def blocks(self) -> list[Block]:
        verdict = Line(self.detail, "Verdict:", self.verdict)
        return [heading(self.model), *self._diagnostics(), Heading("The judge"), verdict]

    def _diagnostics(self) -> list[Block]:
        blocks: list[Block] = []
        for run in self.runs:
            if run.assessment is None:
                blocks.append(Line(run.problem, run.name, run.status))
            else:
                blocks += [run.table(self._shown), *map(Note, run.all_notes)]
                blocks += [Note(UNCONVERGED)] * run.assessment.diagnostics.look_unconverged
        return blocks


def _overview(run: Run) -> dict[str, Any]:
    if run.assessment is None:
        return {"status": run.status, "verdict": None, "detail": run.problem}
    figures = asdict(run.assessment.diagnostics)
    return {"status": run.status, "verdict": run.verdict, "seconds": run.seconds, **figures}
