"""The state of a loop or a monoid, whose types widen until a step gives them back."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ._core import Value
from ._traced import Traced
from ._tracing import operand, typed, value_of
from ._trees import Recipe, build, flatten_like
from ._types import Typed, common_type

T = TypeVar("T")


class _WidenedError(BaseException):
    """Ends an attempt at tracing. No `except Exception` of a user's is to stop it."""


def joined(a: Typed, b: Typed) -> Typed:
    return Typed(common_type([a, b]), a.weak and b.weak)


class State:
    def __init__(self, what: str, recipe: Recipe, types: list[Typed]) -> None:
        self.what = what
        self.recipe = recipe
        self.types = types

    def tree(self, values: Sequence[Value]) -> Any:
        pairs = zip(values, self.types, strict=True)
        return build(self.recipe, [Traced(value, kind.weak) for value, kind in pairs])

    def convert(self, leaves: Sequence[Any]) -> list[Value]:
        return [value_of(x, kind.type) for x, kind in zip(leaves, self.types, strict=True)]

    def values(self, tree: Any) -> list[Value]:
        """What a step has returned."""
        leaves = [operand(leaf) for leaf in flatten_like(self.recipe, tree, self.what)]
        wider = [joined(kind, typed(x)) for kind, x in zip(self.types, leaves, strict=True)]
        if wider != self.types:
            self.types = wider
            raise _WidenedError(self)
        return self.convert(leaves)

    def settle(self, attempt: Callable[[], T]) -> T:
        """Types only widen, so this ends."""
        while True:
            try:
                return attempt()
            except _WidenedError as widened:
                if widened.args[0] is not self:
                    raise
