"""A formula as data: its response and its terms, checked before any row is read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Self

from bayeszoo.core.errors import InputError, UnsupportedError
from bayeszoo.data.formula.algebra import Term, distinct, expanded
from bayeszoo.data.formula.parts import (
    BASES,
    COUNTS,
    FACTORS,
    MAX_NESTING,
    NAME,
    QUOTED,
    Part,
    column_part,
    parse_call,
)

if TYPE_CHECKING:
    from bayeszoo.data.table import Table

INTERCEPT = "Intercept"
MAX_FORMULA_LENGTH = 100_000
MAX_INTERACTION = 6

type _Items = list[Part | str | _Items]
"""Parts and the signs between them, with a list for each pair of brackets."""

_TOKEN = re.compile(
    rf"\s*(?:(?P<call>{NAME}\s*\(|\{{)|`(?P<quoted>[^`]+)`|(?P<name>{NAME}(?: +\w[\w.]*)*)"
    r"|(?P<sign>\*\*|\|\|?|[-+*/:()^~.]|\d+)|\[(?P<level>[^\]]+)\]|(?P<other>\S))"
)
_INCOMPLETE = "a term, a sign or a bracket is missing"
_BRACKET = re.compile(rf"{QUOTED}|[(){{}}]")


@dataclass(frozen=True)
class GroupTerm:
    """Effects that vary from group to group, as in `(1 + x | g)`.

    Parameters
    ----------
    effects
        The terms that vary. The intercept, if among them, is first.
    factor
        The columns whose labels, taken together, name a row's group.
    correlated
        False under `||`, unless there is only an intercept.
    """

    effects: tuple[Term, ...]
    factor: Term
    correlated: bool = True

    @property
    def name(self) -> str:
        """`Subject`, or `batch:cask`."""
        return term_name(self.factor)


@dataclass(frozen=True)
class Formula:
    """What a formula says.

    Parameters
    ----------
    success
        The level named in `y[yes] ~ x`.
    terms
        Those with weights that all rows share.
    offsets
        What stands inside each `offset()`. Their sum joins the prediction, with no weight.
    """

    response: Part
    success: str | None
    terms: tuple[Term, ...]
    groups: tuple[GroupTerm, ...] = ()
    offsets: tuple[Part, ...] = ()

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The parts of `terms` and of the effects that vary, each once."""
        terms = (*self.terms, *(effect for group in self.groups for effect in group.effects))
        return tuple(dict.fromkeys(part for term in terms for part in term))

    @property
    def grouping_parts(self) -> tuple[Part, ...]:
        return tuple(part for group in self.groups for part in group.factor)

    def plain(self) -> Self:
        """This formula, for a model that would overlook group terms and offsets."""
        if self.groups:
            raise UnsupportedError(
                f"This model takes no group terms, such as (1 | {self.groups[0].name}). For a "
                f"weight for each group, write C({quoted(self.groups[0].factor[0].text)})."
            )
        if self.offsets:
            raise UnsupportedError(
                f"This model takes no offset, such as offset({self.offsets[0].text})."
            )
        return self


def term_name(term: Term) -> str:
    return ":".join(part.text for part in term) or INTERCEPT


def quoted(name: str) -> str:
    """A column's name as a formula must write it."""
    if "`" in name or not name:
        raise InputError(f"A formula cannot name the column {name!r}. Rename it.")
    return name if re.fullmatch(NAME, name) else f"`{name}`"


def parse_formula(text: str) -> Formula:
    """Read a formula such as `y ~ x + log(z) * g`. Nothing in it is run."""
    return _parse(_checked(text))


def has_group_terms(text: str) -> bool:
    """Known before any `.` is written out."""
    return any(token in ("|", "||") for token, _ in _tokens(_checked(text)))


def expand_dot(text: str, table: "Table", but: Sequence[str] = ()) -> str:
    """The formula with `.` written out as every column that has no other part to play.

    That leaves out row names, the columns of the response, of offsets and of groups, and `but`.
    """
    tokens = list(_tokens(_checked(text)))
    if not any(token == "." for token, _ in tokens):
        return text
    items = [token for token, _ in tokens]
    taken = [_response(text, items)[0], *_set_aside(items)]
    inner = (part for each in taken for part in each.walk() if part.kind == "column")
    outcome = {table.resolve(name) for name in (*but, *(part.value for part in inner))}
    spelling = {
        table.resolve(token.value): token.value
        for token, _ in tokens
        if isinstance(token, Part) and token.kind == "column"
    }
    columns = table.data_columns()
    rest = " + ".join(quoted(spelling.get(name, name)) for name in columns if name not in outcome)
    for token, end in reversed(tokens):
        if token == ".":
            text = f"{text[: end - 1]}({rest or 1}){text[end:]}"
    return text


