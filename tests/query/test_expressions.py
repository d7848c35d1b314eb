import itertools
import math
import pickle
import random

import mpmath
import numpy as np
import pytest
from scipy import integrate, special

from bayeszoo import DeclinedError, InputError
from bayeszoo.analytic.die import DiePosterior
from bayeszoo.analytic.network import NetworkPosterior
from bayeszoo.analytic.parts.network_solver import Solver
from bayeszoo.analytic.solvers.distributions.closed_forms import Normal
from bayeszoo.core.posterior import Estimate, Posterior
from bayeszoo.core.quantities import Variable
from bayeszoo.io.networks.files import read_network
from bayeszoo.query.probability import Approximate
from bayeszoo.query.table_queries import association, dependence, moments, table_probability
from bayeszoo.specs.network_findings import hard_finding
from bayeszoo.zoo.networks.queries import query_sections
from support.paths import CASES


class Cells:
    def __init__(self, levels, table=None):
        self.names, self.states = tuple(levels), levels.__getitem__
        shape = [len(states) for states in levels.values()]
        table = np.random.default_rng(0).random(shape) if table is None else np.array(table)
        self.table = table / table.sum()

    def joint(self, names):
        return np.einsum(self.table, range(len(self.names)), [*map(self.names.index, names)])

    def chance(self, holds):
        cells = itertools.product(*map(self.states, self.names))
        return sum(p for cell, p in zip(cells, self.table.flat, strict=True) if holds(*cell))


class Weights(Posterior):
    """Independent standard normals."""

    variables = (Variable("w", {"term": ["Intercept", "g[b]", "I(x > 2)", "a or b"]}),)
    log_evidence = None

    def marginal(self, quantity):
        return Normal(0, 1)

    def find_mode(self):
        return Estimate(None)

    def log_density(self, point):
        raise NotImplementedError

    def draw(self, size, rng):
        return {"w": rng.normal(size=(size, 4))}


ODD = Cells(
    {
        "light-on": ("true", "false"),
        "CO2": ("<7.5", ">=7.5", "5-12", "Asy/Patch"),
        "hours worked": ("under 40.5", "under 40", "(0, 40]", "black and white", "not sure"),
        "X": ("-1", "0.1", "2"),
        "2020": ("0.2", "Crohn's"),
    }
)


