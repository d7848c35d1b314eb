"""What the benchmarks share: fair timing, the reference data, and a Markdown table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_DEFAULT = Path(__file__).resolve().parents[2] / "shared" / "reference"
OURS = "from bayeszoo.cli.main import main; main()"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def whole_process(*command: object) -> Run:
    """Unix only. On Linux a child's peak memory starts from its parent's, so keep this small."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    words = [str(each) for each in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=quiet, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"A contender failed: {words}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, output)


def reference(path: str) -> Path:
    found = Path(os.environ.get("BAYESZOO_REFERENCE", _DEFAULT)) / path
    if not found.exists():
        sys.exit(f"This benchmark needs {path} from the reference data: set BAYESZOO_REFERENCE.")
    return found


def share_and_seed() -> tuple[float, int]:
    """The share of a sweep's runs to do, and its seed, from the command line."""
    share, seed = [*sys.argv[1:], *("1", "2")[len(sys.argv) - 1 :]]
    return float(share), int(seed)


def race(work: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each contender's best time in seconds. They take turns, so drift hits all alike."""
    best = dict.fromkeys(work, float("inf"))
    for _ in range(rounds):
        for name, run in work.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
