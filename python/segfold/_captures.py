"""What a function reads from outside, so that it is traced again when that changes."""

import functools
import sys
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeAlias

#: A dict with a key, or a cell with None, and what it held.
Capture: TypeAlias = tuple[dict[Any, Any] | CellType, str | None, Any]


def _is_installed(namespace: dict[str, Any]) -> bool:
    """The variables of a library are not a program's settings, and they are many."""
    path = namespace.get("__file__") or ""
    name = namespace.get("__name__", "").partition(".")[0]
    return name == "segfold" or name in sys.stdlib_module_names or "-packages/" in path


def _names_in(code: CodeType) -> set[str]:
    """Of variables and attributes, and the strings that may be keys."""
    names = {*code.co_names, *(item for item in code.co_consts if isinstance(item, str))}
    return names.union(*(_names_in(item) for item in code.co_consts if isinstance(item, CodeType)))


class _Search:
    def __init__(self) -> None:
        self.found: dict[tuple[int, str | None], Capture] = {}
        self.seen: set[tuple[int, frozenset[str]]] = set()

    def look_in(self, namespace: dict[Any, Any], names: frozenset[str]) -> None:
        for name in names & namespace.keys():
            self.note(namespace, name, namespace[name], names)

    def note(self, holder: Any, key: str | None, value: Any, names: frozenset[str]) -> None:
        if not (isinstance(value, ModuleType) and _is_installed(vars(value))):
            self.found[id(holder), key] = holder, key, value
            self.visit(value, names)

    def visit_function(self, function: FunctionType) -> None:
        names = frozenset(_names_in(function.__code__))
        if not _is_installed(function.__globals__):
            self.look_in(function.__globals__, names)
        for cell in function.__closure__ or ():
            if cell != CellType():
                self.note(cell, None, cell.cell_contents, names)
        self.visit(function.__defaults__, names)

    def visit(self, value: Any, names: frozenset[str]) -> None:
        mark = id(value), frozenset() if isinstance(value, FunctionType) else names
        if mark in self.seen:
            return
        self.seen.add(mark)
        if isinstance(value, FunctionType):
            self.visit_function(value)
        elif isinstance(value, MethodType):
            self.visit(value.__func__, names)
            self.visit(value.__self__, names | _names_in(value.__func__.__code__))
        elif isinstance(value, functools.partial):
            for part in (value.func, *value.args, *value.keywords.values()):
                self.visit(part, names)
        elif isinstance(value, dict):
            self.look_in(value, names)
        elif isinstance(value, tuple):
            for item in value:
                self.visit(item, names)
        elif type(value).__module__.startswith("segfold."):
            for name in ("__wrapped__", "combine", "fold"):
                self.visit(getattr(value, name, None), names)
        elif isinstance(namespace := getattr(value, "__dict__", None), dict):
            self.look_in(namespace, names)
            for name in names - namespace.keys():
                if isinstance(method := getattr(type(value), name, None), FunctionType):
                    self.visit(method, names)
                    self.visit(value, names | _names_in(method.__code__))


def captures_of(function: Any, *static: Any) -> tuple[Capture, ...]:
    """The variables, attributes and dict entries that it names, and so do the functions in them."""
    search = _Search()
    search.visit(function, frozenset())
    code = getattr(function, "__code__", None)
    for argument in static:
        search.visit(argument, frozenset(_names_in(code) if code else ()))
    return tuple(search.found.values())
