"""Where each buffer lies in shared memory, and in what order its elements do."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from math import gcd, prod

from ...analysis.roots import roots_of, views_touched
from ...ir import IRBuilder, Op, ScalarType, Value
from ..accumulators import compute_type
from ..emitter import stored_type
from .capacities import Shape
from .extract import recompute
from .fragments import FragmentPlan
from .refusal import refusal
from .swizzle import CHUNK, SWIZZLE_ROWS, Swizzle
from .unions import Unions

RAW_ACCESSES = ("call", "address", "verbatim")
_ALIGNMENT = 128
_TOO_LARGE = 1 << 30
# What barriers and broadcasts may take up, where buffers of open size follow them.
CONTROL_RESERVE = 2048
# The driver reserves local memory for every thread that the chip can hold.
OPEN_LOCAL_BYTES = 2048


@dataclass(frozen=True)
class Buffer:
    """A buffer has room for `shape`; without one, the launch decides its size.

    With an `order`, all axes but the last are rows. Each `grain` threads of `threads`
    have their own copy of a fragment.
    """

    root: Value
    shape: Shape | None
    stored: ScalarType
    order: Swizzle | None = None
    grain: int = 0
    threads: range = range(0)
    offset: int = 0

    @property
    def swizzle(self) -> int:
        """The bytes in a row of a panel, or 0 for row-major order."""
        return self.order.width if self.order else 0

    @property
    def rows(self) -> int:
        return prod((self.shape or ())[:-1])

    @property
    def panel_columns(self) -> int:
        return self.swizzle // self.stored.size

    @property
    def alignment(self) -> int:
        return max(self.swizzle * SWIZZLE_ROWS, CHUNK if self.grain else _ALIGNMENT)

    @property
    def copy_bytes(self) -> int:
        return round_up(prod(self.shape or ()) * self.stored.size, self.alignment)

    @property
    def copies(self) -> int:
        return max(1, len(self.threads[:: self.grain or 1]))

    def pitch(self, size: Value) -> Value:
        """`copy_bytes`, for a `size` that the launch decides."""
        return (size + self.alignment - 1) & -self.alignment

    @property
    def bytes(self) -> int:
        return self.copy_bytes * self.copies


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class MemoryPlan:
    """`aliases` joins the buffers that share memory, one after the other."""

    def __init__(self, fragments: FragmentPlan) -> None:
        self._fragments, self._block = fragments, fragments.block
        self.accesses: dict[Value, list[tuple[Op, Value]]] = defaultdict(list)
        self._lives: dict[Value, range] = {}
        statements = self._block.launch.body.ops
        for position, statement in enumerate(statements):
            for op in statement.walk():
                self._record(op, position, len(statements))
        roots = [
            root
            for root in self.accesses
            if root.tensor.space == "shared" or root in fragments.in_memory
        ]
        described = [self._describe(root) for root in roots]
        self.dynamic = [buffer for buffer in described if buffer.shape is None]
        self.buffers = {buffer.root: buffer for buffer in self.dynamic}
        self.aliases: Unions[Value] = Unions()
        self.static_bytes = 0
        static = [buffer for buffer in described if buffer.shape is not None]
        for buffer in sorted(static, key=lambda b: (-b.alignment, -b.bytes)):
            self._place(buffer)

    def _record(self, op: Op, position: int, end: int) -> None:
        """A buffer lives from the first statement of the block that uses it."""
        first, last = position, position + 1
        if op.attrs.get("multicast") or op.name in RAW_ACCESSES:
            first, last = 0, end
        elif op.attrs.get("asynchronous"):
            last = max(last, self._last_wait())
        for view in dict.fromkeys(views_touched(op)):
            for root in roots_of(view):
                self.accesses[root].append((op, view))
                life = self._lives.get(root, range(first, last))
                self._lives[root] = range(min(life.start, first), max(life.stop, last))

    def _last_wait(self) -> int:
        statements = self._block.launch.body.ops
        waiting = [
            position + 1
            for position, statement in enumerate(statements)
            if any(op.name in ("await", "wait", "poll") for op in statement.walk())
        ]
        return max(waiting, default=len(statements))

    def is_raw(self, root: Value) -> bool:
        """Whether code outside the compiler sees the elements as they lie."""
        return any(op.name in RAW_ACCESSES for op, _ in self.accesses[root])

    def _describe(self, root: Value) -> Buffer:
        block, accesses = self._block, self.accesses[root]
        shape = block.capacities.of_view(root)
        pinned = self.is_raw(root) or any(
            op.name == "atomic" or len(roots_of(view)) > 1 for op, view in accesses
        )
        wide = root in self._fragments.accumulators and not pinned
        stored = compute_type(root.elem) if wide else stored_type(root.elem)
        buffer = Buffer(root, shape, stored)
        if root.tensor.space == "frag":
            places, grain = block.nesting.places, block.grain(root)
            users = [block.team(places[op].apply or op).groups for op, _ in accesses]
            threads = [t for groups in users for group in groups for t in group] or [0]
            span = range(min(threads) // grain * grain, max(threads) + 1)
            buffer = replace(buffer, grain=grain, threads=span)
        return replace(buffer, order=None if wide else self._swizzle(buffer))

    def _swizzle(self, buffer: Buffer) -> Swizzle | None:
        """Tiles that are read across their rows are swizzled, as widely as allowed."""
        root, accesses = buffer.root, self.accesses[buffer.root]
        shape = root.tensor.shape
        if len(shape) < 2 or None in shape or buffer.rows % SWIZZLE_ROWS:
            return None
        across = any(
            (op.name == "mma" and view in op.operands[1:3])
            or (
                op.name == "copy"
                and "frag" in [v.tensor.space for v in op.operands[:2]]
            )
            for op, view in accesses
        )
        if not across or self.is_raw(root):
            return None
        widths = [
            view.tensor.shape[-1] or 0
            for op, view in accesses
            if op.attrs.get("engine") == "tma" and view.tensor.rank
        ]
        width = gcd(shape[-1] or 0, *widths) * buffer.stored.size
        width = gcd(
            width, *(op.number("swizzle") for op, _ in accesses if op.name == "copy")
        )
        return self._fragments.tiling.swizzle(root, width, accesses, self._fragments)

    def _place(self, buffer: Buffer) -> None:
        """At the lowest offset that is free all through the buffer's life."""
        life = self._lives[buffer.root]
        placed = [other for other in self.buffers.values() if other.shape is not None]
        rivals = [
            other
            for other in placed
            if self._lives[other.root].start < life.stop
            and life.start < self._lives[other.root].stop
        ]
        ends = sorted({0, *(other.offset + other.bytes for other in rivals)})
        for end in ends:
            buffer = replace(buffer, offset=round_up(end, buffer.alignment))
            if not any(_overlap(buffer, other) for other in rivals):
                break
        for other in placed:
            if _overlap(buffer, other):
                self.aliases.join(buffer.root, other.root)
        self.buffers[buffer.root] = buffer
        self.static_bytes = max(self.static_bytes, buffer.offset + buffer.bytes)


