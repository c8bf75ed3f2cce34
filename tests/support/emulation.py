"""Running a kernel in the PTX emulator, beside the simulator."""

import numpy as np

import cotile

TARGETS = ("sm_80", "sm_90a")


def integers(*shape, dtype=np.float32, seed=0):
    """Small enough that every product and sum is exact."""
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(dtype)


def unwritten(*shape, dtype=np.float32):
    return np.full(shape, 77, dtype)


def emulated(source, target, **options):
    """The only kernel of a text or a `KernelDef`."""
    (kernel,) = cotile.compile(source, target=target, emulate=True, **options)
    return kernel


def assert_agree(one, other, arguments, tolerance=0):
    """Two callables leave the same values in copies of `arguments`."""
    results = []
    for kernel in (one, other):
        copies = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
        kernel(*copies)
        results.append([np.asarray(a, np.float64) for a in copies])
    for first, second in zip(*results, strict=True):
        np.testing.assert_allclose(first, second, rtol=tolerance, atol=tolerance)


def check_against_sim(source, target, *arguments, **options):
    """Gives the emulated kernel."""
    kernel = emulated(source, target, **options)
    (reference,) = cotile.compile(source, target="sim", **options)
    assert_agree(kernel, reference, arguments)
    return kernel