def _set_aside(tokens: Sequence[Part | str]) -> Iterator[Part]:
    """Offsets, and what stands after the bar of a group term."""
    is_after_bar = False
    for token in tokens:
        if isinstance(token, str):
            is_after_bar = token in ("|", "||") or (is_after_bar and token != ")")
        elif is_after_bar or token.kind == "offset":
            yield token


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The formula must be text such as 'y ~ x', not a {type(text).__name__}.")
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(
            f"The formula is longer than the limit, {MAX_FORMULA_LENGTH:,} characters."
        )
    return text


def _unreadable(text: str, why: str) -> InputError:
    shown = text if len(text) < 200 else text[:200] + "..."
    return InputError(f"Cannot read the formula {shown!r}: {why}.")


def _tokens(text: str) -> Iterator[tuple[Part | str, int]]:
    """Parts and the signs between them, each with where it ends."""
    position = 0
    while match := _TOKEN.match(text, position):
        position = match.end()
        if match["call"]:
            position = _closing(text, position)
            yield parse_call(text[match.start("call") : position]), position
        elif name := match["quoted"] or match["name"]:
            yield column_part(name), position
        elif match["other"]:
            hint = "Put arithmetic inside I(), and an odd column name between a pair of backquotes"
            raise _unreadable(text, f"{match['other']} means nothing there. {hint}")
        else:
            yield (
                match[0].strip().replace("^", "**") if match["sign"] else match[0].strip(),
                position,
            )


def _closing(text: str, position: int) -> int:
    depth = 1
    for match in _BRACKET.finditer(text, position):
        depth += (match[0] in "({") - (match[0] in ")}")
        if depth == 0:
            return match.end()
    raise _unreadable(text, "a bracket is never closed")


def _response(text: str, tokens: Sequence[Part | str]) -> tuple[Part, str | None]:
    match tokens[: tokens.index("~")] if tokens.count("~") == 1 else []:
        case [Part() as part] if part.kind not in FACTORS + BASES:
            return part, None
        case [Part(kind="column") as part, str(level)] if level[0] == "[":
            return part, re.sub(r"""^(['"])(.*)\1$""", r"\2", level[1:-1].strip())
    raise _unreadable(text, "it needs one response, then ~, then the predictors, as in 'y ~ x + z'")


@lru_cache(maxsize=32)
def _parse(text: str) -> Formula:
    tokens = [token for token, _ in _tokens(text)]
    response, success = _response(text, tokens)
    reader = _Terms(text)
    terms = reader.with_intercept(reader.nested(tokens[tokens.index("~") + 1 :]), outermost=True)
    groups, offsets = tuple(dict.fromkeys(reader.groups)), tuple(dict.fromkeys(reader.offsets))
    if not terms:
        why = "it leaves no term, not even an intercept"
        raise _unreadable(text, why + ", besides those that vary by group" * bool(groups))
    every = [*terms, *(term for group in groups for term in (*group.effects, group.factor))]
    predictors = dict.fromkeys([*(part for term in every for part in term), *offsets])
    if response in predictors:
        raise _unreadable(text, f"the response {response.text} is also a predictor")
    for part in (response, *predictors):
        if not any(inner.kind == "column" for inner in part.walk()):
            raise _unreadable(text, f"{part.text} uses no column")
        if part.kind in COUNTS and part is not response:
            raise _unreadable(text, f"{part.text} can only be the response")
        if part.kind == "offset":
            raise _unreadable(text, f"{part.text} must stand alone, as in 'y ~ x + offset(z)'")
    varying = [(effect, group.factor) for group in groups for effect in group.effects]
    seen = set()
    for effect, factor in varying:
        if (pair := (frozenset(effect), frozenset(factor))) in seen:
            why = f"{term_name(effect)} varies by {term_name(factor)} twice"
            raise _unreadable(text, f"{why}. (x | g) has an intercept, and (0 + x | g) has none")
        seen.add(pair)
    return Formula(response, success, terms, groups, offsets)


