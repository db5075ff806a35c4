"""Element types. They go by the builder's names, and NumPy decides how they mix."""

from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from ._core import Error

#: In the order of `segfold::Type`.
NAMES: Final = tuple("bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64".split())  # noqa: SIM905

#: The dtype that NumPy lacks.
bfloat16: Final = "bfloat16"

_DTYPES: Final = {name: np.dtype(code) for name, code in zip(NAMES, "?bhilBHILeefd", strict=True)}
_NAMED: Final = {dtype: name for name, dtype in _DTYPES.items() if name != "bf16"}


class Typed(NamedTuple):
    """The type of an operand. That of a Python number is weak: it gives way to an array's."""

    type: str
    weak: bool = False


def dtype_of(name: str) -> Any:
    return bfloat16 if name == "bf16" else _DTYPES[name]


def name_of(dtype: Any) -> str:
    """Of anything that `np.dtype` takes, or of PyTorch's dtype."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if str(getattr(dtype, "__name__", dtype)) == bfloat16:
        return "bf16"
    try:
        return _NAMED[np.dtype(dtype)]
    except (KeyError, TypeError):
        raise Error(
            f"segfold takes bool, integers, and floats of 16 to 64 bits, and not {dtype}"
        ) from None


def is_float(name: str) -> bool:
    return "f" in name


def is_integer(name: str) -> bool:
    return name[0] in "iu"


def bits_of(name: str) -> int:
    return 8 * _DTYPES[name].itemsize


def fits(number: int, name: str) -> bool:
    limits = np.iinfo(_DTYPES[name])
    return limits.min <= number <= limits.max


def _ask_numpy(operands: Sequence[Typed], rule: Callable[..., Sequence[Any]]) -> list[str]:
    """bfloat16 follows the rules of float16, and the two together make float32."""
    strong = {operand.type for operand in operands if not operand.weak}
    half = "f16" if "bf16" not in strong else "f32" if "f16" in strong else "bf16"
    asked = [
        (float if is_float(name) else int) if weak else _DTYPES[name] for name, weak in operands
    ]
    return [half if (name := name_of(dtype)) == "f16" else name for dtype in rule(*asked)]


def common_type(operands: Sequence[Typed]) -> str:
    def rule(*types: Any) -> list[Any]:
        return [np.result_type(*(kind() if isinstance(kind, type) else kind for kind in types))]

    return _ask_numpy(operands, rule)[0]


def operand_types(ufunc: np.ufunc, operands: Sequence[Typed]) -> list[str]:
    """The types in which NumPy would compute."""
    if all(operand.weak for operand in operands):
        operands = [Typed(operand.type) for operand in operands]
    try:
        return _ask_numpy(operands, lambda *types: ufunc.resolve_dtypes((*types, None))[:-1])
    except TypeError:
        given = " and ".join(str(dtype_of(operand.type)) for operand in operands)
        raise Error(f"{ufunc.__name__} does not take {given}. Cast with astype") from None