def _overlap(a: Buffer, b: Buffer) -> bool:
    return a.offset < b.offset + b.bytes and b.offset < a.offset + a.bytes


def emit_size(
    b: IRBuilder, root: Value, stored: ScalarType, known: dict[Value, Value]
) -> Value:
    """The bytes of a buffer whose extents follow from the `known` values."""
    alloc, size = root.op, b.index(stored.size)
    assert alloc is not None
    for extent in alloc.operands:
        value = recompute(b, extent, known)
        if value is None:
            raise refusal(
                alloc,
                f"the size of '{root.name}' is not known before the launch",
                "compute it from the arguments, or bound it with `__min(n, 128)`",
            )
        size = b.min(size * b.clamp(value, 0, _TOO_LARGE), _TOO_LARGE)
    return size


def emit_dynamic_offsets(
    memory: MemoryPlan, b: IRBuilder, known: dict[Value, Value]
) -> dict[Value | None, Value]:
    """Where each buffer of open size lies, and under None where the last one ends.

    `known` stands for the device kernel's parameters, on the host or on the device.
    """
    offsets: dict[Value | None, Value] = {}
    end = b.index(round_up(memory.static_bytes + CONTROL_RESERVE, _ALIGNMENT))
    for buffer in memory.dynamic:
        size = emit_size(b, buffer.root, buffer.stored, known)
        offsets[buffer.root] = end
        end += buffer.pitch(size) * buffer.copies
    return {**offsets, None: end}
