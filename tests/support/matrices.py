"""Operands for products: integers, so that every sum is exact."""

import numpy as np

from .memory import fenced

RANDOM = np.random.default_rng(0)


def matrix(rows, columns, dtype=np.float32, transposed=False, values=(-3, 4)):
    """It ends at a fence, which a register that overhangs would touch."""
    flat = fenced(RANDOM.integers(*values, rows * columns).astype(dtype))
    return flat.reshape(columns, rows).T if transposed else flat.reshape(rows, columns)
