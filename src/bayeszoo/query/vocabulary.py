"""The names that an expression may use, and what each means as a number or as a condition."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bayeszoo.core.errors import InputError, listing, unknown
from bayeszoo.query.terms import Apply, Lookup, Name, Term, is_condition

NUMBER = re.compile(r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")

_LEVEL = re.compile(r"(?<!^w)\[")
_OPPOSITES = {"yes": "no", "true": "false", "1": "0", "present": "absent", "t": "f", "y": "n"}


class Vocabulary:
    """Continuous quantities by name, and discrete variables with their states.

    Attributes
    ----------
    words
        What may stand alone, with the name and the state that it means: `theta`, `lung`,
        `lung[yes]`, or a state such as `male` that only one variable has.
    derived
        Names that stand for expressions.
    """

    def __init__(
        self,
        quantities: Iterable[str],
        states: Mapping[str, Sequence[str]],
        derived: Mapping[str, Term] | None = None,
    ) -> None:
        self.derived = derived or {}
        self.names, self.states = (*quantities, *states, *self.derived), states
        self._owners: dict[str, list[str]] = {}
        self.words: dict[str, tuple[str, str | None]] = {}
        for name, labels in states.items():
            for state in labels:
                self._owners.setdefault(state, []).append(name)
                self.words[f"{name}[{state}]"] = name, state
        for state, (name, *others) in self._owners.items():
            # Alone, `5-12` must stay a difference and `not sure` a negation.
            if not others and state[:1].isalpha() and state.lower().split()[0] != "not":
                self.words[state] = name, state
        self._aliases = {name.replace(", ", ","): name for name in self.names}
        weights = (name for name in self.names if name.startswith("w["))
        self._aliases |= {
            _LEVEL.sub("[T.", name): name for name in weights
        }  # as statsmodels has it
        self.words |= {alias: (name, None) for alias, name in self._aliases.items()}
        self.words |= {name: (name, None) for name in self.names}

    def term(self, word: str) -> Term:
        if word not in self.words:
            raise self.unknown(word)
        name, state = self.words[word]
        if state is None and name in self.derived:
            return self.derived[name]
        return Name(name) if state is None else self.is_in(name, state)

    def unknown(self, word: str) -> InputError:
        if owners := self._owners.get(word):
            return InputError(
                f"{word!r} is a state of {listing(owners)}. Write, say, {owners[0]} = {word}."
            )
        if elements := [name for name in self.names if name.startswith(f"{word}[")]:
            return InputError(f"{word} has several parts. Name one, such as {elements[0]}.")
        spelt = [each for each in self.words if self._aliases.get(each, each) == each]
        return unknown("name", word, spelt if "[" in word else self.names)

    def is_discrete(self, term: Term) -> bool:
        return isinstance(term, Name) and term.name in self.states

    def is_in(self, name: str, state: str) -> Lookup:
        """The condition that a variable is in one state."""
        states = self.states[name]
        if state not in states:
            raise unknown("state", state, states, f"of {name}")
        return Lookup(name, tuple(float(other == state) for other in states), is_condition=True)

    def as_condition(self, term: Term) -> Term:
        if is_condition(term):
            return term
        if not isinstance(term, Name):
            raise InputError("A number stands where a condition is needed. Compare it with `>`.")
        if term.name not in self.states:
            raise InputError(f"{term.name} is not a condition. Write, say, {term.name} > 0.5.")
        if (truth := self._true_state(term.name)) is None:
            example = f"{term.name} = {self.states[term.name][0]}"
            raise InputError(f"{term.name} is not true or false. Write, say, {example}.")
        return self.is_in(term.name, truth)

    def as_number(self, term: Term) -> Term:
        if not isinstance(term, Name) or term.name not in self.states:
            return term
        states = self.states[term.name]
        if self.is_numeric(term.name):
            return Lookup(term.name, tuple(map(float, states)))
        if (truth := self._true_state(term.name)) is not None:
            return self.is_in(term.name, truth)
        words = [state for state in states if not _is_number(state)]
        which = "The" if len(words) == len(states) else "Some"
        raise InputError(
            f"{which} states of {term.name} ({listing(words)}) are not numbers, so they have no "
            f"order or size. Name a state, as in {term.name} = {states[0]}."
        )

    def is_numeric(self, name: str) -> bool:
        return all(map(_is_number, self.states[name]))

    def same_state(self, first: str, second: str) -> Term:
        """The condition that two variables are in states of the same name."""
        codes = {state: float(code) for code, state in enumerate(self.states[first])}
        if codes.keys().isdisjoint(self.states[second]):
            raise InputError(f"{first} and {second} have no state in common.")
        others = tuple(codes.get(state, -1.0) for state in self.states[second])
        return Apply("=", (Name(first), Lookup(second, others)))

    def _true_state(self, name: str) -> str | None:
        states = {state.lower(): state for state in self.states[name]}
        if len(states) == len(self.states[name]):
            for true, false in _OPPOSITES.items():
                if states.keys() == {true, false}:
                    return states[true]
        return None


def _is_number(state: str) -> bool:
    return bool(NUMBER.fullmatch(re.sub("^[-+]", "", state)))
