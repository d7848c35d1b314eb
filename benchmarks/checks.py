"""How often the predictive checks raise an alarm, and whether leave-one-out keeps to its error.

`python -m benchmarks.checks 0.1 7` does a tenth of the runs, from seed 7.
"""

from contextlib import suppress

import numpy as np

import bayeszoo as bz
from benchmarks.check_cases import FAULTS, fit, refitted, simulated, with_fault
from benchmarks.harness import print_table, share_and_seed

PLAIN, VARYING = "y ~ x + offset(o)", "y ~ x + offset(o) + (1 | g)"
# Each model, with the number of data sets to check.
MODELS = {
    ("normal", PLAIN): 200,
    ("poisson", PLAIN): 200,
    ("binomial", PLAIN): 200,
    ("negative-binomial", PLAIN): 50,
    ("student-t", PLAIN): 30,
    ("normal", VARYING): 50,
    ("poisson", VARYING): 20,
}


def alarms(family, formula, fault, seeds, rows=100, *, as_pymc=False):
    """For each data set, the names of the checks that it fails."""
    found = []
    for seed in seeds:
        table = simulated(family, seed, rows, groups=10 * ("|" in formula))
        model = fit(family, formula, with_fault(table, fault, seed) if fault else table)
        with suppress(bz.DeclinedError):
            checks = bz.predictive_checks(model.pymc() if as_pymc else model, seed=seed).table()
            found.append(set(checks.index[~checks.passes]))
    return found


def false_alarms(model, seeds):
    found = alarms(*model, None, seeds(MODELS[model]))
    return label(*model), len(found), sum(map(bool, found))


def through_pymc(family, fault, seeds):
    found = alarms(family, PLAIN, fault, seeds(20), as_pymc=True)
    return family, fault or "none", len(found), sum(map(bool, found))


def caught(fault, seeds):
    family, check, _ = FAULTS[fault]
    found = alarms(family, PLAIN, fault, seeds(50))
    return fault, family, len(found), sum(map(bool, found)), sum(check in each for each in found)


def misses(model, seeds):
    """How far the sum is from refitting every row, in its stated error and that of the refits."""
    errors, gaps = [], []
    for seed in seeds(MODELS[model] // 10):
        table = simulated(model[0], seed, 12, groups=4 * ("|" in model[1]))
        with suppress(bz.DeclinedError):
            found = bz.loo(fit(*model, table), seed=seed).table().iloc[0]
            truth, others = refitted(*model, table, table.index)
            errors.append(found.error)
            gaps.append(abs(found.elpd - truth.sum()) / (found.error + others.sum()))
    return label(*model), len(gaps), np.median(errors), max(gaps, default=np.nan)


def label(family, formula):
    return family + ", varying intercept" * ("|" in formula)


def main():
    share, seed = share_and_seed()

    def seeds(count):
        return range(1000 * seed, 1000 * seed + max(round(share * count), 1))

    print_table(
        "Data from the model itself",
        ("Model", "Data sets", "Alarms"),
        (false_alarms(model, seeds) for model in MODELS),
    )
    print_table(
        "Data with a fault",
        ("Fault", "Model", "Data sets", "Alarms", "By its own check"),
        (caught(fault, seeds) for fault in FAULTS),
    )
    cases = [("normal", None), ("poisson", None), *((FAULTS[f][0], f) for f in list(FAULTS)[:3])]
    print_table(
        "As a user's PyMC model",
        ("Model", "Fault", "Data sets", "Alarms"),
        (through_pymc(*case, seeds) for case in cases),
    )
    print_table(
        "Leave-one-out against refitting",
        ("Model", "Data sets", "Median error", "Largest miss, in errors"),
        (misses(model, seeds) for model in MODELS),
    )


if __name__ == "__main__":
    main()
