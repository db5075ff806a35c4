"""All that a trace takes from a call, so that a saved accumulator can trace its function again."""

import ast
import importlib
import json
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._operands import Operands
from ._trees import Constant, Pack, Recipe, constant

if TYPE_CHECKING:
    from ._function import Function, Specialisation

_CONTAINERS = {"tuple": tuple, "list": list, "dict": dict}
#: The functions of recipes, with their modules. Saved bytes hold these names.
_MAKERS = {
    **dict.fromkeys(["_split", "_with_validity", "_all_valid"], "._operands"),
    **dict.fromkeys(["_unpack", "_within", "_whole", "_values"], "._arrow"),
    **dict.fromkeys(["_rows", "_regular_rows", "_fields"], "._arrow"),
}


def _literal(value: Any) -> str:
    if repr(ast.literal_eval(repr(value))) != repr(value):
        raise ValueError(value)
    return repr(value)


def _encode(recipe: Recipe) -> Any:
    if isinstance(recipe, int):
        return recipe
    make, *parts = recipe
    if isinstance(make, Constant):
        return ["constant", _literal(make.value)]
    head, keys = (make.container, make.keys) if isinstance(make, Pack) else (make, ())
    if head not in _CONTAINERS.values() and head.__name__ not in _MAKERS:
        raise ValueError(head)
    return [head.__name__, _literal(keys), *map(_encode, parts)]


def _decode(item: Any) -> Recipe:
    if isinstance(item, int):
        return item
    name, literal, *parts = item
    value = ast.literal_eval(literal)
    if name == "constant":
        return constant(value)
    if name in _CONTAINERS:
        return Pack(_CONTAINERS[name], value), *map(_decode, parts)
    return getattr(importlib.import_module(_MAKERS[name], __package__), name), *map(_decode, parts)


class _Described(Operands):
    """Operands of which only the signature is left."""

    def __init__(self, form: "CallForm") -> None:
        super().__init__()
        self._given = form.signature
        for name, recipe in zip(form.names, form.recipes, strict=True):
            self._name = name
            self._declare(recipe)

    def _declare(self, recipe: Recipe) -> None:
        if isinstance(recipe, int):
            self.leaf(None)
            return
        if isinstance(recipe[0], Constant):
            self.static.append(recipe[0].value)
        for part in recipe[1:]:
            self._declare(part)

    def signature(self) -> bytes:
        """Tracing may capture more."""
        return self._given + _core.signature(self.leaves[len(self._given) // 4 :])


class CallForm(NamedTuple):
    recipes: tuple[Recipe, ...]
    #: Of all arguments, and of those among them that are passed by name.
    names: tuple[str, ...]
    keywords: tuple[str, ...]
    signature: bytes

    def trace(self, function: "Function") -> "Specialisation":
        return function._specialise(_Described(self), self.recipes, self.keywords)

    def to_json(self) -> str:
        """Empty if an argument is more than arrays, numbers, literals and plain containers."""
        try:
            recipes = [*map(_encode, self.recipes)]
        except (ValueError, SyntaxError):
            return ""
        return json.dumps([recipes, self.names, self.keywords, self.signature.hex()])

    @staticmethod
    def from_json(text: bytes) -> "CallForm":
        recipes, names, keywords, signature = json.loads(text)
        decoded = tuple(map(_decode, recipes))
        return CallForm(decoded, tuple(names), tuple(keywords), bytes.fromhex(signature))
