"""Sorts, selections and groups, against NumPy."""

import numpy as np
import pytest
from support import rows_of, same

import segfold as sf

X = np.random.default_rng(0).integers(-9, 9, (5, 12)).astype(np.float32)
OFFSETS = np.array([0, 7, 7, 8, 60])


@pytest.mark.parametrize("axis", [-1, 0, None])
def test_numpy_functions_trace(axis):
    def job(x):
        return np.sort(x, axis), np.median(x, axis), np.quantile(x, [0.25, 1], axis)

    expected = job(X)
    same(sf.jit(job)(X), [x.astype(np.float32) for x in expected])
    same(sf.argsort(X, axis), np.argsort(X, axis, kind="stable"))


def test_ragged_rows():
    flat = X.ravel()
    rows = rows_of(flat, OFFSETS)
    ragged = sf.Ragged(flat, OFFSETS)
    assert sf.sort(ragged, descending=True).tolist() == [sorted(row)[::-1] for row in rows]
    best, places = sf.top_k(ragged, 2)
    assert best.tolist() == [sorted(row)[::-1][:2] for row in rows]
    assert places.tolist() == [np.argsort(-row, kind="stable")[:2].tolist() for row in rows]
    medians = [np.median(row) if len(row) else np.nan for row in rows]
    same(sf.quantile(flat, 0.5, segments=OFFSETS), np.float32(medians))


def test_groups_by_a_pair_of_keys():
    @sf.jit
    def totals(shop, day, x):
        keys, groups = sf.group_by((shop, day), x)
        return keys, sf.sum(groups, axis=1), sf.map(sf.median, groups)

    shop, day = np.int32([7, 2, 7, 7]), np.int8([1, 1, 0, 1])
    (shops, days), sums, medians = totals(shop, day, np.array([1, 2, 4, 8]))
    same((shops, days), (np.int32([2, 7, 7]), np.int8([1, 0, 1])))
    same((sums, medians), (np.array([2, 4, 9]), np.array([2, 4, 4.5])))
    same(sf.unique(X), np.unique(X))


def test_groups_and_tops_in_chunks():
    @sf.jit
    def report(keys, x):
        ids, groups = sf.group_by(keys, x)
        return ids, sf.sum(groups, axis=1), sf.top_k(x, 3)

    keys = X.astype(np.int64) * 10**12
    total = report.accumulator(chunked=["keys", "x"])
    for chunk in zip(keys, X, strict=True):
        total.add(*chunk)
    same(total.result(), report(keys.ravel(), X.ravel()))
