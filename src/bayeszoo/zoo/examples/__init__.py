"""Bundled example data. Each zoo entry credits its own, and the rest are credited here."""

from pathlib import Path

CREDITS = {
    "beetles.csv": "beetles killed by carbon disulphide (Bliss, 1935)",
    "growth.csv": "a distance in the skulls of 27 children, in mm (Potthoff and Roy, 1964)",
    "ships.csv": "damage to cargo ships by waves (McCullagh and Nelder, 1989)",
    "simulated_states.csv": "the six states of the simulated polls",
}


def files() -> list[Path]:
    inside = Path(__file__).parent.iterdir()
    return sorted(path for path in inside if path.is_file() and path.name[0] not in "_.")
