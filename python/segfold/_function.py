"""`jit`: from a call's arguments to a program, and from its results back."""

import contextvars
import functools
import inspect
import os
import sys
from collections.abc import Callable, Hashable, Iterable
from types import TracebackType
from typing import Any, NamedTuple, TypeVar, cast, overload

import numpy as np

from . import _chunked, _core, _tracing
from ._accumulator import Accumulator
from ._captures import Capture, Captures
from ._core import Error, Value
from ._kept import keep
from ._kinds import is_arrow
from ._memory import Nullable, Ragged
from ._operands import Operands
from ._traced import TracedSegments
from ._trees import Recipe, build, constant, recipe_of

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = os.path.dirname(__file__) + os.sep


class Specialisation(NamedTuple):
    """A function traced for one kind of call. The native dispatcher reads the first three."""

    program: _core.Program
    captures: tuple[Capture, ...]
    #: Makes the result of a list of arrays. None if it is the one array.
    rebuild: Callable[[list[Any]], Any] | None
    recipe: Recipe


def _at_users_line(error: Error, function: Callable[..., Any]) -> Error:
    """The same error, which names the user's line and shows none of segfold's frames."""
    frames = []
    entry = error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith(_PACKAGE):
            frames.append(entry)
        entry = entry.tb_next
    code = getattr(function, "__code__", None)
    if frames:
        error.args = (f"{frames[-1].tb_frame.f_code.co_filename}:{frames[-1].tb_lineno}: {error}",)
    elif code and not code.co_filename.startswith(_PACKAGE):
        error.args = (f"{code.co_filename}:{code.co_firstlineno}: {error}",)
    for frame in reversed(frames):
        entry = TracebackType(entry, frame.tb_frame, frame.tb_lasti, frame.tb_lineno)
    return error.with_traceback(entry)


def _return_array(results: list[Value], array: Value) -> Recipe:
    make = _tracing.builder()
    if any(_tracing.is_ragged(array, axis) for axis in range(1, array.rank)):
        offsets = make.offsets(array)
        return Ragged, _return_array(results, make.concat(array)), _return_array(results, offsets)
    results.append(array)
    return len(results) - 1


def _return(results: list[Value], leaf: Any) -> Recipe:
    if isinstance(leaf, TracedSegments):
        raise Error("a function cannot return Segments. Return the rows that they split")
    return constant(None) if leaf is None else _return_array(results, _tracing.value_of(leaf))


def _role_of(parameter: inspect.Parameter, static: Iterable[str]) -> str:
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
    takes_offsets = str(annotation).removesuffix(" | None").rpartition(".")[2] == "Segments"
    return "s" if parameter.name in static else "o" if takes_offsets else "-"


