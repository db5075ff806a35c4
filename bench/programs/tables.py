"""Queries on columns."""

import jax
import numpy as np
import polars as pl

import segfold as sf

from .job import A, Draw, Function, Job, in_parts, job, kernel, prange


def _line_items(draw: Draw) -> dict[str, A]:
    rows = draw.rows(4)
    return {
        "shipped": draw.keys(rows, 2500),
        "quantity": draw.floats(rows, low=1, high=50, dtype=np.float64),
        "price": draw.floats(rows, low=900, high=1e5, dtype=np.float64),
        "discount": draw.floats(rows, low=0, high=0.1, dtype=np.float64),
    }


@job
def tpch_q1(draw: Draw) -> Job:
    def ours(shipped: A, quantity: A, price: A, discount: A, tax: A, key: A) -> A:
        net = price * (1 - discount)
        key, *columns, discount = sf.filter(
            (key, quantity, price, net, net * (1 + tax), discount), shipped <= 2450
        )
        sums = sf.reduce_by_index(key, tuple(columns), 6, sf.sum)
        means = sf.reduce_by_index(key, (*columns[:2], discount), 6, sf.mean)
        return *sums, *means, sf.reduce_by_index(key, 1, 6, sf.sum)

    def loop(parts: int, shipped: A, quantity: A, price: A, discount: A, tax: A, key: A) -> A:
        bins = np.zeros((parts, 8, 8))
        for part in prange(parts):
            for row in range(len(key) * part // parts, len(key) * (part + 1) // parts):
                i = np.uint64(row)
                if shipped[i] <= 2450:
                    own, net = bins[part, key[i]], price[i] * (1 - discount[i])
                    own[0] += quantity[i]
                    own[1] += price[i]
                    own[2] += net
                    own[3] += net * (1 + tax[i])
                    own[4] += discount[i]
                    own[5] += 1
        t = bins.sum(0).T[:, :6]
        return t[0], t[1], t[2], t[3], t[0] / t[5], t[1] / t[5], t[4] / t[5], t[5]

    def frame(t: A) -> A:
        net = pl.col("price") * (1 - pl.col("discount"))
        sums = pl.col("quantity"), pl.col("price"), net, net * (1 + pl.col("tax"))
        return (
            t.filter(pl.col("shipped") <= 2450)
            .group_by("key")
            .agg(
                *[x.sum().alias(str(number)) for number, x in enumerate(sums)],
                pl.col("quantity", "price", "discount").mean(),
                pl.len(),
            )
        )

    query = (
        "select key, sum(quantity), sum(price), sum(price * (1 - discount)), "
        "sum(price * (1 - discount) * (1 + tax)), avg(quantity), avg(price), avg(discount), "
        "count(*) from t where shipped <= 2450 group by key"
    )
    items = _line_items(draw)
    items["tax"] = draw.floats(draw.rows(4), low=0, high=0.08, dtype=np.float64)
    items["key"] = draw.keys(draw.rows(4), 6, np.uint8)
    return Job(items, ours, in_parts(loop), {"polars": frame, "duckdb": query})


@job
def tpch_q6(draw: Draw) -> Job:
    def chosen(shipped: A, quantity: A, discount: A) -> A:
        in_year = (shipped >= 730) & (shipped < 1095)
        return in_year & (discount >= 0.05) & (discount <= 0.07) & (quantity < 24)

    @kernel
    def loop(shipped: A, quantity: A, price: A, discount: A) -> A:
        total = 0.0
        for i in prange(len(price)):
            in_year = (shipped[i] >= 730) & (shipped[i] < 1095)
            keep = in_year & (discount[i] >= 0.05) & (discount[i] <= 0.07) & (quantity[i] < 24)
            total += price[i] * discount[i] * keep
        return total

    def masked(shipped: A, quantity: A, price: A, discount: A) -> A:
        return (price * discount * chosen(shipped, quantity, discount)).sum()

    def ours(shipped: A, quantity: A, price: A, discount: A) -> A:
        return sf.sum((price * discount)[chosen(shipped, quantity, discount)])

    libraries = {
        "torch": masked,
        "jax": masked,
        "polars": lambda t: t.filter(
            chosen(pl.col("shipped"), pl.col("quantity"), pl.col("discount"))
        ).select((pl.col("price") * pl.col("discount")).sum()),
        "duckdb": "select sum(price * discount) from t where shipped >= 730 and shipped < 1095 "
        "and discount between 0.05 and 0.07 and quantity < 24",
    }
    return Job(_line_items(draw), ours, loop, libraries)


def _by_key(draw: Draw, bins: int, ours: Function, loop: Function, **libraries: A) -> Job:
    bins = min(draw.near(bins), draw.elements)
    key = draw.keys(draw.elements, bins)
    arguments = {"key": key, "x": draw.floats(draw.elements), "bins": bins}
    return Job(arguments, ours, in_parts(loop), libraries)


def _sums_and_counts(parts: int, key: A, x: A, bins: int) -> A:
    cells = np.zeros((parts, bins + 8, 2), np.float32)
    for part in prange(parts):
        own = cells[part]
        for row in range(len(key) * part // parts, len(key) * (part + 1) // parts):
            at = np.uint32(key[np.uint64(row)])
            own[at, 0] += x[np.uint64(row)]
            own[at, 1] += 1
    sums, counts = np.zeros(bins, np.float32), np.zeros(bins, np.int64)
    for at in prange(bins):
        for part in range(parts):
            sums[at] += cells[part, at, 0]
            counts[at] += int(cells[part, at, 1])
    return sums, counts


def _sum_and_count(draw: Draw, bins: int) -> Job:
    return _by_key(
        draw,
        bins,
        lambda key, x, bins: sf.reduce_by_index(key, (x, 1), bins, sf.sum),
        _sums_and_counts,
        polars=lambda t: t.group_by("key").agg(pl.col("x").sum(), pl.len()),
        duckdb="select key, sum(x), count(*) from t group by key",
        jax=lambda key, x, bins: (
            jax.ops.segment_sum(x, key, bins),
            jax.numpy.bincount(key, length=bins),
        ),
    )


@job
def sum_and_count_by_100(draw: Draw) -> Job:
    return _sum_and_count(draw, 100)


@job
def sum_and_count_by_million(draw: Draw) -> Job:
    return _sum_and_count(draw, 10**6)


@job
def sum_and_count_by_ten_million(draw: Draw) -> Job:
    return _sum_and_count(draw, 10**7)


@job
def range_by_key(draw: Draw) -> Job:
    def ours(key: A, x: A, bins: A) -> A:
        return sf.reduce_by_index(key, x, bins, sf.max) - sf.reduce_by_index(key, x, bins, sf.min)

    def loop(parts: int, key: A, x: A, bins: int) -> A:
        cells = np.full((parts, bins + 8, 2), -1e30, np.float32)
        for part in prange(parts):
            own = cells[part]
            for row in range(len(key) * part // parts, len(key) * (part + 1) // parts):
                at, value = np.uint32(key[np.uint64(row)]), x[np.uint64(row)]
                own[at, 0] = max(own[at, 0], value)
                own[at, 1] = max(own[at, 1], -value)
        result = np.empty(bins, np.float32)
        for at in prange(bins):
            high = low = np.float32(-1e30)
            for part in range(parts):
                high, low = max(high, cells[part, at, 0]), max(low, cells[part, at, 1])
            result[at] = high + low
        return result

    return _by_key(
        draw,
        draw.rows(168),
        ours,
        loop,
        polars=lambda t: t.group_by("key").agg(pl.col("x").max() - pl.col("x").min()),
        duckdb="select key, max(x) - min(x) from t group by key",
        jax=lambda key, x, bins: (
            jax.ops.segment_max(x, key, bins) - jax.ops.segment_min(x, key, bins)
        ),
    )


@job
def variance_by_key(draw: Draw) -> Job:
    def loop(parts: int, key: A, x: A, bins: int) -> A:
        cells = np.zeros((parts, bins + 8, 4))
        for part in prange(parts):
            own = cells[part]
            for row in range(len(key) * part // parts, len(key) * (part + 1) // parts):
                at, value = np.uint32(key[np.uint64(row)]), np.float64(x[np.uint64(row)])
                own[at, 0] += 1
                own[at, 1] += value
                own[at, 2] += value * value
        t = cells.sum(0).T[:, :bins]
        return t[2] / t[0] - (t[1] / t[0]) ** 2

    return _by_key(
        draw,
        draw.rows(1680),
        lambda key, x, bins: sf.reduce_by_index(key, x, bins, sf.variance),
        loop,
        polars=lambda t: t.group_by("key").agg(pl.col("x").var(ddof=0)),
        duckdb="select key, var_pop(x) from t group by key",
    )


@job
def sum_by_customer(draw: Draw) -> Job:
    """Sparse keys, of which the loop knows that there are few."""

    def ours(customer: A, x: A) -> A:
        ids, groups = sf.group_by(customer, x)
        return ids, sf.sum(groups, axis=1)

    def tables(parts: int, customer: A, x: A) -> A:
        ids, sums = np.full((parts, 1 << 13), -1), np.zeros((parts, 1 << 13))
        for part in prange(parts):
            own_ids, own_sums = ids[part], sums[part]
            for row in range(len(x) * part // parts, len(x) * (part + 1) // parts):
                key = customer[np.uint64(row)]
                slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(51)
                while own_ids[slot] != key and own_ids[slot] >= 0:
                    slot = (slot + np.uint64(1)) & np.uint64((1 << 13) - 1)
                own_ids[slot] = key
                own_sums[slot] += x[np.uint64(row)]
        return ids, sums

    hashed = in_parts(tables)

    def loop(customer: A, x: A) -> A:
        ids, sums = hashed(customer, x)
        distinct, places = np.unique(ids[ids >= 0], return_inverse=True)
        return distinct, np.bincount(places, sums[ids >= 0])

    libraries = {
        "polars": lambda t: t.group_by("customer").agg(pl.col("x").sum()).sort("customer"),
        "duckdb": "select customer, sum(x) from t group by customer order by customer",
    }
    ids = draw.keys(draw.near(1000), 1 << 60, np.int64)
    rows = draw.rows(2)
    arguments = {"customer": ids[draw.keys(rows, len(ids))], "x": draw.floats(rows)}
    return Job(arguments, ours, loop, libraries)
