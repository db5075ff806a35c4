"""The steps of a language model that are not matrix products."""

import jax
import numpy as np
import torch

import segfold as sf

from .job import A, Draw, Job, job, kernel, prange

functional = torch.nn.functional


@job
def layer_norm(draw: Draw) -> Job:
    def ours(x: A, gain: A, bias: A) -> A:
        mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
        return (x - mean) / (variance + 1e-5) ** 0.5 * gain + bias

    @kernel
    def loop(x: A, gain: A, bias: A) -> A:
        result = np.empty_like(x)
        for row in prange(len(x)):
            own, normal = x[row], result[row]
            total = squares = np.float32(0)
            for k in range(len(own)):
                total += own[k]
                squares += own[k] * own[k]
            mean = total / np.float32(len(own))
            scale = np.float32(1 / np.sqrt(squares / len(own) - mean * mean + 1e-5))
            for k in range(len(own)):
                normal[k] = (own[k] - mean) * scale * gain[k] + bias[k]
        return result

    width = draw.near(768)
    arguments = {
        "x": draw.floats(draw.rows(width), width),
        "gain": draw.floats(width),
        "bias": draw.floats(width),
    }
    libraries = {
        "torch": lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
        "jax": ours,
    }
    return Job(arguments, ours, loop, libraries)


def _logits(draw: Draw) -> A:
    words = draw.near(50257)
    return draw.floats(draw.rows(words), words, low=-8, high=8)


@job
def cross_entropy(draw: Draw) -> Job:
    def ours(logits: A, labels: A) -> A:
        return sf.map(lambda row, label: sf.logsumexp(row) - row[label], logits, labels)

    @kernel
    def loop(logits: A, labels: A) -> A:
        result = np.empty(len(logits), np.float32)
        for row in prange(len(logits)):
            own, peak, total = logits[row], np.float32(-1e30), np.float32(0)
            for k in range(len(own)):
                peak = max(peak, own[k])
            for k in range(len(own)):
                total += np.exp(own[k] - peak)
            result[row] = np.log(total) + peak - own[labels[row]]
        return result

    libraries = {
        "torch": lambda logits, labels: functional.cross_entropy(logits, labels, reduction="none"),
        "jax": jax.vmap(lambda row, label: jax.nn.logsumexp(row) - row[label]),
    }
    logits = _logits(draw)
    labels = draw.keys(len(logits), logits.shape[1], np.int64)
    return Job({"logits": logits, "labels": labels}, ours, loop, libraries)


@job
def top_50(draw: Draw) -> Job:
    @kernel
    def loop(logits: A) -> A:
        result = np.full((len(logits), 50), -1e30, np.float32)
        for row in prange(len(logits)):
            best, bar = result[row], np.float32(-1e30)
            for value in logits[row]:
                if value > bar:
                    place = 49
                    while place > 0 and best[place - 1] < value:
                        best[place] = best[place - 1]
                        place -= 1
                    best[place] = value
                    bar = best[49]
        return result

    libraries = {
        "torch-eager": lambda logits: logits.topk(50).values,
        "jax": lambda logits: jax.lax.top_k(logits, 50)[0],
    }
    return Job({"logits": _logits(draw)}, lambda logits: sf.top_k(logits, 50)[0], loop, libraries)


@job
def ragged_attention(draw: Draw) -> Job:
    def ours(offsets: A, keys: A, values: A, queries: A) -> A:
        def attend(keys: A, values: A, query: A) -> A:
            scores = keys @ query
            weights = sf.exp(scores - sf.max(scores))
            return (weights / sf.sum(weights)) @ values

        return sf.map(attend, sf.split(keys, offsets), sf.split(values, offsets), queries)

    @kernel
    def loop(offsets: A, keys: A, values: A, queries: A) -> A:
        result, scores = np.zeros_like(queries), np.empty(len(keys), np.float32)
        for row in prange(len(queries)):
            query, own = queries[row], result[row]
            peak, total = np.float32(-1e30), np.float32(0)
            for i in range(offsets[row], offsets[row + 1]):
                key, score = keys[i], np.float32(0)
                for k in range(len(key)):
                    score += key[k] * query[k]
                scores[i] = score
                peak = max(peak, score)
            for i in range(offsets[row], offsets[row + 1]):
                value, weight = values[i], np.exp(scores[i] - peak)
                total += weight
                for k in range(len(value)):
                    own[k] += weight * value[k]
            for k in range(len(own)):
                own[k] /= total
        return result

    width = draw.near(128)
    offsets = draw.offsets(draw.rows(2 * width), 300, least=1)
    arguments = {
        "offsets": offsets,
        "keys": draw.floats(offsets[-1], width),
        "values": draw.floats(offsets[-1], width),
        "queries": draw.floats(len(offsets) - 1, width),
    }
    return Job(arguments, ours, loop)


@job
def cosine_similarity(draw: Draw) -> Job:
    def ours(vectors: A, query: A) -> A:
        return (vectors @ query) / (vectors * vectors).sum(1) ** 0.5

    @kernel
    def loop(vectors: A, query: A) -> A:
        result = np.empty(len(vectors), np.float32)
        for row in prange(len(vectors)):
            own, dot, squares = vectors[row], np.float32(0), np.float32(0)
            for k in range(len(own)):
                dot += own[k] * query[k]
                squares += own[k] * own[k]
            result[row] = dot / np.sqrt(squares)
        return result

    width = draw.near(384)
    arguments = {"vectors": draw.floats(draw.rows(width), width), "query": draw.floats(width)}
    return Job(arguments, ours, loop, {"torch": ours, "jax": ours})
