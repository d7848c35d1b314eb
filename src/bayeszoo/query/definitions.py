"""`NAME=EXPRESSION`: names for expressions, each of which may use those before it."""

import itertools
import re
from collections.abc import Iterable, Mapping

from bayeszoo.core.errors import InputError
from bayeszoo.query.expressions import MOST_CHARACTERS, MOST_NESTING, parse
from bayeszoo.query.reading import Names
from bayeszoo.query.terms import FUNCTIONS, Apply, Term, names_in, parts

_NAME = re.compile(r"[^\W\d]\w*")
_RESERVED = {"and", "or", "not", "chain", "draw", "sample", *FUNCTIONS}


def split_definitions(texts: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, _, expression = (part.strip() for part in text.partition("="))
        if not expression or expression.startswith("=") or not re.fullmatch(r"[\w .-]+", name):
            raise InputError(f'Write NAME=EXPRESSION, such as "gap=w[a] - w[b]", not {text!r}.')
        if name in found:
            raise InputError(f"{name} is derived twice. Give each its own name.")
        found[name] = expression
    return found


def defined(
    names: Names, taken: Iterable[str], texts: Mapping[str, str], before: Mapping[str, Term]
) -> dict[str, Term]:
    """Each text as a term in the model's own quantities."""
    terms, taken = dict(before), {*taken, *before}
    for name, text in texts.items():
        if not _NAME.fullmatch(name) or name.lower() in _RESERVED or name.endswith("__"):
            raise InputError(
                f"{name!r} cannot name a quantity. Take letters, digits and _, starting with a "
                "letter, and no word that expressions use."
            )
        vocabulary = names.vocabulary(terms)
        if name in taken or name in vocabulary.names:
            raise InputError(f"There is already a quantity {name}. Give the new one another name.")
        question = parse(text, vocabulary)
        if len(question.asked) > 1 or question.given:
            raise InputError(f"{name} must be one number, with no comma or `|`, not {text!r}.")
        term = terms[name] = vocabulary.as_number(question.asked[0])
        if (
            any(itertools.islice(parts(term), MOST_CHARACTERS, None))
            or _depth(term) > 2 * MOST_NESTING
        ):
            raise InputError(f"{name} is too long once the names in it are written out.")
        if not (used := names_in(term)):
            raise InputError(f"{name} is a constant: {text!r} names no quantity.")
        if strangers := [n for n in used if n not in names.quantities and n not in names.discrete]:
            raise InputError(
                f"{name} cannot be derived from {strangers[0]}, which belongs to a new row and "
                "not to the posterior. Ask for its expectation or a probability."
            )
    return {name: terms[name] for name in texts}


def _depth(term: Term) -> int:
    return 1 + max(map(_depth, term.terms)) if isinstance(term, Apply) else 0
