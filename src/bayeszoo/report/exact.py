"""An exact posterior, for people and for programs."""

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import batched
from typing import Any

from bayeszoo.core.checks import proportion
from bayeszoo.core.errors import UnsupportedError
from bayeszoo.core.marginals import Continuous
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.priors import in_brief, stated
from bayeszoo.core.quantities import Point, Quantity, select
from bayeszoo.core.settings import as_flag, spelling
from bayeszoo.report.blocks import Block, Heading, Items, Line, Note, Priors, Verbatim, cell_text
from bayeszoo.report.result import Result
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import HasMLE, Model
from bayeszoo.zoo.sections import Cell, Section

_MOST_LISTED = 12


class ExactResult(Result):
    def __init__(
        self,
        model: Model[Any],
        quantities: Iterable[str] | None = None,
        *,
        level: float = 0.95,
        hdi: bool = False,
        sections: Sequence[Section] = (),
        posterior: Posterior | None = None,
    ) -> None:
        """`posterior` stands in for the model's own, as one with derived quantities does."""
        self.model, self.posterior = model, posterior or model.exact()
        self.quantities = select(self.posterior.quantities, quantities)
        self.level, self.hdi, self.sections = proportion("level", level), hdi, sections

    @cached_property
    def mle(self) -> Estimate:
        try:
            return self.model.find_mle() if isinstance(self.model, HasMLE) else Estimate(None)
        except UnsupportedError:
            return Estimate(None)

    @cached_property
    def _at_mle(self) -> Point:
        return self.posterior.extended(self.mle.point or {})

    @cached_property
    def rows(self) -> dict[str, dict[str, Any]]:
        return {quantity.name: self._row(quantity) for quantity in self.quantities}

    @property
    def notes(self) -> list[str]:
        notes = (*self.model.notes, *self.posterior.notes, self.mle.note)
        return [note for note in dict.fromkeys(notes) if note]

    def _row(self, quantity: Quantity) -> dict[str, Any]:
        point = self._at_mle
        row = summary_row(self.posterior, quantity, self.level)
        row["mle"] = float(quantity.of(point)) if quantity.variable.key in point else math.nan
        if self.hdi:
            has_density = isinstance(self.posterior.marginal(quantity), Continuous)
            row["hdi"] = self.posterior.hdi(quantity.name, self.level) if has_density else None
        return row

    def facts(self) -> dict[str, Any]:
        posterior = self.posterior
        return {
            **model_facts(self.model),
            "posterior": dict(posterior.closed_form),
            "method": posterior.method,
            "error": posterior.error,
            "approximate": math.isnan(posterior.error or 0.0),
            "log_evidence": posterior.log_evidence,
            "log_evidence_error": posterior.log_evidence_error or None,
            "level": self.level,
            "notes": [*self.notes, *dict.fromkeys(s.note for s in self.sections if s.note)],
            "quantities": self.rows,
            **{section.key: section.rows for section in self.sections},
        }

    def summary(self) -> Section:
        return summary_section(self.posterior, self.rows, self.level)

    def blocks(self) -> list[Block]:
        return [heading(self.model), *self.tables(), *self.small_print()]

    def tables(self) -> list[Section]:
        """What was asked comes before the posterior."""
        asked = [section for section in self.sections if section.finding]
        rest = [each for each in self.sections if each.is_printed and not each.finding]
        return [*asked, self.summary(), *rest]

    def small_print(self) -> list[Block]:
        return [
            *closed_form_lines(self.posterior),
            evidence_line(self.posterior),
            *prior_blocks(self.model),
            *map(Note, self.notes),
        ]


def summary_row(posterior: Posterior, quantity: Quantity, level: float = 0.95) -> dict[str, Any]:
    names = {"variable": quantity.variable.name, "coords": quantity.coords}
    return names | posterior.describe(quantity, level)


