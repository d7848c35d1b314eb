import json
import subprocess
import sys
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo import InputError
from bayeszoo.core.priors import Prior
from bayeszoo.data.formula.design import Design
from bayeszoo.data.formula.learning import learn_design
from bayeszoo.data.formula.matrix import design_blocks, design_matrix, numeric_response
from bayeszoo.data.formula.syntax import parse_formula, term_name
from bayeszoo.data.reader import read_table
from bayeszoo.data.streaming import first_chunk
from bayeszoo.data.table import Table
from bayeszoo.zoo.regression.designs import checked_arrays, design_for
from bayeszoo.zoo.regression.weight_priors import prior_texts, weight_priors


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(3, 1, 200) for name in "yxz"} | {"k": rng.integers(1, 4, 200)}
    factors = {"g": rng.choice(list("abc"), 200), "h": rng.choice(list("uv"), 200)}
    return pd.DataFrame(columns | factors | {"positive": rng.gamma(2, size=200)})


def built(formula, data):
    table = Table.of(data)
    design = learn_design(formula, table)
    return pd.DataFrame(design_matrix(design, table), columns=design.names)


def rank(*matrices):
    return np.linalg.matrix_rank(np.hstack(matrices))


@pytest.mark.parametrize(
    "right",
    [
        "x + z", "0 + x", "x - 1", "x * z", "g", "0 + g", "g * h", "x * g", "x + x:g", "g + g:x",
        "(x + z + g) ** 2", "C(k)", "S(g)", "T(g, 'b')", "center(x) + scale(z)",
        "I(x ** 2) + np.log(positive)", "{x / z}", "x * z - x:z", "g * h * x", "1",
    ],
)  # fmt: skip
def test_matrices_equal_those_of_formulae(frame, right):
    from formulae import design_matrices

    theirs = design_matrices(f"y ~ {right}", frame).common.as_dataframe()
    ours = built(f"y ~ {right}", frame)
    assert sorted(ours.columns) == sorted(theirs.columns)
    np.testing.assert_allclose(ours[theirs.columns], theirs.astype(float), atol=1e-12)


def test_random_formulas_span_what_they_say_with_no_redundant_column(frame):
    rng = np.random.default_rng(1)
    full = {name: frame[[name]].to_numpy() for name in "xz"}
    full |= {name: pd.get_dummies(frame[name]).to_numpy(float) for name in "gh"}
    for _ in range(60):
        terms = [
            rng.permutation(list(full))[: rng.integers(1, 4)] for _ in range(rng.integers(1, 5))
        ]
        intercept = int(rng.integers(2))
        ours = built(f"y ~ {intercept} + " + " + ".join(map(":".join, terms)), frame).to_numpy()
        products = [
            reduce(lambda a, b: np.einsum("ni,nj->nij", a, b).reshape(200, -1), map(full.get, term))
            for term in terms
        ] + [np.ones((200, 1))] * intercept
        assert ours.shape[1] == rank(ours) == rank(*products) == rank(ours, *products)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("(x + z) * (x + z)", "Intercept x z x:z"),
        ("x:z + z:x", "Intercept x:z"),
        ("(x + z)^2 - 1", "x z x:z"),
        ("-1 + x", "x"),
        ("g / h", "Intercept g[b] g[c] g[a]:h[v] g[b]:h[v] g[c]:h[v]"),
        ("x - 0", "Intercept x"),
        (". - g - h - positive", "Intercept x z k"),
        ("(x + z) / k", "Intercept x z x:z:k"),
        ("x * z - z:x", "Intercept x z"),
        ("(x + z) / (k:positive + k)", "Intercept x z x:z:k:positive x:z:k"),
        ("(x * z - z:x):k", "Intercept x:k z:k"),
        ("(x - x) * z + (z - z):k", "Intercept z"),
        ("(x + z)**1", "Intercept x z"),
        ("0 + x + 1", "Intercept x"),
    ],
)
def test_term_algebra(frame, right, names):
    assert list(built(f"y ~ {right}", frame)) == names.split()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x**2)", lambda d: -(d.x**2)),
        ("I(x^2 + 1)", lambda d: d.x**2 + 1),
        ("I(2**k**2)", lambda d: 2.0 ** (d.k**2)),
        ("I(x / 1e3)", lambda d: d.x / 1000),
        ("I(k ** -1)", lambda d: 1 / d.k),
        ("I((x > 3) & (g == 'A'))", lambda d: (d.x > 3) & (d.g == "a")),
        ("I((x > 3) + (z > 3))", lambda d: 1 * (d.x > 3) + 1 * (d.z > 3)),
        ('I(g != "a")', lambda d: d.g != "a"),
        ("sin(2 * np.pi * x)", lambda d: np.sin(2 * np.pi * d.x)),
        ("maximum(x - 3, 0)", lambda d: (d.x - 3).clip(0)),
        ("center(center(x) ** 2)", lambda d: (d.x - d.x.mean()) ** 2 - d.x.var(ddof=0)),
    ],
)
def test_arithmetic(frame, term, expected):
    np.testing.assert_allclose(built(f"y ~ 0 + {term}", frame).iloc[:, 0], expected(frame), 1e-10)


