"""What a network says of its nodes, or of the tables that it learned."""

from typing import Any

from bayeszoo.core.quantities import Quantity
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import MOST_TOLD, Teller, plain_account, the_rest
from bayeszoo.zoo.wording import joined, share


def network_account(model: Any, teller: Teller) -> Account:
    account = plain_account(teller)
    given = joined(finding.describe(model.structure) for finding in model.data)
    reading = f"Every chance is given {given}. " * bool(given) + account.reading
    return Account(account.findings, reading, given=given)


def learned_account(model: Any, teller: Teller) -> Account:
    """A node's first state is left to the table, as the others imply it."""
    told = [quantity for quantity in teller.shown if quantity.index[-1]][:MOST_TOLD]

    def sentence(quantity: Quantity) -> str:
        *given, state = quantity.coords.values()
        lead = f"Where {given[0]}, the" if given else "The"
        node = quantity.variable.name.removeprefix("theta_")
        return f"{lead} chance that {node} is “{state}” is {teller.about(quantity, share)}."

    reading = "The arrows were assumed. These chances do not show what causes what."
    return Account(
        list(map(sentence, told)), f"{reading} {the_rest(len(teller.shown) - len(told))}"
    )