def die(*counts, alpha=1.0):
    faces = [str(face + 1) for face in range(len(counts))]
    return DiePosterior(np.array(counts), np.full(len(counts), alpha), faces)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("light-on", lambda on, *_: on == "true"),
        ("NOT Light-On == TRUE", lambda on, *_: on != "true"),
        ("light-on[false]", lambda on, *_: on == "false"),
        ("CO2=>=7.5", lambda on, co2, *_: co2 == ">=7.5"),
        ("CO2=<7.5 or CO2 = 5-12", lambda on, co2, *_: co2 in ("<7.5", "5-12")),
        ("P(CO2 != Asy/Patch)", lambda on, co2, *_: co2 != "Asy/Patch"),
        ("hours worked = under 40.5", lambda on, co2, hours, *_: hours == "under 40.5"),
        ("under 40", lambda on, co2, hours, *_: hours == "under 40"),
        ("(hours worked = (0, 40])", lambda on, co2, hours, *_: hours == "(0, 40]"),
        ("hours worked = black and white", lambda on, co2, hours, *_: hours == "black and white"),
        ("`hours worked` = 'not sure'", lambda on, co2, hours, *_: hours == "not sure"),
        ('“hours worked” ≠ "not sure"', lambda on, co2, hours, *_: hours != "not sure"),
        ("X = -1, light-on", lambda on, co2, hours, x, _: x == "-1" and on == "true"),
        ("X = 2.0", lambda *cell: cell[3] == "2"),
        ("-1 < X <= 2", lambda *cell: cell[3] != "-1"),
        ("X + 0.2 = 0.3", lambda *cell: cell[3] == "0.1"),
        ("X-1 > 0", lambda *cell: cell[3] == "2"),
        ("X > 0 and log(X) > 0", lambda *cell: cell[3] == "2"),
        ("'2020' = Crohn's", lambda *cell: cell[4] == "Crohn's"),
        ("X < 2020", lambda *cell: True),
    ],
)
def test_names_as_people_write_them(text, holds):
    assert table_probability(ODD, text) == pytest.approx(ODD.chance(holds), abs=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_logic_binds_as_in_python(seed):
    rng, cells = random.Random(seed), Cells(dict.fromkeys("ABC", ("0", "1", "2")))

    def condition(depth):
        if depth == 0:
            left = rng.choice(
                ["A", "B", "C", "A - B - C", "-A ** 2 + B * 2", "A / 2 / 4 - (B - C)"]
            )
            return f"{left} {rng.choice(['==', '!=', '<', '<=', '>', '>='])} {rng.choice('012C')}"
        form = rng.choice(["{} and {}", "{} or {}", "not {}", "({} or {})", "not ({} and {})"])
        return form.format(condition(depth - 1), condition(rng.randrange(depth)))

    def by_python(text):
        return cells.chance(lambda *cell: eval(text, dict(zip("ABC", map(int, cell), strict=True))))

    event, given = condition(3), f"{condition(2)} or A == 1"
    expected = by_python(f"({event}) and ({given})") / by_python(given)
    assert table_probability(cells, f"{event} | {given}") == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize(
    "text",
    ["1 < X ^ 2 < 9", "2 < 2^X < 8", "2 < 2 ^ X < 8", "2 < 2 ** X < 8", "2 ^ X > 2 > X - 1"],
)
def test_a_power_may_stand_in_a_chain(text):
    assert table_probability(Cells({"X": ("1", "2", "3")}, [1, 2, 5]), text) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("light-of = true", "Did you mean 'light-on'"),
        ("CO2 = Asy/Path", "No state 'Asy/Path' of CO2. Did you mean 'Asy/Patch'"),
        ("hours worked = under 40.55", "Did you mean 'under 40.5'"),
        ("X = 7", "No state '7' of X"),
        ("CO2 >=7.5", "not numbers"),
        ("CO2", "not true or false"),
        ("X + 1", "where a condition is needed"),
        ("X = 2 or 3", "where a condition is needed"),
        ("2020 = 0.2", "compares two numbers"),
        ("light-on = CO2", "no state in common"),
        ("light-on & X = 2", "as words"),
        ("X > 0 ^ X < 2", "would be a power"),
        ("X = 1 ^ X < 2", "would be a power"),
        ("0 < X < 2 ^ 1 < X", "would be a power"),
        ("X > 0 ^ light-on", "would be a power"),
        ("light-on^X > 0", "would be a power"),
        ("(light-on | X = 2)", "means 'given'"),
        ("light-on | X = 2 | X = 2", "means 'given'"),
        ("(light-on", "expected `\\)`"),
        ("light-on and", "it ends"),
        ("", "it ends"),
        ("light-on | X > 5", "probability 0"),
        ("log(X) > 0", "undefined"),
        ("min(X) > 0", "two or more"),
        ("__import__('os').getcwd()", "No function"),
        ("X.real > 0", "No name"),
        ("(" * 33 + "light-on" + ")" * 33, "nested at most 32"),
        ("not " * 2000 + "light-on", "nested at most 32"),
        ("X" + "+1-1" * 2000 + ">0", "nested at most 32"),
        ("X" + "^1" * 2000 + ">0", "nested at most 32"),
        ("light-on or " * 1000, "10,000 characters"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        table_probability(ODD, text)


def test_the_limits_themselves_are_allowed():
    expected = table_probability(ODD, "light-on")
    assert table_probability(ODD, "(" * 32 + "light-on" + ")" * 32) == expected
    assert table_probability(ODD, " or ".join(["light-on"] * 800)) == expected


def test_any_jumble_gives_a_number_or_a_clear_error():
    rng, answered = random.Random(0), 0
    words = [*ODD.names, *ODD.states("CO2"), *"()|,=<>+-*/^'\"[] 10.", "and", "or", "not", "log("]
    for _ in range(3000):
        text = rng.choice(["", " "]).join(rng.choices(words, k=rng.randint(1, 5)))
        try:
            assert 0 <= table_probability(ODD, text) <= 1
            answered += 1
        except InputError:
            pass
    assert answered > 10


def beta_mass(a, b, lower, upper):
    with mpmath.workdps(150):
        return float(mpmath.betainc(a, b, lower, upper, regularized=True))


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("theta[1] > 0.5", [(0.5, 1)]),
        ("theta[1] > 0.4 and theta[1] < 0.6", [(0.4, 0.6)]),
        ("not 0.4 < theta[1] < 3/5", [(0, 0.4), (0.6, 1)]),
        ("theta[1] > 0.99", [(0.99, 1)]),
        ("0.98 < theta[1] < 0.99", [(0.98, 0.99)]),
        ("0.01 < theta[1] < 0.02", [(0.01, 0.02)]),
        ("theta[1] < 0.01 or theta[1] >= 0.99", [(0, 0.01), (0.99, 1)]),
        ("0.5 < theta[1] < 0.5000000000001", [(0.5, 0.5000000000001)]),
        ("theta[1] > -3", [(0, 1)]),
        ("theta[1] > 1", []),
    ],
)
def test_one_quantity_is_exact_even_far_out(text, pieces):
    found = die(51, 49).probability(text)
    assert type(found) is float
    assert found == pytest.approx(sum(beta_mass(52, 50, *p) for p in pieces), rel=1e-11, abs=0)


def test_conditioning_in_a_far_tail():
    expected = beta_mass(52, 50, 0.991, 1) / beta_mass(52, 50, 0.99, 1)
    assert die(51, 49).probability("theta[1] > 0.991 | theta[1] > 0.99") == pytest.approx(expected)
    with pytest.raises(DeclinedError, match="too improbable"):
        Weights().probability("w[Intercept] > 51 | w[Intercept] > 50")
    with pytest.raises(InputError, match="probability 0"):
        die(51, 49).probability("theta[1] > 0.5 | theta[1] > 1")


