"""Extra results that a model hands to the terminal, JSON and HTML alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd

type Cell = str | int | float | bool | None


@dataclass(frozen=True)
class Section:
    """A small table. In JSON its rows stand under `key`, as a list of objects.

    `is_exact` marks one that is shown beside draws, though it does not come from them.

    A section that answers a question which the user put says the answer in `finding`, as whole
    sentences for someone who has not seen the command. It then stands above the posterior's table,
    and a report opens with those words. A `caution` is a reason to doubt the answer, which a
    report puts right under them. `zoo.wording` has the phrases for both.
    """

    key: str
    title: str
    rows: Sequence[Mapping[str, Cell]]
    note: str | None = None
    is_exact: bool = False
    finding: str | None = None
    caution: str | None = None
    is_printed: bool = True  # else it is only in JSON

    @classmethod
    def of(cls, key: str, title: str, frame: "pd.DataFrame", note: str | None = None) -> Self:
        """A data frame as a section, its index first."""
        return cls(key, title, frame.reset_index().to_dict("records"), note)


@dataclass(frozen=True)
class Account:
    """What a posterior says, in whole sentences and the data's own words.

    Parameters
    ----------
    findings
        The weightiest first. Its first sentence must be true alone, as it may be a headline.
    reading
        How to read them, such as what is held fixed.
    cautions
        Reasons to doubt them.
    names
        What the quantities in the table stand for.
    given
        What every probability is conditional on, which the headline must therefore name.
    """

    findings: Sequence[str]
    reading: str = ""
    cautions: Sequence[str] = ()
    names: str = ""
    given: str = ""
