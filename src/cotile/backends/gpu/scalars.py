"""The lowering of scalar code: control flow, views, buffers and element accesses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import prod

from ...analysis.demands import Demand, division_demands, index_demands
from ...analysis.nesting import exits_in, instances_of
from ...analysis.roots import roots_of
from ...ir import (
    FUTURE,
    I32,
    KernelDef,
    Op,
    Region,
    ScalarType,
    TensorType,
    Type,
    Value,
    VarType,
)
from ...ir.ops import VIEWS
from ...ir.rewrite import Rewriter
from ..addressing import Place
from ..emitter import stored_type
from .machine import Machine
from .memory import OPEN_LOCAL_BYTES, emit_dynamic_offsets
from .plan import Plan
from .refusal import refusal
from .signature import Signature
from .teams import Team
from .views import View

_MAX_LOCAL_BYTES = 512 << 10


def _present(value: Value | None) -> Value:
    assert value is not None
    return value


class ScalarLowering(Rewriter):
    """A future is an i32, whose meaning is the vendor's."""

    m: Machine

    def __init__(self, plan: Plan) -> None:
        kernel = plan.kernel
        super().__init__(KernelDef(kernel.name, body=kernel.body, loc=kernel.loc))
        self.plan = plan
        self.tiles: dict[Value, View] = {}
        # Whether the code being lowered is one thread's own, at whatever level it is.
        self.own_code = False
        self._positions: list[tuple[Value, Value]] = []
        self._loops_in_level = [0]
        self._dynamic: dict[Value | None, Value] = {}

    def start(self, m: Machine) -> None:
        self.m = m
        self.signature = Signature(m)
        self._positions.append((m.thread, m.warp))
        for param in self.plan.kernel.params:
            if isinstance(param.type, TensorType):
                self.tiles[param.value] = self.signature.tensor(param.value)
            else:
                self.values[param.value] = self.signature.scalar(param.value)

    def type(self, old: Type) -> Type:
        if isinstance(old, VarType):
            return VarType(self.type(old.content))
        return I32 if old is FUTURE else old

    def rewrite(self, op: Op) -> None:
        if op.name in (*VIEWS, "select") and isinstance(op.value.type, TensorType):
            self._derive(op)
        else:
            getattr(self, f"_op_{op.name}", self.clone)(op)

    def _derive(self, op: Op) -> None:
        sources = [v for v in op.operands if isinstance(v.type, TensorType)]
        if not all(source in self.tiles for source in sources):
            return
        groups = [
            tuple(self.mapped(g)) for g in op.groups if not g or g[0] not in sources
        ]
        if op.name == "select":
            groups = [(self.b.index(~groups[0][0]),)]
        views = [self.tiles[source] for source in sources]
        self.tiles[op.value] = self.m.viewer.derive(op, views, *groups)

    def extents_of(self, view: Value) -> Sequence[Value]:
        return self.tiles[view].extents if view in self.tiles else self.m.extents[view]

    def _op_dim(self, op: Op) -> None:
        self.values[op.value] = self.extents_of(op.arg("src"))[op.number("axis")]

    def _op_no_future(self, op: Op) -> None:
        self.values[op.value] = self.b.const(0, I32)

    def _op_var(self, op: Op) -> None:
        self.clone(op)
        if op.value.type == VarType(FUTURE):
            self.b.set(self.value(op.value), 0)

    def _op_alloc(self, op: Op) -> None:
        m, root = self.m, op.value
        extents = [m.views.most(extent, 0) for extent in self.mapped(op.operands)]
        buffer = self.plan.memory.buffers.get(root)
        if buffer is None and root.tensor.space in ("frag", "shared"):
            m.extents[root] = extents
            return
        shape = self.plan.capacities.of_view(root)
        if buffer is None:
            data = self._private_memory(op, shape)
        else:
            offset = self._dynamic.get(root, self.b.index(buffer.offset))
            if buffer.grain and len(buffer.threads) > buffer.grain:
                size = m.views.product(extents) * buffer.stored.size
                pitch = buffer.pitch(size) if shape is None else buffer.copy_bytes
                offset += (m.thread - buffer.threads.start) // buffer.grain * pitch
            data = m.shared_at(offset, buffer.stored)
        m.viewer.aligned.add(data)
        dense = shape is None or self.plan.memory.is_raw(root)
        strides = m.views.row_major(extents if dense else self.b.indices(shape or ()))
        box = m.views.buffer(root.elem, data, extents, strides)
        self.tiles[root] = m.viewer.of_root(root, box, buffer)

    def _private_memory(self, op: Op, shape: tuple[int, ...] | None) -> Value:
        """Without a `shape`, the host checks that the buffer fits."""
        root = op.value
        size = OPEN_LOCAL_BYTES if shape is None else prod(shape) * root.elem.size
        if root.tensor.space == "global" or size > _MAX_LOCAL_BYTES:
            raise refusal(
                op,
                f"a thread has no room for the {root.tensor.space} '{root.name}'",
                "make it smaller, or declare it outside the launch",
            )
        return self.m.stack(size, stored_type(root.elem))

    def check(self, demands: Iterable[Demand]) -> Value:
        """Report what fails. The thread goes on, so this gives whether all is well."""
        unproved = [d for d in demands if not self.m.bounds.holds(d.cond)]
        for demand in unproved:
            self.b.require(
                demand.cond, *demand.message, code=demand.code, hint=demand.hint
            )
        return self.m.views.all_of(*(demand.cond for demand in unproved))

    def _op_assert(self, op: Op) -> None:
        cond = self.value(op.arg("cond"))
        if op.attrs["proved"]:
            self.m.bounds.assume(cond)
        elif not self.m.bounds.holds(cond):
            self.clone(op)

    def _op_div(self, op: Op) -> None:
        if op in self.plan.places:
            self.check(division_demands(self.b, *self.mapped(op.operands)))
        self.clone(op)

    _op_mod = _op_div

    def place(self, op: Op) -> Place:
        view, at = op.operands[0], self.mapped(op.args("indices"))
        tile = self.tiles[view]
        demands = list(index_demands(self.b, view, tile.extents, at))
        if op.attrs["proved"]:
            for demand in demands:
                self.m.bounds.assume(demand.cond)
            if tile.swizzled is None:
                return self.m.views.locate(tile.tile, at)
        else:
            self.check(demands)
        return self.m.viewer.locate(tile, at)

    def team_of(self, op: Op) -> Team:
        """The threads that run the scalar op `op` as one instance."""
        team = self.plan.block.instance(op)
        return team.each_alone if self.own_code else team

    def once(self, op: Op, make: Callable[[], Value | None]) -> None:
        """Perform an effect in one thread of the instance, and give all its result."""
        m, result = self.m, op.result
        team = self.team_of(op)
        if result is not None and result in self.plan.used:
            assert isinstance(result.type, ScalarType)
            self.values[result] = m.broadcast(
                team, result.type, lambda: _present(make())
            )
        else:
            m.as_leader(team if self.own_code else self.plan.workers(op)[1], make)

    def _read_private(
        self, op: Op, storages: Sequence[Value], read: Callable[[], Value]
    ) -> None:
        """Where an instance's threads hold different copies, the first's counts."""
        type = self.type(op.value.type)
        if self.own_code or not any(self.plan.has_diverged(s, op) for s in storages):
            self.values[op.value] = read()
        else:
            assert isinstance(type, ScalarType)
            self.values[op.value] = self.m.broadcast(self.team_of(op), type, read)

    def _op_get(self, op: Op) -> None:
        cell = op.arg("var")
        shared = [cell] if isinstance(op.value.type, ScalarType) else []
        self._read_private(op, shared, lambda: self.b.get(self.value(cell)))

    def _op_load(self, op: Op) -> None:
        roots = roots_of(op.arg("src"))
        private = [r for r in roots if r.op and r.tensor.space in ("local", "frag")]
        self._read_private(
            op, private, lambda: self.m.load(op.value.elem, self.place(op))
        )

    def _op_store(self, op: Op) -> None:
        self.once(op, lambda: self.m.store(self.place(op), self.value(op.arg("value"))))

    def _op_atomic(self, op: Op) -> None:
        m, kind = self.m, op.text("kind")
        operands = self.mapped([op.arg("value"), *op.args("compare")])
        self.once(op, lambda: m.atomic(kind, self.place(op), *operands))

    def _op_address(self, op: Op) -> None:
        self.values[op.value] = self.place(op)[0]

    def _op_print(self, op: Op) -> None:
        self.once(op, lambda: self.clone(op))

    def decayed(self, value: Value) -> Value:
        """A scalar as it is, and a tensor as the address of its first element."""
        if value not in self.tiles:
            return self.value(value)
        origin = self.b.indices([0] * value.tensor.rank)
        return self.m.viewer.locate(self.tiles[value], origin)[0]

    @contextmanager
    def nested(self, region: Region) -> Iterator[None]:
        with self.b.inside(region), self.m.bounds.scope():
            yield

    def _op_if(self, op: Op) -> None:
        cond, bounds = self.value(op.arg("cond")), self.m.bounds
        regions = Region(), Region()
        self.b.emit("if", cond, regions=regions)
        for truth, new, old in zip((True, False), regions, op.regions, strict=True):
            with self.nested(new):
                bounds.assume(cond, truth)
                self.rewrite_region(old)
        for truth, old in zip((False, True), op.regions, strict=True):
            if old.ops and old.ops[-1].definition.terminator:
                bounds.assume(cond, truth)

    def rewrite_region(self, region: Region) -> None:
        self.rewrite_ops(region.ops)

    def _op_for(self, op: Op) -> None:
        body = self.new_region(op.body)
        new = self.b.emit(op.name, *map(self.mapped, op.groups), regions=(body,))
        self._loops_in_level[-1] += 1
        with self.nested(body):
            if body.args:
                self.m.bounds.enter(new)
            self.rewrite_region(op.body)
        self._loops_in_level[-1] -= 1

    _op_loop = _op_for

    def _op_exit(self, op: Op) -> None:
        self.b.break_loop(self._loops_in_level[-1])

    _op_return = _op_exit

    def _instance_body(self, level: Op) -> None:
        """A level's body, in a loop that an `exit` can leave if it has one."""
        self._loops_in_level.append(0)
        if any(exits_in(op) for op in level.body.ops):
            with self.nested(self.b.emit("loop", regions=(Region(),)).body):
                self.rewrite_region(level.body)
                if not level.body.ops[-1].definition.terminator:
                    self.b.break_loop()
        else:
            self.rewrite_region(level.body)
        self._loops_in_level.pop()

    def _bind_indices(self, level: Op, indices: Sequence[Value]) -> None:
        """The indices lie within their extents, which the prover cannot derive."""
        extents = self.mapped(level.args("extents"))
        for old, index, extent in zip(level.body.args, indices, extents, strict=True):
            self.values[old] = self.m.bounded(index, extent)

    def _op_parallel(self, op: Op) -> None:
        if op is self.plan.launch:
            self._begin_block(op)
            self._instance_body(op)
            return
        m, block = self.m, self.plan.block
        width, extents = block.width(op), self.mapped(op.args("extents"))
        position, warp = self._positions[-1]
        whole_warps = width % m.lanes == 0
        ordinal = warp // (width // m.lanes) if whole_warps else position // width
        count = m.views.product([m.views.most(extent, 0) for extent in extents])
        if instances_of(op) is None:
            message = (
                "a level has ",
                count,
                f" instances, and room for {block.room(op)}",
            )
            hint = "use more blocks or a loop for the rest"
            self.check(
                [Demand(count <= block.room(op), message, "too-many-threads", hint)]
            )

        def body() -> None:
            self._bind_indices(op, m.unravel(ordinal, extents))
            inner_warp = warp % (width // m.lanes) if whole_warps else warp * 0
            self._positions.append((position % width, inner_warp))
            self._instance_body(op)
            self._positions.pop()

        m.branch(ordinal < count, body)

    def _begin_block(self, launch: Op) -> None:
        m, b = self.m, self.b
        extents = self.mapped(launch.args("extents"))
        numbers = [b.index(m.block_number(axis)) for axis in range(3)]
        if self.plan.keeps_grid_axes:
            indices = numbers[: len(extents)]
        else:
            # The first axis is the fastest, so that a cluster is a run of blocks.
            indices = m.unravel(numbers[0], extents[::-1])[::-1]
        known = dict(self.values)
        for op in self.plan.places:
            if op.name == "dim" and op.arg("src") in self.tiles:
                known[op.value] = self.tiles[op.arg("src")].extents[op.number("axis")]
        self._dynamic = emit_dynamic_offsets(self.plan.memory, b, known)
        self._bind_indices(launch, indices)
