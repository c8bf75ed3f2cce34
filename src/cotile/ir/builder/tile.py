"""Tensors, views, collectives and synchronisation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from ..core import Param, Value
from ..declare import Attr
from ..ops.tile import static_shape
from ..types import I64, ScalarType, Space, TensorType
from .base import Index, Operand
from .control import ControlBuilder


class TileBuilder(ControlBuilder):
    @cached_property
    def _sizes(self) -> dict[str, tuple[Value, str]]:
        """Each named size, and the words for where it was first seen."""
        return {}

    def tensor(
        self,
        name: str,
        elem: ScalarType,
        dims: Sequence[int | str],
        *,
        host: bool = False,
    ) -> Value:
        """Add a tensor parameter. `dims` are as in `Param`.

        Numbers and names are checked at launch, and `size` gives a name's value.
        An expression is the author's to check, with `require`.
        """
        shape = tuple(dim if isinstance(dim, int) else None for dim in dims)
        value = Value(TensorType(elem, shape), name=name, builder=self)
        self._add_param(Param(name, value, tuple(dims), host, self.here()))
        for axis, dim in enumerate(dims):
            if isinstance(dim, str) and dim.isidentifier():
                self._bind(dim, self.dim(value, axis), f"axis {axis} of '{name}'")
        return value

    def _bind(self, size: str, extent: Value, place: str) -> None:
        first, origin = self._sizes.setdefault(size, (extent, place))
        self.require(
            self.cmp_eq(extent, first),
            *(f"{place} has extent ", extent, f", but {origin} makes {size} = ", first),
            code="argument-shape",
            hint=f"pass tensors that agree on {size}",
        )

    def size(self, name: str) -> Value:
        """The value of a size that a tensor parameter named."""
        if name not in self._sizes:
            self.refuse(f"no tensor parameter has named a size {name!r}")
        return self._sizes[name][0]

    def alloc(
        self, elem: ScalarType, extents: Sequence[Index], space: Space, name: str = ""
    ) -> Value:
        values = self.indices(extents)
        type = TensorType(elem, static_shape(values), space)
        buffer = self.compute("alloc", values, type=type)
        buffer.name = name
        return buffer

    def dim(self, tensor: Value, axis: int) -> Value:
        """An extent: the constant or the value that made it, where there is one."""
        extent, op = tensor.tensor.shape[axis], tensor.op
        if extent is not None:
            return self.const(extent, I64)
        if op is not None and op.name == "permute":
            return self.dim(op.arg("src"), op.numbers("order")[axis])
        if op is not None and "extents" in op.definition.positions:
            return op.args("extents")[axis]
        return self.compute("dim", tensor, axis=axis % tensor.tensor.rank)

    def shape(self, tensor: Value) -> list[Value]:
        return [self.dim(tensor, axis) for axis in range(tensor.tensor.rank)]

    def window(
        self,
        src: Value,
        offsets: Sequence[Index],
        extents: Sequence[Index],
        steps: Sequence[Index] = (),
    ) -> Value:
        return self.compute(
            "window", src, *map(self.indices, (offsets, extents, steps))
        )

    def permute(self, src: Value, *order: int) -> Value:
        if sorted(order) != list(range(src.tensor.rank)):
            self.refuse(f"{order} does not order the axes of {src.type}")
        return self.compute("permute", src, order=order)

    def reshape(self, src: Value, extents: Sequence[Index]) -> Value:
        return self.compute("reshape", src, self.indices(extents))

    def take(self, src: Value, index: Index) -> Value:
        """The view `src[index]`, which has one axis fewer."""
        rest = self.shape(src)[1:]
        return self.reshape(
            self.window(src, [index, *[0] * len(rest)], [1, *rest]), rest
        )

    def strided(
        self,
        src: Value,
        offset: Index,
        extents: Sequence[Index],
        strides: Sequence[Index],
    ) -> Value:
        groups = self.indices(extents), self.indices(strides)
        return self.compute("strided", src, self.index(offset), *groups)

    def choose(self, index: Index, views: Sequence[Value]) -> Value:
        return self.compute("choose", self.index(index), views)

    def load(self, src: Value, indices: Sequence[Index]) -> Value:
        return self.compute("load", src, self.indices(indices))

    def store(self, dst: Value, indices: Sequence[Index], value: Operand) -> None:
        self.emit("store", dst, self.indices(indices), self.operand(value, dst.elem))

    def atomic(
        self,
        kind: str,
        dst: Value,
        indices: Sequence[Index],
        value: Operand,
        compare: Operand | None = None,
    ) -> Value:
        """One of `ATOMICS`. Gives the element's old value."""
        expected = None if compare is None else self.operand(compare, dst.elem)
        groups = self.indices(indices), self.operand(value, dst.elem), expected
        return self.compute("atomic", dst, *groups, kind=kind)

    def fill(self, dst: Value, value: Operand) -> None:
        self.emit("fill", dst, self.operand(value, dst.elem))

    def copy(
        self, src: Value, dst: Value, after: Sequence[Value] = (), **attrs: Attr
    ) -> Value | None:
        """Copy a tile. Gives a future if `asynchronous`."""
        return self.emit("copy", src, dst, after, type=None, regions=(), **attrs).result

    def tile_mma(
        self, acc: Value, a: Value, b: Value, meta: Value | None = None, **attrs: Attr
    ) -> Value | None:
        """`acc[M, N] += a[M, K] @ b[K, N]`. Gives a future if `asynchronous`."""
        return self.emit("mma", acc, a, b, meta, type=None, regions=(), **attrs).result

    def reduce(self, kind: str, dst: Value, src: Value, axis: int) -> None:
        self.emit("reduce", dst, src, axis=axis, kind=kind)

    @contextmanager
    def apply(
        self, *extents: Index, reorder: bool = False
    ) -> Iterator[tuple[Value, ...]]:
        """Scalar code for each index of a tile. Enters as the indices."""
        body = self.new_region(*[I64] * len(extents))
        self.emit("apply", self.indices(extents), regions=(body,), reorder=reorder)
        with self.inside(body):
            yield body.args

    def barrier(self, scope: str = "block") -> None:
        self.emit("barrier", scope=scope)

    def await_future(self, future: Value) -> None:
        self.emit("await", future)

    def event(
        self, slots: int = 1, *, count: int = 0, ready: bool = False, name: str = ""
    ) -> Value:
        event = self.compute("event", slots=slots, count=count, ready=ready)
        event.name = name
        return event

    def trigger(
        self,
        event: Value,
        index: Index = 0,
        *,
        after: Sequence[Value] = (),
        ring: bool = False,
        cluster: bool = False,
    ) -> None:
        """Arrive at a slot, whose generation also waits for the futures `after`."""
        for future in after:
            self.emit("bind", event, self.index(index), future, ring=ring)
        self.emit("trigger", event, self.index(index), ring=ring, cluster=cluster)

    def wait(self, event: Value, index: Index = 0, *, ring: bool = False) -> None:
        self.emit("wait", event, self.index(index), ring=ring)
