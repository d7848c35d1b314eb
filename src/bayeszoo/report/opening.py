"""The words that a report opens with: what was found, what casts doubt on it, how to read it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayeszoo.report.blocks import Line
from bayeszoo.report.display import particulars
from bayeszoo.report.exact import ExactResult
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Regresses
from bayeszoo.zoo.registry import OWN_MODEL
from bayeszoo.zoo.regression.account import regression_account
from bayeszoo.zoo.sections import Account, Section
from bayeszoo.zoo.telling import MOST_TOLD, Teller, plain_account

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z“])")
_SHORTEST_HEADLINE = 30


@dataclass(frozen=True, eq=False)
class Opening:
    """Of a result and all the `sections` on its page. `source` says what the data are."""

    result: ExactResult
    sections: Sequence[Section]
    source: str | None = None

    @cached_property
    def account(self) -> Account:
        """The model's own words, where it has any for the quantities that are shown."""
        result, model = self.result, self.result.model
        shown = [quantity for quantity in result.quantities if quantity.name not in self._derived]
        teller = Teller(model.exact(), shown, result.rows, result.level)
        own = regression_account if isinstance(model, Regresses) else command_for(model).account
        account = own(model, teller) if own else Account(())
        return account if account.findings else plain_account(teller)

    @cached_property
    def findings(self) -> list[str]:
        """The user's own questions come first. Rivals come after the model's chief finding."""
        said = {section.key: section.finding for section in self.sections if section.finding}
        rivals = []
        if compared := said.pop("comparison", None):
            rivals = [f"{compared} The other figures on this page are from {self._name}."]
        own, queries = self.account.findings, [said.pop("queries")] if "queries" in said else []
        first, *rest = *said.values(), *self._of_derived(), *queries, *own[:1], *rivals, *own[1:]
        if given := self.account.given:
            first = f"Given {given}, {first[0].lower()}{first[1:]}"
        return [first, *rest]

    @property
    def headline(self) -> tuple[str, str]:
        """The first sentence, and the rest. A stop in a label, as in “St. Louis”, ends nothing."""
        finding = self.findings[0]
        for gap in _SENTENCE_END.finditer(finding, _SHORTEST_HEADLINE):
            first = finding[: gap.start()]
            if all(first.count(a) == first.count(b) for a, b in ("“”", "()", "[]")):
                return first, finding[gap.end() :]
        return finding, ""

    @property
    def cautions(self) -> list[str]:
        posterior, found = self.result.posterior, list(self.account.cautions)
        if math.isnan(posterior.error or 0.0):
            found.append(f"The figures are approximate ({posterior.method}), by an unknown amount.")
        found += [*posterior.cautions(), *(each.caution for each in self.sections if each.caution)]
        return list(dict.fromkeys(found))

    def reading(self) -> Iterator[Line]:
        model, level = self.result.model, f"{100 * self.result.level:g}%"
        given = "All of this rests on the model and its priors."
        if any(not math.isnan(row["lower"]) for row in self.result.rows.values()):
            given = (
                f"Each {level} interval holds the true value with a chance of {level}, if the "
                "model and its priors are right."
            )
        yield Line(f"{self.account.reading.strip()} {given}".strip(), "How to read this.")
        count = f"Observations: {model.n:,}." * bool(model.n)
        if data := " ".join(filter(None, [self.source, count, *model.notes])):
            yield Line(data, "The data.")
        about = ["One written in PyMC." if model.name == OWN_MODEL else f"{model.title}."]
        if isinstance(model, Regresses):
            about = [f"A regression of the {model.response().family} family."]
        about += [f"{line.label} {line.text}" for line in particulars(model) if line.label]
        yield Line(" ".join(about), "The model.")

    @property
    def _name(self) -> str:
        model = self.result.model
        if not isinstance(model, Regresses):
            return f"the {model.name} model named below"
        return f"the {model.response().family} model of {model.response().design.formula}"

    @property
    def _derived(self) -> Mapping[str, str]:
        return self.result.posterior.definitions

    def _of_derived(self) -> Iterator[str]:
        result = self.result
        teller = Teller(result.posterior, result.quantities, result.rows, result.level)
        for quantity in [q for q in result.quantities if q.name in self._derived][:MOST_TOLD]:
            named = f"{quantity.name}, which is {self._derived[quantity.name]},"
            said, span = teller.sentence(quantity, named), teller.span(quantity)
            if span.lower < 0 < span.upper:
                said += f" {teller.leaning(quantity, 'above 0', 'below 0')}"
            yield said.strip()
