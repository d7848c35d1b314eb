"""A model's variables, under the names and labels that PyMC's draws and ArviZ give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.backends.arviz import coords_and_dims_for_inferencedata

from bayeszoo.core.quantities import Array, Variable
from bayeszoo.core.quiet import quietly
from bayeszoo.graphs.interpreter import interpreting


@dataclass(frozen=True, eq=False)
class Named(Variable):
    """`own_coords` has the user's labels as they were given, and not as text."""

    own_coords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.name

    def known_as(self, dim: str, labels: Array) -> Array:
        own = self.own_coords.get(dim)
        if own is None or sorted(_texts(labels)) != sorted(_texts(own)):
            return labels
        return np.array(self.coords[dim] if _texts(labels) == _texts(own) else _texts(labels))


def _texts(labels: Array) -> list[str]:
    return [str(label) for label in xr.Coordinates({"axis": labels})["axis"].values]


def shapes_of(variables: Sequence[Any]) -> dict[str, tuple[int, ...]]:
    """By name. It needs nothing else of the model to be understood."""
    shapes = [each.type.shape for each in variables]
    if any(None in shape for shape in shapes):
        with quietly():
            lengths = [pt.as_tensor(list(each.shape), dtype="int64") for each in variables]
            shapes = pytensor.function([], lengths, mode=interpreting())()
    return {v.name: tuple(map(int, shape)) for v, shape in zip(variables, shapes, strict=True)}


def named(model: pm.Model, shapes: Mapping[str, tuple[int, ...]]) -> tuple[Variable, ...]:
    """An axis that has no labels, or has one twice, is counted from 0."""
    given, dims = coords_and_dims_for_inferencedata(model)
    variables = []
    for name, shape in shapes.items():
        coords, own = {}, {}
        for axis, size in enumerate(shape):
            dim = [*dims.get(name, ()), *[None] * len(shape)][axis]
            dim = f"{name}_dim_{axis}" if dim is None or dim in coords else dim
            labels = np.asarray(given.get(dim, ()))
            own[dim] = labels if labels.shape == (size,) else np.arange(size)
            texts = _texts(own[dim])
            coords[dim] = texts if len(set(texts)) == size else [str(i) for i in range(size)]
        variables.append(Named(name, coords, own_coords=own))
    return tuple(variables)
