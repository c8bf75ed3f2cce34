"""A kernel's arguments for `cotile run`: read from files, or made up."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..diagnostics import UNKNOWN, Diagnostic, Error, Location
from ..ir import I1, KernelDef, Param, ScalarType, TensorType
from ..ir.arithmetic import dtype_of, integer_range
from .extents import evaluate_extent, names_in

# A size that nothing fixes is the first of these with which the tensors stay small.
_DEFAULT_SIZES = (256, 128, 64, 32, 16, 8, 4, 2)
_DEFAULT_ELEMENTS = 1 << 22
# Random integers are small, so that they can serve as indices.
_LARGEST_INTEGER = 7


def _bad_input(message: str, location: Location, hint: str) -> Error:
    return Error(Diagnostic("bad-input", message, location, hint))


def read_array(path: str) -> np.ndarray:
    try:
        with Path(path).open("rb") as file:
            return np.lib.format.read_array(file)
    except Exception as error:  # NumPy's parser fails in many ways on a damaged file.
        reason = error.strerror if isinstance(error, OSError) else None
        message = f"cannot read this as a .npy file: {reason or error}"
        hint = "check the path" if reason else "write one array with numpy.save"
        raise _bad_input(message, Location(path), hint) from None


def read_archive(path: str) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as archive:
            return dict(archive)
    except Exception as error:  # As in `read_array`.
        message = f"cannot read this as a .npz file: {error}"
        hint = "write it with numpy.savez, or `cotile run --output`"
        raise _bad_input(message, Location(path), hint) from None


def _read_tensor(param: Param, path: str) -> np.ndarray:
    """Another type is converted, if that changes no value."""
    array, dtype = read_array(path), dtype_of(param.value.elem)
    # This is how NumPy saves the types of `ml_dtypes`.
    if array.dtype == np.dtype(f"V{dtype.itemsize}"):
        return array.view(dtype)
    if array.dtype == dtype:
        return array
    if array.dtype.kind in "biuf":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            converted = array.astype(dtype)
            same_sign = np.array_equal(converted < 0, array < 0)
            back = converted.astype(array.dtype)
        if same_sign and np.array_equal(back, array, equal_nan=True):
            return converted
    raise _bad_input(
        f"'{param.name}' takes {dtype}, which cannot hold these {array.dtype} values",
        Location(path),
        f"convert the array to {dtype} before saving it",
    )


def _read_scalar(param: Param, text: str) -> float:
    elem = param.type
    try:
        if isinstance(elem, ScalarType) and elem.is_float:
            return float(text)
        return int({"true": "1", "false": "0"}.get(text.lower(), text), 0)
    except ValueError:
        message = f"'{param.name}' takes a number of type {elem}, not {text!r}"
        raise _bad_input(message, param.loc, f"write --input {param.name}=1") from None


def _check_names(
    kernel: KernelDef, option: str, given: Mapping[str, object], known: Sequence[str]
) -> None:
    for name in given:
        if name not in known:
            hint = f"choose from {', '.join(known)}" if known else f"leave {option} out"
            message = f"{option} names '{name}', which {kernel.name} does not have"
            raise _bad_input(message, kernel.loc, hint)


def _settle_sizes(
    kernel: KernelDef, chosen: Mapping[str, int], values: Mapping[str, object]
) -> dict[str, int]:
    """The sizes that `--size` and `--input` fix, which must agree."""
    sizes = dict(chosen)
    for param in kernel.params:
        value, found = values.get(param.name), {}
        if isinstance(value, np.ndarray):
            found = dict(zip(param.dims, value.shape, strict=False))
        elif isinstance(value, int):
            found = {param.name: value}
        for name, extent in found.items():
            if name in chosen and chosen[str(name)] != extent:
                message = f"the input '{param.name}' makes {name} = {extent}"
                raise _bad_input(message, param.loc, f"leave --size {name} out")
            if isinstance(name, str) and name.isidentifier():
                sizes.setdefault(name, extent)
    return sizes


def _shape(param: Param, sizes: Mapping[str, int], default: int) -> list[int]:
    shape = []
    for dim, static in zip(param.dims, param.value.tensor.shape, strict=True):
        known = {name: sizes.get(name, default) for name in names_in(dim)}
        extent = evaluate_extent(dim or default, known) if static is None else static
        if extent is None:
            message = f"cannot work out the extent {dim} of '{param.name}'"
            hint = f"choose other sizes, or give it with --input {param.name}=FILE"
            raise _bad_input(message, param.loc, hint)
        shape.append(extent)
    return shape


def _default_size(tensors: Sequence[Param], sizes: Mapping[str, int]) -> int:
    """Only tensors that depend on it count against the limit."""
    for size in _DEFAULT_SIZES:
        counts = [
            [math.prod(_shape(param, sizes, n)) for n in (size, _DEFAULT_SIZES[0] * 2)]
            for param in tensors
        ]
        if all(count <= _DEFAULT_ELEMENTS or count == more for count, more in counts):
            return size
    return _DEFAULT_SIZES[-1]


def make_tensor(
    name: str, elem: ScalarType, shape: list[int], seed: list[int] | None
) -> np.ndarray:
    """Zeros without a seed."""
    try:
        if seed is None:
            return np.zeros(shape, dtype_of(elem))
        generator = np.random.default_rng(seed)
        if not elem.is_float:
            top = 1 if elem is I1 else min(integer_range(elem)[1], _LARGEST_INTEGER)
            return generator.integers(0, top + 1, shape, np.int8).astype(dtype_of(elem))
        numbers = generator.random(shape, np.float32) * 2 - 1
        unsigned = "e8m0" in elem.name
        return np.asarray(abs(numbers) if unsigned else numbers, dtype_of(elem))
    except (MemoryError, ValueError):
        message = f"there is no memory for '{name}' with the shape {shape}"
        raise _bad_input(message, UNKNOWN, "choose smaller sizes") from None


def make_inputs(
    kernel: KernelDef,
    written: Sequence[bool],
    chosen: Mapping[str, int],
    given: Mapping[str, str],
    seed: int,
) -> dict[str, object]:
    """A value for each parameter, in order, from the sizes `chosen` and texts `given`.

    Other tensors are random, but outputs are zero unless the kernel has nothing else to
    read. Other scalars are 1, or the size of their name.
    """
    tensors = [p for p in kernel.params if isinstance(p.type, TensorType)]
    named = dict.fromkeys(n for p in tensors for dim in p.dims for n in names_in(dim))
    _check_names(kernel, "--size", chosen, list(named))
    _check_names(kernel, "--input", given, [param.name for param in kernel.params])
    values: dict[str, object] = {
        p.name: (_read_tensor if p in tensors else _read_scalar)(p, given[p.name])
        for p in kernel.params
        if p.name in given
    }
    sizes = _settle_sizes(kernel, chosen, values)
    default = _default_size([p for p in tensors if p.name not in given], sizes)
    outputs = [p for p, is_out in zip(kernel.params, written, strict=True) if is_out]
    for position, param in enumerate(kernel.params):
        if param.name in values:
            continue
        if param in tensors:
            zero = param in outputs and outputs != tensors
            shape = _shape(param, sizes, default)
            values[param.name] = make_tensor(
                param.name, param.value.elem, shape, None if zero else [seed, position]
            )
        else:
            is_size = param.name in named
            values[param.name] = sizes.get(param.name, default) if is_size else 1
    return {param.name: values[param.name] for param in kernel.params}
