"""What a small network says, at the inputs that it reports."""

from typing import Any

from bayeszoo.zoo.regression.account import scatter
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import MOST_TOLD, Teller


def account(model: Any, teller: Teller) -> Account:
    outcome = model.data.encoding.design.response
    findings = [
        f"At {each.coords['input']}, the expected {outcome} is {teller.about(each)}."
        for each in teller.of("f")[:MOST_TOLD]
    ]
    findings += [scatter(teller, sigma, outcome) for sigma in teller.of("sigma")]
    return Account(findings)
