"""Elementwise operations, with NumPy's broadcasting and result types."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import _numpy_rules as rules, _types
from ._core import Error, Value
from ._function import Operation, operation
from ._traced import Traced
from ._tracing import builder, elementwise, operand, typed, unified, value_of
from ._trees import build, flatten, flatten_like, map_leaves

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bit_and", "bit_cast",
    "bit_not", "bit_or", "bit_xor", "cast", "ceil", "clamp", "copysign", "cos", "cosh", "divide",
    "equal", "erf", "exp", "exp2", "expm1", "floor", "floor_divide", "fma", "fmod", "greater",
    "greater_equal", "hypot", "isfinite", "isinf", "isnan", "less", "less_equal", "log", "log10",
    "log1p", "log2", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum",
    "minimum", "multiply", "negate", "not_equal", "popcount", "pow", "remainder", "round",
    "shift_left", "shift_right", "sign", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "trunc", "where",
]  # fmt: skip

_BY_UFUNC: dict[np.ufunc, Callable[..., Any]] = {}
#: What an operation means for `bool`, and those that leave integers as they are.
_ON_BOOL = {"add": "bit_or", "multiply": "bit_and", "abs": "bit_or"}
_ROUNDINGS = ("floor", "ceil", "trunc", "round")


def for_ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    if ufunc not in _BY_UFUNC:
        raise Error(f"np.{ufunc.__name__} has no counterpart in segfold")
    return _BY_UFUNC[ufunc]


def _apply(name: str, *scalars: Value) -> Value:
    given = scalars[0].type
    if name in _ROUNDINGS and not _types.is_float(given):
        return scalars[0]
    if given == "bool" and name in _ON_BOOL:
        return rules.apply(_ON_BOOL[name], scalars[0], scalars[-1])
    return rules.apply(name, *scalars)


def _compute(like: np.ufunc, scalar: Callable[..., Value], *given: Any) -> Traced:
    operands = [operand(x) for x in given]
    types = _types.operand_types(like, [typed(x) for x in operands])
    values = [value_of(x, to) for x, to in zip(operands, types, strict=True)]
    return Traced(elementwise(values, lambda scalars: scalar(*scalars)))


def _define(name: str, like: np.ufunc, compute: Callable[..., Any]) -> Operation:
    """`compute` takes as many operands as the ufunc does."""

    def unary(x: Any, /) -> Any:
        return compute(x)

    def binary(a: Any, b: Any, /) -> Any:
        return compute(a, b)

    function = unary if like.nin == 1 else binary
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Elementwise, with the broadcasting and the types of np.{like.__name__}."
    made = Operation(function)
    _BY_UFUNC.setdefault(like, made)
    return made


def _ufunc(name: str, like: Any = None, scalar: Callable[..., Value] | None = None) -> Operation:
    like = like or getattr(np, name)
    return _define(name, like, partial(_compute, like, scalar or partial(_apply, name)))


def _compare(name: str, a: Any, b: Any) -> Traced:
    """An integer that the other's type may not hold is compared by its value."""
    pair = [operand(a), operand(b)]
    for place, x in enumerate(pair):
        own, other = typed(x), typed(pair[1 - place])
        if own.weak and _types.is_integer(own.type) and _types.is_integer(other.type):  # noqa: SIM102
            if isinstance(x, Traced) or not _types.fits(x, other.type):
                pair[place] = Traced(value_of(x))
    return _compute(np.less, partial(rules.compare, name), *pair)


def _comparison(name: str, primitive: str, swaps: bool = False) -> Operation:
    return _define(
        name, getattr(np, name), lambda a, b: _compare(primitive, *((b, a) if swaps else (a, b)))
    )


def _logical(name: str, primitive: str) -> Operation:
    def compute(*operands: Any) -> Traced:
        truths = [builder().cast(value_of(x), "bool") for x in operands]
        return Traced(elementwise(truths, partial(builder().apply, primitive)))

    return _define(name, getattr(np, name), compute)


def _classify(name: str, of_integers: bool, test: Callable[[Value], Value]) -> Operation:
    def scalar(x: Value) -> Value:
        return test(x) if _types.is_float(x.type) else builder().constant(of_integers, "bool")

    return _ufunc(name, scalar=scalar)


