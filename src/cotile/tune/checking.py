"""Running a candidate on copies, and judging what it wrote.

It runs twice: over outputs that hold the caller's values, which an update in place
needs, and over poisoned ones, which a kernel that writes nothing leaves as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..analysis.roots import roots_read
from ..ir import TensorType
from ..runtime import Kernel
from ..runtime.tensors import element_type
from .copies import thaw
from .devices import Host, download
from .timing import Timer

RETURNED = "return"

Outputs = Mapping[str, np.ndarray]

# Sums in another order differ by more than the last bit of these.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


@dataclass(frozen=True)
class Expected:
    """What the outputs hold after each of the two runs."""

    plain: Outputs
    poisoned: Outputs
    poison: tuple[str, ...]
    stateful: tuple[str, ...]
    tolerance: float | None


def _is_float(array: np.ndarray) -> bool:
    return element_type(array.dtype).is_float


def _poison(array: np.ndarray) -> None:
    with np.errstate(all="ignore"):
        array[...] = np.array(np.nan if _is_float(array) else 85).astype(array.dtype)


def _is_poison(array: np.ndarray) -> bool:
    poison = np.empty_like(array)
    _poison(poison)
    return not difference(array, poison, 0)


def _tolerance(dtype: np.dtype) -> float:
    if not element_type(dtype).is_float:
        return 0
    if dtype.name in _TOLERANCES:
        return _TOLERANCES[dtype.name]
    import ml_dtypes

    finfo: Callable[[np.dtype], np.finfo] = ml_dtypes.finfo
    return 2 * float(finfo(dtype).eps)


def difference(got: np.ndarray, wanted: np.ndarray, tolerance: float | None) -> str:
    """Nothing if they agree. `tolerance` is a share of the largest wanted value."""
    if got.shape != wanted.shape:
        return f" has the shape {list(got.shape)}, not {list(wanted.shape)}"
    share = _tolerance(got.dtype) if tolerance is None else tolerance
    if not share and got.dtype == wanted.dtype and not _is_float(got):
        right = got == wanted
    else:
        a, b = got.astype(np.float64), wanted.astype(np.float64)
        limit = share * np.abs(b[np.isfinite(b)]).max(initial=0)
        right = np.isclose(a, b, rtol=0, atol=limit, equal_nan=True)
    if right.all():
        return ""
    index = np.unravel_index(np.argmin(right), right.shape)
    return (
        f"{list(map(int, index))} is {got[index]!s}, not {wanted[index]!s} "
        f"({right.size - np.count_nonzero(right)} of {right.size} differ)"
    )


def _first_difference(got: Outputs, wanted: Outputs, tolerance: float | None) -> str:
    for name, values in wanted.items():
        if name not in got:
            return f"there is no {name}"
        if found := difference(got[name], values, tolerance):
            return name + found
    return ""


class Rig:
    """A kernel, and the arguments to run it on."""

    def __init__(self, kernel: Kernel, frozen: Sequence[object], device: Host) -> None:
        self._kernel, self._frozen, self._device = kernel, frozen, device
        self._params = kernel.definition.params

    def _fresh(self, poison: Sequence[str] = ()) -> dict[str, Any]:
        names = (param.name for param in self._params)
        args = dict(zip(names, thaw(self._frozen), strict=True))
        for name in poison:
            _poison(args[name])
        return {name: self._device.upload(value) for name, value in args.items()}

    def _run(self, names: Sequence[str], poison: Sequence[str] = ()) -> Outputs:
        args = self._fresh(poison)
        args[RETURNED] = self._kernel(*args.values())
        return {n: download(args[n]) for n in names if args.get(n) is not None}

    def expect(self, reference: Outputs, tolerance: float | None) -> Expected:
        """Take this kernel's results as right, unless the `reference` has others.

        Only what a reference names is compared.
        """
        written = zip(self._params, self._kernel.code.written, strict=False)
        outputs = [param.name for param, is_written in written if is_written]
        read = set().union(*map(roots_read, self._kernel.definition.body.ops))
        unread = {
            param.name
            for param in self._params
            if isinstance(param.type, TensorType) and param.value not in read
        }
        plain = self._run([*outputs, RETURNED, *reference])
        # An integer that is read may be an index or a lock, and must stay valid.
        poison = tuple(
            name
            for name in plain
            if name in unread or (name in outputs and _is_float(plain[name]))
        )
        poisoned = self._run(list(plain), poison)
        stateful = tuple(
            name
            for name in outputs
            if name not in poison or difference(poisoned[name], plain[name], None)
        )
        if reference:
            # A kernel that wrote nothing is no model for the second run.
            idle = {n for n in unread.intersection(poisoned) if _is_poison(poisoned[n])}
            plain = reference
            poisoned = {n: (plain if n in idle else poisoned)[n] for n in plain}
        return Expected(plain, poisoned, poison, stateful, tolerance)

    def fault(self, expected: Expected) -> str:
        """What is wrong with the kernel's results, or nothing."""
        tolerance = expected.tolerance
        got = self._run(list(expected.plain))
        if found := _first_difference(got, expected.plain, tolerance):
            return found
        got = self._run(list(expected.poisoned), expected.poison)
        found = _first_difference(got, expected.poisoned, tolerance)
        return found and f"over a poisoned output, {found}"

    def timers(self, kernels: Sequence[Kernel], expected: Expected) -> list[Timer]:
        """All use the same memory. What a kernel updates is reset before each call."""
        args = self._fresh()
        before = self._fresh() if expected.stateful else {}

        def timer(run: partial[object]) -> float:
            for name in expected.stateful:
                self._device.assign(args[name], before[name])
            return self._device.time(run, repeatable=not expected.stateful)

        return [partial(timer, partial(kernel, *args.values())) for kernel in kernels]
