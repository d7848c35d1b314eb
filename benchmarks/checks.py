"""How often the predictive checks raise an alarm, and whether leave-one-out keeps to its error.

`python -m benchmarks.checks 0.1 7` does a tenth of the runs, from seed 7.
"""

from contextlib import suppress

import numpy as np

import bayeszoo as bz
from benchmarks.check_cases import FAULTS, fit, refitted, simulated, with_fault
from benchmarks.harness import print_table, share_and_seed

PLAIN, VARYING = "y ~ x + offset(o)", "y ~ x + offset(o) + (1 | g)"
FAMILIES = ("normal", "student-t", "poisson", "negative-binomial", "binomial")
MODELS = [*((family, PLAIN) for family in FAMILIES), ("normal", VARYING), ("poisson", VARYING)]


def alarms(family, formula, fault, seeds, rows=100):
    """For each data set, the names of the checks that it fails."""
    found = []
    for seed in seeds:
        table = simulated(family, seed, rows, groups=10 * ("|" in formula))
        table = with_fault(table, fault, seed) if fault else table
        with suppress(bz.DeclinedError):
            checks = bz.predictive_checks(fit(family, formula, table), seed=seed).table()
            found.append(set(checks.index[~checks.passes]))
    return found


def misses(family, formula, seeds):
    """How far each data set's sum is from refitting every row, in its stated errors."""
    for seed in seeds:
        table = simulated(family, seed, 16, groups=4 * ("|" in formula))
        with suppress(bz.DeclinedError):
            found = bz.loo(fit(family, formula, table), seed=seed).table().iloc[0]
            truth, errors = refitted(family, formula, table, table.index)
            yield found.error, abs(found.elpd - truth.sum()) / (found.error + errors.sum())


def main():
    share, seed = share_and_seed()

    def seeds(count):
        return range(1000 * seed, 1000 * seed + max(round(share * count), 1))

    def false_alarms():
        for family, formula in MODELS:
            found = alarms(family, formula, None, seeds(200))
            yield family, formula.replace("|", r"\|"), len(found), sum(map(bool, found))

    def caught():
        for fault, (family, check, _) in FAULTS.items():
            found = alarms(family, PLAIN, fault, seeds(50))
            yield fault, family, len(found), sum(map(bool, found)), sum(check in f for f in found)

    def errors():
        for family, formula in MODELS:
            error, gaps = np.transpose(list(misses(family, formula, seeds(8))))
            yield family, formula.replace("|", r"\|"), len(gaps), np.median(error), gaps.max()

    header = "Family", "Formula", "Data sets"
    print_table("Data from the model itself", (*header, "Alarms"), false_alarms())
    faults = "Fault", "Family", "Data sets", "Alarms", "By its own check"
    print_table("Data with a fault", faults, caught())
    print_table("Leave-one-out", (*header, "Median error", "Largest miss, in errors"), errors())


if __name__ == "__main__":
    main()
