"""A function over data that arrives in chunks."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._call_forms import CallForm
from ._core import Error
from ._kinds import NUMPY, Kind
from ._operands import Operands
from ._trees import Recipe, build

if TYPE_CHECKING:
    from ._function import Function, Specialisation


class _Traced(NamedTuple):
    """What the first chunk decides."""

    form: CallForm
    found: "Specialisation"
    total: _core.Accumulator
    #: That of the first array. Saved states give NumPy's arrays.
    kind: Kind | None = None


def _leaves_in(recipe: Recipe) -> list[int]:
    if isinstance(recipe, int):
        return [recipe]
    return [leaf for part in recipe[1:] for leaf in _leaves_in(part)]


class Accumulator:
    """What one call on all chunks so far would return. `Function.accumulator` makes one.

    Whatever raises leaves it as it was. Threads may share one, and then take turns.
    """

    def __init__(self, function: "Function", chunked: Iterable[str | int]) -> None:
        self._function = function
        self._chunked = (chunked,) if isinstance(chunked, str | int) else tuple(chunked)
        self._traced: _Traced | None = None
        self._lock = threading.Lock()
        if not self._chunked:
            raise Error("accumulator: name at least one parameter that arrives in chunks")
        for name in self._chunked:
            if isinstance(name, str) and name not in function._roles:
                raise Error(f"accumulator: {name!r} is no parameter of the function")

    def add(self, *args: Any, **kwargs: Any) -> None:
        """Takes the function's arguments. Those that are not chunked must be the same each time.

        The first chunk traces the function, which is then refused if it cannot be split.
        """
        operands, form, found = self._bind(args, kwargs)
        with self._lock:
            traced = self._traced or self._start(form, found)
            own = traced.found.program
            if found.program is not own and found.program.text() != own.text():
                raise Error(
                    "add: this chunk makes another program than the first did. Keep the types, "
                    "the ranks and the order of the arguments, and what the function captures"
                )
            traced.total.add(found.program, operands.leaves, operands.must_wait)
            self._traced = traced._replace(kind=traced.kind or operands.result_kind())

    def merge(self, later: "Accumulator") -> None:
        """As if the chunks of `later` had been added here."""
        if not isinstance(later, Accumulator):
            raise Error(f"merge takes an accumulator, and not a {type(later).__name__}")
        theirs = later._snapshot()
        if theirs is None:
            return
        with self._lock:
            traced = self._traced or self._start(theirs.form)
            traced.total.merge(theirs.total)
            self._traced = traced._replace(kind=traced.kind or theirs.kind)

    def result(self) -> Any:
        """More chunks may follow."""
        traced = self._snapshot()
        if traced is None:
            raise Error("result: nothing has been added. Add a chunk, which may be empty")
        kind = traced.kind or NUMPY
        return kind.finish(build(traced.found.recipe, [*map(kind.array, traced.total.result())]))

    def save(self) -> bytes:
        """For any device, process or later release. They hold no pickle."""
        traced = self._snapshot()
        if traced is None:
            raise Error("save: nothing has been added. Add a chunk, which may be empty")
        return traced.total.save(traced.form.to_json())

    def load(self, saved: bytes, *, resume: bool = False) -> None:
        """Replaces the state with one that an accumulator of the same function saved.

        With `resume`, it goes on with the program in the bytes, even if that is not what the
        function now traces to, as may happen in a later release.
        """
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise Error(f"load takes bytes, and not a {type(saved).__name__}")
        saved = bytes(saved)
        with self._lock:
            traced = self._traced or self._start_as_in(saved)
            kind = traced.kind
            on_host = kind is None or kind.gpu is None
            if resume:
                traced = traced._replace(total=_core.Accumulator.resume(saved))
            else:
                traced.total.load(saved, on_host)
            self._traced = traced._replace(kind=kind if on_host or not resume else None)

    def __copy__(self) -> "Accumulator":
        """Cheap. The two go on independently."""
        other = Accumulator(self._function, self._chunked)
        other._traced = self._snapshot()
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        traced = self._snapshot()
        state = traced and (cloudpickle.dumps(traced.form), traced.total.save(""))
        return Accumulator, (self._function, self._chunked), state

    def __setstate__(self, state: tuple[bytes, bytes]) -> None:
        import cloudpickle

        self._traced = self._start(cloudpickle.loads(state[0]))
        self._traced.total.load(state[1], True)

    def _snapshot(self) -> _Traced | None:
        with self._lock:
            return self._traced and self._traced._replace(total=self._traced.total.copy())

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Operands, CallForm, "Specialisation"]:
        operands, recipes, names = self._function._take(args, kwargs, self._chunked)
        form = CallForm(recipes, tuple(names), tuple(kwargs), operands.signature())
        return operands, form, self._function._specialise(operands, recipes, form.keywords)

    def _chunked_leaves(self, recipes: tuple[Recipe, ...], names: Iterable[str]) -> list[int]:
        given: dict[Any, Recipe] = {
            **dict(enumerate(recipes)),
            **dict(zip(names, recipes, strict=True)),
        }
        leaves = []
        for name in self._chunked:
            if not (own := _leaves_in(given[name]) if name in given else []):
                raise Error(f"add: the chunked parameter {name!r} is given no array")
            leaves += own
        return leaves

    def _start_as_in(self, saved: bytes) -> _Traced:
        note = _core.Accumulator.note_in(saved)
        if not note:
            raise Error(
                "load: the bytes do not say how the function was called. Add a chunk first, "
                "which may be empty"
            )
        try:
            return self._start(CallForm.from_json(note))
        except Exception as error:
            raise Error(f"load: the bytes were saved by another program ({error})") from error

    def _start(self, form: CallForm, found: "Specialisation | None" = None) -> _Traced:
        found = found or form.trace(self._function)
        leaves = self._chunked_leaves(form.recipes, form.names)
        chunked = [place for place, leaf in enumerate(found.program.sources) if leaf in leaves]
        return _Traced(form, found, _core.Accumulator(found.program, chunked))
