"""Jobs that arithmetic bounds: reductions inside two maps, and loops."""

import jax
import jax.numpy as jnp
import numpy as np
import torch

import segfold as sf

from .job import A, Draw, Job, job, kernel, prange


def _squares(draw: Draw) -> dict[str, A]:
    side = round(draw.elements ** (1 / 3))
    return {"a": draw.floats(side, side), "b": draw.floats(side, side)}


@job
def matrix_product(draw: Draw) -> Job:
    @kernel
    def loop(a: A, b: A) -> A:
        result = np.zeros((len(a), b.shape[1]), np.float32)
        for i in prange(len(a)):
            own = result[i]
            for k in range(len(b)):
                factor, row = a[i, k], b[k]
                for j in range(len(row)):
                    own[j] += factor * row[j]
        return result

    def product(a: A, b: A) -> A:
        return a @ b

    return Job(_squares(draw), product, loop, {"torch-eager": product, "jax": product})


@job
def shortest_paths_step(draw: Draw) -> Job:
    def ours(a: A, b: A) -> A:
        return (a[:, :, None] + b).min(1)

    @kernel
    def loop(a: A, b: A) -> A:
        result = np.full((len(a), b.shape[1]), 1e30, np.float32)
        for i in prange(len(a)):
            own = result[i]
            for k in range(len(b)):
                first, row = a[i, k], b[k]
                for j in range(len(row)):
                    own[j] = min(own[j], first + row[j])
        return result

    libraries = {"torch": lambda a, b: (a[:, :, None] + b).amin(1), "jax": ours}
    return Job(_squares(draw), ours, loop, libraries)


@job
def nearest_centre(draw: Draw) -> Job:
    def ours(points: A, centres: A) -> A:
        return ((points[:, None] - centres) ** 2).sum(2).argmin(1)

    @kernel
    def loop(points: A, centres: A) -> A:
        result = np.empty(len(points), np.int64)
        for block in prange((len(points) + 63) // 64):
            own = points[block * 64 : block * 64 + 64].T.copy()
            count = own.shape[1]
            best, chosen = np.full(count, 1e30, np.float32), np.zeros(count, np.int32)
            distance = np.empty(count, np.float32)
            for centre in range(len(centres)):
                for i in range(count):
                    distance[i] = 0
                for k in range(len(own)):
                    column, at = own[k], centres[centre, k]
                    for i in range(count):
                        distance[i] += (column[i] - at) * (column[i] - at)
                for i in range(count):
                    chosen[i] = centre if distance[i] < best[i] else chosen[i]
                    best[i] = min(best[i], distance[i])
            for i in range(count):
                result[block * 64 + i] = chosen[i]
        return result

    def by_product(points: A, centres: A) -> A:
        return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)

    width = draw.near(16)
    arguments = {
        "points": draw.floats(draw.rows(4 * width), width),
        "centres": draw.floats(draw.near(64), width),
    }
    return Job(arguments, ours, loop, {"torch": by_product, "jax": by_product})


@job
def potential(draw: Draw) -> Job:
    """Of each body, from all of them."""

    def ours(x: A, y: A, z: A, mass: A) -> A:
        squares = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + (z[:, None] - z) ** 2
        return (mass / (squares + 0.01) ** 0.5).sum(1)

    @kernel
    def loop(x: A, y: A, z: A, mass: A) -> A:
        result = np.empty_like(x)
        for i in prange(len(x)):
            total = np.float32(0)
            for j in range(len(x)):
                dx, dy, dz = x[i] - x[j], y[i] - y[j], z[i] - z[j]
                total += mass[j] / np.sqrt(dx * dx + dy * dy + dz * dz + np.float32(0.01))
            result[i] = total
        return result

    count = round(draw.elements**0.5)
    arguments = {name: draw.floats(count, low=0) for name in ("x", "y", "z", "mass")}
    return Job(arguments, ours, loop, {"torch": ours, "jax": ours})


@job
def mandelbrot(draw: Draw) -> Job:
    def ours(cx: A, cy: A) -> A:
        def steps(y0: A, x0: A) -> A:
            return sf.loop(
                (np.int32(0), x0, y0),
                lambda s: (s[0] < 100) & (s[1] * s[1] + s[2] * s[2] < 4),
                lambda s: (s[0] + 1, s[1] * s[1] - s[2] * s[2] + x0, 2 * s[1] * s[2] + y0),
            )[0]

        return sf.map(lambda y0: sf.map(lambda x0: steps(y0, x0), cx), cy)

    @kernel
    def loop(cx: A, cy: A) -> A:
        result = np.empty((len(cy), len(cx)), np.int32)
        for row in prange(len(cy)):
            for column in range(len(cx)):
                count, x, y = 0, cx[column], cy[row]
                while count < 100 and x * x + y * y < 4:
                    count, x, y = count + 1, x * x - y * y + cx[column], (x + x) * y + cy[row]
                result[row, column] = count
        return result

    side = round(draw.rows(16) ** 0.5)
    line = np.linspace(-1, 1, side, dtype=np.float32)
    return Job({"cx": 1.3 * line - 0.7, "cy": 1.2 * line}, ours, loop)


@job
def bisection(draw: Draw) -> Job:
    """Solves x^3 + x = y in 20 steps."""

    def halved(where: A, ends: A, y: A) -> A:
        low, high = ends
        middle = (low + high) * 0.5
        is_below = middle * middle * middle + middle < y
        return where(is_below, middle, low), where(is_below, high, middle)

    def ours(ys: A) -> A:
        def root(y: A) -> A:
            start = np.float32(0), np.float32(1)
            return sf.loop(start, lambda s: s[1] - s[0] > 1e-6, lambda s: halved(sf.where, s, y))

        return sf.map(root, ys)[0]

    @kernel
    def loop(ys: A) -> A:
        result = np.zeros_like(ys)
        for block in prange((len(ys) + 255) // 256):
            y, low = ys[block * 256 : block * 256 + 256], result[block * 256 :]
            step = np.float32(0.5)
            for _ in range(20):
                for i in range(len(y)):
                    middle = low[i] + step
                    low[i] = middle if middle * middle * middle + middle < y[i] else low[i]
                step *= np.float32(0.5)
        return result

    def eager(ys: A) -> A:
        ends = ys * 0, ys * 0 + 1
        for _ in range(20):
            ends = halved(torch.where, ends, ys)
        return ends[0]

    def stepped(ys: A) -> A:
        start = ys * 0, ys * 0 + 1
        return jax.lax.fori_loop(0, 20, lambda _, ends: halved(jnp.where, ends, ys), start)[0]

    # torch.compile does not finish these steps in ten minutes.
    libraries = {"torch-eager": eager, "jax": stepped}
    return Job({"ys": draw.floats(draw.rows(4), low=0, high=2)}, ours, loop, libraries)
