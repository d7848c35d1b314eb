"""Linear regression on a 10,000,000 x 10 CSV, against pandas.read_csv plus BayesianRidge.

Targets: a peak under 600 MB and within 25% of the peak at 1,000,000 rows, time linear in the rows,
and at most half the peer's time. Each contender is a whole process, start-up included. It needs
2 GB of temporary disk and, for the peer, 5 GB of memory. Unix only.

    python benchmarks/streaming.py [ROWS]
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import OURS, Run, print_table, whole_process

PREDICTORS = [f"x{i}" for i in range(1, 11)]
ROUNDS = 2

# A child process writes the file, since on Linux a child's peak starts from its parent's.
WRITER = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv
path, rows, *names = sys.argv[1:]
rng = np.random.default_rng(0)
with pa.csv.CSVWriter(path, pa.schema([(name, pa.float64()) for name in ["y", *names]])) as writer:
    for start in range(0, int(rows), 100_000):
        X = rng.normal(size=(len(names), min(100_000, int(rows) - start)))
        y = 1 + np.linspace(-1, 1, len(names)) @ X + rng.normal(size=X.shape[1])
        writer.write(pa.table([*np.round([y, *X], 6)], names=["y", *names]))
"""
PEER = """
import sys, pandas as pd
from sklearn.linear_model import BayesianRidge
frame = pd.read_csv(sys.argv[1])
y = frame.pop("y")
print(BayesianRidge().fit(frame, y).coef_[0])
"""


def run(script: str, *arguments: object) -> Run:
    return whole_process(sys.executable, "-c", script, *arguments)


def measure(path: Path, rows: int) -> tuple[Run, Run]:
    """Our best run and the peer's, taking turns, once they are seen to agree."""
    run(WRITER, path, rows, *PREDICTORS)
    arguments = ("exact", "linear", path, "--formula", "y ~ " + " + ".join(PREDICTORS), "--json")
    turns = [(run(OURS, *arguments), run(PEER, path)) for _ in range(ROUNDS)]
    ours, peer = map(min, zip(*turns, strict=True))
    result = json.loads(ours.output)
    slope = result["quantities"]["w[x1]"]
    if result["n"] != rows or abs(slope["mean"] - float(peer.output)) > 0.1 * slope["sd"]:
        sys.exit(f"The answers differ: {slope} on {result['n']} rows, against {peer.output}")
    return ours, peer


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with tempfile.TemporaryDirectory() as folder:
        runs = {size: measure(Path(folder) / "rows.csv", size) for size in (rows // 10, rows)}
    print_table(
        "Linear regression on a CSV of 10 predictors",
        ["rows", "contender", "seconds", "CPU seconds", "peak MB"],
        [
            [f"{size:,}", name, result.seconds, result.cpu_seconds, round(result.megabytes)]
            for size, pair in runs.items()
            for name, result in zip(["bayeszoo", "pandas + BayesianRidge"], pair, strict=True)
        ],
    )
    (small, _), (large, peer) = runs.values()
    targets = [
        ("peak MB", large.megabytes, 600),
        ("peak, against a tenth of the rows", large.megabytes / small.megabytes, 1.25),
        ("time a row, against a tenth of the rows", large.seconds / small.seconds / 10, 1.1),
        ("time, against the peer", large.seconds / peer.seconds, 0.5),
    ]
    print_table(
        f"Targets at {rows:,} rows",
        ["measure", "measured", "at most", "met"],
        [[name, value, most, "yes" if value <= most else "NO"] for name, value, most in targets],
    )


if __name__ == "__main__":
    main()
