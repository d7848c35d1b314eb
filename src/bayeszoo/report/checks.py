"""What `loo`, `predictive_checks` and `sensitivity` return."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from bayeszoo.report.blocks import Block
from bayeszoo.report.result import Result
from bayeszoo.zoo.pictures import Picture
from bayeszoo.zoo.sections import Section

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

    from bayeszoo.zoo.checks.comparing import Ranking


class Found(Protocol):
    def sections(self) -> Sequence[Section]: ...

    def picture(self) -> Picture: ...


class Findings(Result):
    """A table, with what it shows in words. `caution` is None if nothing is wrong."""

    def __init__(self, found: Found) -> None:
        self._found, self._sections = found, found.sections()
        self.caution = self._sections[0].caution

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self._sections[0].rows)
        return frame.set_index(frame.columns[0])

    def plot(self) -> "matplotlib.figure.Figure":
        from bayeszoo.report.plots import made

        return made(self._found.picture)

    def blocks(self) -> list[Block]:
        return [self._sections[0]]

    def facts(self) -> Mapping[str, Any]:
        notes = [each.note for each in self._sections if each.note]
        return {"notes": notes, **{each.key: each.rows for each in self._sections}}


class Predictions(Findings):
    """How well one model, or each of several, predicts rows that it has not seen."""

    def __init__(self, ranking: "Ranking") -> None:
        super().__init__(ranking)
        self._ranking = ranking

    def rows(self) -> "pd.DataFrame":
        """Each row's `elpd`, its `error` and its `pareto_k`, under each model's name if several."""
        import pandas as pd

        frames = {name: each.frame() for name, each in self._ranking.found.items()}
        first, *others = frames.values()
        if not others:
            return first
        return pd.concat({name: f.set_axis(first.index) for name, f in frames.items()}, axis=1)
