"""The scalar operations in which NumPy differs from the builder, written in the language.

Each takes scalars of the types that NumPy would compute in.
"""

from collections.abc import Callable
from typing import Any

from ._core import Value
from ._tracing import builder
from ._types import bits_of, is_float


def apply(operation: str, *operands: Any) -> Value:
    """Python's numbers take the type of the last traced operand."""
    like = [x for x in operands if isinstance(x, Value)][-1].type
    make = builder()
    return make.apply(
        operation, [x if isinstance(x, Value) else make.constant(x, like) for x in operands]
    )


def _select(condition: Value, a: Any, b: Any) -> Value:
    return apply("select", condition, a, b)


def _in_float32(function: Callable[..., Value]) -> Callable[..., Value]:
    """Halves are rounded once, at the end."""

    def wrapped(*operands: Value) -> Value:
        given = operands[0].type
        if given not in ("f16", "bf16"):
            return function(*operands)
        return builder().cast(function(*(builder().cast(x, "f32") for x in operands)), given)

    return wrapped


def _signs_differ(remainder: Value, divisor: Value) -> Value:
    differ = apply("not_equal", apply("less", remainder, 0), apply("less", divisor, 0))
    return apply("bit_and", differ, apply("not_equal", remainder, 0))


@_in_float32
def fmod(a: Value, b: Value) -> Value:
    """Exact, with the sign of `a`: what is left by a rounded quotient is itself a float."""
    if not is_float(a.type):
        return apply("remainder", a, b)
    size = apply("abs", b)

    def reduce(state: list[Value]) -> list[Value]:
        divisor = size
        for _ in range(2):
            overflows = apply("isinf", apply("divide", state[0], divisor))
            larger = apply("multiply", divisor, 2.0 ** (100 if a.type == "f32" else 1000))
            divisor = _select(overflows, larger, divisor)
        quotient = apply("trunc", apply("divide", state[0], divisor))
        return [apply("fma", apply("negate", quotient), divisor, state[0])]

    (left,) = builder().loop(
        [apply("abs", a)], lambda state: apply("less_equal", size, apply("abs", state[0])), reduce
    )
    needs_size = apply("bit_or", apply("less", left, 0), apply("not_equal", size, size))
    return apply("copysign", _select(needs_size, apply("add", left, size), left), a)


@_in_float32
def remainder(a: Value, b: Value) -> Value:
    left = fmod(a, b)
    left = _select(_signs_differ(left, b), apply("add", left, b), left)
    return apply("copysign", left, b) if is_float(a.type) else left


@_in_float32
def floor_divide(a: Value, b: Value) -> Value:
    left = fmod(a, b)
    step_down = builder().cast(_signs_differ(left, b), a.type)
    plain = apply("divide", a, b)
    if not is_float(a.type):
        return apply("subtract", plain, step_down)
    # The exact quotient is a whole number, which rounding may have just missed.
    near = apply("subtract", apply("divide", apply("subtract", a, left), b), step_down)
    below = apply("floor", near)
    is_above = apply("less", 0.5, apply("subtract", near, below))
    whole = _select(is_above, apply("add", below, 1), below)
    return _select(apply("equal", b, 0), plain, apply("copysign", whole, plain))


def constant_power(base: Value, exponent: int) -> Value:
    if exponent <= 1:
        return base if exponent == 1 else builder().constant(1, base.type)
    half = constant_power(base, exponent // 2)
    square = apply("multiply", half, half)
    return apply("multiply", square, base) if exponent % 2 else square


def power(base: Value, exponent: Value) -> Value:
    """A negative integer exponent, which NumPy refuses, gives the whole part of the answer."""
    if is_float(base.type):
        return apply("pow", base, exponent)

    def square(state: list[Value]) -> list[Value]:
        product, factor, left = state
        is_odd = apply("not_equal", apply("bit_and", left, 1), 0)
        product = _select(is_odd, apply("multiply", product, factor), product)
        return [product, apply("multiply", factor, factor), apply("divide", left, 2)]

    factor = _select(apply("less", exponent, 0), apply("divide", 1, base), base)
    start = [builder().constant(1, base.type), factor, exponent]
    return builder().loop(start, lambda state: apply("not_equal", state[2], 0), square)[0]


def _shifts_all_out(count: Value) -> Value:
    return apply("less_equal", bits_of(count.type), builder().cast(count, "u" + count.type[1:]))


def shift_left(x: Value, count: Value) -> Value:
    return _select(_shifts_all_out(count), 0, apply("shift_left", x, count))


def shift_right(x: Value, count: Value) -> Value:
    sign = apply("shift_right", x, bits_of(x.type) - 1) if x.type[0] == "i" else 0
    return _select(_shifts_all_out(count), sign, apply("shift_right", x, count))


def popcount(x: Value) -> Value:
    return builder().cast(apply("popcount", apply("abs", x)), "u8")


def sign(x: Value) -> Value:
    negative = _select(apply("less", x, 0), -1, apply("abs", x)) if x.type[0] != "u" else x
    return _select(apply("less", 0, x), 1, negative)


def compare(operation: str, a: Value, b: Value) -> Value:
    if a.type == "bool":
        return apply(operation, builder().cast(a, "u8"), builder().cast(b, "u8"))
    if a.type == b.type:
        return apply(operation, a, b)
    # int64 and uint64, where a negative number is less than all of the other type.
    is_negative = apply("less", a if a.type == "i64" else b, 0)
    if_negative = operation == "not_equal" or operation != "equal" and a.type == "i64"
    unsigned = apply(operation, builder().cast(a, "u64"), builder().cast(b, "u64"))
    return _select(is_negative, if_negative, unsigned)
