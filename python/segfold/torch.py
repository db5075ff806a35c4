"""The functions of `torch_scatter`, deterministic and with gradients.

Each moves its axis to the front, and then works on the rows of `src` in `_Groups`.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

import segfold as sf

__all__ = [
    "scatter", "scatter_add", "scatter_max", "scatter_mean", "scatter_min", "scatter_softmax",
    "scatter_sum", "segment_add_csr", "segment_csr", "segment_max_csr", "segment_mean_csr",
    "segment_min_csr", "segment_sum_csr",
]  # fmt: skip


class _Keys(NamedTuple):
    """Row i belongs to group `keys[i]`. Its methods are traced."""

    keys: Any
    bins: Any

    def reduce(self, rows: Any, op: Any) -> Any:
        return sf.reduce_by_index(self.keys, rows, self.bins, op)

    def places(self, rows: Any, op: Any) -> Any:
        return self.reduce(rows, op)

    def sizes(self) -> Any:
        return self.reduce(1, sf.add)

    def spread(self, rows: Any) -> Any:
        return rows[self.keys.astype("uint64")]  # so that none counts from the end


class _Runs(NamedTuple):
    """Group i is segment i of `length` rows, and begins at `begins[i]`. Its methods are traced."""

    segments: Any
    begins: Any
    length: Any

    def reduce(self, rows: Any, op: Any) -> Any:
        return sf.reduce(rows, op, segments=self.segments)

    def places(self, rows: Any, op: Any) -> Any:
        return sf.map(sf.add, self.reduce(rows, op), self.begins)

    def sizes(self) -> Any:
        return sf.map(sf.length, sf.split(sf.iota(self.length), self.segments))

    def spread(self, rows: Any) -> Any:
        runs = sf.split(sf.iota(self.length), self.segments)
        return sf.concat(sf.map(lambda row, run: sf.broadcast(row, sf.length(run)), rows, runs))


_Groups = _Keys | _Runs


def _widened(x: Any) -> Any:
    return x.astype("float32") if x.dtype in ("float16", sf.bfloat16) else x


@sf.jit
def _sums(src: Any, groups: _Groups) -> Any:
    return groups.reduce(src, sf.add)


@sf.jit
def _spread(rows: Any, groups: _Groups) -> Any:
    return groups.spread(rows)


@sf.jit
def _divisors(groups: _Groups) -> Any:
    return sf.maximum(groups.sizes(), 1)


@sf.jit
def _means(src: Any, groups: _Groups, start: Any = None) -> Any:
    def divide(total: Any, size: Any) -> Any:
        if total.dtype.kind == "f":
            return total / size.astype(total.dtype)
        # torch_scatter rounds integers down in a scatter, and toward zero in a segment.
        return (total if isinstance(groups, _Keys) else total - sf.fmod(total, size)) // size

    totals = groups.reduce(_widened(src), sf.sum)
    totals = totals if start is None else totals + start
    return sf.map(divide, totals, _divisors(groups)).astype(src.dtype)


@sf.jit(static=["op", "arg_op"])
def _extremes(src: Any, groups: _Groups, op: Any, arg_op: Any) -> tuple[Any, Any]:
    """0 for an empty group. With an `arg_op`, also each one's row, or the number of rows."""

    def filled(rows: Any, empty: Any) -> Any:
        return sf.map(lambda row, size: sf.where(size > 0, row, empty), rows, groups.sizes())

    places = arg_op and filled(groups.places(src, arg_op), sf.length(src))
    return filled(groups.reduce(src, op), sf.cast(0, src.dtype)), places


@sf.jit
def _softmax(src: Any, groups: _Keys) -> Any:
    x = _widened(src)
    weights = sf.exp(x - groups.spread(groups.reduce(x, sf.max)))
    return (weights / groups.spread(groups.reduce(weights, sf.add))).astype(src.dtype)


def _save(ctx: Any, groups: _Groups, *tensors: Tensor) -> None:
    """PyTorch then refuses the gradient if the index has been changed in place."""
    ctx.groups = groups
    ctx.save_for_backward(groups.keys if isinstance(groups, _Keys) else groups.begins, *tensors)


def _saved(ctx: Any) -> Any:
    return ctx.groups, *ctx.saved_tensors[1:]


