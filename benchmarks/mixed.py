"""Regressions with groups or counts, beside Bambi and lme4.

Name parts to run only those: `python benchmarks/mixed.py bambi crossed long`. Bambi runs in an
environment of its own, whose python is named by BAMBI_PYTHON. The rows against lme4 are skipped
where R or lme4 is absent. Each contender's answer is held to the other's before it is timed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import OURS, Run, print_table, reference, whole_process

BAMBI = """
import sys, arviz, bambi, pandas
path, formula, family, term = sys.argv[1:]
model = bambi.Model(formula, pandas.read_csv(path), family=family)
table = arviz.summary(model.fit(random_seed=1, progressbar=False), round_to=8)
print(table)
print(table.loc[term, "mean"])
"""
LME4 = """
given <- commandArgs(TRUE); rows <- read.csv(given[1]); suppressMessages(library(lme4))
seconds <- system.time(fit <- lmer(as.formula(given[2]), rows, REML = FALSE))[["elapsed"]]
cat(seconds, sprintf("%.12g", sigma(fit)))
"""
MLE = """
import sys, time, pandas, bayeszoo
rows, Linear = pandas.read_csv(sys.argv[1]), bayeszoo.Linear
start = time.perf_counter()
sigma = Linear(sys.argv[2], rows).mle()["sigma"]
print(time.perf_counter() - start, sigma)
"""
WRITER = """
import sys, numpy as np, pandas as pd
rng = np.random.default_rng(0)
g, x = rng.integers(0, 10_000, 1_000_000), rng.normal(size=1_000_000)
y = 1 + 2 * x + rng.normal(0, 0.5, 10_000)[g] + rng.normal(size=len(x))
pd.DataFrame({"y": y, "x": x, "g": g}).round(5).to_csv(sys.argv[1], index=False)
"""
SMALL = {  # formula, family, and the weight to compare
    "sleepstudy": ("Reaction ~ Days + (Days|Subject)", "gaussian", "Days"),
    "radon": ("log_radon ~ floor + log_uranium + (1|county)", "gaussian", "floor"),
    "insurance": (
        "Claims ~ District + Group + Age + offset(log(Holders))",
        "poisson",
        "District[d4]",
    ),
}


def ours(path: Path, formula: str, family: str = "gaussian") -> Run:
    model = ["linear"] if family == "gaussian" else ["glm", "--family", family]
    command = ["exact", *model, path, "--formula", formula, "--json"]
    return whole_process(sys.executable, "-c", OURS, *command)


def best_of(rounds, *contenders) -> list[Run]:
    """They take turns, so drift hits all alike."""
    turns = [[each() for each in contenders] for _ in range(rounds)]
    return [min(runs) for runs in zip(*turns, strict=True)]


def check(name: str, ours: float, theirs: float, tolerance: float) -> None:
    if not abs(ours - theirs) <= tolerance:
        sys.exit(f"The answers differ on {name}: {ours} against {theirs}.")


def bambi() -> None:
    if "BAMBI_PYTHON" not in os.environ:
        sys.exit("Set BAMBI_PYTHON to the python of an environment that holds Bambi 0.21.")
    rows = []
    for name, (formula, family, term) in SMALL.items():
        path = reference(f"regression/{name}.csv")
        peer = (os.environ["BAMBI_PYTHON"], "-c", BAMBI, path, formula, family, term)
        mine, theirs = best_of(
            4, partial(ours, path, formula, family), partial(whole_process, *peer)
        )
        weight = json.loads(mine.output)["quantities"][f"w[{term}]"]
        check(name, weight["mean"], float(theirs.output.split()[-1]), 0.2 * weight["sd"])
        rows.append((name, mine.seconds, theirs.seconds, theirs.seconds / mine.seconds))
    header = ["Data", "Seconds", "Bambi's", "Times as fast (target 10)"]
    print_table("CSV to posterior table, whole process, warm caches", header, rows)


def against_lme4(title: str, path: Path, formula: str) -> None:
    """lme4 is timed on a table in memory, and so is our MLE. Our posterior is a whole process."""
    probe = ["Rscript", "-e", "library(lme4)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print(f"\n{title}: skipped, as it needs R with lme4 (Debian's r-cran-lme4).")
        return
    peer, mle, posterior = best_of(
        2,
        partial(whole_process, "Rscript", "-e", LME4.strip(), path, formula),
        partial(whole_process, sys.executable, "-c", MLE, path, formula),
        partial(ours, path, formula),
    )
    (theirs, their_sigma), (seconds, sigma) = (map(float, x.output.split()) for x in (peer, mle))
    check(title, sigma, their_sigma, 1e-4 * sigma)
    found = json.loads(posterior.output)["quantities"]["sigma"]
    check(title, found["mean"], their_sigma, 0.1 * found["sd"])
    rows = [
        ("lme4's maximum likelihood, in memory", theirs, peer),
        ("Our maximum likelihood, in memory", seconds, mle),
        ("Our posterior and MLE, CSV to table, whole process", posterior.seconds, posterior),
    ]
    print_table(
        title,
        ["Work", "Seconds", "Against lme4", "Peak MB"],
        [(work, each, each / theirs, round(run.megabytes)) for work, each, run in rows],
    )


def crossed() -> None:
    path = reference("regression/insteval.csv.gz")
    title = "insteval: 73,421 rows, 4,100 crossed effects (targets: 1; 5 and under 2 GB)"
    against_lme4(title, path, "y ~ service + (1|s) + (1|d)")


def long() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        whole_process(sys.executable, "-c", WRITER, path)
        title = "1,000,000 rows in 10,000 groups (target: the posterior under 1)"
        against_lme4(title, path, "y ~ x + (1|g)")


if __name__ == "__main__":
    parts = {"bambi": bambi, "crossed": crossed, "long": long}
    for part in sys.argv[1:] or parts:
        parts[part]()
