"""What `cotile run` prints and saves of a kernel's outputs."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping

import numpy as np

from ..runtime.tensors import element_type


def _plain(value: object) -> np.ndarray:
    """The same values in a type of NumPy's own, as a `.npy` file needs."""
    array = np.asarray(value)
    if array.dtype.type.__module__ == "numpy":
        return array
    return array.astype(np.float32 if element_type(array.dtype).is_float else np.int8)


def describe(name: str, value: object) -> str:
    if not isinstance(value, np.ndarray):
        return f"{name}: {value}"
    head = f"{name}: {element_type(value.dtype)} {list(value.shape)}"
    plain = _plain(value)
    finite = np.isfinite(plain)
    facts = []
    if finite.any():
        numbers = plain if finite.all() else plain[finite]
        with np.errstate(all="ignore"):
            mean = numbers.mean(dtype=np.float64)
        figures = {"min": numbers.min(), "mean": mean, "max": numbers.max()}
        facts = [f"{label} {float(figure):.6g}" for label, figure in figures.items()]
    if others := plain.size - np.count_nonzero(finite):
        facts.append(f"{others} not finite")
    return ", ".join([head, *facts])


def describe_time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3f} ms"


def pack_results(outputs: Mapping[str, object]) -> bytes:
    """A `.npz` file. `np.savez` would mistake some names for its own options."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, value in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, _plain(value))
    return content.getvalue()
