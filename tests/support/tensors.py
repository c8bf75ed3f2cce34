"""Inputs, and outputs that show whether a kernel wrote too little or too much."""

import mmap

import numpy as np

_GUARD_BYTES = 256
_GUARD = 0xA5


def random(*shape, dtype=np.float32, seed=0):
    """Floats from -1 to 1, or integers from 0 to 7. Each shape has its own values."""
    generator = np.random.default_rng([seed, *shape])
    if "int" in np.dtype(dtype).name:
        return np.asarray(generator.integers(0, 8, shape)).astype(dtype)
    return np.asarray(generator.uniform(-1, 1, shape)).astype(dtype)


def poisoned(*shape, dtype=np.float32):
    """An output of NaNs, or of integers with all bits set, between two guards."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.full(size + 2 * _GUARD_BYTES, _GUARD, np.uint8)
    inner = memory[_GUARD_BYTES : _GUARD_BYTES + size]
    inner[:] = 0xFF
    return inner.view(dtype).reshape(shape)


def guards_intact(output):
    """Whether nothing was written just outside a `poisoned` array."""
    memory = output.base
    return (np.r_[memory[:_GUARD_BYTES], memory[-_GUARD_BYTES:]] == _GUARD).all()


def misaligned(array):
    """A dense copy that starts at an odd address."""
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    copy[...] = array
    return copy


def sparse_zeros(count, dtype=np.float32):
    """A huge vector, of which only the pages that are touched take memory."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize, flags)
    return np.frombuffer(memory, dtype)
