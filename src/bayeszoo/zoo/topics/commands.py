"""The topic models on the command line."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.core.settings import Options
from bayeszoo.zoo.command import SAMPLING, Command, Example, Option
from bayeszoo.zoo.pictures import Pictures
from bayeszoo.zoo.sections import Cell, Section
from bayeszoo.zoo.table_options import keywords
from bayeszoo.zoo.topics import hlda, lda, pictures
from bayeszoo.zoo.topics.account import account
from bayeszoo.zoo.topics.topic_model import READING, WORDS_SHOWN, TopicModel

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_READING = (
    Option("--text", "The column that holds each document's text.", "COLUMN"),
    Option("--columns", "The columns of a table of counts.", "DOCUMENT,WORD,COUNT"),
    Option("--vocabulary", "A word a line, for a table that numbers its words from 0.", "FILE"),
    Option("--stop-words", "Words to leave out, or none. [default: English, in texts]", "FILE"),
    Option("--min-count", "Leave out words that occur fewer times than this.", "N", int),
)
_CORPUS = (
    Option("--held-out", "Fit without this share of the tokens, and score them.", "SHARE", float),
    Option(
        "--words",
        f"Words to show a topic. [default: {WORDS_SHOWN}]",
        "N",
        int,
        verbs=SAMPLING,
    ),
    *_READING,
)


def _read[M: TopicModel](entry: type[M], file: str, options: Options) -> M:
    return entry.read(file, **keywords(options, *READING, *entry.settings, "held_out"))


def _lda_sections(model: lda.LDA, draws: "xr.DataTree", options: Options) -> Sequence[Section]:
    fit = model.topics_of(draws)
    note = "Averaged over the chain of highest log joint. Other chains may find other topics."
    summary = fit.summary(options.get("words", WORDS_SHOWN))
    sections = [Section.of("topics", "Topics", summary, note)]
    if options.get("documents"):
        sections.append(_shares("documents", "Each document's topic shares", fit.theta))
    if "predict" in options:
        # A word that is rare among the new documents may still be in the vocabulary.
        reading = keywords(options, *READING) | {"min_count": 0}
        new = fit.predict(options["predict"], **reading)
        sections.append(_shares("predictions", "The new documents' topic shares", new))
    return [*sections, *_held_out_sections(model, draws)]


def _hlda_sections(model: hlda.HLDA, draws: "xr.DataTree", options: Options) -> Sequence[Section]:
    fit = model.tree_of(draws)
    note = "The draw of highest log joint. Topic 1.2 is a child of topic 1, and so on."
    summary = fit.summary(options.get("words", WORDS_SHOWN))
    sections = [Section.of("tree", "The tree of topics", summary, note)]
    if options.get("documents"):
        leaves = fit.paths[model.depth].to_frame("topic")
        sections.append(Section.of("documents", "Each document's leaf", leaves))
    return [*sections, *_held_out_sections(model, draws)]


def _shares(key: str, title: str, shares: "pd.DataFrame") -> Section:
    note = " ".join(shares.attrs.get("notes", ())) or None
    return Section.of(key, title, shares.rename(columns=str), note)


def _held_out_sections(model: TopicModel, draws: "xr.DataTree") -> list[Section]:
    if not len(model.data.held_out):
        return []
    smoothed = (model.corpus.frequencies + 1) / (model.n + len(model.corpus.vocabulary))
    scores = {
        model.name: model.perplexity(draws),
        "word frequencies": float(np.exp(-np.log(smoothed[model.data.held_out.word]).mean())),
    }
    rows: list[dict[str, Cell]] = [
        {"predictor": name, "perplexity": score} for name, score in scores.items()
    ]
    title = f"The {len(model.data.held_out):,} held-out tokens"
    return [Section("held_out", title, rows, "Lower is better.")]


def _pictures(model: TopicModel) -> Pictures:
    return {"pairs": lambda: pictures.pairs(model.exact(), model.tokens)} if model.is_small else {}


LDA: Command[lda.LDA] = Command(
    (
        Option("--topics", f"How many topics. [default: {lda.TOPICS}]", "K", int),
        Option("--alpha", f"The concentration of a document's topics. [default: {lda.ALPHA}]", "A"),
        Option("--eta", f"The concentration of a topic's words. [default: {lda.ETA}]", "E"),
        Option("--documents", "Show each document's topics.", kind=bool, verbs=SAMPLING),
        Option("--predict", "Show the topics of these new documents.", "FILE", verbs=SAMPLING),
        *_CORPUS,
    ),
    Example(
        "three made-up documents of four words, about two senses of bank",
        {"topics": 2, "alpha": "0.5", "eta": "0.2"},
        "banks.csv",
    ),
    read=partial(_read, lda.LDA),
    sample_sections=_lda_sections,
    pictures=_pictures,
    account=account,
    pictures_of=lambda model, draws: (
        {"topics": lambda: pictures.topics(model.results(draws))} if "word_counts" in draws else {}
    ),
)

HLDA: Command[hlda.HLDA] = Command(
    (
        Option("--depth", f"Levels, counting the root. [default: {hlda.DEPTH}]", "L", int),
        Option("--gamma", f"How readily a new branch is founded. [default: {hlda.GAMMA:g}]", "G"),
        Option(
            "--alpha", f"The concentration of a document's levels. [default: {hlda.ALPHA:g}]", "A"
        ),
        Option("--eta", "That of a topic's words, by level. [default: 1,0.5,0.25,...]", "E,E,E"),
        Option("--documents", "Show each document's leaf.", kind=bool, verbs=SAMPLING),
        *_CORPUS,
    ),
    Example(
        "three made-up documents of three words, two of them on biology",
        {"alpha": "1", "eta": "0.1"},
        "abstracts.csv",
    ),
    read=partial(_read, hlda.HLDA),
    sample_sections=_hlda_sections,
    pictures=_pictures,
    account=account,
    pictures_of=lambda model, draws: (
        {"tree": lambda: pictures.tree(model.results(draws))}
        if {"path", "z"} <= draws.keys()
        else {}
    ),
)
