"""What a traced function sees in place of its arrays. The operations are in other modules."""

import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import segfold as sf

from . import _core, _types
from ._core import Error, Value


def _operator(name: str, reflected: bool = False) -> Callable[..., "Traced"]:
    def method(*operands: Any) -> "Traced":
        result: Traced = getattr(sf, name)(*(operands[::-1] if reflected else operands))
        # Python's own operators make a Python number of Python numbers.
        weak = all(x.weak if isinstance(x, Traced) else type(x) in (int, float) for x in operands)
        return Traced(result.value, weak and result.value.type != "bool")

    return method


def _pair(name: str) -> tuple[Callable[..., "Traced"], Callable[..., "Traced"]]:
    return _operator(name), _operator(name, reflected=True)


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(sf, name)(*args, **kwargs)


def _unknown(problem: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Error(f"a traced value is not known while tracing, so {problem}")

    return refuse


#: NumPy's functions that have the same arguments in segfold, with their names there.
_NUMPY_FUNCTIONS = {
    name: name
    for name in ("sum", "min", "max", "argmin", "argmax", "mean", "any", "all", "where", "round")
    + ("reshape", "transpose", "stack", "cumsum", "sort", "argsort", "median", "quantile")
} | {"prod": "product", "var": "variance", "amin": "min", "amax": "max", "clip": "clamp"}


class Traced:
    """Stands for an array or a scalar while a function is traced. It holds no data."""

    __slots__ = ("__weakref__", "value", "weak")

    def __init__(self, value: Value, weak: bool = False) -> None:
        self.value = value
        #: Whether it stands for a Python number, whose type gives way to an array's.
        self.weak = weak
        trace = _core.current_trace.get(None)
        if trace is not None and trace.bodies:
            trace.bodies[-1].append(weakref.ref(self))

    def __repr__(self) -> str:
        return f"Traced({self.dtype}, ndim={self.ndim})"

    @property
    def dtype(self) -> Any:
        return _types.dtype_of(self.value.type)

    @property
    def ndim(self) -> int:
        return self.value.rank

    @property
    def shape(self) -> tuple["Traced", ...]:
        return tuple(sf.length(self, axis) for axis in range(self.ndim))

    @property
    def size(self) -> Any:
        return sf.length(self.ravel())

    @property
    def T(self) -> Any:
        return sf.transpose(self)

    def reshape(self, *shape: Any) -> Any:
        return sf.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return sf.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def ravel(self) -> Any:
        return sf.reshape(self, -1)

    flatten = ravel
    argsort = _method("argsort")
    astype, view, clip = _method("cast"), _method("bit_cast"), _method("clamp")
    sum, prod, cumsum = _method("sum"), _method("product"), _method("cumsum")
    min, max, mean, var = _method("min"), _method("max"), _method("mean"), _method("variance")
    argmin, argmax, any, all = _method("argmin"), _method("argmax"), _method("any"), _method("all")

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("subtract")
    __mul__, __rmul__ = _pair("multiply")
    __truediv__, __rtruediv__ = _pair("divide")
    __floordiv__, __rfloordiv__ = _pair("floor_divide")
    __mod__, __rmod__ = _pair("remainder")
    __pow__, __rpow__ = _pair("pow")
    __matmul__, __rmatmul__ = _pair("matmul")
    __and__, __rand__ = _pair("bit_and")
    __or__, __ror__ = _pair("bit_or")
    __xor__, __rxor__ = _pair("bit_xor")
    __lshift__, __rlshift__ = _pair("shift_left")
    __rshift__, __rrshift__ = _pair("shift_right")
    __lt__, __gt__ = _pair("less")
    __le__, __ge__ = _pair("less_equal")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _operator("negate"), _operator("abs"), _operator("bit_not")

    def __pos__(self) -> "Traced":
        return self

    def __divmod__(self, other: Any) -> tuple["Traced", "Traced"]:
        return self // other, self % other

    def __getitem__(self, key: Any) -> "Traced":
        from ._indexing import subscript

        return subscript(self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise Error("a traced array cannot be changed. Make a new one with sf.where or sf.scatter")

    def __len__(self) -> int:
        count = sf.length(self).value.known_index
        if count is None:
            raise Error(
                "the length of a traced array is not known while tracing. Use x.shape[0] for len(x)"
                ", and sf.map, a reduction or sf.scan for a loop over it"
            )
        return int(count)

    def __iter__(self) -> Iterator["Traced"]:
        return iter([self[place] for place in range(len(self))])

    __bool__ = _unknown(
        "it cannot decide an if, a while, an and, an or or a not. Use sf.where, sf.loop, or the "
        "operators & | ~. To branch on an argument, name it in sf.jit(static=[...])"
    )
    __index__ = __int__ = __float__ = __complex__ = __round__ = item = _unknown(
        "it cannot become a Python number. Use segfold's functions, such as sf.exp for math.exp "
        "and sf.iota for range. If it is an argument, name it in sf.jit(static=[...])"
    )
    __array__ = _unknown("it cannot become a NumPy array, or index one. Use segfold's functions")
    __contains__ = _unknown("`in` cannot search it. Use sf.any(xs == x)")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        from ._scalars import for_ufunc

        if method != "__call__" or options:
            name = ufunc.__name__ + ("" if options else f".{method}")
            raise Error(f"np.{name} cannot be traced in this form. Use segfold's functions")
        return for_ufunc(ufunc)(*operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ not in _NUMPY_FUNCTIONS:
            raise Error(f"np.{function.__name__} cannot be traced. Use segfold's functions")
        return getattr(sf, _NUMPY_FUNCTIONS[function.__name__])(*args, **kwargs)


class TracedSegments:
    """Stands for `Segments` while a function is traced."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value