class Function(_core.Dispatcher):
    """A function that is traced for each kind of call. Any number of threads may call one.

    `f(*args, out=arrays)` writes into the caller's arrays.
    """

    __name__: str
    __qualname__: str
    __wrapped__: Callable[..., Any]

    def __init__(
        self,
        function: Callable[..., Any],
        static: Iterable[str] = (),
        strategy: str = "automatic",
        grain: int = 0,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._static = (static,) if isinstance(static, str) else tuple(static)
        self._options = strategy, grain
        parameters = inspect.signature(function).parameters
        self._roles = {name: self._role(parameter) for name, parameter in parameters.items()}
        self._positional = [
            name for name, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD
        ]
        for name in set(self._static) - set(parameters):
            raise Error(f"jit: {name!r} is named as static, and is no parameter of the function")
        if self._positional[:1] == ["self"]:
            raise Error("jit: a method needs its object. Write sf.jit(instance.method)")
        if "out" in parameters and not isinstance(self, Operation):
            raise Error("jit: `out` names the outputs of a call. Give the parameter another name")
        super().__init__(list(self._roles), "".join(self._roles.values()), len(self._positional))
        self._traced: dict[Hashable, Specialisation] = {}
        self._warm: dict[Hashable, Specialisation] = {}
        self._splits: dict[Hashable, Accumulator | None] = {}
        self._programs: dict[Hashable, _core.Program] = {}

    def __repr__(self) -> str:
        return f"<segfold function {getattr(self, '__name__', self.__wrapped__)}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if it can be imported, and otherwise by value. It is traced again there."""
        name = getattr(self, "__qualname__", "")
        module = sys.modules.get(self.__module__)
        if self.__module__ != "__main__" and getattr(module, name, None) is self:
            return name
        import cloudpickle

        return _load, (cloudpickle.dumps(self.__wrapped__), self._static, *self._options)

    def with_options(self, *, strategy: str = "automatic", grain: int = 0) -> "Function":
        """The same function with the selector overruled."""
        return type(self)(self.__wrapped__, self._static, strategy, grain)

    def accumulator(self, chunked: Iterable[str | int]) -> Accumulator:
        """For data that does not fit one call. `chunked` names, or numbers, the parameters whose
        axis 0 arrives in chunks."""
        return Accumulator(self, chunked)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What such a call would run: its stages, their strategies, and the reasons."""
        operands, found = self._bind(args, kwargs)
        return found.program.explain(operands.leaves, False)

    def compile(self, *args: Any, **kwargs: Any) -> str:
        """Builds the kernels of such a call, runs nothing, and returns what `explain` does."""
        operands, found = self._bind(args, kwargs)
        return found.program.explain(operands.leaves, True)

    def text(self, *args: Any, **kwargs: Any) -> str:
        """The text form of the program for such a call."""
        return self._bind(args, kwargs)[1].program.text()

    def _role(self, parameter: inspect.Parameter) -> str:
        return _role_of(parameter, self._static)

    def _may_keep(self, operands: Operands) -> bool:
        return True

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], warm_key: Hashable) -> Any:
        """Every call that the native dispatcher does not know."""
        out = kwargs.pop("out", None)
        if _core.current_trace.get(None) is not None:
            if out is not None:
                raise Error("a traced function changes no array, so it cannot pass out=")
            return self.__wrapped__(*args, **kwargs)
        if any(isinstance(x, Nullable) or is_arrow(x) for x in args):
            args = tuple(map(_chunked.opened, args))
            if out is None and (result := _chunked.reduced(self, args, kwargs)) is not None:
                return result
        operands, found = self._bind(args, kwargs)
        if warm_key is not None and operands.is_hashable and self._may_keep(operands):
            keep(self._warm, warm_key, found)
        return operands.run(found.program, found.recipe, out)

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Operands, Specialisation]:
        operands, recipes, _ = self._take(args, kwargs)
        return operands, self._specialise(operands, recipes, tuple(kwargs))

    def _take(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], chunked: tuple[str | int, ...] = ()
    ) -> tuple[Operands, tuple[Recipe, ...], list[str]]:
        """The operands, and the recipe and the name of each argument."""
        operands = Operands()
        names = [
            *self._positional[: len(args)],
            *[""] * (len(args) - len(self._positional)),
            *kwargs,
        ]
        recipes = tuple(
            operands.add(x, name, self._roles.get(name, "-"), name in chunked or place in chunked)
            for place, (name, x) in enumerate(zip(names, (*args, *kwargs.values()), strict=True))
        )
        return operands, recipes, names

    def _specialise(
        self, operands: Operands, recipes: tuple[Recipe, ...], keywords: tuple[str, ...]
    ) -> Specialisation:
        key = recipes, keywords, operands.signature()
        keeps = self._may_keep(operands)
        found = self._traced.get(key) if keeps else None
        if found is None or not _core.are_unchanged(found.captures):
            try:
                found = contextvars.copy_context().run(self._trace, operands, *key[:2], keeps)
            except Error as error:
                raise _at_users_line(error, self.__wrapped__) from None
            if keeps:
                keep(self._traced, key, found)
        return found

    def _trace(
        self,
        operands: Operands,
        recipes: tuple[Recipe, ...],
        keywords: tuple[str, ...],
        keeps: bool,
    ) -> Specialisation:
        trace = _tracing.Trace()
        _core.current_trace.set(trace)
        parameters: list[Any] = []

        def declare(recipe: Recipe) -> Any:
            signature = operands.signature()
            for place in range(len(parameters), len(operands.leaves)):
                description = signature[4 * place : 4 * place + 4]
                parameters.append(trace.parameter(place, operands.names[place], description))
            return build(recipe, parameters)

        def capture(array: Any) -> Any:
            # The parameters outlive the body of the map that first uses them.
            bodies, trace.bodies = trace.bodies, []
            try:
                return declare(operands.add(array, "captured", "-"))
            finally:
                trace.bodies = bodies

        trace.capture = None if keeps else capture
        arguments = [declare(recipe) for recipe in recipes]
        count = len(arguments) - len(keywords)
        named = dict(zip(keywords, arguments[count:], strict=True))
        results: list[Value] = []
        read = [None] if isinstance(self, Operation) else [self.__wrapped__, *operands.static]
        captures = Captures(*read)
        returned = self.__wrapped__(*arguments[:count], **named)
        recipe = recipe_of(returned, functools.partial(_return, results))
        trace.capture = None
        if captures.arrays:
            raise Error(
                f"the function uses the array {captures.arrays[0]!r}, which is not one of its "
                "arguments, and would not see it change. Pass it as an argument"
            )
        if not results:
            raise Error("the function returns no array or number")
        for result in results:
            trace.builder.result(result)
        definition = trace.builder.finish()

        # Traces often agree, and a program remembers its plans.
        identity = definition.text(), tuple(trace.sources)
        program = self._programs.get(identity)
        if program is None:
            program = _core.Program(definition, trace.sources, *self._options)
            keep(self._programs, identity, program)
        rebuild = None if recipe == 0 else functools.partial(build, recipe)
        return Specialisation(program, captures.unchanged(), rebuild, recipe)


def _load(function: bytes, static: tuple[str, ...], strategy: str, grain: int) -> Function:
    import cloudpickle

    return Function(cloudpickle.loads(function), static, strategy, grain)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    plain = (int, str, type, np.dtype, np.ufunc, np.integer, Operation)
    return value is None or isinstance(value, plain) or type(value).__module__ == "torch"


class Operation(Function):
    """A function of the language. It is traced inside `jit`, and runs at once on real arrays."""

    def __reduce__(self) -> tuple[Any, ...]:
        if self._options != ("automatic", 0):
            return _with_options, (self.__name__, *self._options)
        return _named, (self.__name__,)

    def _role(self, parameter: inspect.Parameter) -> str:
        return "o" if parameter.name == "segments" else super()._role(parameter)

    def _may_keep(self, operands: Operands) -> bool:
        """A user's function is traced at every call, so nothing that it captures is ever stale."""
        return all(map(_is_plain, operands.static))


def _named(name: str) -> Operation:
    found: Operation = getattr(sys.modules["segfold"], name)
    return found


def _with_options(name: str, strategy: str, grain: int) -> Function:
    return _named(name).with_options(strategy=strategy, grain=grain)


def operation(*static: str) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        return cast(F, Operation(function, static))

    return decorate


@overload
def jit(function: Callable[..., Any], *, static: Iterable[str] = ()) -> Function: ...
@overload
def jit(*, static: Iterable[str] = ()) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, *, static: Iterable[str] = ()) -> Any:
    """Traces `function` at its first call with each combination of element types and ranks.

    Python's numbers are passed at run time, except to the parameters named in `static`, for each
    value of which the function is traced again.
    """
    return functools.partial(jit, static=static) if function is None else Function(function, static)
