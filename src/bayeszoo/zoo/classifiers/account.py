"""What a generative classifier says: how common the classes are, and how they differ."""

from typing import Any

from bayeszoo.core.quantities import Quantity
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import MOST_TOLD, Teller
from bayeszoo.zoo.wording import joined, share


def account(model: Any, teller: Teller) -> Account:
    def mean(quantity: Quantity) -> float:
        return teller.rows[quantity.name]["mean"]

    by_feature: dict[str, list[Quantity]] = {}
    for quantity in teller.of("mu"):
        by_feature.setdefault(quantity.coords["feature"], []).append(quantity)
    findings = []
    for feature, means in list(by_feature.items())[:MOST_TOLD]:
        ends = dict.fromkeys([max(means, key=mean), min(means, key=mean)])
        each = joined(f"{teller.about(q)} for “{q.coords['label']}”" for q in ends)
        others = " The other classes' estimates lie between." * (len(means) > 2)
        findings.append(f"The mean of {feature} is {each}.{others}")
    findings += [
        f"The class “{q.coords['label']}” makes up {teller.about(q, share)} of cases."
        for q in teller.likeliest(teller.of("pi"))[:3]
    ]
    reading = "These describe the classes. They do not say how often a prediction will be right."
    return Account(findings, reading)
