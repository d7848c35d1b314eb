"""A regression's predictors as the user has them: columns of numbers, dates or labels."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.core.quantities import Array
from bayeszoo.data.formula.design import columns_of
from bayeszoo.data.formula.matrix import Values
from bayeszoo.zoo.checks.rows import Rows


@dataclass(frozen=True, eq=False)
class Predictor:
    """Each row's number, its days since 1970, or its place among `levels`."""

    name: str
    values: Array
    levels: tuple[str, ...] = ()
    is_date: bool = False
    is_offset: bool = False

    def typical(self, weights: Array) -> float:
        """The commonest level, or a median that some row has."""
        if self.levels:
            return int(np.bincount(self.values, weights).argmax())
        return float(self.quantiles([0.5], weights)[0])

    def quantiles(self, shares: list[float], weights: Array) -> Array:
        return np.quantile(self.values, shares, weights=weights, method="inverted_cdf")


def predictors_of(rows: Rows) -> dict[str, Predictor]:
    design, table, found = rows.design, rows.table, {}
    parts = [inner for outer in design.parts[1:] for inner in outer.walk()]
    in_terms = columns_of(design.parsed.parts)
    for name in design.predictors:
        factors = [p for p in parts if p.text in design.levels and p.column == name]
        levels: tuple[str, ...] = ()
        if factors:
            levels = tuple(design.levels[factors[0].text])
            values = table.labels(name, levels=levels)[0]
        elif name in design.dates:
            dated = next(p for p in parts if p.may_take_dates and p.column == name)
            values = Values.of(design, table).inputs(dated)[0]
        else:
            values = table.numbers(name)
        is_date = name in design.dates and not levels
        found[name] = Predictor(name, values[rows.positions], levels, is_date, name not in in_terms)
    return found
