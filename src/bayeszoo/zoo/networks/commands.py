"""The network, the joint table and the learned network on the command line."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeszoo.core.errors import InputError
from bayeszoo.core.quantities import Point
from bayeszoo.core.settings import Options, split_list
from bayeszoo.data.table import Table
from bayeszoo.zoo.command import EXACT, PREDICT, Command, Example, Option
from bayeszoo.zoo.networks import pictures
from bayeszoo.zoo.networks.account import learned_account, network_account
from bayeszoo.zoo.networks.arcs import parse_arcs
from bayeszoo.zoo.networks.cell_counts import distinct_names
from bayeszoo.zoo.networks.counted import DEFAULT_PRIOR, CountedModel
from bayeszoo.zoo.networks.joint import Joint
from bayeszoo.zoo.networks.learned_network import LearnedNetwork
from bayeszoo.zoo.networks.learned_sections import joint_sections, learned_sections
from bayeszoo.zoo.networks.network import Network
from bayeszoo.zoo.networks.options import (
    NETWORK_OPTIONS,
    answered_cases,
    network_sections,
    read_network,
)
from bayeszoo.zoo.networks.queries import QUERY_OPTIONS
from bayeszoo.zoo.new_rows import needless
from bayeszoo.zoo.pictures import Picture, Pictures
from bayeszoo.zoo.table_options import keywords

if TYPE_CHECKING:
    import pandas as pd

_COUNTING = (
    Option("--count-column", "The column of how often each row was seen, or none.", "NAME"),
    Option(
        "--states",
        "A variable's states in order, with any that never came up: 'size=small,large'.",
        "NAME=A,B",
        multiple=True,
    ),
    Option(
        "--prior",
        "Imagined rows: dirichlet(a) in every cell, or bdeu(s) spread over a table. "
        f"[default: {DEFAULT_PRIOR}]",
        "PRIOR",
    ),
)


def _counting(options: Options, *own: str) -> dict[str, Any]:
    given = keywords(options, *own, *(option.key for option in _COUNTING))
    if "states" in given:
        pairs = [text.partition("=") for text in given["states"]]
        if not all(equals for _, equals, _ in pairs):
            raise InputError("Write --states as NAME=A,B, such as 'size=small,large'.")
        distinct_names([name.strip() for name, _, _ in pairs], "variables in --states")
        given["states"] = {name.strip(): split_list(states) for name, _, states in pairs}
    return given


def _reading[M: CountedModel[Any]](fit: M, options: Options) -> M:
    column = options.get("count_column", fit.data.plan.weight_column)
    return fit.but(replace(fit.data, plan=replace(fit.data.plan, weight_column=column)))


def _read_learned(file: str, options: Options) -> LearnedNetwork:
    if ("arcs" in options) == ("network" in options):
        raise InputError("Give the graph with either --arcs 'a -> b, a -> c' or --network FILE.")
    graph = options["network"] if "network" in options else parse_arcs(options["arcs"])
    return LearnedNetwork(graph, file, **_counting(options))


def _joint_predictions(model: Joint, table: Table | None, options: Options) -> "pd.DataFrame":
    needless(table, "a joint table predicts its own cells")
    return model.exact().predict().reset_index(allow_duplicates=True)


def _network_pictures(model: Network) -> Pictures:
    title = "The network, with each node's exact probabilities"
    draw = partial(pictures.graph, model.structure, model.data, title=title)
    fits = 0 < len(model.structure) <= pictures.MOST_NODES
    return {"network": lambda: draw(model.exact().marginals())} if fits else {}


def _sampled_pictures(model: Network, draws: Point) -> Pictures:
    draw = partial(pictures.sampled_graph, model.structure, model.data, draws)
    return {"sampled-network": draw} if _network_pictures(model) else {}


def _joint_pictures(model: Joint) -> Pictures:
    levels = model.data.levels
    label = "probability" if model.is_known else "posterior mean probability"
    return pictures.table_pictures(levels, lambda: model.exact().joint(list(levels)), label)


def _learned_pictures(model: LearnedNetwork) -> Pictures:
    def for_a_new_case() -> Picture:
        means = model.network()
        title = "The learned network, with each node's probabilities for a new case"
        return pictures.graph(means.structure, (), means.exact().marginals(), title)

    return {"network": for_a_new_case} if len(model.data.tables) <= pictures.MOST_NODES else {}


NETWORK: Command[Network] = Command(
    NETWORK_OPTIONS,
    Example(
        "the Asia chest clinic (Lauritzen and Spiegelhalter, 1988)",
        {"given": ("xray=yes", "dysp=yes")},
        "asia.bif",
    ),
    read=read_network,
    sections=lambda model, options: list(network_sections(model, options)),
    predictions=answered_cases,
    pictures=_network_pictures,
    pictures_of=_sampled_pictures,
    account=network_account,
)

JOINT: Command[Joint] = Command(
    (
        Option("--columns", "The variables, with commas between. [default: all]", "A,B"),
        Option("--probability-column", "The column of each row's probability.", "NAME"),
        *_COUNTING,
        *QUERY_OPTIONS,
    ),
    Example(
        "gender, weekly hours of work and wealth: the joint table in K. M. A. Solaiman's lecture "
        '"Machine Learning: Bayesian Approach" (UMBC CMSC 478)',
        file="wealth.csv",
    ),
    read=lambda file, options: Joint(file, **_counting(options, "columns", "probability_column")),
    reading=_reading,
    sections=joint_sections,
    predictions=_joint_predictions,
    pictures=_joint_pictures,
)

LEARNED_NETWORK: Command[LearnedNetwork] = Command(
    (
        Option("--arcs", "The graph: 'flu -> fever, cold -> fever'.", "ARCS", is_data=True),
        Option("--network", "A network file with the graph and states.", "FILE", is_data=True),
        *_COUNTING,
        Option("--given", "A finding in a new case.", "NODE=STATE", multiple=True, verbs=EXACT),
        Option(
            "--target",
            "A node to diagnose. [default: all]",
            "NODE",
            multiple=True,
            verbs=EXACT + PREDICT,
        ),
        Option(
            "--keep", "A column to copy to the answers.", "COLUMN", multiple=True, verbs=PREDICT
        ),
        *QUERY_OPTIONS,
        Option("--write-bif", "Write the learned network as BIF.", "FILE", verbs=EXACT),
        Option("--estimate", "The tables to write. [default: mean]", "mean|mle", verbs=EXACT),
    ),
    Example(
        "1,000 simulated patients with flu, cold, fever and cough (not real data)",
        {"arcs": "flu -> fever, cold -> fever, flu -> cough"},
        "simulated_clinic.csv",
    ),
    read=_read_learned,
    reading=_reading,
    sections=learned_sections,
    predictions=lambda model, *asked: answered_cases(model.network(), *asked),
    pictures=_learned_pictures,
    account=learned_account,
)
