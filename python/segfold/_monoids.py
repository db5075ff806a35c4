"""Operators: a user's monoids, and the way from any operator to the builder's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from . import _core, _scalars
from ._core import Error, Value
from ._function import Operation
from ._states import State, joined
from ._tracing import (
    builder,
    operand,
    rebuild,
    stored_as,
    trace_body,
    typed,
    value_of,
    values_of,
)
from ._trees import Recipe, flatten, flatten_like
from ._types import Typed, common_type, is_float

#: Builds a reduction or a scan from its arrays, its monoid and its initial values.
Fold: TypeAlias = Callable[[list[Value], _core.Monoid, list[Value]], list[Value]]

_PRIMITIVES = ("add", "multiply", "minimum", "maximum", "bit_and", "bit_or", "bit_xor")
_LOGICAL = {"logical_and": "bit_and", "logical_or": "bit_or", "logical_xor": "bit_xor"}


@dataclass(frozen=True, eq=False)
class Monoid:
    """An associative operator with its identity. `monoid` makes one."""

    identity: Any
    combine: Callable[[Any, Any], Any]
    commutative: bool = False
    fold: tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]] | None = None

    def __call__(self, left: Any, right: Any) -> Any:
        return self.combine(left, right)

    def with_fold(
        self,
        start: Callable[[Any], Any],
        step: Callable[[Any, Any, Any], Any],
        close: Callable[[Any, Any, Any], Any],
    ) -> "Monoid":
        """Folds runs of up to 128 elements in a cheaper, local state.

        `start(element)` makes it, `step(local, element, offset)` advances it, and
        `close(local, count, first_index)` turns it into a state of this monoid.
        """
        return replace(self, fold=(start, step, close))

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(_Fields(vars(self))),)


class _Fields(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return Monoid, tuple(self.values())


def monoid(
    identity: Any, combine: Callable[[Any, Any], Any], *, commutative: bool = False
) -> Monoid:
    """`combine` must be associative. Operands stay in order unless it is `commutative`."""
    if not callable(combine):
        raise Error("monoid takes the identity first, and then the function that combines")
    return Monoid(identity, combine, commutative)


class NamedReduction(Operation):
    """Call it, or pass it as an operator. It picks a safe accumulator."""


@dataclass(frozen=True)
class Quantile:
    fraction: Value


def _elements(tree: Any) -> tuple[list[Any], Recipe]:
    """A Python float beside arrays of floats takes their type."""
    leaves, recipe = flatten(tree)
    operands = [operand(leaf) for leaf in leaves]
    floats = [kind for kind in map(typed, operands) if is_float(kind.type)]
    return [
        rebuild(0, [value_of(x, common_type(floats))]) if typed(x) == Typed("f64", True) else x
        for x in operands
    ], recipe


def _initial(initial: Any, recipe: Recipe, types: list[str]) -> list[Value]:
    if initial is None:
        return []
    pairs = zip(flatten_like(recipe, initial, "the initial value"), types, strict=True)
    return [stored_as(x, to, "the initial value") for x, to in pairs]


def _trace_fold(made: _core.Monoid, op: Monoid, element: Recipe, state: State) -> None:
    assert op.fold is not None
    start, step, close = op.fold
    local: list[Any] = []

    def on_start(values: list[Value]) -> list[Value]:
        first, recipe = values_of(start(rebuild(element, values)))
        local[:] = recipe, [value.type for value in first]
        return first

    def on_step(before: list[Value], values: list[Value], offset: Value) -> list[Value]:
        after = step(rebuild(local[0], before), rebuild(element, values), rebuild(0, [offset]))
        pairs = zip(flatten_like(local[0], after, "what step returns"), local[1], strict=True)
        return [stored_as(x, to, "what step returns") for x, to in pairs]

    def on_close(last: list[Value], *place: Value) -> list[Value]:
        return state.values(close(rebuild(local[0], last), *[rebuild(0, [x]) for x in place]))

    made.set_fold(
        lambda values: trace_body(lambda: on_start(values)),
        lambda *values: trace_body(lambda: on_step(*values)),
        lambda *values: trace_body(lambda: on_close(*values)),
    )


def _with_monoid(op: Monoid, tree: Any, initial: Any, fold: Fold) -> Any:
    elements, recipe = _elements(tree)
    if op.fold:
        leaves, form = flatten(op.identity)
    else:
        leaves, form = flatten_like(recipe, op.identity, "the identity, like the elements,"), recipe
    identity = [operand(leaf) for leaf in leaves]
    types = [typed(x) for x in identity]
    if not op.fold:
        types = [joined(kind, typed(x)) for kind, x in zip(types, elements, strict=True)]
    state = State("what the monoid's function returns", form, types)

    def combine(left: list[Value], right: list[Value]) -> list[Value]:
        return trace_body(lambda: state.values(op.combine(state.tree(left), state.tree(right))))

    def attempt() -> list[Value]:
        made = _core.Monoid(state.convert(identity), combine, op.commutative)
        if op.fold:
            _trace_fold(made, op, recipe, state)
        arrays = [value_of(x) for x in elements] if op.fold else state.convert(elements)
        return fold(arrays, made, _initial(initial, form, [kind.type for kind in state.types]))

    return rebuild(form, state.settle(attempt))


def with_operator(op: Any, tree: Any, initial: Any, fold: Fold) -> Any:
    """What `fold` makes of the arrays of `tree`, in the form of the operator's result."""
    if isinstance(op, Monoid):
        return _with_monoid(op, tree, initial, fold)
    if isinstance(op, Quantile):
        arrays, recipe = values_of(tree)
        return rebuild(recipe, fold(arrays, builder().quantile(op.fraction), []))
    op = _scalars.for_ufunc(op) if isinstance(op, np.ufunc) else op
    name = op.__name__ if isinstance(op, Operation) else ""
    if not isinstance(op, NamedReduction) and name not in (*_PRIMITIVES, *_LOGICAL):
        raise Error(
            f"the operator is {op!r}. It must be a named reduction such as sf.sum, a built-in "
            "monoid such as sf.add, or sf.monoid(identity, combine)"
        )
    elements, recipe = _elements(tree)
    arrays = [builder().cast(x, "bool") if name in _LOGICAL else x for x in map(value_of, elements)]
    types = [array.type for array in arrays]
    if isinstance(op, NamedReduction):
        types = [_core.result_type(name, element) for element in types]
    made = builder().monoid(_LOGICAL.get(name, name), arrays)
    return rebuild(recipe, fold(arrays, made, _initial(initial, recipe, types)))
