"""What `linear` does on the command line when its formula has group terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError, UnsupportedError
from bayeszoo.core.settings import Options
from bayeszoo.data.formula.syntax import has_group_terms
from bayeszoo.data.predicting import in_line
from bayeszoo.zoo.command import Command, picked
from bayeszoo.zoo.new_rows import needed
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.regression.linear.data import read_design
from bayeszoo.zoo.regression.mixed.new_rows import GROUPS
from bayeszoo.zoo.regression.options import formula_of
from bayeszoo.zoo.sections import Section

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.data.table import Table


def with_groups(plain: Command[Any]) -> Command[Any]:
    """The mixed model is imported on use, so that a plain regression starts no later for it."""

    def read(file: str, options: Options) -> Any:
        if not has_group_terms(formula := formula_of(options)):
            return plain.read(file, options)
        from bayeszoo.zoo.regression.mixed.entry import MixedLinear

        design = read_design(formula, file, options)
        priors = options.get("prior"), options.get("noise")
        return MixedLinear.of(*MixedLinear.read(design, file, options, *priors))

    def sections(model: Any, options: Options) -> Sequence[Section]:
        if not model.data.design.groupings:
            return plain.sections(model, options)
        if options.get("best_scale"):
            raise UnsupportedError("--best-scale is for a formula with no group terms.")
        return ()

    def predictions(model: Any, table: "Table | None", options: Options) -> "pd.DataFrame":
        if "groups" in options and not model.data.design.groupings:
            raise InputError("--groups is for a fit with group terms, and this one has none.")
        predict = partial(model.exact().predict, **picked(options, "level", "groups"))
        return in_line(needed(table), model.data.design.predictors, predict)

    def pictures(model: Any) -> Pictures:
        if not model.data.design.groupings:
            return plain.pictures(model)
        from bayeszoo.zoo.regression.mixed.pictures import groups_picture

        return {"groups": lambda: groups_picture(model.exact(), model.regression.groupings)}

    return replace(
        plain,
        options=(*plain.options, GROUPS),
        read=read,
        sections=sections,
        predictions=predictions,
        pictures=pictures,
    )
