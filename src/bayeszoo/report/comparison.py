"""The results of `sample`, `check` and `compare`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.quantities import Quantity, Variable, assembled, select
from bayeszoo.io.draws import gather
from bayeszoo.judge.assessment import Assessment
from bayeszoo.judge.autocorrelation import autocorrelation_time
from bayeszoo.judge.diagnostics import describe_draws
from bayeszoo.judge.verdicts import Answer, Finding, Judgement, Verdict, worst
from bayeszoo.report.blocks import Block, Heading, Line, Note, Paragraph
from bayeszoo.report.exact import ExactResult, heading, model_facts, prior_blocks
from bayeszoo.report.result import Result
from bayeszoo.report.runs import UNCONVERGED, Run, overview_row
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.questions import queries_section, query_row
from bayeszoo.zoo.sections import Section
from bayeszoo.zoo.wording import joined

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayeszoo.query.sampled import Asked
    from bayeszoo.report.figures import Figure

_QUESTIONS = {"same_model": "Same model?", "same_mode": "Same mode?"}
_UNITS = "Each figure is the worst over all quantities. The mean's error is in posterior sd."


class Comparison(Result):
    """An exact posterior beside the draws of one or more engines.

    Attributes
    ----------
    verdict
        The worst over the judge's questions and over the engines.
    verdicts
        Each engine's own.
    draws
        Each engine's `xarray.DataTree`, for any ArviZ tool.
    seed
        The seed that repeats this run.
    """

    def __init__(
        self,
        model: Model[Any],
        runs: Sequence[Run],
        answers: Mapping[str, Answer],
        quantities: Iterable[str] | None = None,
        seed: int | None = None,
    ) -> None:
        self.exact = ExactResult(model, quantities)
        self.runs, self.answers, self.seed = runs, answers, seed

    @property
    def verdict(self) -> Verdict:
        answered = [answer.verdict for answer in self.answers.values()]
        drawn = [worst(run.verdict for run in self.runs)] if self.runs else []
        return worst(answered + drawn)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {run.name: run.verdict for run in self.runs}

    @property
    def draws(self) -> dict[str, "xr.DataTree"]:
        return {run.name: run.tree for run in self.runs if run.tree is not None}

    def table(self) -> "pd.DataFrame":
        """One row an engine: its errors, speed, diagnostics and verdict."""
        import pandas as pd

        rows = {run.name: run.overview(self.exact.posterior) for run in self.runs}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("engine")

    def plot(
        self,
        kind: str | None = None,
        *,
        engine: str | None = None,
        quantities: Iterable[str] | None = None,
    ) -> "Figure":
        """A picture of the draws beside the exact posterior, as a matplotlib figure.

        Parameters
        ----------
        kind
            "draws", "forest", "joint", "ecdf" or "error"; ArviZ's "trace", "rank", "energy" or
            "ppc"; or any that the model's own `plot` takes.
        engine
            Show only this one. ArviZ's plots otherwise show the first.
        quantities
            Show only these quantities or variables.
        """
        from bayeszoo.report.plots import judged, plot_subject

        exact = self.exact
        shown = exact.quantities if quantities is None else select(exact.quantities, quantities)
        return plot_subject(judged(exact.model, self.runs, shown, engine), kind)

    def report(self, path: str | PathLike[str], *, command: str | None = None) -> None:
        """Write one self-contained HTML page, which quotes `command` as the way to repeat it."""
        from bayeszoo.report.page import write_report

        write_report(self, path, command)

    def facts(self) -> dict[str, Any]:
        exact = self.exact
        checks = {question: asdict(answer) for question, answer in self.answers.items()}
        engines = {run.name: run.facts(exact.posterior, exact.quantities) for run in self.runs}
        for engine in engines.values():
            engine["checks"] = checks | engine["checks"]
        judged = {"seed": self.seed, "verdict": self.verdict, "checks": checks, "engines": engines}
        return exact.facts() | judged

    def headline(self) -> str:
        """The verdict as a sentence."""
        verdict, exact = self.verdict, self.exact
        kind = "exact" if exact.posterior.error is None else "reference"
        answer = f"the {kind} posterior of the {exact.model.name} model"
        names = [run.name for run in self.runs if run.verdict == verdict]
        twin_fails = any(each.verdict == "disagrees" for each in self.answers.values())
        who = "the PyMC model"
        if names and not twin_fails:
            who = "these draws" if names == ["draws"] else f"the draws of {joined(names, 20)}"
        if self.runs and not twin_fails and not any(run.assessment for run in self.runs):
            return f"No engine gave any draws to hold against {answer}."
        if verdict == "inconclusive":
            return f"This run cannot say whether {who} would match {answer}."
        verb = verdict if who == "the PyMC model" else verdict.removesuffix("s")
        return f"{who[0].upper()}{who[1:]} {verb} with {answer}."

    def blocks(self) -> list[Block]:
        exact = self.exact
        tables = exact.tables()
        if len(self.runs) > 1:
            tables.append(self.overview())
        elif self.runs and self.runs[0].assessment is not None:
            tables.append(self.runs[0].table(exact.quantities, exact.posterior))
        return [
            heading(exact.model),
            Paragraph(self.headline()),
            *tables,
            *exact.small_print(),
            Heading("The judge"),
            *self.judge_lines(),
            Line("", "Verdict:", self.verdict),
        ]

    def overview(self) -> Section:
        rows = [overview_row(run.name, run.overview(self.exact.posterior)) for run in self.runs]
        return Section("engines", "Engines", rows, _UNITS)

    def judge_lines(self) -> list[Block]:
        lines: list[Block] = [
            Line(answer.detail, _QUESTIONS[question], answer.verdict)
            for question, answer in self.answers.items()
        ]
        for run in self.runs:
            lines += run.verdict_lines(f"Same distribution ({run.name})?")
        return lines


class Check(Comparison):
    """The verdict on somebody else's draws or PyMC model.

    Attributes
    ----------
    verdict
        "agrees", "disagrees" or "inconclusive".
    detail
        Why, in a sentence.
    resolution
        The shift, in posterior sd, that would have been caught 9 times in 10.
    findings
        Each way in which the draws miss: its `quantity`, `kind`, `size` and `message`.
    """

    @property
    def detail(self) -> str:
        parts: list[Answer | Assessment] = [*self.answers.values()]
        parts += [run.assessment for run in self.runs if run.assessment]
        deciding = [part.detail for part in parts if part.verdict == self.verdict]
        return " ".join(deciding or [part.detail for part in parts])

    @property
    def resolution(self) -> float | None:
        return next((judgement.resolution for judgement in self._judgements()), None)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return next((judgement.findings for judgement in self._judgements()), ())

    def facts(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self.findings]
        own = {"detail": self.detail, "resolution": self.resolution, "findings": findings}
        return super().facts() | own

    def __bool__(self) -> bool:
        """So that a bare `assert bz.check(...)` can fail."""
        return self.verdict == "agrees"

    def _judgements(self) -> list[Judgement]:
        assessments = (run.assessment for run in self.runs if run.assessment)
        return [assessment.judgement for assessment in assessments if assessment.judgement]


class SampleResult(Result):
    """One engine's draws with ArviZ's summary, and no exact answer beside them."""

    def __init__(
        self,
        model: Model[Any],
        tree: "xr.DataTree",
        shown: Sequence[Quantity],
        sections: Sequence[Section] = (),
        caveats: Sequence[str] = (),
    ) -> None:
        self.sections, self.caveats = sections, caveats
        draws = gather(tree, model.quantities)
        self.model, self.shown, self.seed = model, shown, draws.attrs["seed"]
        self.assessment = Assessment(draws.values, draws.stats, draws.attrs)
        self.run = Run(draws.attrs["engine"], self.assessment, tree, draws.attrs["seconds"])
        self._on_derived: list[str] = []

    def answer(self, asked: "Asked") -> None:
        """Add derived quantities and probabilities. The diagnostics leave them out."""
        from bayeszoo.query.derived import missing_moments

        point, _ = assembled(self.assessment.draws), self.assessment.diagnostics
        for name, (values, order) in asked.derived(point).items():
            row = describe_draws(values) | {"median": float(np.median(values))}
            if order <= 2:  # without a variance, the error of a mean cannot be stated
                row |= dict.fromkeys(("mean", "sd", "mcse_mean", "mcse_sd"), math.nan)
                (why,) = missing_moments(name, math.nan, math.nan, 0)
                self._on_derived.append(f"{why[:-1]}: the median is {row['median']:.6g}.")
            self.assessment.summary[name] = row
            self.shown = [*self.shown, *Variable(name).quantities]
        if rows := [query_row(*each) for each in asked.probabilities(point, autocorrelation_time)]:
            self.sections = [queries_section(rows), *self.sections]

    @property
    def notes(self) -> list[str]:
        notes = [*self.model.notes, *self.model.cautions(), *self.run.all_notes, *self._on_derived]
        if self.assessment.diagnostics.look_unconverged:
            notes.append(UNCONVERGED)
        return notes

    def facts(self) -> dict[str, Any]:
        summary = self.assessment.summary
        quantities = {
            q.name: {"variable": q.variable.name, "coords": q.coords, **summary[q.name]}
            for q in self.shown
        }
        engine: dict[str, Any] = {
            "status": "ok",
            "verdict": None,
            "resolution": None,
            "seconds": self.run.seconds,
        }
        engine |= {**asdict(self.assessment.diagnostics), "checks": {}, "quantities": quantities}
        return model_facts(self.model) | {
            "method": self.run.name,
            "seed": self.seed,
            "verdict": None,
            "notes": [*self.caveats, *self.notes, *(s.note for s in self.sections if s.note)],
            **{section.key: section.rows for section in self.sections},
            "quantities": quantities,
            "engines": {self.run.name: engine},
        }

    def blocks(self) -> list[Block]:
        return [
            heading(self.model),
            *map(Paragraph, self.caveats),
            self.run.table(self.shown),
            *self.sections,
            *prior_blocks(self.model),
            *map(Note, self.notes),
        ]