# Each of the first two is the other's gradient, so gradients of any order are deterministic.
class _Sum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Tensor, groups: _Groups) -> Tensor:
        _save(ctx, groups)
        return _sums(src, groups)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Spread.apply(grad, *_saved(ctx)), None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, rows: Tensor, groups: _Groups) -> Tensor:
        _save(ctx, groups)
        covered = _spread(rows, groups)
        if isinstance(groups, _Keys) or len(covered) == groups.length:
            return covered
        whole = covered.new_zeros(groups.length, *covered.shape[1:])
        whole[int(groups.begins[:1].sum()) :][: len(covered)] = covered
        return whole

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Sum.apply(grad, *_saved(ctx)), None


class _Mean(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Tensor, groups: _Groups, start: Tensor | None) -> Tensor:
        _save(ctx, groups)
        return _means(src, groups, start)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None]:
        (groups,) = _saved(ctx)
        divisors = _divisors(groups).view(len(grad), *[1] * (grad.dim() - 1))
        shares = (grad / divisors.to(torch.promote_types(grad.dtype, torch.float32))).to(grad.dtype)
        return _Spread.apply(shares, groups), None, shares if ctx.needs_input_grad[2] else None


class _Extreme(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, src: Tensor, groups: _Groups, reduce: str, finds_places: bool
    ) -> tuple[Tensor, Tensor | None]:
        op, arg_op = (sf.min, sf.argmin) if reduce == "min" else (sf.max, sf.argmax)
        values, places = _extremes(src, groups, op, arg_op if finds_places else None)
        ctx.length = len(src)
        ctx.save_for_backward(places)
        return values, places

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Any) -> tuple[Tensor, None, None, None]:
        spread = grad.new_zeros(ctx.length + 1, *grad.shape[1:])
        return spread.scatter_(0, ctx.saved_tensors[0], grad)[:-1], None, None, None


