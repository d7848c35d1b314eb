"""What an election forecast says."""

from typing import Any

from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Teller
from bayeszoo.zoo.wording import chance, joined, percent

_IN_DOUBT = 0.1


def account(model: Any, teller: Teller) -> Account:
    posterior, name = model.exact(), model.candidates[0]
    college, wins = posterior.electoral_college(level=teller.level), posterior.predict()["win"]
    findings = [
        f"The chance that {name} wins the electoral college is "
        f"{chance(college['win'], college['error'])}. The expected total is {college['mean']:.0f} "
        f"electoral votes ({teller.interval} {college['lower']} to {college['upper']}).",
        *(
            f"Nationally, the share of the two-party vote for {name} is "
            f"{teller.about(teller.span(share).through(lambda x: x / 100), percent)}."
            for share in teller.of("national")
        ),
    ]
    close = wins[wins.between(_IN_DOUBT, 1 - _IN_DOUBT)].sort_values(key=lambda p: abs(p - 0.5))
    if len(close):
        states = joined(f"{state} ({chance(p)})" for state, p in close.items())
        findings.append(f"Most in doubt, with the chance that {name} wins: {states}.")
    reading = "The priors say how wrong all the polls may be together, which no poll can show."
    return Account(findings, reading, ["There are no polls, so this is the prior."] * (not model.n))