@pytest.mark.parametrize(
    ("right", "groups"),
    [
        ("(1 | g)", ["Intercept | g"]),
        ("(x | g) + (1 + x | g)", ["Intercept x | g"]),
        ("(1 + x || g)", ["Intercept x || g"]),
        ("(1 || g) + (x - 1 | C(g))", ["Intercept | g", "x | g"]),
        ("(0 + x * log(z) | g)", ["x log(z) x:log(z) | g"]),
        ("(1 | a/b/c)", ["Intercept | a", "Intercept | a:b", "Intercept | a:b:c"]),
        ("(1 | a:b) + (x | c)", ["Intercept | a:b", "Intercept x | c"]),
    ],
)
def test_group_terms_are_carried_as_data(right, groups):
    formula = parse_formula(f"y ~ x + {right} + offset(log(t))")
    shown = [
        [*map(term_name, group.effects), "|" if group.correlated else "||", group.name]
        for group in formula.groups
    ]
    assert list(map(" ".join, shown)) == groups
    assert list(map(term_name, formula.terms)) == ["Intercept", "x"]
    assert [part.text for part in formula.offsets] == ["log(t)"]


@pytest.mark.parametrize("model", [bz.GP, bz.BNN, bz.NaiveBayes, bz.GDA])
@pytest.mark.parametrize("term", ["(1 | g)", "offset(z)"])
def test_no_plain_model_overlooks_a_group_term_or_an_offset(frame, model, term):
    with pytest.raises(InputError, match="This model takes no"):
        model(f"h ~ x + {term}", frame)
    with pytest.raises(InputError, match="This model takes no"):
        Design.from_state(Design("y ~ x").state() | {"formula": f"y ~ x + {term}"}).plain()


def test_a_long_sum_can_be_multiplied():
    wide = " + ".join(f"x{i}" for i in range(600))
    assert len(parse_formula(f"y ~ ({wide}):z").terms) == 601


def test_integer_powers_do_not_wrap():
    assert built("y ~ 0 + I(x**10)", {"y": [0], "x": [2000]}).iloc[0, 0] == pytest.approx(2000**10)


def test_poly_is_that_of_formulae_and_a_spline_spans_the_truncated_powers(frame):
    from formulae import design_matrices

    theirs = design_matrices("y ~ poly(x, 4)", frame).common.design_matrix
    np.testing.assert_allclose(built("y ~ poly(x, 4)", frame), theirs, atol=1e-12)
    x = frame[["x"]].to_numpy()
    np.testing.assert_allclose(built("y ~ poly(x, 3, raw=True)", frame), x ** np.arange(4))
    for term, knots in (("df=5", np.quantile(x, [1 / 3, 2 / 3])), ("knots=[4, 2]", [2, 4])):
        ours = built(f"y ~ bs(x, {term})", frame)
        assert rank(ours) == rank(ours, x ** np.arange(4), (x - knots).clip(0) ** 3) == 6


def test_odd_column_names():
    names = ["body mass", "größe", "Sepal.Length", "class", "a+b (%)", "µ", "2020", "_0_"]
    data = {name: np.arange(1.0, 4) + i for i, name in enumerate(["y", *names])}
    ours = built(
        "Y ~ BODY MASS + größe + Sepal.Length + log(class * µ * _0_) + sqrt(`a+b (%)`)", data
    )
    np.testing.assert_allclose(ours.iloc[0], [1, 2, 3, 4, np.log(5 * 7 * 9), 6**0.5])
    assert list(built("y ~ 0 + .", data)) == names


