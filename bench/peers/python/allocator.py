"""What all peers in Python run under."""

import ctypes
import os


def keep_temporaries_cheap() -> None:
    """Large temporaries are reused, in huge pages, and not faulted in afresh by every call."""
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # PyTorch's switch; NumPy needs none
    trim_threshold, mmap_max = -1, -4  # glibc's M_TRIM_THRESHOLD and M_MMAP_MAX
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)
