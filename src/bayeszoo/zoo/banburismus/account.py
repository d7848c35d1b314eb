"""What two messages say of their offset."""

from typing import Any

from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Teller


def account(model: Any, teller: Teller) -> Account:
    findings, is_whole = [], len(teller.shown) == len(teller.posterior.quantities)
    for place, each in enumerate(teller.likeliest(teller.shown)[: 3 * is_whole]):
        state = each.coords["state"]
        claim = "are unrelated" if state == "unrelated" else f"are in step at an offset of {state}"
        lead = "Next" if place else "The likeliest explanation"
        findings.append(
            f"{lead} is that the messages {claim}, with a chance of {teller.chance(each)}."
        )
    return Account(findings, "Only the offsets that were tried are counted.")
