"""One call of an operator: its tensors, their device, and its results."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..diagnostics import Diagnostic, LaunchError
from ..kernels.spec import FLOATS, SourceSpec
from ..runtime.tensors.dlpack import view_dlpack
from ..runtime.tensors.memory import Unusable
from ..runtime.tensors.pytorch import loaded_torch
from .arrays import NUMPY, TORCH, Arrays, Tensor, library_of
from .autograd import without_gradient
from .devices import gpu_target
from .dispatch import CPU, FORCED, REHEARSED, Place, kernel_for
from .recording import RECORDING, touch_data


class Call:
    """Checks that the named tensors have one library and one device.

    `tensors` holds them in the order given, as `arrays` can view them. The first is
    required, and any other may be None.
    """

    def __init__(self, op: str, out: object = None, /, **tensors: object) -> None:
        self.op, self._out, self._given_out = op, None, out
        self._foreign: Any = None
        self._staged: Tensor = None
        self._tracked: list[Tensor] = []
        self._named: dict[str, Tensor] = {}
        name = "out"
        try:
            for name, value in tensors.items():
                is_absent = value is None and self._named
                self._named[name] = None if is_absent else self._adopt(value)
            if out is not None:
                name, tracked = "out", len(self._tracked)
                self._out = self._adopt(out)
                del self._tracked[tracked:]
        except Unusable as reason:
            problem = f"'{name}' {reason.problem}"
            raise self.error(reason.code, problem, reason.hint) from None
        self.tensors = tuple(self._named.values())

    def _adopt(self, value: Any) -> Tensor:
        kind: type = type(value)
        arrays = library_of(kind)
        if arrays is None:
            if not hasattr(value, "__dlpack__"):
                problem = f"is of type {type(value).__name__}, which is no tensor"
                hint = "pass a NumPy array, a torch tensor or any DLPack tensor"
                raise Unusable("argument-type", problem, hint)
            if not self._named:
                self._foreign = value
            is_matrix = isinstance(value, np.ndarray)
            arrays, value = (
                NUMPY,
                np.asarray(value) if is_matrix else view_dlpack(value),
            )
        elif arrays is TORCH:
            value = self._untracked(value)
        device = arrays.device(value)
        if not self._named:
            self.arrays: Arrays = arrays
            self._device = device
            self.place: Place = FORCED.get() or (
                CPU if device is None else Place(gpu_target(arrays, value))
            )
        elif arrays is not self.arrays:
            problem = (
                f"is {arrays.name}'s, but the first tensor is {self.arrays.name}'s"
            )
            raise Unusable("argument-type", problem, "pass tensors of one library")
        elif device != self._device:
            problem = f"is on {device or 'the CPU'}, but the first tensor is not"
            raise Unusable("argument-device", problem, "move them to one device")
        return value

    def _untracked(self, tensor: Tensor) -> Tensor:
        torch = loaded_torch()
        if tensor.layout is not torch.strided or tensor.is_nested:
            problem = "is a sparse or nested tensor, which has no strides"
            raise Unusable("argument-type", problem, "pass a dense tensor")
        if not (tensor.requires_grad and torch.is_grad_enabled()):
            return tensor
        self._tracked.append(tensor)
        return tensor.detach()

    @property
    def target(self) -> str:
        return self.place.target

    @property
    def out(self) -> Tensor:
        """`out` or None, for an operator that writes any layout after `check_out`."""
        return self._out

    def error(self, code: str, problem: str, hint: str) -> LaunchError:
        return LaunchError(Diagnostic(code, f"{self.op}: {problem}", hint=hint))

    def dtype(self, *names: str, among: Collection[str] = FLOATS) -> str:
        """The one element type of these tensors, or of all, that are not None."""
        common = None
        for name in names or self._named:
            if (tensor := self._named[name]) is None:
                continue
            found = self._dtype_of(tensor)
            if common is None and found in among:
                common, first = found, name
            elif common is None:
                hint = f"convert it to one of {', '.join(among)}"
                raise self.error("argument-dtype", f"'{name}' holds {found}", hint)
            elif found != common:
                problem = f"'{name}' holds {found}, but '{first}' holds {common}"
                raise self.error("argument-dtype", problem, "convert one of them")
        assert common is not None
        return common

    def _dtype_of(self, tensor: Tensor) -> str:
        try:
            return self.arrays.dtype(tensor)
        except Unusable:
            return str(tensor.dtype)

    def axis(self, axis: Any, rank: int) -> int:
        """An axis counted from the front. A scalar has the axes of a vector."""
        rank = max(rank, 1)
        with suppress(TypeError):
            if -rank <= (index := operator.index(axis)) < rank:
                return index % rank
        hint = f"pass an int from {-rank} to {rank - 1}"
        raise self.error("argument-range", f"there is no axis {axis!r}", hint)

    def require_shape(self, name: str, shape: Sequence[int]) -> None:
        """Of a tensor that is not None."""
        if (tensor := self._named[name]) is not None and tensor.shape != tuple(shape):
            problem = f"'{name}' has the shape {list(tensor.shape)}"
            raise self.error("argument-shape", problem, f"pass one of {list(shape)}")

    def empty(
        self, shape: Sequence[int], dtype: str, order: Sequence[int] | None = None
    ) -> Tensor:
        """A new tensor, which `arrays.permute(it, order)` shows as row-major."""
        extents = shape if order is None else [shape[axis] for axis in order]
        dense = self.arrays.empty(self.tensors[0], extents, dtype)
        if (recording := RECORDING.get()) is not None:
            recording.allocations.append(dense)
        if order is None:
            return dense
        return self.arrays.permute(
            dense, sorted(range(len(order)), key=order.__getitem__)
        )

    def output(
        self, shape: Sequence[int], dtype: str, order: Sequence[int] | None = None
    ) -> Tensor:
        """As `empty`, for the result: `out`, or a tensor that `finish` copies there.

        It overlaps no input.
        """
        out, arrays = self._out, self.arrays
        if out is None:
            return self.empty(shape, dtype, order)
        self.check_out(shape, dtype)
        if arrays.is_contiguous(out if order is None else arrays.permute(out, order)):
            inputs = (x for x in self.tensors if x is not None)
            if not any(arrays.may_overlap(out, x) for x in inputs):
                return out
        self._staged = self.empty(shape, dtype, order)
        return self._staged

    def check_out(self, shape: Sequence[int], dtype: str) -> None:
        out: Tensor = self._out
        if out.shape != tuple(shape):
            problem = f"'out' has the shape {list(out.shape)}"
            raise self.error("argument-shape", problem, f"pass one of {list(shape)}")
        if (found := self._dtype_of(out)) != dtype:
            hint = f"pass one of {dtype}"
            raise self.error("argument-dtype", f"'out' holds {found}", hint)
        if self._tracked or (self.arrays is TORCH and out is not self._given_out):
            problem = "autograd cannot follow what is written to 'out'"
            raise self.error("argument-read-only", problem, "use torch.no_grad()")
        if self.arrays is NUMPY and not out.flags.writeable:
            raise self.error("argument-read-only", "'out' is read-only", "pass a copy")
        reach = 1
        steps = sorted(zip(map(abs, self.arrays.strides(out)), shape, strict=True))
        for stride, extent in steps if 0 not in shape else ():
            if extent > 1 and stride < reach:
                problem = "elements of 'out' may share memory"
                raise self.error("argument-overlap", problem, "pass a dense tensor")
            reach += stride * (extent - 1)

    def touches_data(self) -> None:
        """Say that the operator reads or writes elements outside a kernel."""
        touch_data()

    def run(self, spec: SourceSpec, *args: object) -> None:
        if (rehearsed := REHEARSED.get()) is not None:
            rehearsed.append((spec, args))
            return
        kernel = kernel_for(spec, self.place, args)
        kernel(*args)
        if (recording := RECORDING.get()) is not None:
            recording.launches.append((kernel, args))

    def finish(self, result: Tensor) -> Any:
        """What the operator returns for the tensor that `output` gave."""
        if self._out is None:
            return self.export(result)
        if self._staged is not None:
            self.arrays.copy(self._out, self._staged)
        return self._given_out

    def export(self, result: Tensor) -> Any:
        """What the operator returns for any further result, which `empty` gave."""
        if self._tracked:
            return without_gradient(self.op, result, self._tracked)
        if self._foreign is not None:
            with suppress(AttributeError, BufferError):
                return self._foreign.__array_namespace__().from_dlpack(result)
        return result
