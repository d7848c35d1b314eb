"""What a mixture says of the number of its clusters."""

from typing import Any

from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Teller


def account(model: Any, teller: Teller) -> Account:
    numbers = teller.of("clusters_equal")
    if not numbers or len(numbers) < len(numbers[0].variable.quantities):
        return Account(())
    findings = [
        f"The {'next likeliest' if place else 'likeliest number of clusters'} is "
        f"{each.coords['number']}, with a chance of {teller.chance(each)}."
        for place, each in enumerate(teller.likeliest(numbers)[:2])
    ]
    reading = (
        "A cluster is a component that holds some row, and their number leans on the prior. In the "
        "table, together[i & j] is the chance that rows i and j share one."
    )
    return Account(findings, reading)