@pytest.mark.parametrize(
    "term",
    [
        "np.savetxt('made', x)", "open('made', 'w')", "I(__import__('os').mkdir('made'))",
        "eval('1')", "x.to_csv('made')", "I((x).__class__)", "I(x[0])", "I(lambda: x)",
        "I([a for a in x])", "log(x, x)", "log(x, out=x)", "C(g, levels=open('made', 'w'))",
        "I(f'{x}')", "I(x := 1)", "log(*x)", "poly(x, **z)", "I(x @ x)", "I(x if z else 1)",
        "I(x) (z)", "I(x > 1 & z > 1)", "I(x # z\n)", "I(1if x else 2)", "I(1j * x)", "log(C(g))",
        "offset(open('made', 'w'))", "(open('made', 'w') | g)", "(1 | open('made', 'w'))",
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("error")
def test_only_the_allow_list_is_read_even_from_a_saved_design(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = Design("y ~ x").state() | {"formula": f"y ~ {term}"}
    for read in (lambda: parse_formula(state["formula"]), lambda: Design.from_state(state)):
        with pytest.raises(InputError, match="formula"):
            read()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + z", "one response"),
        ("y ~ x ~ z", "one response"),
        ("y + z ~ x", "one response"),
        ("y ~", "is missing"),
        ("y ~ x +", "is missing"),
        ("y ~ (x + z", "is missing"),
        ("y ~ x + z) + k", "is missing"),
        ("y ~ log(x", "never closed"),
        ("y ~ `x", "backquotes"),
        ("y ~ 0", "no term"),
        ("y ~ x + y", "also a predictor"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ 2 * x", "only numbers"),
        ("y ~ x + (1 | g)", r"takes no group terms.*write C\(g\)"),
        ("y ~ x + offset(z)", "takes no offset"),
        ("y ~ x | g", "brackets of its own"),
        ("y ~ x:(1 | g)", "brackets of its own"),
        ("y ~ x - (1 | g)", "brackets of its own"),
        ("y ~ (1 | g | h)", "brackets of its own"),
        ("y ~ (0 | g)", "needs an effect"),
        ("y ~ (1 | log(k))", "a column must name the groups"),
        ("y ~ (1 | g) + (x | g)", "Intercept varies by g twice"),
        ("y ~ (y | g)", "also a predictor"),
        ("y ~ x:offset(z)", "must stand alone"),
        ("y ~ (offset(z) | g)", "must stand alone"),
        ("y ~ x - offset(z)", "must be added"),
        ("offset(y) ~ x", "must stand alone"),
        ("y ~ log(offset(z))", "inside another function"),
        ("y ~ offset(2)", "uses no column"),
        ("y ~ as.factor(k)", r"write C\(g\)"),
        ("y ~ ns(x, 3)", r"bs\(x, df=4\)"),
        ("y ~ splines::ns(x, 3)", r"bs\(x, df=4\)"),
        ("y ~ x z", "No column 'x z'"),
        ("y ~ x + X", "same column"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ log(g)", "row 1, column 'g'"),
        ("y ~ I(g == 'd')", "No level 'd'"),
        ("y ~ C(g, ref='d')", "No level 'd'"),
        ("y ~ C(g, levels=['a', 'b'])", "not a known level"),
        ("y ~ scale(0 * x)", "never varies"),
        ("y ~ poly(k, 3)", "too few distinct"),
        ("y ~ poly(x, 1000)", "at most 20"),
        ("y ~ bs(x, knots=[99])", "inside its bounds"),
        ("y ~ I(x * 9**9**9**9)", "not a finite number"),
        ("y ~ " + "(" * 300 + "x" + ")" * 300, "nest"),
        ("y ~ I(" + "-" * 900 + "x)", "nest"),
        ("y ~ " + "-" * 5000 + "x", "Cannot read"),
        ("y ~ x" + " + x" * 30_000, "longer than the limit"),
        ("y ~ (" + " + ".join(f"x{i}" for i in range(1500)) + ")**6", "2,000 terms"),
        ("y ~ " + " * ".join(f"x{i}" for i in range(40)), "6 parts at most"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(frame, formula, message):
    with pytest.raises(InputError, match=message):
        built(formula, frame)


def test_bad_values_are_refused_by_file_and_row(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("y,x,g\n1,2,a\n0,1e200,b\n3,0,c\n")
    table = read_table(path)
    with pytest.raises(InputError, match=r"rows.csv, row 4: log\(x\) is not .* as x is 0"):
        built("y ~ exp(log(x))", table)
    with pytest.raises(InputError, match=r"row 3: log\(y\)"):
        numeric_response(Design("log(y) ~ x"), table)
    with pytest.raises(InputError, match=r"row 3: x:abs\(x\) overflows"):
        built("y ~ x:abs(x)", table)
    with pytest.raises(InputError, match=r"row 4, column 'g': 'c' is not a known level"):
        design_matrix(Design("y ~ g", {"g": ("a", "b")}), table)


def test_id_columns_and_wide_interactions_are_refused():
    rows = np.arange(50_000)
    data = {"y": rows, "id": [f"p{i}" for i in rows], "a": rows % 900, "b": rows % 1500}
    for formula, message in [
        ("y ~ id", "an ID"),
        ("y ~ C(b)", "an ID"),
        ("y ~ C(a) * S(a)", r"C\(a\):S\(a\) alone makes 808,201"),
    ]:
        with pytest.raises(InputError, match=message):
            learn_design(formula, Table.of(data))


@pytest.mark.parametrize("chunk_rows", [1, 7, 150])
def test_a_design_is_the_same_however_the_rows_come(frame, chunk_rows):
    formula = "scale(y) ~ g * center(x) + C(k) + poly(scale(z), 3) + bs(positive, df=4)"
    whole, options = learn_design(formula, Table.of(frame)), {"chunk_rows": chunk_rows}
    source = frame.sort_values("g", ascending=False)
    chunked = design_for(formula, first_chunk(source, options), source, options)
    assert (chunked.names, chunked.levels) == (whole.names, whole.levels)
    table = Table.of(frame)
    np.testing.assert_allclose(
        design_matrix(chunked, table), design_matrix(whole, table), atol=1e-12
    )


def test_a_frozen_design_survives_json_and_treats_new_rows_as_it_did_the_old(frame):
    design = learn_design("y ~ S(g) * scale(x) + poly(z, 2) + bs(positive, 4)", Table.of(frame))
    loaded = Design.from_state(json.loads(json.dumps(design.state())))
    assert loaded == design != learn_design(design.formula, Table.of(frame[:100]))
    ((_, two),) = design_blocks(loaded, Table.of(frame[5:7].drop(columns="y")))
    np.testing.assert_allclose(two, design_matrix(design, Table.of(frame))[5:7], atol=1e-15)
    for damage in (
        {"levels": {}},
        {"scalings": {}},
        {"names": ["x"]},
        {"levels": 3},
        {"formula": 1},
    ):
        with pytest.raises(InputError):
            Design.from_state(design.state() | damage)


def test_a_plain_formula_needs_no_extra_pass_and_no_formulae(frame):
    learn_design("y ~ x + log(positive)", Table.of(frame), lambda *_: pytest.fail("made a pass"))
    code = "import sys, bayeszoo.data.formula.design as d; "
    code += "d.Design('y ~ 0 + x + g', {'g': ('a', 'b')}); print(*sys.modules)"
    assert (
        "formulae" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_the_most_specific_prior_wins_and_printed_priors_paste_back(frame):
    design = learn_design("y ~ g + I(x >= 3) + z", Table.of(frame))
    given = ["g[c]=normal(1,2)", "g=normal(0,3)", "I(x>=3) = normal(0, 4)", "flat"]
    priors = weight_priors(given, design)
    assert " ".join(map(str, priors)) == "flat normal(0, 3) normal(1, 2) normal(0, 4) flat"
    pasted = [f"{name}={text}" for name, text in prior_texts(priors, design).items()]
    assert weight_priors(pasted, design) == priors
    assert weight_priors({"Z": "flat"}, design) == (None,) * 4 + (Prior("flat"),)
    for bad, message in [
        ("q=flat", "No weight 'q'"),
        (["flat", "normal(0,1)"], "two priors"),
        ("normal(0,1e-200)", "must lie between"),
        (3, "must be text"),
    ]:
        with pytest.raises(InputError, match=message):
            weight_priors(bad, design)


def test_arrays_are_checked_and_not_copied():
    X = np.arange(6.0).reshape(3, 2)
    design, matrix, y = checked_arrays(X, [[1], [2], [3]], ["y", "a b"], True)
    assert (design.names, y.shape) == (("Intercept", "y", "a b"), (3,))
    assert matrix is X
    with pytest.raises(InputError, match=r"X\[2, 0\] is nan"):
        checked_arrays(np.where(X == 4, np.nan, X), y, None, True)
    with pytest.raises(InputError, match="one value for each"):
        checked_arrays(X, X, None, True)