def summary_section(
    posterior: Posterior, rows: Mapping[str, dict[str, Any]], level: float = 0.95
) -> Section:
    title = f"Exact posterior ({posterior.method})"
    if posterior.error is not None:
        error = f"error {posterior.error:.0e} posterior sd"
        title = f"Reference posterior ({posterior.method}; {error})"
        if math.isnan(posterior.error):
            title = f"Approximate posterior ({posterior.method}; error not known)"
    states = {quantity.name for quantity in posterior.quantities if quantity.state is not None}
    shown = [_shown(name, row, level, name in states) for name, row in rows.items()]
    filled = {column for row in shown for column, cell in row.items() if _is_there(cell)}
    return Section("quantities", title, [{c: row[c] for c in row if c in filled} for row in shown])


def closed_form_lines(posterior: Posterior) -> list[Block]:
    forms = [stated(name, form, 6) for name, form in posterior.closed_form.items()]
    if len(forms) > _MOST_LISTED:
        forms[_MOST_LISTED - 1 :] = [f"and {len(forms) - _MOST_LISTED + 1:,} more"]
    return [Items("Posterior:", forms)] if forms else []


def evidence_line(posterior: Posterior) -> Line:
    evidence, error = "none", posterior.log_evidence_error
    if posterior.log_evidence is not None:
        evidence = f"{posterior.log_evidence + 0.0:.6f}"
        if error:
            evidence += " (error not known)" if math.isnan(error) else f" (error {error:.0e})"
    return Line(evidence, "Log evidence:")


def _shown(name: str, row: dict[str, Any], level: float, is_state: bool) -> dict[str, Cell]:
    tail = 100 * (1 - level) / 2
    if is_state:
        return {"quantity": name, "probability": row["mean"], "in the MAP": _yes(row["map"])}
    shown = {
        "quantity": name,
        "mean": row["mean"],
        "sd": row["sd"],
        f"{tail:g}%": row["lower"],
        f"{100 - tail:g}%": row["upper"],
        "MAP": row["map"],
        "MLE": row.get("mle"),
    }
    if row.get("hdi"):
        ends = (
            [cell_text("lower", {"lower": x, "sd": row["sd"]}) for x in pair] for pair in row["hdi"]
        )
        intervals = (f"[{lower}, {upper}]" for lower, upper in ends)
        shown[f"{100 * level:g}% HDI"] = " and ".join(intervals)
    return shown


def model_facts(model: Model[Any]) -> dict[str, Any]:
    return {"model": model.name, "n": model.n, "prior": dict(model.priors)}


def heading(model: Model[Any]) -> Heading:
    return Heading(f"{model.name}, n = {model.n:,}")


def prior_blocks(model: Model[Any]) -> list[Block]:
    """Once and short, saying where the rest is if anything is rounded or left out."""
    priors = model.priors
    brief = in_brief(priors, _MOST_LISTED)
    label = "Prior:" if len(priors) == 1 else "Priors:"
    if brief != [stated(name, prior) for name, prior in priors.items()]:
        where = "--show-priors prints" if spelling() is as_flag else "the model's .priors has"
        label = f"{label[:-1]}, shortened ({where} the exact form):"
    return [Priors(label, brief, partial(priors_in_full, model))] if priors else []


def priors_in_full(model: Model[Any]) -> list[Block]:
    """As the options that give them, where the model has such. Each option has its own line."""
    lines = [stated(name, prior) for name, prior in model.priors.items()]
    label = "Priors, exactly:"
    if words := command_for(model).prior_options(model):
        label = "Priors, exactly, as options:"
        lines = [f"{shlex.join(pair)} \\" for pair in batched(words, 2)]
        lines[-1] = lines[-1].removesuffix(" \\")
    return [Line(label), *(Verbatim(f"  {line}") for line in lines)]


def _is_there(cell: Cell) -> bool:
    return cell is not None and cell == cell


def _yes(indicator: float) -> str | None:
    return None if math.isnan(indicator) else "yes" if indicator else ""
