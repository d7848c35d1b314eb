"""Variables, and the named scalar quantities that they break into."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeszoo.core.errors import unknown

if TYPE_CHECKING:
    import xarray as xr

type Array = NDArray[Any]
type Point = Mapping[str, Array]
"""Values by `Variable.key`. Draws add leading axes. A discrete variable holds state indices."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A random variable that both twins know.

    Parameters
    ----------
    name
        As users see it.
    coords
        Labels for each axis, by the name of its dimension. Empty for a scalar.
    states
        For a discrete variable, the names of its states; each gives one quantity.
    on_request
        Tables and pictures leave it out unless it is named, as with a thousand groups' effects.
    """

    name: str
    coords: Mapping[str, Sequence[str]] = field(default_factory=dict)
    states: Sequence[str] | None = None
    on_request: bool = False

    @property
    def key(self) -> str:
        """The name in PyMC and in draws."""
        return draws_key(self.name)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.coords.values())

    @cached_property
    def quantities(self) -> tuple["Quantity", ...]:
        states = [None] if self.states is None else range(len(self.states))
        cells = itertools.product(np.ndindex(self.shape), states)
        return tuple(Quantity(self, index, state) for index, state in cells)

    def known_as(self, dim: str, labels: Array) -> Array:
        """The labels that some draws have along an axis, in the form in which it knows them."""
        return labels

    def label(self, value: Array) -> Any:
        """One value as users get it: a float, a state's name or a labelled array."""
        if self.states is not None:
            value = np.asarray(self.states)[value]
        if not self.coords:
            return np.asarray(value).item()
        import xarray as xr

        coords = {dim: list(labels) for dim, labels in self.coords.items()}
        return xr.DataArray(np.array(value), coords, tuple(coords), self.name)


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number: an element of a variable, or whether a discrete variable is in one state."""

    variable: Variable
    index: tuple[int, ...]
    state: int | None = None

    @cached_property
    def coords(self) -> dict[str, str]:
        axes = zip(self.variable.coords.items(), self.index, strict=True)
        coords = {dim: labels[position] for (dim, labels), position in axes}
        if self.variable.states is not None and self.state is not None:
            coords["state"] = self.variable.states[self.state]
        return coords

    @cached_property
    def name(self) -> str:
        labels = ", ".join(self.coords.values())
        return f"{self.variable.name}[{labels}]" if self.coords else self.variable.name

    def of(self, point: Point) -> Array:
        """This quantity's value at a point, or its values over draws."""
        values = element(np.asarray(point[self.variable.key]), self.index)
        return values.astype(float) if self.state is None else (values == self.state) * 1.0


def element(values: Array, index: tuple[int, ...]) -> Array:
    """Index the last axes, keeping any leading ones."""
    where: Any = (..., *index)
    return values[where]


def assembled(values: Mapping[Quantity, Array]) -> Point:
    """Whole variables from their quantities' values: the inverse of `Quantity.of`."""
    point: dict[str, Array] = {}
    for quantity, part in values.items():
        variable, kind = quantity.variable, float if quantity.state is None else int
        if variable.key not in point:
            point[variable.key] = np.zeros(part.shape + variable.shape, kind)
        cell = element(point[variable.key], quantity.index)
        cell += part if quantity.state is None else quantity.state * part.astype(int)
    return point


def draws_key(name: str) -> str:
    """Escape a user's name where netCDF or PyMC would refuse or misread it."""
    key = name.replace("%", "%25").replace("/", "%2F").replace(":", "%3A")
    if key in ("chain", "draw", "sample", ".") or key.endswith("__"):
        key = f"{key[:-1]}%{ord(key[-1]):X}"
    return key


def labelled(variables: Iterable[Variable], point: Point) -> dict[str, Any]:
    """A point as users get it, by variable name."""
    return {v.name: v.label(point[v.key]) for v in variables if v.key in point}


def select(
    quantities: Sequence[Quantity], names: Iterable[str] | None, *, to_judge: bool = False
) -> tuple[Quantity, ...]:
    """The quantities that `names` pick, by their own name or their variable's.

    None picks all for the judge, and for a reader all but those that are shown on request.
    """
    if names is None:
        leading = tuple(q for q in quantities if to_judge or not q.variable.on_request)
        return leading or tuple(quantities)
    groups: dict[str, list[Quantity]] = {}
    for quantity in quantities:
        for name in {quantity.name, quantity.variable.name}:
            groups.setdefault(name, []).append(quantity)
    chosen = []
    for name in [names] if isinstance(names, str) else names:
        if name not in groups:
            raise unknown("quantity", name, groups)
        chosen += groups[name]
    return tuple(dict.fromkeys(chosen))


def as_tree(variables: Iterable[Variable], draws: Point, **attrs: Any) -> "xr.DataTree":
    """Draws shaped (chain, draw, ...) as the tree that ArviZ reads; `attrs` go on `posterior`."""
    import xarray as xr

    arrays = {}
    for variable in variables:
        values = draws[variable.key]
        coords = {"chain": range(values.shape[0]), "draw": range(values.shape[1])}
        labels = {dim: list(names) for dim, names in variable.coords.items()}
        arrays[variable.key] = xr.DataArray(values, coords | labels, (*coords, *labels))
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, attrs=attrs)})
