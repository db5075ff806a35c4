"""What a peer in Python is given, and what it provides."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Either: TypeAlias = Any  # an array of NumPy's or of PyTorch's
Tensor = TypeVar("Tensor")

# Outputs start as this, so that a variant that writes nothing is wrong.
POISON = 123
TYPES = {
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "u64": "int64",  # sums of bytes, which never need the top bit
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}


@dataclass
class Operand:
    """Part of a block of bytes. A struct is an extra axis of floats."""

    type: str
    element_bytes: int
    extents: list[int]
    strides: list[int]
    key: str = ""
    first_byte: int = 0

    def __post_init__(self) -> None:
        if self.type == "record":
            fields = self.element_bytes // 4
            self.type, self.element_bytes = "f32", 4
            self.extents = [*self.extents, fields]
            self.strides = [*(stride * fields for stride in self.strides), 1]


@dataclass
class Call(Generic[Tensor]):
    op: str
    axes: tuple[int, ...]
    length: int
    offsets: Tensor | None
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass
class Variant:
    name: str
    run: Callable[[], object]
    deterministic: bool = True
    # Not timed: it fills the outputs from a result of the library's own kind.
    finish: Callable[[], object] = lambda: None


class Peer(Protocol[Tensor]):
    version: str

    def view(self, block: Array, operand: Operand) -> Tensor: ...
    def drop(self, key: str) -> None: ...
    def poisoned(self, operand: Operand) -> Tensor: ...
    def variants(self, call: Call[Tensor]) -> list[Variant]: ...
    def seconds(self, work: Callable[[], None]) -> float: ...
    def on_host(self, output: Tensor) -> Array: ...


def option_values(library: ModuleType, rate: Either, volatility: Either, day: Either) -> Either:
    """Black-Scholes for columns of rates and volatilities, and a row of all the days."""

    def normal_cdf(x: Either) -> Either:
        t = 1 / (1 + 0.2316419 * abs(x))
        series = -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
        tail = 0.3989422804014327 * library.exp(-0.5 * x * x) * t * (0.319381530 + t * series)
        return library.where(x < 0, tail, 1 - tail)

    price = 58 + 4 * (day + 1) / len(day)
    years = (day + 1) / 365
    spread = volatility * library.sqrt(years)
    d1 = (library.log(price / 65) + (rate + 0.5 * volatility * volatility) * years) / spread
    discounted = 65 * library.exp(-rate * years)
    call = price * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call + day % 2 * (discounted - price)


def row_blocks(rows: int, length: int, elements: int) -> list[slice]:
    """Runs of rows with about this many elements, whose temporaries stay in the cache."""
    step = max(elements // length, 1)
    return [slice(first, first + step) for first in range(0, rows, step)]