@pytest.mark.parametrize("name", ["w[Intercept]", "w[g[b]]", "w[I(x > 2)]", "w[a or b]"])
def test_names_of_weights(name):
    assert Weights().probability(f"{name}<-9") == pytest.approx(special.ndtr(-9), rel=1e-12, abs=0)


def test_several_quantities_are_estimated_and_say_so():
    found = die(3, 5, 9).probability("theta[1] > theta[2]")
    assert isinstance(found, Approximate)
    assert abs(found - special.betaincc(4, 6, 0.5)) < 4 * found.error < 0.002
    assert "±" in f"{found}" and "Monte Carlo" in repr(found)
    assert found == die(3, 5, 9).probability("theta[1] > theta[2]")
    assert pickle.loads(pickle.dumps(found)).error == found.error


def test_a_condition_on_draws_widens_the_error():
    found = Weights().probability("w[Intercept] + w[g[b]] > 3 | w[g[b]] > 2")
    above = integrate.quad(lambda x: Normal(0, 1).pdf(x) * special.ndtr(x - 3), 2, 12)[0]
    expected, kept = above / special.ndtr(-2), 1e6 * special.ndtr(-2)
    assert found.error == pytest.approx(math.sqrt(expected * (1 - expected) / kept), rel=0.03)
    assert abs(found - expected) < 4 * found.error


def test_draws_never_claim_certainty():
    found = Weights().probability("w[Intercept] + w[g[b]] > 20")
    assert found == 0 and found.error > 0
    with pytest.raises(DeclinedError, match="too few"):
        Weights().probability("w[Intercept] > 0 | w[g[b]] > 4.5")
    with pytest.raises(DeclinedError, match="equal to rounding"):
        die(0, 0, 5, alpha=0.0005).probability("theta[1] > theta[2]")


def test_a_reference_with_an_error_passes_it_on():
    posterior = Weights()
    posterior.error, posterior.method = 0.01, "importance sampling"
    found = posterior.probability("w[Intercept] > 0")
    assert (found, found.method) == (0.5, "importance sampling")
    assert found.error == pytest.approx(0.005, rel=0.01)
    assert posterior.probability("w[Intercept] > w[g[b]]").error > 0.0049


@pytest.mark.parametrize(
    ("text", "message"),
    [("theta > 0.5", r"such as theta\[1\]"), ("theta[1] = 0.5", "range"), ("theta[1]", "> 0.5")],
)
def test_mistakes_about_continuous_quantities(text, message):
    with pytest.raises(InputError, match=message):
        die(1, 2).probability(text)


def test_moments_by_hand():
    cells = Cells({"X": ("0", "1", "2"), "Y": ("no", "yes")}, [[2, 1], [1, 1], [1, 4]])
    assert moments(cells, "X").mean == pytest.approx(1.2)
    assert moments(cells, "X").variance == pytest.approx(2.2 - 1.44)
    assert moments(cells, "E(X^2 | Y)").mean == pytest.approx(17 / 6)
    assert moments(cells, "log2(X) | X > 0").mean == pytest.approx(5 / 7)
    assert association(cells, "X, Y").covariance == pytest.approx(0.9 - 1.2 * 0.6)
    assert association(cells, "X + 1e9, -2 * X").correlation == pytest.approx(-1)
    assert association(cells, "X, Y | Y").correlation is None
    for text, message in ("log(X)", "infinite"), ("X, Y", "one number"), ("2", "no variable"):
        with pytest.raises(InputError, match=message):
            moments(cells, text)


def test_independence():
    booleans = dict.fromkeys("ABC", ("0", "1"))
    parity = Cells(booleans, [[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
    assert dependence(parity, "A, B").independent
    assert dependence(parity, "A, B | C").bits == pytest.approx(1)
    assert dependence(parity, "A = B, C").gap == pytest.approx(0.25)
    one_context = Cells(booleans, [[[1, 1], [1, 0]], [[1, 0], [1, 1]]])
    assert dependence(one_context, "A, B | C = 0").independent
    assert not dependence(one_context, "A, B | C").independent
    rare = Cells({"A": ("0", "1"), "B": ("0", "1")}, [[1, 1e-12], [1e-12, 1e-20]])
    assert not dependence(rare, "A, B").independent


def test_the_same_questions_on_a_network():
    structure = read_network(CASES / "base.bif")[0]
    before = NetworkPosterior(Solver(structure), [])
    after = NetworkPosterior(Solver(structure), [hard_finding(structure, 2, 0)])
    assert before.probability("Flu = yes | Fever = yes") == pytest.approx(0.476744, abs=5e-7)
    assert after.probability("Flu and Fever") == pytest.approx(0.476744, abs=5e-7)
    options = {"independent": ["Flu, Cold", "Flu, Cold | Fever"], "expectation": ["Flu + Cold"]}
    expectations, independence = query_sections(before, options)
    assert expectations.rows[0]["mean"] == pytest.approx(0.3)
    assert [row["independent"] for row in independence.rows] == [True, False]
