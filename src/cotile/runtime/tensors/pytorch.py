"""PyTorch tensors. Whoever passes one has imported torch, so this module never does."""

from __future__ import annotations

import ctypes
import mmap
import sys
from typing import Any

import numpy as np

from .memory import Description, Unusable, named_dtype, wrong_device

LARGE_BYTES = 4 << 20
_HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", None)
_LIBC = ctypes.CDLL(None)


def loaded_torch() -> Any:
    """The `torch` module if the program has imported it, or None."""
    torch = sys.modules.get("torch")
    return torch if hasattr(torch, "Tensor") else None


def in_huge_pages(tensor: Any) -> Any:
    """Ask for huge pages for a large new tensor, as NumPy does for its arrays.

    Else the first write to each small page can take longer than the kernel.
    """
    if tensor.nbytes >= LARGE_BYTES and tensor.is_cpu and _HUGE_PAGES is not None:
        skipped = -tensor.data_ptr() % mmap.PAGESIZE
        start = ctypes.c_void_p(tensor.data_ptr() + skipped)
        _LIBC.madvise(start, ctypes.c_size_t(tensor.nbytes - skipped), _HUGE_PAGES)
    return tensor


def is_torch(value: object) -> bool:
    torch = loaded_torch()
    return torch is not None and isinstance(value, torch.Tensor)


def _prepare_output(tensor: Any) -> None:
    torch = loaded_torch()
    if tensor.requires_grad and torch.is_grad_enabled():
        raise Unusable(
            "argument-read-only",
            "requires a gradient, but autograd cannot follow what the kernel writes",
            "pass its .detach(), or call the kernel under torch.no_grad()",
        )
    if tensor.is_neg():
        problem = "is a lazily negated view, but the kernel writes it"
        raise Unusable("argument-read-only", problem, "pass its .resolve_neg()")
    # Autograd then refuses to use the old values, if it had saved this tensor.
    torch.autograd.graph.increment_version(tensor)


def describe_torch(tensor: Any, *, written: bool) -> Description:
    """The tensor's memory on any device, or for a lazily negated input a copy's."""
    if tensor.layout is not loaded_torch().strided or tensor.is_nested:
        problem = "is a sparse or nested tensor, which has no strides"
        raise Unusable("argument-type", problem, "pass a dense tensor")
    dtype = named_dtype(str(tensor.dtype).removeprefix("torch."))
    if written:
        _prepare_output(tensor)
    tensor = tensor.resolve_neg()
    try:
        address = tensor.data_ptr() if tensor.untyped_storage().data_ptr() else 0
    except RuntimeError:
        address = 0
    return Description(tensor, address, dtype, tensor.shape, tensor.stride())


def view_torch(tensor: Any, *, written: bool) -> np.ndarray:
    if not tensor.is_cpu:
        raise wrong_device(tensor.device, "pass its .cpu()")
    return describe_torch(tensor, written=written).view()


def to_torch(array: np.ndarray) -> object:
    """A tensor over the memory of `array`, or `array` if torch lacks its type."""
    torch = loaded_torch()
    dtype = getattr(torch, array.dtype.name, None)
    if dtype is None:
        return array
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
