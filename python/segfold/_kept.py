"""The tables in which a function keeps its programs."""

import os
import threading
from collections.abc import Hashable
from typing import Any

#: How many programs a function keeps. The oldest goes first.
_MOST_KEPT = 256
_keeping = threading.Lock()
os.register_at_fork(
    before=_keeping.acquire, after_in_parent=_keeping.release, after_in_child=_keeping.release
)


def keep(table: dict[Any, Any], key: Hashable, value: Any) -> None:
    with _keeping:
        if len(table) >= _MOST_KEPT and key not in table:
            del table[next(iter(table))]
        table[key] = value
