"""What is written here only to spare an import must give what SciPy gives."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from bayeszoo.analytic.solvers.integration.sobol import Sobol
from bayeszoo.analytic.solvers.interpolation import spline_slopes


@pytest.mark.parametrize("dimensions", [1, 2, 5, 24, 25])
def test_the_sobol_points_are_scipys(dimensions):
    ours = Sobol(dimensions, np.random.default_rng(3))
    theirs = qmc.Sobol(dimensions, rng=np.random.default_rng(3))
    for count in (64, 64, 128, 2**16 - 256):
        np.testing.assert_array_equal(ours(count), theirs.random(count) + 2.0**-31)


@pytest.mark.parametrize("count", [4, 5, 40])
def test_the_spline_is_scipys(count):
    x, y = np.random.default_rng(count).exponential(size=(2, count)).cumsum(axis=1)
    np.testing.assert_allclose(spline_slopes(x, y), CubicSpline(x, y)(x, 1), rtol=1e-8)
