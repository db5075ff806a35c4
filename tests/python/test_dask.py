import os
import signal

import numpy as np
import pytest
from support import same

import segfold as sf

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
reduce = pytest.importorskip("segfold.dask").reduce

ROWS = np.random.default_rng(1).normal(size=(400, 3))
KEYS = np.arange(400) % 4


def summary(keys, rows, scale):
    return sf.reduce_by_index(keys, rows, 4, sf.reproducible_sum) * scale, sf.argmax(rows[:, 1])


@pytest.fixture(scope="module")
def client():
    address = "127.0.0.1:0"
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=address,
            worker_dashboard_address=address,
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_tree_gives_one_call(client):
    keys, rows = da.from_array(KEYS, chunks=17), da.from_array(ROWS, chunks=(100, 2))
    same(reduce(summary, keys, rows, scale=2.0).compute(), sf.jit(summary)(KEYS, ROWS, 2.0))


def test_a_worker_may_die_in_the_middle(client, tmp_path):
    def die_once(block, block_id):
        if block_id[0] == 12 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    rows = da.from_array(ROWS, chunks=(17, 3)).map_blocks(die_once, meta=ROWS[:0])
    result = reduce(summary, da.from_array(KEYS, chunks=17), rows, scale=2.0).compute()
    assert (tmp_path / "died").exists()
    same(result, sf.jit(summary)(KEYS, ROWS, 2.0))


def test_operations_and_unknown_chunk_sizes():
    keys = da.from_array(KEYS, chunks=150)
    assert reduce(sf.sum, keys[keys > 1]).compute(scheduler="threads") == 500


def test_refusals_come_before_any_work():
    keys = da.from_array(KEYS, chunks=100)
    for message, arguments in [
        ("data twice", (lambda x: sf.sum(x - sf.min(x)), keys)),
        ("400 and 399 rows", (lambda x, y: sf.sum(x * y), keys, keys[1:])),
        ("needs a Dask array", (sf.sum, KEYS)),
    ]:
        with pytest.raises(sf.Error, match=message):
            reduce(*arguments)
