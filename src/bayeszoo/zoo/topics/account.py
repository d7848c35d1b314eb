"""What a topic model says, which must not depend on how its topics are numbered."""

from typing import Any

from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Teller
from bayeszoo.zoo.wording import share


def account(model: Any, teller: Teller) -> Account:
    findings = [
        *(f"The documents use {teller.about(q, unit=' topics')}." for q in teller.of("topics")),
        *(
            f"The topic that all documents share takes {teller.about(q, share)} of the words."
            for q in teller.of("root_share")
        ),
        *(
            f"The largest topic takes {teller.about(q, share)} of the words."
            for q in teller.of("largest_topic")
        ),
    ]
    reading = (
        "Topics have no fixed names. In the table, same_topic[i&j] is the chance that the words at "
        "places i and j share one."
    )
    return Account(findings, reading)
