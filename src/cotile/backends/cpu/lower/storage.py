"""What each parameter and buffer is used for, and the layout that follows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ....analysis.roots import chain_of, roots_of, views_read, views_written
from ....arch.cpu import CpuTarget
from ....ir import KernelDef, Op, ScalarType, TensorType, Value
from ...accumulators import compute_type
from ...emitter import stored_type
from ..abi import Layout, ParamUse
from ..matmul import choose_shape
from ..tiles.moves import is_tiny

# The least demanding first.
_LAYOUTS: tuple[Layout, ...] = ("any", "unit", "dense")
# These see the elements as they lie in memory.
_RAW_ACCESSES = ("call", "cpu.invoke", "address", "verbatim")


@dataclass(frozen=True)
class Storage:
    """The type that holds a buffer's elements, and how many one row takes up."""

    stored: ScalarType
    row: int | None = None


class Uses:
    """The accesses to each root: the op, and the view that it goes through."""

    def __init__(self, kernel: KernelDef) -> None:
        self._accesses: dict[Value, list[tuple[Op, Value]]] = defaultdict(list)
        self._written: set[Value] = set()
        for op in kernel.body.walk():
            written = views_written(op)
            for view in dict.fromkeys([*views_read(op), *written]):
                for root in roots_of(view):
                    self._accesses[root].append((op, view))
                    if view in written:
                        self._written.add(root)

    def of_param(self, param: Value) -> ParamUse:
        if not isinstance(param.type, TensorType):
            return ParamUse()
        needs = {_layout_for(op, view) for op, view in self._accesses[param]}
        layout = max(needs, key=_LAYOUTS.index, default=_LAYOUTS[0])
        return ParamUse(written=param in self._written, layout=layout)

    def of_buffer(self, buffer: Value, cpu: CpuTarget) -> Storage:
        """An accumulator is held as `mma` computes it, in rows of whole panels."""
        accesses = self._accesses[buffer]
        accumulates = any(
            op.name == "cpu.mma" and view is op.arg("acc") for op, view in accesses
        )
        pinned = any(
            op.name in (*_RAW_ACCESSES, "atomic") or _is_chosen(view)
            for op, view in accesses
        )
        if pinned or not accumulates:
            return Storage(stored_type(buffer.elem))
        compute, columns = compute_type(buffer.elem), buffer.tensor.shape[-1]
        if columns is None:
            return Storage(compute)
        return Storage(compute, choose_shape(cpu, compute, columns).padded(columns))


def _is_chosen(view: Value) -> bool:
    """Whether `view` may show one of several buffers, which must then be alike."""
    return len(roots_of(view)) > 1


def _layout_for(op: Op, view: Value) -> Layout:
    if op.name in _RAW_ACCESSES or any(map(_merges_axes, chain_of(view))):
        return "dense"
    if op.name == "cpu.mma":
        return "any"
    bulk = op.name in ("copy", "fill") and not is_tiny(op.arg("dst").tensor.shape)
    return "any" if bulk else "unit"


def _merges_axes(view: Value) -> bool:
    """Whether `view` is a reshape that does more than add or drop axes of extent 1."""
    if view.op is None or view.op.name != "reshape":
        return False
    before, after = (
        [extent for extent in tensor.tensor.shape if extent != 1]
        for tensor in (view.op.arg("src"), view)
    )
    return len(before) > 1 and before != after
