"""What a function reads from outside, so that it is traced again when that changes."""

import dis
import functools
import sys
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from . import _core
from ._traced import Traced

_MEMBER_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class Capture(NamedTuple):
    """The native dispatcher reads these at every call."""

    #: A dict, a cell, a list, or an object with the attribute `name`.
    holder: Any
    name: str
    #: Of a list, its items as a tuple.
    value: Any


def is_array(x: Any) -> bool:
    protocols = ("__dlpack__", "__arrow_c_array__", "__arrow_c_stream__", "__arrow_array__")
    return any(hasattr(type(x), protocol) for protocol in protocols)


def _is_installed(namespace: Any) -> bool:
    """The variables of a library are not a program's settings, and they are many."""
    path = namespace.get("__file__") or ""
    name = namespace.get("__name__", "").partition(".")[0]
    return name == "segfold" or name in sys.stdlib_module_names or "-packages/" in path


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The global variables that it reads; and its attributes, and the strings that may be keys."""
    variables = {x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"}
    members = {x.argval for x in dis.get_instructions(code) if x.opname in _MEMBER_LOADS}
    members |= {item for item in code.co_consts if isinstance(item, str)}
    inner = [_names_in(item) for item in code.co_consts if isinstance(item, CodeType)]
    return (
        frozenset(variables.union(*(names[0] for names in inner))),
        frozenset(members.union(*(names[1] for names in inner))),
    )


class Captures:
    """The variables, attributes and entries that a function names, as do the functions in them."""

    def __init__(self, function: Any, *static: Any) -> None:
        self.found: dict[tuple[int, str], Capture] = {}
        #: The names of those that are arrays.
        self.arrays: list[str] = []
        self._seen: set[tuple[int, frozenset[str]]] = set()
        self._visit(function, frozenset())
        for argument in static:
            self._visit(argument, self._members_of(function))

    def unchanged(self) -> tuple[Capture, ...]:
        """Those that the function has itself changed since, such as a counter, are left out."""
        return tuple(found for found in self.found.values() if _core.are_unchanged((found,)))

    @staticmethod
    def _members_of(function: Any) -> frozenset[str]:
        code = getattr(function, "__code__", None)
        return _names_in(code)[1] if isinstance(code, CodeType) else frozenset()

    def _note(self, holder: Any, name: str, value: Any, members: frozenset[str]) -> None:
        if isinstance(value, ModuleType) and _is_installed(vars(value)):
            return
        self.found[id(holder), name] = Capture(holder, name, value)
        # A member's name may stand in the code for another reason, as in x.mean().
        if is_array(value) and not (name in members and hasattr(Traced, name)):
            self.arrays.append(name)
        self._visit(value, members)

    def _visit_function(self, function: FunctionType) -> None:
        variables, members = _names_in(function.__code__)
        namespace = function.__globals__
        for name in () if _is_installed(namespace) else variables & namespace.keys():
            self._note(namespace, name, namespace[name], members)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if _is_filled(cell):
                self._note(cell, name, cell.cell_contents, members)
        self._visit(function.__defaults__, members)

    def _visit_members(self, value: Any, members: frozenset[str]) -> None:
        own = getattr(value, "__dict__", None)
        own = own if isinstance(own, dict) else {}
        classes = (value if isinstance(value, type) else type(value)).__mro__
        for name in members:
            shared = next((vars(base)[name] for base in classes if name in vars(base)), None)
            method = getattr(shared, "fget", getattr(shared, "__func__", shared))
            if name in own:
                self._note(own, name, own[name], members)
            elif isinstance(method, FunctionType):
                self._visit(method, members)
                self._visit(value, members | self._members_of(method))
            elif isinstance(shared, MemberDescriptorType) and not isinstance(value, type):
                if hasattr(value, name):
                    self._note(value, name, getattr(value, name), members)
            elif shared is not None and not hasattr(shared, "__get__"):
                self._note(value, name, shared, members)

    def _visit(self, value: Any, members: frozenset[str]) -> None:
        mark = id(value), frozenset() if isinstance(value, FunctionType) else members
        if mark in self._seen:
            return
        self._seen.add(mark)
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._visit(value.__func__, members)
            self._visit(value.__self__, members | self._members_of(value.__func__))
        elif isinstance(value, functools.partial):
            for part in (value.func, *value.args, *value.keywords.values()):
                self._visit(part, members | self._members_of(value.func))
        elif isinstance(value, dict):
            for name in members & value.keys():
                self._note(value, name, value[name], members)
        elif isinstance(value, tuple | list):
            if isinstance(value, list):
                self.found[id(value), ""] = Capture(value, "", tuple(value))
            for item in value:
                self._visit(item, members)
        elif type(value).__module__.startswith("segfold."):
            for name in ("__wrapped__", "identity", "combine", "fold"):
                self._visit(getattr(value, name, None), members)
        elif not isinstance(value, int | float | str) and not is_array(value):
            called = {"__call__"} if callable(value) and not isinstance(value, type) else set()
            self._visit_members(value, members | called)


def _is_filled(cell: CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
