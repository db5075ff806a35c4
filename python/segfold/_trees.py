"""Tuples and dicts of arrays, taken apart into a flat list and a recipe that rebuilds them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ._core import Error

#: The place of a leaf, or a function and the recipes of its arguments. Recipes are hashable.
Recipe: TypeAlias = int | tuple[Any, ...]


class Pack(NamedTuple):
    """Makes a container of its items."""

    container: type
    keys: tuple[Any, ...] = ()

    def __call__(self, *items: Any) -> Any:
        if self.container is dict:
            return dict(zip(self.keys, items, strict=True))
        is_named = hasattr(self.container, "_fields")
        return self.container(*items) if is_named else self.container(items)


class Constant(NamedTuple):
    value: Any
    #: 1, 1.0 and True are equal, as are the two zeros.
    spelling: str

    def __call__(self) -> Any:
        return self.value


def constant(value: Any) -> Recipe:
    return (Constant(value, repr(value)),)


def build(recipe: Recipe, leaves: Sequence[Any]) -> Any:
    if isinstance(recipe, int):
        return leaves[recipe]
    return recipe[0](*[build(part, leaves) for part in recipe[1:]])


def recipe_of(tree: Any, of_leaf: Callable[[Any], Recipe]) -> Recipe:
    if isinstance(tree, tuple):
        return (Pack(type(tree)), *[recipe_of(item, of_leaf) for item in tree])
    if isinstance(tree, dict):
        return (Pack(dict, tuple(tree)), *[recipe_of(item, of_leaf) for item in tree.values()])
    return of_leaf(tree)


def flatten(tree: Any) -> tuple[list[Any], Recipe]:
    leaves: list[Any] = []

    def keep(leaf: Any) -> int:
        leaves.append(leaf)
        return len(leaves) - 1

    return leaves, recipe_of(tree, keep)


def flatten_like(recipe: Recipe, tree: Any, what: str) -> list[Any]:
    """The leaves of `tree`, which must have the form that `flatten` found in another."""
    if isinstance(recipe, int):
        if not isinstance(tree, tuple | dict):
            return [tree]
        raise Error(f"{what} holds a {type(tree).__name__} where one value is expected")
    pack, *parts = recipe
    if pack.container is dict:
        if not isinstance(tree, dict) or set(tree) != set(pack.keys):
            raise Error(f"{what} must be a dict with the keys {list(pack.keys)}")
        tree = [tree[key] for key in pack.keys]
    elif not isinstance(tree, tuple) or len(tree) != len(parts):
        raise Error(f"{what} must be a tuple of {len(parts)}")
    pairs = zip(parts, tree, strict=True)
    return [leaf for part, item in pairs for leaf in flatten_like(part, item, what)]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, recipe = flatten(tree)
    return build(recipe, [function(leaf) for leaf in leaves])
