"""All that is decided about a launch before any code is emitted."""

from __future__ import annotations

from functools import cached_property

from ...analysis.roots import roots_of, views_read, views_written
from ...ir import KernelDef, Op, Value
from .applies import has_outward_effects
from .capacities import Capacities
from .extract import launch_of
from .fragments import FragmentPlan
from .futures import FuturePlan
from .memory import RAW_ACCESSES, MemoryPlan
from .ordering import Ordering
from .refusal import refusal
from .swizzle import CHUNK
from .teams import Block, Team
from .tiling import Tiling


class Plan:
    """In a `packed` block, several groups may share a warp."""

    def __init__(
        self, kernel: KernelDef, tiling: Tiling, *, packed: bool = False
    ) -> None:
        self.kernel, self.tiling = kernel, tiling
        self.launch = launch_of(kernel)
        self.capacities = Capacities(kernel)
        self.block = Block(self.launch, self.capacities, tiling.lanes, packed=packed)
        self.places = self.block.nesting.places
        self.fragments = FragmentPlan(self.block, tiling)
        self.memory = MemoryPlan(self.fragments)
        self.futures = FuturePlan(self.block)
        self.barriers = Ordering(self.fragments, self.memory, self.futures).barriers
        self.used = {value for op in self.places for value in op.operands}

    @property
    def keeps_grid_axes(self) -> bool:
        """Whether C++ code may look at the grid. Otherwise all blocks lie along x."""
        return self.has("call", "verbatim") and len(self.launch.body.args) <= 3

    def has(self, *names: str) -> bool:
        """Whether the launch has an op of one of these names."""
        return any(op.name in names for op in self.places)

    def is_written(self, root: Value) -> bool:
        accesses = self.memory.accesses[root]
        return any(view in views_written(op) for op, view in accesses)

    @cached_property
    def rereads_global_memory(self) -> bool:
        """Whether one thread may see, or overwrite, what another wrote there."""
        accesses = self.memory.accesses
        return any(
            self.is_written(root) and (len(uses) > 1 or uses[0][0].name != "copy")
            for root, uses in list(accesses.items())
            if root.op is None
        )

    @cached_property
    def orders_global_memory(self) -> bool:
        """Whether a barrier may stand between two accesses to one global element."""
        return self.has("call") or any(
            self.is_written(root) and (len(uses) > 1 or self._repeats(uses[0][0]))
            for root, uses in list(self.memory.accesses.items())
            if root.op is None
        )

    def _repeats(self, op: Op) -> bool:
        """Whether `op` may run both before and after some barrier."""
        place = self.places[op]
        return len(place.guards) < len(place.controls) or (
            bool(place.guards) and self.has("barrier")
        )

    @cached_property
    def atomics_order(self) -> bool:
        """Whether the kernel could tell that an atomic had passed another access."""
        atomics = [op for op in self.places if op.name == "atomic"]
        observed = any(op.result in self.used for op in atomics)
        return self.atomics_publish or (observed and len(atomics) > 1)

    @cached_property
    def atomics_publish(self) -> bool:
        """Whether an atomic may tell another thread that plain accesses are over."""
        observed = any(
            op.name == "atomic" and op.result in self.used for op in self.places
        )
        return observed and any(
            len(uses) > 1
            and self.is_written(root)
            and any(op.name != "atomic" for op, _ in uses)
            for root, uses in list(self.memory.accesses.items())
        )

    def is_dense(self, root: Value) -> bool:
        """Whether a global tensor must be in row-major order."""
        return self.memory.is_raw(root)

    def is_aligned(self, root: Value) -> bool:
        """Whether the host aligns a global tensor's rows for 16-byte accesses."""
        shape = root.tensor.shape
        bulk = any(op.name in ("copy", "mma") for op, _ in self.memory.accesses[root])
        if not bulk or len(shape) < 2:
            return bulk
        if shape[-1] is None:
            return not self.is_dense(root)
        return shape[-1] * root.elem.size % CHUNK == 0

    def _copies(self, root: Value, *, written: bool) -> int:
        """How many consecutive threads an access to a private buffer concerns."""
        if root in self.fragments.registers:
            return self.fragments.registers[root].layout.threads
        return 1 if written and root.tensor.space == "local" else self.block.grain(root)

    def workers(self, op: Op) -> tuple[Team, Team]:
        """The threads that get to `op` together, and those of them that do its work.

        Each copy of a private buffer is written by the threads that own it. Where the
        copies that are read may differ, the first counts.
        """
        team = (
            self.block.team(op) if op.definition.collective else self.block.instance(op)
        )
        inner = list(op.walk())
        own = {nested.value for nested in inner if nested.name == "alloc"}
        own.update(self.fragments.computed)
        written, read = (
            [
                root
                for nested in inner
                for view in views(nested)
                for root in roots_of(view)
                if root.tensor.space in ("local", "frag")
                and root.op
                and root not in own
            ]
            for views in (views_written, views_read)
        )
        span = max(map(len, team.groups), default=1)
        if op.name in RAW_ACCESSES and written and span > 1:
            raise refusal(
                op,
                f"C++ code would change '{written[0].name}' for one thread of {span}",
                "move the call into a `: thread` level, or make the buffer `shared`",
            )
        if written:
            self._check_copies_agree(op, set(read).difference(written), span)
            size = min(self._copies(root, written=True) for root in written)
            if size >= span:
                return team, team
            if op.name == "apply" and has_outward_effects(op):
                raise refusal(
                    op,
                    f"this apply would repeat its other effects for each copy of "
                    f"'{written[0].name}'",
                    "split it in two",
                )
            return team, team.split(size)
        size = min((self._copies(root, written=False) for root in read), default=span)
        firsts = tuple(group[:size] for group in team.groups)
        return team, team if size >= span else Team(firsts, team.open)

    def _check_copies_agree(self, op: Op, read: set[Value], span: int) -> None:
        for root in read:
            if self.block.grain(root) < span:
                raise refusal(
                    op,
                    f"'{root.name}' differs between the threads or groups below this "
                    "statement, which would pass the first one's on to all",
                    "move the statement into the level that writes it",
                )

    def has_diverged(self, storage: Value, op: Op) -> bool:
        """Whether the threads of one instance may hold different copies."""
        return self.block.grain(storage) < self.block.instance(op).size
