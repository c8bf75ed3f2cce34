"""What a kernel's text says of its buffers: how each is held, and who may write it."""

from __future__ import annotations

from ..analysis.roots import (
    roots_of,
    roots_written,
    views_touched,
)
from ..ir import F32, U8, KernelDef, Op, PtrType, ScalarType, TensorType, Value
from ..ir.arithmetic import Array
from ..ir.ops.low import accessed_type
from ..ir.types import element_of
from .memory import Layout

RAW_ACCESSES = ("ptr_load", "ptr_store", "gather", "scatter", "ptr_atomic")
_RAW_WRITES = ("ptr_store", "scatter", "ptr_atomic")
_RAW_BUFFERS = ("stack", "data", "symbol", "shared_base")
_ADDRESS_BYTES = 8

# A pointer is the number of its buffer above an offset in bytes, so that it cannot
# stray into another buffer. A real address has no such number.
_TAG_SHIFT = 48
_BIAS = 1 << _TAG_SHIFT - 1


class Storage:
    """A *root* is a buffer: a parameter, or the result of the op that makes it."""

    def __init__(self, kernel: KernelDef) -> None:
        ops = list(kernel.body.walk())
        self.written = {root for op in kernel.body.ops for root in roots_written(op)}
        self.addressed = [p.value for p in kernel.params if isinstance(p.type, PtrType)]
        self._names = {param.value: param.name for param in kernel.params}
        self._accumulators: set[Value] = set()
        self._in_flight: set[Value] = set()
        self._picked: set[Value] = set()
        self._grain = min(map(_least_access, ops), default=_ADDRESS_BYTES)
        applied = {inner for op in ops if op.name == "apply" for inner in op.walk()}
        for op in ops:
            self._note(op, op in applied)
        if any(op.name in _RAW_WRITES or is_foreign(op) for op in ops):
            self.written.update(self.addressed)
        launches = [op for op in ops if op.attrs.get("level") == "block"]
        device = {inner for launch in launches for inner in launch.walk()}
        self.host_overlaps = any(_is_asynchronous(op) for op in set(ops) - device)

    def _note(self, op: Op, applied: bool) -> None:
        if op.name in _RAW_BUFFERS:
            self.addressed.append(op.value)
        if op.regions or op.is_pure:
            return
        views = views_touched(op)
        roots = [root for view in views for root in roots_of(view)]
        if op.name in ("address", "call"):
            self.addressed += [
                r for r in dict.fromkeys(roots) if r not in self.addressed
            ]
        elif op.name == "mma":
            self._accumulators.update(roots_of(op.arg("acc")))
        elif not op.definition.collective and not applied:
            self._picked.update(roots)
        if _is_asynchronous(op):
            self._in_flight.update(roots)

    def layout(self, root: Value) -> Layout:
        elem, space = _element(root), space_of(root)
        addressed = root in self.addressed
        narrow = elem.is_float and elem.size < F32.size
        stored = (
            F32 if narrow and root in self._accumulators and not addressed else elem
        )
        watched = root in self.written and space != "local"
        if space == "frag":
            watched = root in self._picked
        grain = min(stored.size, self._grain) if addressed else stored.size
        watched |= root in self._in_flight and root in self.written
        return Layout(root, self.name(root), space, elem, stored, grain, watched)

    def name(self, root: Value) -> str:
        if name := self._names.get(root, root.name):
            return f"'{name}'"
        if root.op is not None and root.op.name == "shared_base":
            return "shared memory"
        kind = "fragment" if space_of(root) == "frag" else f"{space_of(root)} buffer"
        line = root.op.loc.line if root.op else 0
        return f"the {kind} of line {line}" if line else f"a {kind}"

    def pointer(self, root: Value) -> int:
        """The pointer to the start of a buffer, or of the row of whoever uses it."""
        return (self.addressed.index(root) + 1 << _TAG_SHIFT) + _BIAS

    def first_like(self, op: Op) -> Op:
        """The op that stands for all that name the same memory as `op`."""
        makers = (root.op for root in self.addressed if root.op is not None)
        return next(o for o in makers if (o.name, o.attrs) == (op.name, op.attrs))

    def target(self, pointer: int) -> Value | None:
        """The buffer that `pointer` was derived from."""
        number = (pointer >> _TAG_SHIFT) - 1
        return self.addressed[number] if 0 <= number < len(self.addressed) else None


def tags_of(pointers: Array) -> Array:
    return pointers >> _TAG_SHIFT


def space_of(root: Value) -> str:
    if isinstance(root.type, TensorType):
        return root.type.space
    if root.op is None or not isinstance(root.type, PtrType):
        return "global"
    return "local" if root.op.name == "stack" else root.type.space


def is_foreign(op: Op) -> bool:
    """Whether `op` takes a pointer to code that is not made of the IR's own ops."""
    foreign = op.name in ("call", "invoke", "asm") or "." in op.name
    return foreign and any(isinstance(value.type, PtrType) for value in op.operands)


def _is_asynchronous(op: Op) -> bool:
    return op.name in ("copy", "mma") and bool(op.attrs["asynchronous"])


def _element(root: Value) -> ScalarType:
    if isinstance(root.type, PtrType):
        return U8 if root.op is not None else root.type.pointee
    return root.elem


def _least_access(op: Op) -> int:
    """The fewest bytes that `op` may touch through a pointer."""
    if op.name not in RAW_ACCESSES:
        return 1 if op.name != "call" and is_foreign(op) else _ADDRESS_BYTES
    type = accessed_type(op)
    return _ADDRESS_BYTES if isinstance(type, PtrType) else element_of(type).size
