"""The groups that ArviZ needs beside draws, to compare models and to check them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.core.errors import InputError, listing
from bayeszoo.core.quantities import Array, Point
from bayeszoo.zoo.checks.rows import Rows, blocks, holds_rows, kept_count, rows_of, size_of
from bayeszoo.zoo.contract import Model, Regresses

if TYPE_CHECKING:
    import xarray as xr

UNASKED_CELLS = 2_000_000
MOST_CELLS = 200_000_000

type Groups = dict[str, Mapping[str, Array]]


def carrying(
    model: Model[Any],
    tree: "xr.DataTree",
    seed: int,
    log_likelihood: bool | None = None,
    posterior_predictive: bool | None = None,
) -> "xr.DataTree":
    """The tree with the groups that are asked for. None asks for them if they cost little.

    They are of the rows themselves, whatever twin the draws came from.
    """
    import xarray as xr

    posterior = tree["posterior"].to_dataset()
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    asked = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
    is_cheap = (
        holds_rows(model)
        and kept_count(model) * shape[0] * shape[1] <= UNASKED_CELLS
        and all(variable.key in posterior for variable in model.variables)
    )
    wanted = [name for name, wish in asked.items() if wish or (wish is None and is_cheap)]
    if not wanted:
        return tree
    if any(asked.values()):
        refuse_early(model, shape[0] * shape[1])
    draws = {
        str(name): values.transpose("chain", "draw", ...).values.reshape(-1, *values.shape[2:])
        for name, values in posterior.data_vars.items()
        if {"chain", "draw"} <= set(values.dims)
    }
    if lost := [v.name for v in model.variables if not np.isfinite(draws.get(v.key, 0)).all()]:
        if not any(asked.values()):
            return tree
        raise InputError(f"Some draws of {listing(lost)} are not finite, so have no likelihood.")
    # Another stream than that of the draws, which has this seed too.
    rng = np.random.default_rng([seed, 1])
    dims: Mapping[str, tuple[str, ...]]
    if isinstance(model, Regresses):
        rows = rows_of(model, "A log likelihood or a replicate")
        rows = rows.spelt_out() or rows
        if not any(asked.values()) and len(rows) * size_of(draws) > UNASKED_CELLS:
            return tree
        groups, dims = _of_regression(rows, draws, wanted, rng), {"y": ("row",)}
        coords: Mapping[str, Any] = {"row": np.arange(len(rows))}
    else:
        groups, dims, coords = _through_twin(model, draws, wanted, rng)
    for group, arrays in groups.items():
        leading = () if group == "observed_data" else ("chain", "draw")
        dataset = xr.Dataset(coords={name: posterior[name] for name in leading})
        for name, values in arrays.items():
            values = values.reshape(shape + values.shape[1:]) if leading else values
            dataset[name] = (*leading, *dims[name][: values.ndim - len(leading)]), values
        tree[group] = dataset.assign_coords({d: x for d, x in coords.items() if d in dataset.dims})
    return tree


def _of_regression(rows: Rows, draws: Point, wanted: list[str], rng: np.random.Generator) -> Groups:
    kind = np.int64 if rows.family.is_count else float
    kinds = {"log_likelihood": float, "posterior_predictive": kind}
    found = {name: np.empty((size_of(draws), len(rows)), kinds[name]) for name in wanted}
    for run in blocks(len(rows), size_of(draws)):
        outcomes = rows.at(draws, run)
        if "log_likelihood" in found:
            found["log_likelihood"][:, run] = rows.weights[run] * outcomes.log_density(rows.y[run])
        if "posterior_predictive" in found:
            found["posterior_predictive"][:, run] = outcomes.draw(rng)
    found["observed_data"] = rows.y.astype(kind)
    return {name: {"y": values} for name, values in found.items()}


def _through_twin(
    model: Model[Any], draws: Point, wanted: list[str], rng: np.random.Generator
) -> tuple[Groups, dict[str, tuple[str, ...]], Mapping[str, Any]]:
    from bayeszoo.recognise.names import named
    from bayeszoo.zoo.checks.twin import Twin

    twin = Twin(model)
    groups: Groups = {"observed_data": twin.observed}
    if "log_likelihood" in wanted:
        groups["log_likelihood"] = twin.log_likelihood(draws)
    if "posterior_predictive" in wanted:
        groups["posterior_predictive"] = twin.replicates(draws, int(rng.integers(2**31)))
    variables = named(twin.pymc, {name: each.shape for name, each in twin.observed.items()})
    coords = {
        dim: labels for v in variables for dim, labels in getattr(v, "own_coords", {}).items()
    }
    return groups, {variable.name: tuple(variable.coords) for variable in variables}, coords


def refuse_early(model: Model[Any], draws: int) -> None:
    """Stop before the sampling, if these draws could not carry the groups."""
    if isinstance(model, Regresses):
        rows = len(rows_of(model, "A log likelihood or a replicate"))
    else:
        from bayeszoo.zoo.checks.twin import Twin

        rows = sum(each.size for each in Twin(model).observed.values())
    if draws * rows > MOST_CELLS:
        raise InputError(
            f"{draws:,} draws of {rows:,} observations make more than {MOST_CELLS:,} numbers. Take "
            "fewer draws, or use bayeszoo's own leave-one-out, which holds none."
        )