def _power(base: Any, exponent: Any) -> Traced:
    base, exponent = operand(base), operand(exponent)
    if isinstance(exponent, Traced):
        return _compute(np.power, rules.power, base, exponent)

    def scalar(x: Value, y: Value) -> Value:
        if not _types.is_float(x.type):
            if exponent < 0:
                raise Error("pow: an integer has no negative power. Cast it to a float")
            return rules.constant_power(x, exponent)
        if exponent in (0, 1, 2, 3, 4):
            return rules.constant_power(x, int(exponent))
        if exponent in (0.5, -1):
            return rules.apply("sqrt", x) if exponent == 0.5 else rules.apply("divide", 1, x)
        return rules.power(x, y)

    return _compute(np.power, scalar, base, exponent)


add, subtract, multiply, divide = map(_ufunc, ("add", "subtract", "multiply", "divide"))
minimum, maximum, abs = map(_ufunc, ("minimum", "maximum", "abs"))
negate = _ufunc("negate", np.negative)
sign = _ufunc("sign", scalar=rules.sign)
square = _ufunc("square", scalar=lambda x: rules.constant_power(x, 2))
floor_divide = _ufunc("floor_divide", scalar=rules.floor_divide)
remainder = _ufunc("remainder", scalar=rules.remainder)
fmod = _ufunc("fmod", scalar=rules.fmod)
pow = _define("pow", np.power, _power)

bit_and, bit_or = _ufunc("bit_and", np.bitwise_and), _ufunc("bit_or", np.bitwise_or)
bit_xor, bit_not = _ufunc("bit_xor", np.bitwise_xor), _ufunc("bit_not", np.invert)
shift_left = _ufunc("shift_left", np.left_shift, rules.shift_left)
shift_right = _ufunc("shift_right", np.right_shift, rules.shift_right)
popcount = _ufunc("popcount", np.bitwise_count, rules.popcount)

equal, not_equal = _comparison("equal", "equal"), _comparison("not_equal", "not_equal")
less, less_equal = _comparison("less", "less"), _comparison("less_equal", "less_equal")
greater = _comparison("greater", "less", swaps=True)
greater_equal = _comparison("greater_equal", "less_equal", swaps=True)
logical_and, logical_or = _logical("logical_and", "bit_and"), _logical("logical_or", "bit_or")
logical_xor, logical_not = _logical("logical_xor", "bit_xor"), _logical("logical_not", "bit_not")
isnan = _classify("isnan", False, lambda x: rules.apply("not_equal", x, x))
isinf = _classify("isinf", False, partial(rules.apply, "isinf"))
isfinite = _classify("isfinite", True, partial(rules.apply, "isfinite"))

sqrt, floor, ceil, trunc = map(_ufunc, ("sqrt", "floor", "ceil", "trunc"))
round = _ufunc("round", np.floor)
exp, exp2, expm1 = map(_ufunc, ("exp", "exp2", "expm1"))
log, log2, log10, log1p = map(_ufunc, ("log", "log2", "log10", "log1p"))
erf = _ufunc("erf", np.exp)
sin, cos, tan, sinh, cosh, tanh = map(_ufunc, ("sin", "cos", "tan", "sinh", "cosh", "tanh"))
asin, acos, atan, atan2 = map(_ufunc, ("asin", "acos", "atan", "atan2"))
asinh, acosh, atanh = map(_ufunc, ("asinh", "acosh", "atanh"))
hypot, copysign = map(_ufunc, ("hypot", "copysign"))


@operation()
def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return Traced(elementwise(unified([a, b, c, 0.0])[:3], partial(builder().apply, "fma")))


@operation()
def clamp(x: Any, low: Any, high: Any) -> Any:
    """`x`, but no less than `low` and no more than `high`. Either may be None."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


@operation()
def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where `condition` holds, else `b`; tuples too. The other raises no error there."""
    truth = builder().cast(value_of(condition), "bool")
    leaves, recipe = flatten(a)
    pairs = zip(leaves, flatten_like(recipe, b, "where: the second choice"), strict=True)
    choose = partial(builder().apply, "select")
    chosen = []
    for pair in pairs:
        operands = [operand(x) for x in pair]
        # A choice among Python's numbers, as in a loop's state or a sign, is still one.
        weak = truth.rank == 0 and all(typed(x).weak for x in operands)
        chosen.append(Traced(elementwise([truth, *unified(operands)], choose), weak))
    return build(recipe, chosen)


@operation("dtype")
def cast(x: Any, dtype: Any) -> Any:
    """As another type. Floats truncate and saturate on their way to an integer."""
    return map_leaves(lambda leaf: Traced(builder().cast(value_of(leaf), _types.name_of(dtype))), x)


@operation("dtype")
def bit_cast(x: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size."""
    return Traced(builder().bit_cast(value_of(x), _types.name_of(dtype)))
