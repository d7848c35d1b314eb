"""Rival models in one table: how well each predicts rows that it has not seen, and its evidence."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.core.errors import UnsupportedError
from bayeszoo.zoo.checks.alignment import Rival, Seen, aligned, naming, refuse_unlike
from bayeszoo.zoo.checks.evidence import NoFactorError, factor_section
from bayeszoo.zoo.checks.loo import REFITS, LeftOut, left_out, summed
from bayeszoo.zoo.checks.rows import Rows, of_twin
from bayeszoo.zoo.contract import Model, Regresses
from bayeszoo.zoo.pictures import GREY, Intervals, Panel, Picture, Rule
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import figure, joined

_SLIGHT = 4.0  # a difference in elpd below which its standard error is not to be trusted


@dataclass(frozen=True, eq=False)
class Ranking:
    """By name, with the first as the one that Bayes factors are over."""

    rivals: Mapping[str, Rival]
    found: Mapping[str, LeftOut]
    notes: Sequence[str]
    seed: int

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The best first."""
        sums = {name: summed(each.densities, each.weights) for name, each in self.found.items()}
        order = sorted(sums, key=lambda name: -sums[name][0])
        best, rows = self.found[order[0]], []
        for name in order:
            own = self.found[name]
            difference = summed(own.densities - best.densities, own.weights)
            rows.append(
                {"model": name}
                | dict(zip(("elpd", "se"), sums[name], strict=True))
                | dict(zip(("difference", "difference_se"), difference, strict=True))
                | {"error": own.error, "unreliable": len(own.unreliable)}
            )
        return rows

    def sections(self) -> list[Section]:
        if len(self.found) == 1:
            (name,) = self.found
            return [loo_section(self.found[name], self.rivals[name], self.seed)]
        rows = [dict(row) for row in self.rows]
        notes = [
            "elpd sums each row's log density given the other rows, so higher is better, and the "
            "difference is from the best. Standard errors (se) are over other such data sets.",
            *self.notes,
            *_how(list(self.found.values()), list(self.rivals.values()), self.seed),
        ]
        factors: list[Section] = []
        try:
            factors.append(factor_section(self.rivals))
        except NoFactorError as error:
            notes.append(str(error))
        else:
            by_name = {each["formula"]: each["log_bayes_factor"] for each in factors[0].rows}
            for row in rows:
                row["log_bayes_factor"] = by_name[row["model"]]
            notes.append(
                f"Bayes factors are over {next(iter(self.found))}, and rest on the priors."
            )
        doubts = (f"For {name}: {each.doubt}" for name, each in self.found.items() if each.doubt)
        caution = " ".join(doubts) or None
        note = " ".join(filter(None, [self.finding, caution, *notes]))
        title = "Models compared, by leave-one-out"
        return [
            Section("comparison", title, rows, note, finding=self.finding, caution=caution),
            *factors,
        ]

    @cached_property
    def finding(self) -> str:
        best, *others = self.rows
        level = [row for row in others if not self._is_clearly_worse(row)]
        near = (level or others)[0]
        lead, se = -near["difference"], near["difference_se"]
        gap = f"{figure(lead, se)} in log density, with a standard error of {figure(se, se)}"
        first, second = (f"“{row['model']}”" for row in (best, near))
        if not level:
            return f"The model {first} predicts best. It leads {second} by {gap}."
        worse = [f"“{row['model']}”" for row in others if row not in level]
        rest = f" Clearly worse: {joined(worse)}." * bool(worse)
        return (
            "These data do not show which model predicts best. "
            f"{first} leads {second} by {gap}, which is too little to tell.{rest}"
        )

    def _is_clearly_worse(self, row: Mapping[str, Any]) -> bool:
        error = math.hypot(row["difference_se"], row["error"] + self.rows[0]["error"])
        return bool(-row["difference"] > max(2 * error, _SLIGHT))

    def picture(self) -> Picture:
        if len(self.rows) < 2:
            raise UnsupportedError("This picture sets rivals side by side, and there is one model.")
        centre, se = (np.array([r[c] for r in self.rows]) for c in ("difference", "difference_se"))
        spans = Intervals(
            [row["model"] for row in self.rows], centre, centre - 2 * se, centre + 2 * se
        )
        panel = Panel([Rule(x=0, colour=GREY), spans], "elpd, less the best model's")
        return Picture("Models compared", [panel], f"{self.finding} Bars are two standard errors.")


def ranking(
    models: Mapping[str, tuple[Model[Any], Rows | None]], seed: int, refits: int = REFITS
) -> Ranking:
    rivals, notes = aligned({name: Rival(*pair) for name, pair in models.items()})
    found = {}
    for place, (name, rival) in enumerate(rivals.items()):
        with naming(name) if len(rivals) > 1 else nullcontext():
            found[name] = rival.rescaled(left_out(rival.model, seed + place, refits, rival.rows))
    refuse_unlike({name: Seen(f.y, f.weights, f.is_count) for name, f in found.items()})
    return Ranking(rivals, found, notes, seed)


def labels_of(models: Sequence[Model[Any]]) -> list[str]:
    """Each one's formula, after its family where those differ, and numbered if that is the same."""
    kinds = [m.response().family if isinstance(m, Regresses) else m.name for m in models]
    designs = [getattr(getattr(m, "data", None), "design", None) for m in models]
    designs = [
        m.response().design if isinstance(m, Regresses) else d
        for m, d in zip(models, designs, strict=True)
    ]
    labels = [
        kind if design is None else f"{kind}: " * (len(set(kinds)) > 1) + design.formula
        for kind, design in zip(kinds, designs, strict=True)
    ]
    return [
        f"{label} ({place + 1})" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def loo_section(found: LeftOut, rival: Rival, seed: int) -> Section:
    elpd, se = summed(found.densities, found.weights)
    used = found.shapes[np.isfinite(found.shapes)]
    row: dict[str, Cell] = {"method": found.method, "elpd": elpd, "se": se}
    row |= {"error": found.error, "pareto_k": float(used.max()) if len(used) else None}
    row["unreliable"] = len(found.unreliable)
    meaning = "elpd sums each row's log density given the other rows, so higher is better."
    note = " ".join(filter(None, [found.doubt, meaning, *_how([found], [rival], seed)]))
    return Section("loo", "Leave-one-out log predictive density", [row], note, caution=found.doubt)


def _how(found: Sequence[LeftOut], rivals: Sequence[Rival], seed: int) -> list[str]:
    notes, models = [], [rival.model for rival in rivals]
    if draws := max(each.draws for each in found):
        notes.append(
            f"error is numerical, from importance weights on {draws:,} draws (seed {seed})."
        )
    else:
        notes.append("error is numerical.")
    if any(math.isnan(model.exact().error or 0) for model in models):
        notes.append("Some draws are of Laplace's approximation, whose own error is not known.")
    if any(rival.rows is not None and rival.rows.memberships for rival in rivals):
        notes.append("A row is left out of its group, so this is of new rows in known groups.")
    if any((each.weights != 1).any() for each in found):
        notes.append("A row of weight k counts as k rows, each left out in turn.")
    notes += dict.fromkeys(
        note
        for model, each in zip(models, found, strict=True)
        for note in of_twin(model, len(each.y))
    )
    if any(model.name == "gp" for model in models):
        notes.append("A gp's mean, and any hyperparameters that it maximised, have seen every row.")
    return notes
