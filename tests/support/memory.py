"""Arrays next to memory that faults when it is touched."""

import ctypes
import mmap

import numpy as np

_PROT_NONE = 0


def fenced(array, side="after"):
    """A copy of a one-axis `array` with no access allowed just before or after it."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, page + size):
        fence = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(page), _PROT_NONE) == 0
    start = page if side == "before" else page + size - array.nbytes
    copy = memory[start : start + array.nbytes].view(array.dtype)
    copy[:] = array
    return copy
