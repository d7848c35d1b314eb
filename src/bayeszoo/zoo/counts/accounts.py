"""What a coin, a die and a rate say, alone or for each arm of a test."""

from typing import Any

from bayeszoo.core.quantities import Quantity
from bayeszoo.zoo.sections import Account
from bayeszoo.zoo.telling import MOST_TOLD, Teller, the_rest
from bayeszoo.zoo.wording import capitalised, counted, share

_NO_DATA = "There are no data, so this is only what the prior says."
_ASSIGNED = "A difference is due to the arms themselves only if they were assigned at random."


def coin_account(model: Any, teller: Teller) -> Account:
    tally = _pooled(model).data
    success, event = tally.labels[0], "of a success" if _has_arms(model) else "of heads"
    if tally.column and success:
        event = f"that {tally.column} is “{success}”"
    seen = "" if _has_arms(model) else f" That happened {model.heads:,} times in {model.n:,}."
    said = {q: f"the chance {event} is {teller.about(q, share)}." for q in teller.shown[:MOST_TOLD]}
    return _account(model, teller, said, seen, "Trials are taken to be independent and alike.")


def poisson_account(model: Any, teller: Teller) -> Account:
    counts = _pooled(model).data
    unit = (
        "period" if counts.totals.exposure is None else f"unit of {counts.exposure or 'exposure'}"
    )
    what, totals = counts.column or "events", counts.totals
    seen = (
        f" The data hold {counted(totals.events, 'event')} in {counted(totals.periods, 'period')}."
    )
    said = {
        q: f"the rate of {what} per {unit} is {teller.about(q)}." for q in teller.shown[:MOST_TOLD]
    }
    reading = (
        "Events are taken to come independently, at a steady rate. If they come in clusters, the "
        "intervals are too narrow."
    )
    return _account(model, teller, said, "" if _has_arms(model) else seen, reading)


def die_account(model: Any, teller: Teller) -> Account:
    faces = teller.likeliest(teller.shown)[:MOST_TOLD]
    of = f"that {model.data.column} is" if model.data.column else "of"
    findings = [
        f"The chance {of} “{model.faces[face.index[0]]}” is {teller.about(face, share)}."
        for face in faces
    ]
    reading = f"The commonest outcomes come first. {the_rest(len(teller.shown) - len(faces))}"
    return Account(findings, reading.strip(), [_NO_DATA] * (not model.n))


def _account(
    model: Any, teller: Teller, said: dict[Quantity, str], seen: str, reading: str
) -> Account:
    findings = [
        f"In arm “{q.coords['arm']}”, {text}"
        if q.coords
        else capitalised(text) + seen * bool(model.n)
        for q, text in said.items()
    ]
    more = [_ASSIGNED * _has_arms(model), the_rest(len(teller.shown) - len(said))]
    return Account(findings, " ".join(filter(None, [reading, *more])), [_NO_DATA] * (not model.n))


def _has_arms(model: Any) -> bool:
    return bool(model.variables[0].coords)


def _pooled(model: Any) -> Any:
    return model.data.pooled if _has_arms(model) else model
