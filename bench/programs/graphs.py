"""Gathers and reductions over the edges of graphs."""

import jax
import numpy as np
import torch

import segfold as sf

from .job import A, Draw, Job, in_parts, job, kernel, prange


@job
def embedding_bag(draw: Draw) -> Job:
    @kernel
    def loop(offsets: A, indices: A, table: A) -> A:
        result = np.empty((len(offsets) - 1, table.shape[1]), np.float32)
        for bag in prange(len(result)):
            own = result[bag]
            own[:] = 0
            for index in indices[offsets[bag] : offsets[bag + 1]]:
                row = table[index]
                for k in range(len(row)):
                    own[k] += row[k]
        return result

    def eager(offsets: A, indices: A, table: A) -> A:
        bag = torch.nn.functional.embedding_bag
        return bag(indices, table, offsets, mode="sum", include_last_offset=True)

    width, words = draw.near(64), draw.rows(128)
    offsets = draw.offsets(draw.rows(16), 30)
    return Job(
        {
            "offsets": offsets,
            "indices": draw.keys(offsets[-1], words),
            "table": draw.floats(words, width),
        },
        lambda offsets, indices, table: sf.sum(table[indices], segments=offsets),
        loop,
        {"torch-eager": eager},
    )


@job
def pagerank_step(draw: Draw) -> Job:
    @kernel
    def loop(offsets: A, sources: A, shares: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for node in prange(len(result)):
            total = np.float32(0)
            for edge in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
                total += shares[np.uint32(sources[edge])]
            result[node] = np.float32(0.15) + np.float32(0.85) * total
        return result

    def eager(offsets: A, sources: A, shares: A) -> A:
        gathered = shares.index_select(0, sources)
        return 0.15 + 0.85 * torch.segment_reduce(gathered, "sum", offsets=offsets)

    offsets = draw.offsets(draw.rows(2), 16)
    nodes = len(offsets) - 1
    return Job(
        {
            "offsets": offsets,
            "sources": draw.keys(offsets[-1], nodes),
            "shares": draw.floats(nodes),
        },
        lambda offsets, sources, shares: 0.15 + 0.85 * sf.sum(shares[sources], segments=offsets),
        loop,
        {"torch-eager": eager},
    )


@job
def edge_softmax(draw: Draw) -> Job:
    def ours(offsets: A, scores: A) -> A:
        def softmax(row: A) -> A:
            weights = sf.exp(row - sf.max(row))
            return weights / sf.sum(weights)

        return sf.concat(sf.map(softmax, sf.split(scores, offsets)))

    @kernel
    def loop(offsets: A, scores: A) -> A:
        result = np.empty_like(scores)
        for node in prange(len(offsets) - 1):
            begin, end = np.uint32(offsets[node]), np.uint32(offsets[node + 1])
            peak, total = np.float32(-1e30), np.float32(0)
            for edge in range(begin, end):
                peak = max(peak, scores[edge])
            for edge in range(begin, end):
                result[edge] = np.exp(scores[edge] - peak)
                total += result[edge]
            for edge in range(begin, end):
                result[edge] /= total
        return result

    def eager(offsets: A, scores: A) -> A:
        def spread(x: A, how: str) -> A:
            return torch.segment_reduce(x, how, offsets=offsets).repeat_interleave(offsets.diff())

        weights = (scores - spread(scores, "max")).exp()
        return weights / spread(weights, "sum")

    offsets = draw.offsets(draw.rows(2), 16)
    arguments = {"offsets": offsets, "scores": draw.floats(offsets[-1])}
    return Job(arguments, ours, loop, {"torch-eager": eager})


@job
def scatter_messages(draw: Draw) -> Job:
    def loop(parts: int, targets: A, messages: A, nodes: int) -> A:
        result = np.zeros((nodes, messages.shape[1]), np.float32)
        for part in prange(parts):
            low, high = nodes * part // parts, nodes * (part + 1) // parts
            for edge, target in enumerate(targets):
                if low <= target < high:
                    own, row = result[target], messages[edge]
                    for k in range(len(row)):
                        own[k] += row[k]
        return result

    libraries = {
        "torch": lambda targets, messages, nodes: messages.new_zeros(
            nodes, messages.shape[1]
        ).index_add_(0, targets, messages),
        "jax": lambda targets, messages, nodes: jax.ops.segment_sum(messages, targets, nodes),
    }
    width = draw.near(32)
    edges, nodes = draw.rows(width), draw.rows(16 * width)
    return Job(
        {"targets": draw.keys(edges, nodes), "messages": draw.floats(edges, width), "nodes": nodes},
        lambda targets, messages, nodes: sf.reduce_by_index(targets, messages, nodes, sf.sum),
        in_parts(loop),
        libraries,
    )


@job
def degrees(draw: Draw) -> Job:
    def loop(parts: int, targets: A, nodes: int) -> A:
        bins = np.zeros((parts, nodes), np.int32)
        for part in prange(parts):
            own = bins[part]
            for node in targets[len(targets) * part // parts : len(targets) * (part + 1) // parts]:
                own[np.uint32(node)] += 1
        result = np.zeros(nodes, np.int64)
        for node in prange(nodes):
            for part in range(parts):
                result[node] += bins[part, node]
        return result

    libraries = {
        "torch-eager": lambda targets, nodes: torch.bincount(targets, minlength=nodes),
        "jax": lambda targets, nodes: jax.numpy.bincount(targets, length=nodes),
    }
    nodes = draw.rows(16)
    return Job(
        {"targets": draw.keys(draw.elements, nodes), "nodes": nodes},
        lambda targets, nodes: sf.reduce_by_index(targets, 1, nodes, sf.sum),
        in_parts(loop),
        libraries,
    )
