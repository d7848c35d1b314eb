"""Dask DataFrames, and a real cluster on loopback."""

import os
import socket
from functools import partial

import numpy as np
import pytest

from bayeszoo import InputError
from bayeszoo.data import cluster as cluster_module
from bayeszoo.data.streaming import reduce_source
from bayeszoo.zoo.accumulation import fit_of, joined
from support.shards import CASES, assert_same_fit, fit, random_rows

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def rows():
    return random_rows(np.random.default_rng(0), 240).sort_values("group", ignore_index=True)


@pytest.fixture(scope="module")
def files(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    rows[:0].to_csv(folder / "part-0.csv", index=False)
    for number, start in enumerate(range(0, len(rows), 20), start=1):
        rows[start : start + 20].to_csv(folder / f"part-{number}.csv", index=False)
    return str(folder / "part-*.csv")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=100,
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("case", CASES)
def test_a_dask_frame_gives_the_batch_fit(case, rows):
    frame = dd.from_pandas(rows, npartitions=12)
    assert_same_fit(fit(case, frame[frame["group"] > "a"]), fit(case, rows[rows["group"] > "a"]))


def test_a_dask_frame_without_rows(rows):
    frame = dd.from_pandas(rows, npartitions=3)
    assert fit("coin", frame[frame["times"] < 0]).n == 0


def test_a_bad_cell_is_placed_by_partition(rows):
    frame = dd.from_pandas(rows.assign(y=rows["y"].mask(rows.index == 81)), npartitions=3)
    with pytest.raises(InputError, match="partition 1 of the data, row 2, column 'y'"):
        fit("linear, conjugate", frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["coin", "die", "linear, defaults", "linear, groups", "learned network"]
)
def test_a_cluster_gives_the_batch_fit(case, rows, files, address):
    assert_same_fit(fit(case, files, scheduler=address), fit(case, rows))


def test_a_cluster_keeps_the_order_of_the_rows(rows, files, address):
    running = fit("coin", files, scheduler=address).running()
    assert running["heads"].tolist() == (rows["flip"] == "yes").cumsum().tolist()


def test_a_cluster_reports_the_first_bad_cell(files, address):
    with pytest.raises(InputError, match=r"part-1\.csv, row 2, column 'group'"):
        reduce_source(lambda table: table.numbers("group"), max, files, {"scheduler": address})


def test_a_worker_killed_in_mid_run_changes_nothing(rows, files, address, tmp_path):
    batch, marker = fit("linear, conjugate", rows), tmp_path / "killed"

    def like_or_die(model, table):
        if table.source.endswith("part-6.csv") and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return fit_of(model, table)

    merge = joined
    model = reduce_source(partial(like_or_die, batch), merge, files, {"scheduler": address})
    assert int(marker.read_text()) != os.getpid()
    assert_same_fit(model, batch)


def test_a_scheduler_that_is_not_there(files, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # our own port, on which nothing listens
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            fit("coin", files, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_cluster_cannot_read_our_memory(rows, address):
    with pytest.raises(InputError, match="needs files"):
        fit("coin", rows, scheduler=address)
