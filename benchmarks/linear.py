"""Linear regression beside scikit-learn, the textbook PyMC model and Bambi.

Name parts to run only those: `python benchmarks/linear.py arrays wide nuts bambi`. Bambi runs in
an environment of its own, whose python is named by BAMBI_PYTHON.
"""

import os
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from harness import OURS, print_table, race, reference

import bayeszoo as bz

BAMBI = """
import sys, arviz, bambi, pandas
model = bambi.Model("kid_score ~ mom_iq", pandas.read_csv(sys.argv[1]))
print(arviz.summary(model.fit(random_seed=1, progressbar=False)))
"""


def simulated(n, width, correlation, noise=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width))
    X *= np.sqrt(1 - correlation)
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    return X, X @ rng.normal(size=width) + noise * rng.normal(size=n)


def arrays():
    from sklearn.linear_model import BayesianRidge, Ridge

    X, y = simulated(1_000_000, 50, 0.5)
    nearly_exact = y + 1e4 * X[:, 0]  # too ill-conditioned for anything but Householder's QR

    def ours(outcomes):
        return bz.Linear.from_arrays(X, outcomes).exact().summary()

    work = {
        "bayeszoo": partial(ours, y),
        "bayeszoo, ill-conditioned data": partial(ours, nearly_exact),
        "scikit-learn BayesianRidge": lambda: BayesianRidge().fit(X, y),
        "scikit-learn Ridge": lambda: Ridge().fit(X, y),
        "One X'X, the floor": lambda: X.T @ X,
    }
    seconds, rows = race(work, rounds=3), []
    for name, run in work.items():
        tracemalloc.start()
        run()
        megabytes = round(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        speed = seconds["scikit-learn BayesianRidge"] / seconds[name]
        rows.append((name, seconds[name], speed, megabytes))
    print_table(
        "Exact linear posterior, 1,000,000 x 50",
        ["Work", "Seconds", "Times as fast as BayesianRidge", "MB beyond the data"],
        rows,
    )


def wide():
    from sklearn.linear_model import BayesianRidge

    X, y = simulated(300, 1998, 0.0)
    seconds = race(
        {
            "bayeszoo's whole summary": lambda: bz.Linear.from_arrays(X, y).exact().summary(),
            "scikit-learn BayesianRidge's fit": lambda: BayesianRidge().fit(X, y),
        },
        rounds=3,
    )
    print_table(
        "Linear regression on 300 rows with 1,999 weights",
        ["Work", "Seconds", "Times as fast as BayesianRidge"],
        [(name, each, [*seconds.values()][1] / each) for name, each in seconds.items()],
    )


def nuts():
    import arviz as az
    import nutpie

    few, many = (bz.Linear.from_arrays(*simulated(n, 10, 0.9)) for n in (10_000, 1_000_000))
    twins = {
        "Textbook, 10,000 rows": (few.pymc, 1),
        "Compressed, 10,000 rows": (few.tuned_pymc, 9),
        "Compressed, 1,000,000 rows": (many.tuned_pymc, 9),
    }
    compiled, compiling, results = {}, {}, {name: [] for name in twins}
    for name, (twin, _) in twins.items():
        start = time.perf_counter()
        compiled[name] = nutpie.compile_pymc_model(twin())
        compiling[name] = time.perf_counter() - start
    for seed in range(1, 10):  # short runs are repeated in turn, for a steady median
        for name in (name for name, (_, runs) in twins.items() if seed <= runs):
            start = time.perf_counter()
            draws = nutpie.sample(
                compiled[name], chains=4, cores=1, seed=seed, progress_bar=False, save_warmup=False
            )
            seconds = time.perf_counter() - start
            ess = az.ess(draws, var_names=["w", "sigma"])
            least = min(float(ess[key].min()) for key in ("w", "sigma"))
            results[name].append((seconds, least, least / seconds))
    rows = []
    for name in twins:
        seconds, ess, rate = np.median(results[name], axis=0).tolist()
        rows.append([name, compiling[name], seconds, round(ess), rate])
    print_table(
        "NUTS by nutpie, 10 columns with correlation 0.9",
        ["Twin", "Compiling, s", "Sampling, s", "Least bulk ESS", "ESS / s", "Times the textbook"],
        [[*row[:-1], round(row[-1]), row[-1] / rows[0][-1]] for row in rows],
    )


def bambi():
    if "BAMBI_PYTHON" not in os.environ:
        sys.exit("Set BAMBI_PYTHON to the python of an environment that holds Bambi 0.21.")
    path = str(reference("posteriordb/kidiq.csv"))
    commands = {
        "bayeszoo": [
            sys.executable,
            "-c",
            OURS,
            "exact",
            "linear",
            path,
            "--formula",
            "kid_score ~ mom_iq",
        ],
        "Bambi": [os.environ["BAMBI_PYTHON"], "-c", BAMBI, path],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    seconds = race({name: partial(run, command) for name, command in commands.items()}, rounds=3)
    print_table(
        "CSV to posterior table, kidiq, whole process, warm caches",
        ["Tool", "Seconds", "Times as fast as Bambi"],
        [(name, each, seconds["Bambi"] / each) for name, each in seconds.items()],
    )


if __name__ == "__main__":
    parts = {"arrays": arrays, "wide": wide, "nuts": nuts, "bambi": bambi}
    for part in sys.argv[1:] or parts:
        parts[part]()