class _Softmax(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, src: Tensor, groups: _Keys) -> Tensor:
        result = _softmax(src, groups)
        _save(ctx, groups, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        groups, result = _saved(ctx)
        return result * (grad - _Spread.apply(_Sum.apply(grad * result, groups), groups)), None


def _reduce(
    src: Tensor, groups: _Groups, reduce: str, finds_places: bool, start: Tensor | None = None
) -> tuple[Tensor, Any]:
    if reduce in ("sum", "add"):
        return _Sum.apply(src, groups), None
    if reduce == "mean":
        return _Mean.apply(src, groups, start), None
    if reduce not in ("min", "max"):
        raise ValueError(f'reduce must be "sum", "mean", "min" or "max", and is {reduce!r}')
    finds_places |= src.requires_grad and torch.is_grad_enabled()
    values, places = _Extreme.apply(src, groups, reduce, finds_places)
    return values, places


def _check_out(out: Tensor, src: Tensor, dim: int, count: int) -> None:
    shape = (*src.shape[:dim], count, *src.shape[dim + 1 :])
    if out.shape != shape or out.dtype != src.dtype:
        raise ValueError(
            f"out is {out.dtype} of shape {tuple(out.shape)}, and must be {src.dtype} of shape "
            f"{shape}"
        )


class _Scatter:
    """The arguments of a scatter as rows and keys, and the way back from rows."""

    def __init__(self, src: Tensor, index: Tensor, dim: int, count: int | None) -> None:
        if not -src.dim() <= dim < src.dim():
            raise IndexError(f"src has {src.dim()} dimensions, so none is numbered {dim}")
        self.dim = dim = dim % src.dim()
        if count is None:
            count = int(index.max()) + 1 if index.numel() else 0
        before = dim if index.dim() == 1 else 0
        index = index[(None,) * before + (...,) + (None,) * (src.dim() - index.dim() - before)]
        index = index.expand(src.shape).movedim(dim, 0)
        self.row_shape = index.shape[1:]
        self.count = count = int(count)
        self.width = width = math.prod(self.row_shape)
        axes = zip(index.shape[1:], index.stride()[1:], strict=True)
        self.is_flat = width == 0 or any(extent > 1 and stride for extent, stride in axes)
        if not self.is_flat:
            self.groups = _Keys(index[(slice(None),) + (0,) * len(self.row_shape)], count)
            return
        # Each column has keys of its own. One out of range stays so.
        columns = torch.arange(width, device=src.device).view(self.row_shape)
        self.groups = _Keys(
            (index.clamp(-1, count).long() * width + columns).ravel(), count * width
        )

    def as_rows(self, x: Tensor) -> Tensor:
        return x.movedim(self.dim, 0).reshape(-1) if self.is_flat else x.movedim(self.dim, 0)

    def restore(self, rows: Tensor, length: int) -> Tensor:
        if self.is_flat:
            rows = rows.view(length, *self.row_shape)
        return rows.movedim(0, self.dim).contiguous() if self.dim else rows


def _scatter(
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    reduce: str,
    finds_places: bool = False,
) -> tuple[Tensor, Any]:
    call = _Scatter(src, index, dim, dim_size if out is None else out.size(dim))
    rows, start = call.as_rows(src), None
    if out is not None:
        _check_out(out, src, call.dim, call.count)
        start, finds_places = call.as_rows(out), True
    values, places = _reduce(rows, call.groups, reduce, finds_places, start)
    if start is not None and reduce in ("sum", "add"):
        values = values + start
    if start is not None and places is not None:
        stays = start >= values if reduce == "max" else start <= values
        stays |= (places == len(rows)) | start.isnan()
        values, places = torch.where(stays, start, values), places.masked_fill(stays, len(rows))
    values = call.restore(values, call.count)
    if places is not None and finds_places:
        places = places // max(call.width, 1) if call.is_flat else places
        places = call.restore(places, call.count)
    return values if out is None else out.copy_(values), places


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    return _scatter(src, index, dim, out, dim_size, "sum")[0]


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """What `out` holds is added to the sum, and is not counted. Integers round down."""
    return _scatter(src, index, dim, out, dim_size, "mean")[0]


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The values, and their places along `dim`, which are `src.size(dim)` where there is none."""
    return _scatter(src, index, dim, out, dim_size, "min", finds_places=True)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The values, and their places along `dim`, which are `src.size(dim)` where there is none."""
    return _scatter(src, index, dim, out, dim_size, "max", finds_places=True)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the entries of `src` along `dim` that have equal `index`. An empty group gives 0."""
    return _scatter(src, index, dim, out, dim_size, reduce)[0]


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax within each group of entries along `dim` that have equal `index`."""
    if not src.is_floating_point():
        raise ValueError(f"scatter_softmax takes floats, and src is {src.dtype}")
    call = _Scatter(src, index, dim, dim_size)
    return call.restore(_Softmax.apply(call.as_rows(src), call.groups), src.size(dim))


def _segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, finds_places: bool = False
) -> tuple[Tensor, Any]:
    dim = indptr.dim() - 1
    if not 0 <= dim < src.dim():
        raise ValueError(f"indptr has {indptr.dim()} dimensions, and src has {src.dim()}")
    batch, length, count = src.shape[:dim], src.size(dim), indptr.size(dim)
    if out is not None:
        _check_out(out, src, dim, max(count - 1, 0))
    if dim > 0:
        # The batches lie end to end, and what is between them is a segment that is dropped.
        if indptr.numel() and not 0 <= indptr.min() <= indptr.max() <= length:
            raise ValueError(f"indptr must lie from 0 to the length of src, {length}")
        starts = length * torch.arange(math.prod(batch), device=src.device).view(*batch, 1)
        indptr = (indptr.expand(*batch, count) + starts).ravel()
        indptr, src = torch.cat([indptr, indptr[-1:]]), src.flatten(0, dim)

    def restore(rows: Tensor) -> Tensor:
        if dim == 0:
            return rows
        return rows.unflatten(0, (*batch, count)).narrow(dim, 0, max(count - 1, 0)).contiguous()

    groups = _Runs(sf.Segments(indptr), indptr[:-1], len(src))
    values, places = _reduce(src, groups, reduce, finds_places)
    if finds_places and dim > 0:
        places = restore(torch.where(places == len(src), length, places % max(length, 1)))
    return restore(values) if out is None else out.copy_(restore(values)), places


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the runs that `indptr` marks along its last dimension. An empty run gives 0."""
    return _segment_csr(src, indptr, out, reduce)[0]


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return _segment_csr(src, indptr, out, "min", finds_places=True)


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return _segment_csr(src, indptr, out, "max", finds_places=True)


scatter_add, segment_add_csr = scatter_sum, segment_sum_csr
