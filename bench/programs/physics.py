"""Cuts, pairs and histograms over the particles of events."""

import jax.numpy as jnp
import numpy as np
import torch

import segfold as sf

from .job import A, Draw, Job, in_parts, job, kernel, prange

BINS = 100


def _histogram(x: A) -> A:
    return sf.reduce_by_index(sf.cast(x * 0.5, np.int32), 1, BINS, sf.sum)


def _jets(draw: Draw) -> dict[str, A]:
    offsets = draw.offsets(draw.elements // 2, 4)
    count = offsets[-1]
    return {
        "offsets": offsets,
        "pt": draw.floats(count, low=0, high=199),
        "eta": draw.floats(count, low=-3, high=3),
    }


@job
def histogram(draw: Draw) -> Job:
    def loop(parts: int, x: A) -> A:
        bins = np.zeros((parts, 128), np.int64)
        for part in prange(parts):
            own = bins[part]
            for value in x[len(x) * part // parts : len(x) * (part + 1) // parts]:
                own[np.uint32(value * np.float32(0.5))] += 1
        return bins.sum(0)[:BINS]

    libraries = {
        "torch-eager": lambda x: torch.histc(x, BINS, 0, 200),
        "jax": lambda x: jnp.bincount((x * 0.5).astype(np.int32), length=BINS),
        "duckdb": "select floor(x * 0.5)::int as key, count(*) from t group by key",
    }
    x = draw.floats(draw.elements, low=0, high=199)
    return Job({"x": x}, _histogram, in_parts(loop), libraries)


@job
def central_jets(draw: Draw) -> Job:
    def loop(parts: int, pt: A, eta: A) -> A:
        bins = np.zeros((parts, 128), np.int64)
        for part in prange(parts):
            own = bins[part]
            for i in range(len(pt) * part // parts, len(pt) * (part + 1) // parts):
                at = np.uint64(i)
                own[np.uint32(pt[at] * np.float32(0.5))] += abs(eta[at]) < 1
        return bins.sum(0)[:BINS]

    jets = _jets(draw)
    libraries = {
        "torch-eager": lambda pt, eta: torch.histc(pt[eta.abs() < 1], BINS, 0, 200),
        "jax": lambda pt, eta: jnp.bincount(
            (pt * 0.5).astype(np.int32), (abs(eta) < 1).astype(np.int32), length=BINS
        ),
        "duckdb": "select floor(pt * 0.5)::int as key, count(*) from t where abs(eta) < 1 "
        "group by key",
    }
    return Job(
        {"pt": jets["pt"], "eta": jets["eta"]},
        lambda pt, eta: _histogram(pt[abs(eta) < 1]),
        in_parts(loop),
        libraries,
    )


@job
def events_with_two_jets(draw: Draw) -> Job:
    def ours(offsets: A, pt: A, met: A) -> A:
        return _histogram(met[sf.sum(pt > 140, segments=offsets) >= 2])

    def loop(parts: int, offsets: A, pt: A, met: A) -> A:
        bins = np.zeros((parts, 128), np.int64)
        for part in prange(parts):
            own = bins[part]
            for event in range(len(met) * part // parts, len(met) * (part + 1) // parts):
                hard = 0
                for value in pt[offsets[event] : offsets[event + 1]]:
                    hard += value > 140
                own[np.uint32(met[event] * np.float32(0.5))] += hard >= 2
        return bins.sum(0)[:BINS]

    def eager(offsets: A, pt: A, met: A) -> A:
        hard = torch.segment_reduce((pt > 140).float(), "sum", offsets=offsets)
        return torch.histc(met[hard >= 2], BINS, 0, 200)

    jets = _jets(draw)
    met = draw.floats(len(jets["offsets"]) - 1, low=0, high=199)
    arguments = {"offsets": jets["offsets"], "pt": jets["pt"], "met": met}
    return Job(arguments, ours, in_parts(loop), {"torch-eager": eager})


@job
def leading_jet(draw: Draw) -> Job:
    def ours(offsets: A, pt: A, eta: A) -> A:
        return sf.map(sf.max_by, sf.split(pt, offsets), sf.split(eta, offsets))

    @kernel
    def loop(offsets: A, pt: A, eta: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for event in prange(len(result)):
            best, chosen = np.float32(-1), np.float32(0)
            for i in range(np.uint32(offsets[event]), np.uint32(offsets[event + 1])):
                chosen = eta[i] if pt[i] > best else chosen
                best = max(best, pt[i])
            result[event] = chosen
        return result

    return Job(_jets(draw), ours, loop)


@job
def best_pair(draw: Draw) -> Job:
    """For each event, how near a pair's squared mass comes to that of the Z, at small angles."""

    def ours(offsets: A, pt: A, eta: A) -> A:
        def of_event(pt: A, eta: A) -> A:
            def with_earlier(i: A) -> A:
                return sf.min(abs(pt[:i] * pt[i] * (eta[:i] - eta[i]) ** 2 - 8315), initial=1e9)

            return sf.min(sf.map(with_earlier, sf.iota(sf.length(pt))), initial=1e9)

        return sf.map(of_event, sf.split(pt, offsets), sf.split(eta, offsets))

    @kernel
    def loop(offsets: A, pt: A, eta: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for event in prange(len(result)):
            best, first = np.float32(1e9), np.uint32(offsets[event])
            for i in range(first, np.uint32(offsets[event + 1])):
                for j in range(first, i):
                    gap = eta[j] - eta[i]
                    best = min(best, abs(pt[j] * pt[i] * gap * gap - np.float32(8315)))
            result[event] = best
        return result

    return Job(_jets(draw), ours, loop, tolerance=1e-2)


@job
def uneven_histogram(draw: Draw) -> Job:
    def ours(edges: A, x: A) -> A:
        return sf.reduce_by_index(sf.upper_bound(edges, x), 1, sf.length(edges) + 1, sf.sum)

    def loop(parts: int, edges: A, x: A) -> A:
        bins = np.zeros((parts, len(edges) + 17), np.int64)
        for part in prange(parts):
            own = bins[part]
            for value in x[len(x) * part // parts : len(x) * (part + 1) // parts]:
                low, left = np.uint64(0), np.uint64(len(edges))
                while left > 1:
                    half = left >> np.uint64(1)
                    low += half * np.uint64(edges[low + half] <= value)
                    left -= half
                own[low + np.uint64(edges[low] <= value)] += 1
        return bins.sum(0)[: len(edges) + 1]

    libraries = {
        "torch-eager": lambda edges, x: torch.bincount(
            torch.bucketize(x, edges, right=True), minlength=len(edges) + 1
        ),
        "jax": lambda edges, x: jnp.bincount(
            jnp.searchsorted(edges, x, "right"), length=len(edges) + 1
        ),
    }
    arguments = {"edges": np.sort(draw.floats(draw.near(40))), "x": draw.floats(draw.rows(2))}
    return Job(arguments, ours, in_parts(loop), libraries)
