"""A share: a run of blocks in one word, which two threads may take from at once.

Its owner takes from the front and others from the back, so each thread's blocks stay
neighbours and can reuse what it has in cache.
"""

from __future__ import annotations

from ....ir import I64, PTR, IRBuilder, Value
from .function import native, return_if, try_update, updating

_BITS = 32
MAX_BLOCKS = 1 << 30

# An owner takes this fraction of what is left, as a shift: many small blocks cost few
# atomic updates, and the last ones go out singly.
_BITE = 5


def pack(begin: Value, end: Value) -> Value:
    return (end << _BITS) | begin


def unpack(share: Value) -> tuple[Value, Value]:
    return share & ((1 << _BITS) - 1), share >> _BITS


@native(PTR, result=I64, inline=True)
def take_front(b: IRBuilder, word: Value) -> None:
    """The next few blocks of a share, or 0 if it is empty."""
    with updating(b, word, I64) as share:
        begin, end = unpack(share)
        return_if(b, begin >= end, b.index(0))
        middle = begin + b.max((end - begin) >> _BITE, 1)
        return_if(b, try_update(b, word, share, pack(middle, end)), pack(begin, middle))


@native(PTR, result=I64, inline=True)
def take_back(b: IRBuilder, word: Value) -> None:
    """The later half of a share, or 0 if it is empty."""
    with updating(b, word, I64) as share:
        begin, end = unpack(share)
        return_if(b, begin >= end, b.index(0))
        middle = (begin + end) >> 1
        return_if(b, try_update(b, word, share, pack(begin, middle)), pack(middle, end))
