"""Reductions and scans with any associative operator, over any shape, at memory speed.

Each function runs at once on real arrays, and fuses with the others inside `jit`.
"""

from . import _core, _tools
from ._accumulator import Accumulator as Accumulator
from ._arrays import *
from ._core import (
    Error as Error,
    get_num_threads as get_num_threads,
    release_idle_memory as release_idle_memory,
    set_num_threads as set_num_threads,
)
from ._function import Function as Function, jit as jit
from ._memory import Buffer as Buffer, Ragged as Ragged, nullable as nullable, upload as upload
from ._monoids import Monoid as Monoid, monoid as monoid
from ._operands import Segments as Segments
from ._order import *
from ._reductions import *
from ._scalars import *
from ._sweep import sweep_shapes as sweep_shapes
from ._traced import Traced as Traced
from ._types import bfloat16 as bfloat16

flatten = concat
select = where
__version__ = _core.version

_tools.register()
