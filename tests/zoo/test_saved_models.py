"""Every model's saved form: old files still load, and tampered ones are refused clearly."""

import copy
import json
import sys

import numpy as np
import pytest

from bayeszoo import BayeszooError, InputError
from bayeszoo.core.provenance import Provenance
from bayeszoo.io.fits import FORMAT, read_fit, write_fit
from bayeszoo.workflow.fits import load_model
from support.paths import FIXTURES
from support.zoo import ABLE_IN_ANY_FORM

FITS = sorted(FIXTURES.glob("format*/*.fit.json"))
JUNK = (None, "x", 1e308, -1, 0.5, True, [], {}, [["x"]], 10**400)
QUICK = ("coin.fit.json", "die.fit.json", "linear.fit.json", "network.fit.json")


def test_every_model_that_saves_has_a_fixture():
    """fixtures/add_missing.py adds those of new models before a release."""
    saved = {path.name.removesuffix(".fit.json") for path in FITS}
    assert saved == {name for name, able in ABLE_IN_ANY_FORM.items() if "saves" in able}


@pytest.mark.parametrize("path", FITS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_old_fit_gives_the_answer_that_it_gave_when_saved(path):
    then = json.loads((path.parent / "answers.json").read_text(encoding="utf-8"))[path.name]
    model = load_model(path)
    assert model.n == then["n"]
    assert model.exact().log_evidence == pytest.approx(then["log_evidence"], rel=1e-9)
    # A reference that is worked out afresh may move, well inside the error that it states.
    table, slack = model.exact().summary(), (model.exact().error or 0) / 100
    for name, mean in then["means"].items():
        now = table.loc[name]
        assert now["mean"] == pytest.approx(mean, rel=1e-9, abs=slack and slack * now["sd"])


def fingerprint(model):
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return repr(model.state())


def places(value, trail=()):
    """The way to each entry, taking only the first item of a list."""
    if isinstance(value, dict | list):
        for key in list(value)[:20] if isinstance(value, dict) else range(len(value[:1])):
            yield (*trail, key)
            yield from places(value[key], (*trail, key))


def tampered(state):
    for *trail, last in places(state):
        for junk in (..., *JUNK):
            changed = parent = copy.copy(state)
            for key in trail:
                parent[key] = copy.copy(parent[key])
                parent = parent[key]
            if junk is ...:
                del parent[last]
            else:
                parent[last] = junk
            yield f"{[*trail, last]} = {junk!r:.20}", changed


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=() if path.name in QUICK else pytest.mark.slow, id=path.name)
        for path in FITS
        if path.parent.name == f"format{FORMAT}"  # an older one is converted to this first
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_tampered_fit_is_refused_or_still_works(path, monkeypatch):
    name, state = read_fit(path)
    crashes, refusals, solved = [], 0, set()
    for change, changed in tampered(state):
        monkeypatch.setattr("bayeszoo.workflow.fits.read_fit", lambda _, s=changed: (name, s))
        try:
            model = load_model(path)
            if (loaded := fingerprint(model)) not in solved:  # many changes load as one model
                posterior = model.exact()
                posterior.describe(posterior.quantities[0])
                json.dumps([model.notes, dict(model.priors)])
                solved.add(loaded)
        except BayeszooError:
            refusals += 1
        except Exception as error:
            crashes.append(f"{change}: {error!r}")
    assert crashes == []
    assert refusals > len(state)


def test_a_fit_of_an_unknown_model(tmp_path):
    write_fit(tmp_path / "fit.json", "os", {}, Provenance())
    with pytest.raises(InputError, match="a model 'os' that this version of bayeszoo lacks"):
        load_model(tmp_path / "fit.json")
