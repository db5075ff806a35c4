"""What NumPy has no word for."""

import collections

import numpy as np
import pytest
from support import same

import segfold as sf

X = np.array([3, 1, 4, 1, 5, 9, 2, 6], np.float32)
decay = sf.monoid((1.0, 0.0), lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]))


def test_a_monoid_takes_the_type_of_its_elements():
    expected = np.float32([sum(x * 0.5**age for age, x in enumerate(X[i::-1])) for i in range(8)])
    same(sf.scan((0.5, X), decay)[1], expected)


def test_a_state_widens_to_what_a_step_returns():
    digits = sf.monoid((0, 1), lambda a, b: (a[0] * b[1] + b[0], a[1] * b[1]))
    same(sf.reduce((np.int8([4, 0, 9, 6]), np.int32(10)), digits)[0], np.int32(4096))

    def halve(x):
        return sf.loop((0, 1), lambda s: s[1] < x, lambda s: (s[0] + 1, s[1] + x / 4))

    same(
        sf.map(halve, X),
        (np.array([3, 0, 3, 0, 4, 4, 2, 4]), 1 + np.float32([3, 0, 3, 0, 4, 4, 2, 4]) * X / 4),
    )


def test_a_fold():
    count = sf.monoid(0, sf.add, commutative=True).with_fold(
        lambda element: element.astype("int32"),
        lambda local, element, offset: local + element,
        lambda local, count, first: local.astype("int64"),
    )
    same(sf.reduce(np.arange(1000) % 3 == 0, count), np.int64(334))


def test_tuples_dicts_and_structured_arrays():
    span = collections.namedtuple("Span", "low high")
    points = np.array([(1, 2.5), (7, -1.0)], np.dtype([("id", "i4"), ("x", "f8")], align=True))

    @sf.jit
    def survey(table, *, scale):
        return {
            "span": span(sf.min(table["x"]), sf.max(table["x"]) * scale),
            "best": sf.min_by(table["x"], table),
        }

    assert survey(points, scale=2) == {"span": span(-1, 5), "best": {"id": 7, "x": -1}}


def test_filters_scatters_and_searches():
    @sf.jit
    def every(x, places):
        kept, at = sf.filter((x, sf.iota(x.shape[0])), x > 4)
        edges = sf.stack([2, 4, 6])
        return kept, at, sf.scatter(x, places, 0), sf.upper_bound(edges, x), sf.append(x[:2], 7)

    replaced = np.float32([0, 1, 4, 1, 5, 9, 2, 0])
    expected = (
        X[X > 4],
        np.array([4, 5, 7]),
        replaced,
        np.digitize(X, [2, 4, 6]),
        np.float32([3, 1, 7]),
    )
    same(every(X, np.array([0, -1])), expected)


def test_nested_rows_go_in_and_out():
    nested = sf.Ragged(sf.Ragged(X, [0, 2, 2, 5, 8]), [0, 3, 3, 4])
    assert sf.sum(nested, axis=2).tolist() == [[4, 0, 10], [], [17]]
    assert sf.add(nested, 1).tolist() == [[[4, 2], [], [5, 2, 6]], [], [[10, 3, 7]]]
    assert sf.map(sf.iota, np.array([2, 0, 1])).tolist() == [[0, 1], [], [0]]


def test_segments_of_any_axis_and_from_any_offsets():
    table = np.arange(10).reshape(2, 5)
    expected = np.add.reduceat(table, [1, 3], axis=1)
    same(sf.sum(table, axis=1, segments=[1, 3, 5]), expected)
    traced = sf.jit(lambda x, offsets: sf.sum(x, axis=1, segments=offsets))
    same(traced(table, np.array([1, 3, 5])), expected)
    computed = sf.jit(lambda x, halves: sf.sum(x, axis=1, segments=2 * halves + 1))
    same(computed(table, np.arange(3)), expected)
    same(sf.Segments.from_lengths([2, 0, 3]).offsets, np.array([0, 2, 2, 5]))
    with pytest.raises(sf.Error, match="segment 1 begins at offset 3 and ends at 2"):
        sf.sum(table, axis=1, segments=np.array([1, 3, 2]))


def test_a_function_that_runs_at_once_reads_what_it_captures():
    weights = np.array([1.0, 10.0])
    table = np.arange(6.0).reshape(3, 2)
    for weights[0] in (1.0, 2.0):
        same(sf.map(lambda row: sf.sum(row * weights), table), table @ weights)


def test_empty_reductions():
    nothing = np.empty(0, np.float32)
    every = sf.jit(lambda x: (sf.sum(x), sf.max(x), sf.argmin(x), sf.mean(x), x))
    same(every(nothing), (*np.float32([0, -np.inf]), np.int64(-1), np.float32("nan"), nothing))
