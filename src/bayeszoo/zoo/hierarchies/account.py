"""What a hierarchy says: the groups as a whole, how they differ, and the two furthest apart."""

from typing import Any

from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import Teller
from bayeszoo.zoo.wording import capitalised, figure, share

_NAMES = "theta is each group's own value, mu their average, and tau says how much they differ."
_READING = (
    "Each group's estimate is pulled towards the others, the more so the less data it has. Where "
    "two groups' intervals overlap, their order is in doubt."
)


def account(model: Any, teller: Teller) -> Account:
    where, is_rate = model.data.where, model.name == "hierarchical-binomial"
    group, column = where.get("group_column", "group"), where.get("column", "the outcome")
    what, form = f"mean of {column}", figure
    if is_rate:
        what, form = f"chance of a success in {column}", share
        if "trials_column" in where:
            what = f"rate of {column} among {where['trials_column']}"
        elif "success" in where:
            what = f"chance that {column} is “{where['success']}”"
    findings = [
        f"For an average {group}, the {what} is {teller.about(mu, form)}." for mu in teller.of("mu")
    ]
    findings += [
        f"From one {group} to another, the {what} varies with a standard deviation of "
        f"{teller.about(tau)}."
        for tau in teller.of("tau") * (not is_rate)  # whose tau is not in its units
    ]
    if len(groups := teller.of("theta")) == len(model.exact().groups) > 1:
        ranked = sorted(groups, key=lambda each: teller.rows[each.name]["mean"])
        findings += [
            capitalised(
                f"the {end} estimate is for {group} “{q.coords['group']}”: {teller.about(q, form)}."
            )
            for end, q in (("highest", ranked[-1]), ("lowest", ranked[0]))
        ]
    new = model.exact().effect(len(model.exact().groups))
    if findings:
        findings.append(f"For a new {group}, the {what} would be {teller.about(new, form)}.")
    return Account(findings, _READING, names=_NAMES)
