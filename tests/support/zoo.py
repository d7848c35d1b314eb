"""What each model can do. A model that loses an ability fails here, and is not skipped."""

from bayeszoo.zoo import contract
from bayeszoo.zoo.command import Example
from bayeszoo.zoo.registry import command_of

ABILITIES = {
    "mle": contract.HasMLE,
    "simulates": contract.Simulates,
    "accumulates": contract.Accumulates,
    "saves": contract.Saves,
    "tuned": contract.HasTunedTwin,
    "coordinates": contract.HasOwnCoordinates,
    "engines": contract.HasOwnEngines,
}
# Besides those: its example has a `mode` that the twins can compare; `predict` works on its fit;
# its saved fit holds the `rows`.
_TABLE = """
coin                   mle simulates accumulates saves mode predicts
die                    mle simulates accumulates saves mode predicts
linear                 mle simulates accumulates saves mode predicts tuned
logistic               mle simulates accumulates saves mode predicts tuned
network                    simulates             saves mode predicts engines
banburismus            mle simulates             saves mode          engines rows
bnn                        simulates accumulates saves      predicts engines rows
gda                    mle simulates accumulates saves mode predicts coordinates
glm                    mle simulates accumulates saves mode predicts tuned rows
gp                     mle simulates accumulates saves mode predicts coordinates rows
hierarchical-binomial  mle simulates accumulates saves      predicts engines
hierarchical-normal    mle simulates accumulates saves      predicts engines
hlda                       simulates                                 engines coordinates
joint                  mle simulates accumulates saves mode predicts engines
lda                        simulates                                 engines
learned-network        mle simulates accumulates saves mode predicts
mixture                    simulates accumulates saves      predicts engines coordinates rows
naive-bayes            mle simulates accumulates saves mode predicts
poisson                mle simulates accumulates saves mode predicts
polls                      simulates accumulates saves mode predicts rows
vae                                  accumulates saves mode predicts engines rows
"""
ABLE = {name: set(words) for name, *words in map(str.split, _TABLE.strip().splitlines())}

# A model can take another form, with twins of its own. Each has an example and abilities here, and
# is held to all that a model is.
FORMS = {
    "coin-by-arms": (
        "coin",
        Example(
            "",
            {"column": "deaths", "trials_column": "operations", "by": "hospital"},
            "surgical.csv",
        ),
        "mle simulates accumulates saves mode predicts",
    ),
    "poisson-by-arms": (
        "poisson",
        Example(
            "", {"column": "deaths", "exposure": "operations", "by": "hospital"}, "surgical.csv"
        ),
        "mle simulates accumulates saves mode predicts",
    ),
    "linear-with-groups": (
        "linear",
        Example("", {"formula": "distance ~ age * sex + (age | child)"}, "growth.csv"),
        "mle simulates accumulates saves predicts tuned",
    ),
    "glm-with-groups": (
        "glm",
        Example(
            "",
            {"formula": "incidents ~ 1 + offset(log(months)) + (1 | type)", "family": "poisson"},
            "ships.csv",
        ),
        "mle simulates accumulates saves predicts tuned rows",
    ),
    "glm-for-outliers": (
        "glm",
        Example("", {"formula": "stack_loss ~ .", "family": "student-t"}, "stackloss.csv"),
        "mle simulates accumulates saves mode predicts tuned rows",
    ),
}
ABLE_IN_ANY_FORM = ABLE | {form: set(words.split()) for form, (*_, words) in FORMS.items()}


def model_and_example(name):
    """The name on the command line of a model or a form, and its example."""
    return FORMS[name][:2] if name in FORMS else (name, command_of(name).example)


def example_of(name):
    model, example = model_and_example(name)
    return command_of(model).model(example.path, example.options)


def having(ability):
    return [name for name, abilities in ABLE.items() if ability in abilities]
