"""The results of `demo`, `list` and `examples`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayeszoo.engines.catalogue import ENGINES, NUTS
from bayeszoo.judge.verdicts import worst
from bayeszoo.report.blocks import Block, Line, Note, Paragraph
from bayeszoo.report.result import Result
from bayeszoo.zoo.command import command_for
from bayeszoo.zoo.contract import CONTINUOUS_ENGINES, own_engines
from bayeszoo.zoo.examples import CREDITS
from bayeszoo.zoo.registry import OWN_MODEL, command_of, model_class, model_names
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.wording import counted, joined

if TYPE_CHECKING:
    from bayeszoo.report.comparison import Comparison


class Demo(Result):
    def __init__(self, comparisons: Sequence["Comparison"], seed: int) -> None:
        self.comparisons, self.seed = comparisons, seed

    def facts(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "verdict": worst(comparison.verdict for comparison in self.comparisons),
            "models": {c.exact.model.name: c.to_dict() for c in self.comparisons},
        }

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        verdicts: list[dict[str, Cell]] = []
        for comparison in self.comparisons:
            exact, run = comparison.exact, comparison.runs[0]
            if run.assessment is not None:
                # The second of two states says nothing new.
                shown = [
                    q for q in exact.quantities if q.state != 1 or len(q.variable.states or ()) > 2
                ]
                table = run.table(shown, exact.posterior)
                title = f"{exact.model.name}: {command_for(exact.model).example.description}"
                blocks.append(Section(table.key, title, table.rows))
            if comparison.verdict != "agrees":
                blocks += comparison.judge_lines()
            verdicts.append(
                {
                    "model": exact.model.name,
                    "engine": run.name,
                    **{q.replace("_", " "): a.verdict for q, a in comparison.answers.items()},
                    "same distribution": run.verdict,
                    "verdict": comparison.verdict,
                }
            )
        next_step = Line('bayeszoo compare linear FILE.csv --formula "y ~ x"', "Now try your own:")
        return [*blocks, Section("verdicts", "The judge", verdicts), next_step]


class Catalogue(Result):
    def __init__(self) -> None:
        self.entries = [model_class(name) for name in model_names()]
        self.engines = {"nuts": NUTS} | {name: e.description for name, e in ENGINES.items()}
        for entry in self.entries:
            if set(entry.engines) - set(self.engines):
                own = {
                    name: spec.description for name, spec in own_engines(entry.example()).items()
                }
                self.engines = self.engines | {
                    n: d for n, d in own.items() if n not in self.engines
                }

    def facts(self) -> dict[str, Any]:
        models = {
            entry.name: {
                "title": entry.title,
                "engines": entry.engines,
                "example": entry.bundled.description,
            }
            for entry in self.entries
        }
        return {"models": models, "engines": self.engines}

    def blocks(self) -> list[Block]:
        models: list[dict[str, Cell]] = [
            {"model": entry.name, "what it is": entry.title, "engines": _engines(entry.engines)}
            for entry in self.entries
        ]
        engines: list[dict[str, Cell]] = [
            {"engine": name, "what it is": description}
            for name, description in self.engines.items()
        ]
        default = (
            f"The first engine is the default. * stands for {', '.join(CONTINUOUS_ENGINES[1:])}."
        )
        return [
            Section("models", "Models", models, default),
            Section("engines", "Engines", engines),
        ]


class CopiedExamples(Result):
    """`outcomes` says of each file "copied", "already there" or "kept yours"."""

    def __init__(self, folder: str, outcomes: Mapping[str, str]) -> None:
        self.folder, self.outcomes = folder, outcomes
        examples = [command_of(name).example for name in reversed([*model_names(), OWN_MODEL])]
        self.credits = {each.file: each.description for each in examples if each.file} | CREDITS

    def facts(self) -> dict[str, Any]:
        files = {
            name: {"outcome": outcome, "description": self.credits.get(name)}
            for name, outcome in self.outcomes.items()
        }
        return {"folder": self.folder, "files": files}

    def blocks(self) -> list[Block]:
        outcomes = list(self.outcomes.values())
        where = "this folder" if self.folder == "." else self.folder
        done = f"Copied {counted(outcomes.count('copied'), 'file')} into {where}."
        if there := outcomes.count("already there"):
            done += f" {there} {'was' if there == 1 else 'were'} there already."
        yours = [name for name, outcome in self.outcomes.items() if outcome == "kept yours"]
        rows = [
            {"file": name, "what it is": self.credits.get(name)}
            for name in self.outcomes
            if name not in yours
        ]
        blocks: list[Block] = [Paragraph(done), Section("files", "The examples", rows)]
        if yours:
            blocks.append(
                Note(
                    f"Kept your own {joined(yours, len(yours))}, which the manual's commands "
                    "would read in place of ours. Name another folder to get ours."
                )
            )
        return blocks


def _engines(names: Sequence[str]) -> str:
    return ", ".join(names).replace(", ".join(CONTINUOUS_ENGINES[1:]), "*")