@dataclass
class _Terms:
    """Reads the right-hand side, and sets aside its group terms and offsets.

    Sums are taken here and not by formulae, which keeps `a:b` after `- b:a`, and cannot tell
    `(1 + x | g)` from `(1 | g) + (0 + x | g)`.
    """

    text: str
    groups: list[GroupTerm] = field(default_factory=list)
    offsets: list[Part] = field(default_factory=list)

    def nested(self, tokens: Sequence[Part | str]) -> _Items:
        open_lists: list[_Items] = [[]]
        for token in tokens:
            if token == "(":
                open_lists.append([])
            elif token == ")" and len(open_lists) > 1:
                open_lists[-2].append(open_lists.pop())
            elif isinstance(token, str) and token[0] in "[.":
                raise _unreadable(self.text, f"{token} cannot stand among the predictors")
            else:
                open_lists[-1].append(token)
            if len(open_lists) > MAX_NESTING + 1:
                raise _unreadable(self.text, f"brackets nest more than {MAX_NESTING} deep")
        if len(open_lists) > 1:
            raise _unreadable(self.text, _INCOMPLETE)
        return open_lists[0]

    def with_intercept(self, items: _Items, outermost: bool = False) -> tuple[Term, ...]:
        intercept, rest = True, []
        for added, piece in self.pieces(items):
            match piece:
                case ["0" | "1" as number]:
                    intercept = added == (number == "1")
                case [Part(kind="offset") as offset] if outermost:
                    if not added:
                        raise _unreadable(self.text, f"{offset.text} must be added")
                    self.offsets += offset.arguments
                case [list() as inner] if outermost and added and ("|" in inner or "||" in inner):
                    self.groups += self.group_terms(inner)
                case _:
                    rest.append((added, piece))
        return tuple(distinct([()] * intercept + self.sum(rest)))

    def group_terms(self, items: _Items) -> Iterator[GroupTerm]:
        bar = items.index("|" if "|" in items else "||")
        effects = self.with_intercept(items[:bar])
        factors = self.sum(self.pieces(items[bar + 1 :]))
        if not effects or not factors:
            raise _unreadable(self.text, "a group term needs an effect and a group, as (1 | g) has")
        for factor in factors:
            for part in factor:
                if part.kind not in ("column", "C") or part.settings:
                    raise _unreadable(self.text, f"a column must name the groups, not {part.text}")
            columns = tuple(dict.fromkeys(column_part(part.column) for part in factor))
            yield GroupTerm(effects, columns, items[bar] == "|" or effects == ((),))

    def pieces(self, items: _Items) -> list[tuple[bool, _Items]]:
        """What lies between the signs of a sum, and whether each is added or taken away."""
        if "|" in items or "||" in items:
            why = "a group term is added in brackets of its own, as in 'y ~ x + (1 | g)'"
            raise _unreadable(self.text, why)
        pieces, added = [], True
        for is_sign, run in groupby(items, key=lambda item: item in ("+", "-")):
            if is_sign:
                signs = list(run)
                if len(signs) >= MAX_NESTING:
                    raise _unreadable(self.text, f"{MAX_NESTING} signs stand in a row")
                added = signs.count("-") % 2 == 0
            else:
                pieces.append((added, list(run)))
        if not items or items[-1] in ("+", "-"):
            raise _unreadable(self.text, _INCOMPLETE)
        return pieces

    def sum(self, pieces: Sequence[tuple[bool, _Items]]) -> list[Term]:
        terms: dict[frozenset[Part], Term] = {}
        for added, piece in pieces:
            for term in self.product(piece):
                if added:
                    terms.setdefault(frozenset(term), term)
                else:
                    terms.pop(frozenset(term), None)
        return distinct(terms.values())

    def product(self, items: _Items) -> list[Term]:
        """One sign at a time, loosest first, so that a limit stops it as soon as it is passed."""
        for signs in (("*", "/"), (":",), ("**",)):
            if places := [i for i, item in enumerate(items) if item in signs]:
                terms = self.product(items[: places[0]])
                for start, end in pairwise([*places, len(items)]):
                    terms = self.joined(terms, str(items[start]), items[start + 1 : end])
                return terms
        match items:
            case [Part() as part]:
                return [(part,)]
            case [list() as inner]:
                return self.sum(self.pieces(inner))
            case [str(number)] if number.isdigit():
                why = "the only numbers are + 0, + 1 or - 1 for the intercept, and powers"
                raise _unreadable(self.text, f"outside I(), {why}")
        raise _unreadable(self.text, _INCOMPLETE)

    def joined(self, left: list[Term], sign: str, right: _Items) -> list[Term]:
        if sign != "**":
            terms = expanded(left, sign, self.product(right))
        elif len(right) != 1 or not re.fullmatch("[1-9][0-9]{0,2}", power := str(right[0])):
            raise _unreadable(self.text, "a power must be a whole number from 1 to 999")
        elif power == "1" or not left:
            terms = left
        elif len(left) == 1:
            # Formula algebra makes x**2 plain x, which nobody who writes it means.
            name = term_name(left[0])
            raise _unreadable(self.text, f"for a power of {name}, write I({name}**{power})")
        else:
            terms = expanded(left, sign, min(int(power), MAX_INTERACTION + 1))
        if any(len(term) > MAX_INTERACTION for term in terms):
            raise _unreadable(self.text, f"an interaction may join {MAX_INTERACTION} parts at most")
        return terms
