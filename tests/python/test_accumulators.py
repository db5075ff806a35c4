import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import same

import segfold as sf


@sf.jit
def totals(keys, x, bins):
    return {"means": sf.reduce_by_index(keys, x, bins, sf.mean), "at": (sf.argmax(x), None)}


KEYS = np.array([0, 1, 1, 0, 1, 0])
X = np.array([1.0, 2, 4, 9, 6, 2])


def started(*cuts):
    total = totals.accumulator(chunked=["keys", "x"])
    for begin, end in zip((0, *cuts), cuts, strict=False):
        total.add(KEYS[begin:end], X[begin:end], 2)
    return total


def check_whole(total):
    result = total.result()
    same(result["means"], np.array([4.0, 4.0]))
    assert result["at"] == (3, None)


def test_chunks_of_any_length_give_one_call():
    check_whole(started(1, 1, 2, 6))
    first, later = started(3), totals.accumulator(["x", "keys"])
    early = copy.copy(first)
    later.add(KEYS[3:], X[3:], 2)
    first.merge(later)
    first.merge(started())
    check_whole(first)
    assert early.result()["at"][0] == 2


def test_a_chunk_of_one_row_does_not_broadcast():
    total = sf.jit(lambda x, y: sf.sum(x * y)).accumulator(["x", "y"])
    with pytest.raises(sf.Error, match="disagree"):
        total.add(X[:1], X)


def test_ragged_rows_and_threads():
    total = sf.jit(lambda rows: sf.sum(sf.map(sf.max, rows))).accumulator("rows")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.add, [sf.Ragged(X, [0, 2, 6])] * 100))
    fresh = sf.jit(lambda rows: sf.sum(sf.map(sf.max, rows))).accumulator("rows")
    fresh.load(total.save())
    assert fresh.result() == 1100


def test_arrow_batches_with_and_without_nulls():
    pa = pytest.importorskip("pyarrow")

    @sf.jit
    def known(column, points):
        values, valid = column
        return sf.sum(values[valid]), sf.max(points, axis=0)

    total, fresh = known.accumulator([0, 1]), known.accumulator([0, 1])
    for batch in [1, None, 2], [], [4]:
        points = pa.array([[len(batch), -1]] * len(batch), pa.list_(pa.int64(), 2))
        total.add(sf.nullable(pa.array(batch, pa.int64())), points)
    fresh.load(total.save())
    same(fresh.result(), (np.int64(7), np.array([3, -1])))


@pytest.mark.parametrize("way", ["load", "resume", "pickle"])
def test_a_new_accumulator_goes_on_from_a_saved_one(way):
    total = started()
    if way == "pickle":
        total = pickle.loads(pickle.dumps(started(2)))
    else:
        total.load(started(2).save(), resume=way == "resume")
    same(total.result()["means"], np.array([1.0, 2.0]))
    total.add(KEYS[2:], X[2:], 2)
    check_whole(total)


def test_what_is_refused_changes_nothing():
    total = started(6)
    saved = total.save()
    other = sf.jit(lambda keys, x, bins: sf.sum(x))
    for message, action in [
        ("out of range", lambda: total.add(KEYS + 1, X, 2)),
        ("was 2, and is now 3", lambda: total.add(KEYS, X, 3)),
        ("another program", lambda: total.add(KEYS, X.astype("f4"), 2)),
        ("damaged", lambda: total.load(saved[:-1])),
        ("takes bytes", lambda: total.load("text")),
        ("another program", lambda: other.accumulator(["keys", "x"]).load(saved)),
        ("takes an accumulator", lambda: total.merge(saved)),
        ("no parameter", lambda: totals.accumulator(["y"])),
        ("nothing has been added", lambda: started().result()),
        ("data twice", lambda: sf.jit(lambda x: sf.max(x - sf.mean(x))).accumulator("x").add(X)),
    ]:
        with pytest.raises(sf.Error, match=message):
            action()
    assert total.save() == saved


def test_reproducible_sum_has_the_bits_of_the_exact_sum():
    x = np.random.default_rng(1).normal(size=1000) * 10.0 ** (np.arange(1000) % 5)
    total = sf.reproducible_sum.accumulator("x")
    for chunk in np.array_split(x[::-1].copy(), 7):
        total.add(chunk)
    assert total.result() == sf.reproducible_sum(x) == math.fsum(x)
