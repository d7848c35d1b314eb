"""Parses questions such as `gender = male | wealth = poor`. No text is ever run as code.

From the loosest binding to the tightest: `|`, the comma, `or`, `and`, `not`, comparisons,
`+ -`, `* /`, a sign, `^`. The parser knows the model's names and takes the longest that fits,
so `light-on` and `under 40.5` need no quotes. Logic may also be written `∨`, `∧` and `~` or `¬`.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.query.terms import FUNCTIONS, Apply, Name, Number, Term, is_condition, names_in
from bayeszoo.query.vocabulary import NUMBER, Vocabulary

MOST_CHARACTERS = 10_000
MOST_NESTING = 32

_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "**": "^", "−": "-"}
_QUOTED = re.compile(r"\"([^\"]*+)\"|'([^']*+)'|`([^`]*+)`|“([^”]*+)”|‘([^’]*+)’")
_WRAPPER = re.compile(r"\s*(?:P|Pr|E|Cov)\s*\((.*)\)\s*", re.DOTALL)
_WORD_END = re.compile(r"(?![\w\[]|\.\w)")
_STATE_END = re.compile(r"\s*(?:\Z|[),|∧∨])|\s+(?:and|or)\b", re.IGNORECASE)
_COMPARISON = r"==|!=|<>|<=|>=|[=<>≠≤≥]"
_UNKNOWN_WORD = re.compile(
    r"\w++\[[^\[\]]*+\]|[^\s=<>!(),|*^+∧∨]++(?:\s++(?!(?:and|or)\b)\w[\w.-]*+)*+", re.IGNORECASE
)


@dataclass(frozen=True)
class Question:
    """The terms that commas set apart, before and after the `|`."""

    asked: tuple[Term, ...]
    given: tuple[Term, ...]


def parse(text: str, vocabulary: Vocabulary) -> Question:
    if not isinstance(text, str):
        raise InputError(f"An expression must be text, such as 'theta > 0.5', not {text!r}.")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"An expression may have at most {MOST_CHARACTERS:,} characters.")
    wrapper = _WRAPPER.fullmatch(text)
    return _Parser(wrapper[1] if wrapper else text, vocabulary).question()


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.at = self.depth = 0
        self._may_mean_and = False  # of a `^` since the last comparison, and in no bracket

    def question(self) -> Question:
        asked = self._list()
        given = self._list() if self._take(r"\|(?!\|)") else []
        if self._rest():
            raise self._expected("`and`, `or`, a comparison or the end")
        return Question(tuple(asked), tuple(given))

    def _list(self) -> list[Term]:
        return self._repeated(",", self._any)

    def _any(self) -> Term:
        return self._logical("or", self._repeated(r"or\b|∨", self._all))

    def _all(self) -> Term:
        return self._logical("and", self._repeated(r"and\b|∧", self._negation))

    def _logical(self, operator: str, terms: list[Term]) -> Term:
        if len(terms) == 1:
            return terms[0]
        return Apply(operator, tuple(map(self.vocabulary.as_condition, terms)))

    def _negation(self) -> Term:
        if self._longest(self.vocabulary.names, _WORD_END) or not self._take(r"not\b|[~¬∼]"):
            return self._comparison()
        return Apply("not", (self.vocabulary.as_condition(self._nested(self._negation)),))

    def _comparison(self) -> Term:
        left, links = self._sum(), list[Term]()
        is_from_number, signs = not names_in(left), ""
        while operator := self._take(_COMPARISON):
            is_interval = is_from_number and (signs := signs + operator[0]) in ("<<", ">>")
            if links and self._may_mean_and and not is_interval:
                raise self._not_and()  # a > 0 ^ b > 0 is not a > (0 ^ b) > 0
            self._may_mean_and = False
            if operator in ("=", "!=") and (same := self._equality(left)):
                links.append(same if operator == "=" else Apply("not", (same,)))
                break
            sides = self.vocabulary.as_number(left), self.vocabulary.as_number(left := self._sum())
            if not names_in(*sides):
                raise InputError(
                    f"{self.text!r} compares two numbers. Put quotes round a name that is a number."
                )
            links.append(Apply(operator, sides))
        return self._logical("and", links) if links else left

    def _equality(self, left: Term) -> Term | None:
        """What follows `variable =`, unless it is to be read as arithmetic."""
        if not isinstance(left, Name) or not self.vocabulary.is_discrete(left):
            return None
        name, states = left.name, self.vocabulary.states
        if (state := self._word(states[name], _STATE_END)) is not None:
            return self.vocabulary.is_in(name, state)
        self._rest()
        end = _STATE_END.search(self.text, self.at)
        written = self.text[self.at : end and end.start()]
        if self.vocabulary.is_numeric(name):
            if not NUMBER.fullmatch(written.removeprefix("-")):
                return None
            equal = (state for state in states[name] if float(state) == float(written))
            self.at += len(written)
            return self.vocabulary.is_in(name, next(equal, written))
        if other := self._word(states, _STATE_END):
            return self.vocabulary.same_state(name, other)
        if not written:
            raise self._expected(f"a state of {name}")
        raise unknown("state", written, states[name], f"of {name}")

    def _sum(self) -> Term:
        return self._arithmetic(r"[-+−]", self._product)

    def _product(self) -> Term:
        return self._arithmetic(r"\*(?!\*)|/", self._signed)

    def _arithmetic(self, operators: str, operand: Callable[[], Term]) -> Term:
        term, depth = operand(), self.depth
        while operator := self._take(operators):
            right = self.vocabulary.as_number(operand())
            if isinstance(term, Apply) and term.operator == operator:
                term = Apply(operator, (*term.terms, right))  # flat, so a long sum is not deep
            else:
                self._descend()
                term = Apply(operator, (self.vocabulary.as_number(term), right))
        self.depth = depth
        return term

    def _signed(self) -> Term:
        if sign := self._take(r"[-+−]"):
            term = self.vocabulary.as_number(self._nested(self._signed))
            return Apply("negative", (term,)) if sign == "-" else term
        base = self._atom()
        rest = self._rest()
        if not self._take(r"\^|\*\*"):
            return base
        base, power = map(self.vocabulary.as_number, (base, self._nested(self._signed)))
        if rest[0] == "^" and names_in(power) and (is_condition(base) or is_condition(power)):
            raise self._not_and()
        self._may_mean_and |= rest[:2] == "^ " and bool(names_in(power) or not names_in(base))
        return Apply("^", (base, power))

    def _atom(self) -> Term:
        rest = self._rest()
        if (call := re.match(r"(\w+)\s*\(", rest)) and call[1] in FUNCTIONS:
            self.at += call.end()
            return self._call(call[1])
        number = NUMBER.match(rest)
        words = (w for w in self.vocabulary.words if not number or len(w) > number.end())
        if (word := self._word(words, _WORD_END)) is not None:
            return self.vocabulary.term(word)
        if number and _WORD_END.match(rest, number.end()):
            self.at += number.end()
            return Number(float(number[0]))
        if self._take(r"\("):
            return self._logical("and", self._bracketed())
        if call:
            raise unknown("function", call[1], FUNCTIONS)
        if re.match(r"(?!(?:and|or|not)\b)\w", rest) and (found := _UNKNOWN_WORD.match(rest)):
            raise self.vocabulary.unknown(found[0])
        raise self._expected("a name or a number")

    def _call(self, function: str) -> Term:
        arguments = tuple(map(self.vocabulary.as_number, self._bracketed()))
        takes_several = function in ("min", "max")
        if takes_several != (len(arguments) > 1):
            count = "two or more arguments" if takes_several else "one argument"
            raise InputError(f"{function} takes {count}.")
        return Apply(function, arguments)

    def _bracketed(self) -> list[Term]:
        outside = self._may_mean_and
        terms, self._may_mean_and = self._nested(self._list), outside
        if not self._take(r"\)"):
            raise self._expected("`)`")
        return terms

    def _repeated(self, separator: str, item: Callable[[], Term]) -> list[Term]:
        terms = [item()]
        while self._take(separator):
            terms.append(item())
        return terms

    def _nested[T](self, inner: Callable[[], T]) -> T:
        self._descend()
        result = inner()
        self.depth -= 1
        return result

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise InputError(f"An expression may be nested at most {MOST_NESTING} deep.")

    def _word(self, choices: Iterable[str], boundary: re.Pattern[str]) -> str | None:
        """Take one of `choices`, or whatever stands in quotes."""
        if word := self._longest(choices, boundary):
            self.at += len(word)
        elif quoted := _QUOTED.match(self.text, self.at):
            self.at, word = quoted.end(), quoted[quoted.lastindex or 0]
        return word

    def _longest(self, choices: Iterable[str], boundary: re.Pattern[str]) -> str | None:
        """The longest choice that comes next. Case counts only where it tells two apart."""
        rest = self._rest()
        fits = [
            word
            for word in choices
            if rest[: len(word)].lower() == word.lower() and boundary.match(rest, len(word))
        ]
        length = max(map(len, fits), default=0)
        fits = [word for word in fits if len(word) == length]
        if rest[:length] in fits:
            return rest[:length]
        return fits[0] if len(fits) == 1 else None

    def _take(self, pattern: str) -> str | None:
        if found := re.match(pattern, self._rest(), re.IGNORECASE):
            self.at += found.end()
            return _SPELLINGS.get(found[0], found[0])
        return None

    def _rest(self) -> str:
        rest = self.text[self.at :].lstrip()
        self.at = len(self.text) - len(rest)
        return rest

    def _not_and(self) -> InputError:
        return InputError(
            f"In {self.text!r}, `^` would be a power. Write `and` or ∧ if you mean both, or `**` "
            "if you mean the power."
        )

    def _expected(self, what: str) -> InputError:
        rest = self._rest()
        found = f"found {rest[:20]!r} at character {self.at + 1}" if rest else "it ends"
        hint = ""
        if rest.startswith(("&", "!", "~", "||")):
            hint = " Write `and`, `or` and `not` as words, or as ∧, ∨ and ~. `^` is a power."
        elif rest.startswith("|"):
            hint = " `|` means 'given'. It may stand once, outside all brackets."
        return InputError(f"In {self.text!r}, expected {what}, but {found}.{hint}")
