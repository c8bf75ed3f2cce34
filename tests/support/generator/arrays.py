"""Arguments of every layout."""

import numpy as np

from cotile.ir import F64
from cotile.ir.arithmetic import convert, dtype_of

LARGEST = 3
# The nibbles `i0 | i1 << 2` that keep two different elements of four, in order.
_PATTERNS = [i0 | i1 << 2 for i1 in range(4) for i0 in range(i1)]


def make_array(generator, role, elem, shape):
    """`role` is "input", "output", or "meta" for sparsity metadata."""
    if role == "meta":
        nibbles = generator.choice(_PATTERNS, (*shape, 2 * elem.size)).astype(np.uint8)
        packed = nibbles[..., 0::2] | nibbles[..., 1::2] << 4
        return np.ascontiguousarray(packed).view(dtype_of(elem))[..., 0]
    least = 0 if elem.kind in ("uint", "bool") else -LARGEST
    numbers = generator.integers(least, LARGEST + 1, shape).astype(np.float64)
    return _scatter(generator, convert(numbers, F64, elem), role == "input")


def _scatter(generator, values, may_repeat):
    """The values in memory that is transposed, padded, stepped or reversed."""
    if generator.random() < 0.5 or not values.ndim:
        return values
    order = generator.permutation(values.ndim)
    steps = generator.choice([1, 1, 1, 2, -1, -2], values.ndim)
    room = np.array(values.shape) * abs(steps) + generator.integers(0, 3, values.ndim)
    memory = np.zeros(room[order], values.dtype).transpose(np.argsort(order))
    array = memory[tuple(slice(None, None, step) for step in steps)]
    array = array[tuple(map(slice, values.shape))]
    array[...] = values
    if may_repeat and len(array) and generator.random() < 0.1:
        return np.broadcast_to(array[:1], array.shape)
    return array
