"""Reading DLPack tensors, including the narrow floats that NumPy's reader refuses."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...ir import ScalarType
from .memory import Description, Unusable, named_dtype, unknown_dtype, wrong_device

MAJOR_VERSION = 1
CPU_DEVICE = 1
CUDA_DEVICE = 2
ROCM_DEVICE = 10
MANAGED_DEVICE = 13
# Pinned CUDA and ROCm memory is ordinary memory to a CPU.
_HOST_DEVICES = (CPU_DEVICE, 3, 11)
_READ_ONLY_FLAG = 1
_COPIED_FLAG = 2

# Keyed by type code and bits. DLPack packs narrower types, which kernels do not.
_TYPE_NAMES = {
    **{(0, bits): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16): "bfloat16",
    (6, 8): "bool",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
}


class DLTensor(ctypes.Structure):
    """`dtype` holds the type code, the bits and the lanes, from the low byte up."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


_NAMES = {code | bits << 8 | 1 << 16: n for (code, bits), n in _TYPE_NAMES.items()}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}


def dlpack_dtype(elem: ScalarType) -> int:
    """The `dtype` of a `DLTensor` that holds `elem`, or -1 where there is none."""
    return _DTYPES.get(elem.numpy_name, -1)


def capsule_pointer(capsule: object, name: bytes) -> int | None:
    """The address in a capsule of that name."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    try:
        return int(prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name))
    except ValueError:
        return None


@contextmanager
def _exporting() -> Iterator[None]:
    try:
        yield
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        problem = f"cannot be exported through DLPack: {error}"
        raise Unusable("argument-type", problem, "pass a NumPy array") from error


def device_type(value: Any) -> int:
    with _exporting():
        return int(value.__dlpack_device__()[0])


def _export(value: Any, options: Mapping[str, int]) -> object:
    with _exporting():
        try:
            return value.__dlpack__(max_version=(MAJOR_VERSION, 1), **options)
        except TypeError:
            return value.__dlpack__(**options)


def _open(capsule: object) -> tuple[DLTensor, int]:
    """The tensor in a capsule, and its flags."""
    if address := capsule_pointer(capsule, b"dltensor"):
        return DLTensor.from_address(address), 0
    if address := capsule_pointer(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(address)
        if versioned.major == MAJOR_VERSION:
            return versioned.tensor, versioned.flags
    problem = f"does not export version {MAJOR_VERSION} of DLPack, or an earlier one"
    raise Unusable("argument-type", problem, "pass a NumPy array")


def describe_dlpack(value: object, **options: int) -> Description:
    """The capsule is never consumed: it is the owner, and it frees the tensor.

    `options` go to `__dlpack__`.
    """
    capsule = _export(value, options)
    tensor, flags = _open(capsule)
    if tensor.dtype not in _NAMES:
        code, bits = tensor.dtype & 255, tensor.dtype >> 8 & 255
        raise unknown_dtype(f"the {bits}-bit DLPack type {code}")
    return Description(
        capsule,
        tensor.data and tensor.data + tensor.byte_offset,
        named_dtype(_NAMES[tensor.dtype]),
        tensor.shape[: tensor.ndim],
        tensor.strides[: tensor.ndim] if tensor.strides else None,
        # What is written to a copy would never reach the caller.
        read_only=bool(flags & (_READ_ONLY_FLAG | _COPIED_FLAG)),
    )


def view_dlpack(value: object) -> np.ndarray:
    if (device := device_type(value)) not in _HOST_DEVICES:
        raise wrong_device(f"of DLPack type {device}", "copy it to the CPU")
    return describe_dlpack(value).view()
