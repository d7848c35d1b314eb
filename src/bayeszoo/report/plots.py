"""Which pictures there are of a model, of draws or of a comparison, and making one by its kind."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from bayeszoo.core.errors import InputError, unknown
from bayeszoo.core.posterior import Posterior
from bayeszoo.core.quantities import Quantity, select
from bayeszoo.report.figures import Figure, draw, styled
from bayeszoo.report.kinds import (
    GENERIC,
    OF_BOTH,
    OF_DRAWS,
    OF_EXACT,
    no_such,
    own_pictures,
    refuse_unknown,
)
from bayeszoo.report.runs import Run
from bayeszoo.report.subject import MOST_PANELS, Subject, sources_of
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import Model
from bayeszoo.zoo.pictures import Picture

type Makers = dict[str, Callable[[], Picture | Figure]]


def plot_model(
    model: Model[Any], kind: str | None, draws: Any, quantities: Iterable[str] | None
) -> Figure:
    if draws is not None:
        return plot_subject(_of_draws(model, draws, quantities), kind)
    own = own_pictures(model)
    if kind is None and quantities is None:
        kind = own.default
    if kind is not None and kind in own:  # which may need no exact answer
        return made(own[kind])
    refuse_unknown(model, kind, OF_EXACT)
    posterior = model.exact()
    return plot_subject(Subject(model, select(posterior.quantities, quantities), posterior), kind)


def plot_posterior(
    posterior: Posterior, kind: str | None, quantities: Iterable[str] | None
) -> Figure:
    """The pictures that need no model, by default of the quantities that were derived."""
    names = list(posterior.definitions) or None if quantities is None else quantities
    subject = Subject(cast(Any, None), select(posterior.quantities, names), posterior)
    if kind is not None and kind not in OF_EXACT:
        raise no_such(kind, OF_EXACT)
    return made(partial(_generic, kind or _default(subject), subject))


def plot_subject(subject: Subject, kind: str | None) -> Figure:
    makers = kinds(subject)
    if kind is None:
        kind = _default(subject)
    if kind in makers:
        return made(makers[kind])
    if kind not in (others := own_pictures(subject.model)):
        raise no_such(kind, [*makers, *others])
    return made(others[kind])


def judged(
    model: Model[Any],
    runs: Sequence[Run],
    shown: Sequence[Quantity],
    engine: str | None = None,
) -> Subject:
    """The subject of a comparison or a check, perhaps narrowed."""
    sources = sources_of(runs)
    shown = [q for q in shown if all(q in source.assessment.draws for source in sources)]
    return of_engine(Subject(model, shown, model.exact(), sources), engine)


def of_engine(subject: Subject, engine: str | None) -> Subject:
    if engine is None:
        return subject
    if not (named := [source for source in subject.sources if source.name == engine]):
        raise unknown("engine", engine, [source.name for source in subject.sources], "with draws")
    return replace(subject, sources=named)


def kinds(subject: Subject) -> Makers:
    generic = OF_EXACT if not subject.sources else OF_BOTH if subject.posterior else OF_DRAWS
    makers: Makers = {kind: partial(_generic, kind, subject) for kind in generic}
    return makers | own_kinds(subject)


def own_kinds(subject: Subject) -> Makers:
    makers: Makers = dict(command_for(subject.model).pictures(subject.model))
    return makers | _own_of_draws(subject)


def made(maker: Callable[[], Picture | Figure]) -> Figure:
    with styled():
        result = maker()
    return draw(result) if isinstance(result, Picture) else result


def _generic(kind: str, subject: Subject) -> Picture | Figure:
    return pkgutil.resolve_name(f"bayeszoo.report.{GENERIC[kind]}")(subject)


def _own_of_draws(subject: Subject) -> Makers:
    model = subject.model
    pictures_of = command_for(model).pictures_of
    if not subject.sources or pictures_of is None:
        return {}
    source = subject.sources[0]
    if not all(variable.key in source.point for variable in model.variables):
        return {}

    def credited(maker: Callable[[], Picture]) -> Picture:
        picture = maker()
        return replace(
            picture, caption=f"{picture.caption} From the draws of {source.name}.".strip()
        )

    own = pictures_of(model, source.point)
    return {kind: partial(credited, maker) for kind, maker in own.items()}


def _default(subject: Subject) -> str:
    if subject.posterior is None and (own := _own_of_draws(subject)):
        return next(iter(own))
    if len(subject.quantities) > MOST_PANELS or len(subject.numeric) < len(subject.quantities):
        return "forest"
    if subject.sources:
        return "draws"
    return "marginals" if all(map(subject.density_of, subject.quantities)) else "forest"


def _of_draws(model: Model[Any], source: Any, names: Iterable[str] | None) -> Subject:
    from bayeszoo.io.draws import gather
    from bayeszoo.judge.assessment import Assessment

    draws = gather(source, model.quantities)
    if draws.log_weights is not None:
        raise InputError("These draws are weighted: plot them with bz.check(model, draws).plot().")
    sampled = Assessment(draws.values, draws.stats, draws.attrs)
    is_tree = "posterior" in getattr(source, "children", ())
    run = Run(str(draws.attrs.get("engine", "the sampler")), sampled, source if is_tree else None)
    return Subject(model, select(model.quantities, names), None, sources_of([run]))
