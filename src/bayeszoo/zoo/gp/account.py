"""What a Gaussian process says: the range of its curve, and the noise around it."""

from typing import Any

from bayeszoo.zoo.regression.account import NOT_CAUSES, scatter
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Span, Teller
from bayeszoo.zoo.wording import joined

_MOST_ROWS = 200


def account(model: Any, teller: Teller) -> Account:
    rows, design = model.regression, model.data.design
    X = rows.X[:: 1 + model.n // _MOST_ROWS]
    curve, among = model.exact().at(X, teller.level), "the rows"
    if len(X) < model.n:
        among = f"{len(X)} of the rows"

    def at(row: int) -> str:
        span = Span(*(float(curve[key][row]) for key in ("mean", "mean_lower", "mean_upper")))
        place = joined(f"{name} is {x:,.6g}" for name, x in zip(rows.names, X[row], strict=True))
        return f"{teller.about(span)} where {place}"

    findings = [
        f"Over {among}, the expected {design.response} ranges from {at(curve['mean'].argmin())} "
        f"to {at(curve['mean'].argmax())}.",
        *(scatter(teller, sigma, design.response) for sigma in teller.of("sigma")),
    ]
    fixed = "The kernel's settings are held fixed, so the intervals leave out any doubt about them."
    return Account(findings, NOT_CAUSES, [fixed] * (not rows.process.free))
