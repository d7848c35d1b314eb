"""Each numerical reference, on problems built to break it, against a route of its own.

To add a reference, write a function from a random generator and `is_nasty` to a `Problem`, and
list it in `FAMILIES`. Its route may share no code with the reference.
"""

import numpy as np

from benchmarks.audit import bnn, glm, gp, hierarchies, linear, logistic, mixed
from benchmarks.audit.scoring import Outcome, scored

FAMILIES = {  # with the number of problems in a whole run
    "linear": (linear.problem, 500),
    "logistic": (logistic.problem, 400),
    "glm-line": (glm.line, 60),
    "glm-strata": (glm.strata, 60),
    "hierarchical-normal": (hierarchies.normal, 450),
    "hierarchical-binomial": (hierarchies.binomial, 350),
    "mixed-intercepts": (mixed.intercepts, 100),
    "mixed-slopes": (mixed.slopes, 50),
    "gp": (gp.problem, 300),
    "bnn": (bnn.problem, 200),
}


def audit(family: str, seed: int, is_nasty: bool = False) -> Outcome:
    rng = np.random.default_rng([seed, is_nasty, *family.encode()])
    return scored(FAMILIES[family][0](rng, is_nasty), rng)
