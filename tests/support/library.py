"""Testing an operator on each target against a float64 reference."""

import ml_dtypes
import numpy as np
import pytest

from cotile import ops

from .gpus import AMD_TARGET, TARGET, needs_amd_gpu, needs_gpu

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
# Of the largest value of a result.
TOLERANCES = {"float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}

EMULATED = ("sm_90a", "sm_80", "gfx942")
EVERYWHERE = [
    "cpu",
    "sim",
    *EMULATED,
    pytest.param("nvidia", marks=needs_gpu),
    pytest.param("amd", marks=needs_amd_gpu),
]
everywhere = pytest.mark.parametrize("place", EVERYWHERE)


def on(place):
    """`with on(place):` runs the operators there, on host tensors."""
    target = {"nvidia": TARGET, "amd": AMD_TARGET}.get(place, place)
    return ops.on_target(target, emulate=place in EMULATED)


def normal(*shape, dtype="f32", seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return np.asarray(values).astype(DTYPES[dtype])


def poisoned(array):
    """The same values, as a view with NaN (or 77) before and after them on each axis.

    Rows keep an alignment of 16 bytes, so a GPU reads the view in place.
    """
    step = 16 // array.itemsize
    margins = [*[1] * (array.ndim - 1), step]
    shape = [n + 2 * margin for n, margin in zip(array.shape, margins, strict=True)]
    shape[-1] += -shape[-1] % step
    whole = np.full(shape, 77 if array.dtype.kind in "iub" else np.nan, array.dtype)
    view = whole[
        tuple(slice(m, m + n) for n, m in zip(array.shape, margins, strict=True))
    ]
    view[...] = array
    return view


def assert_close(result, reference, tolerance=None):
    """NaN and infinities must stand in the same places."""
    reference = np.asarray(reference, np.float64)
    assert result.shape == reference.shape
    if tolerance is None:
        tolerance = TOLERANCES[result.dtype.name]
    scale = np.abs(reference[np.isfinite(reference)]).max(initial=0)
    np.testing.assert_allclose(
        result.astype(np.float64), reference, rtol=0, atol=tolerance * scale
    )
