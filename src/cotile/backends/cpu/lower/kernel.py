"""The walk that replaces each tile op of a sequential kernel by low ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....analysis.demands import division_demands, extent_demands
from ....analysis.roots import roots_of
from ....arch.cpu import CpuTarget
from ....diagnostics import CompileError, Diagnostic
from ....ir import (
    PTR,
    STREAM,
    KernelDef,
    Op,
    Param,
    PtrType,
    Region,
    TensorType,
    Value,
    as_int,
)
from ....ir.ops import VIEWS
from ....ir.rewrite import Rewriter
from ...addressing import Box, Tile
from ...emitter import stored_type
from .. import abi
from ..matmul import NO_REUSE, Operands, Reuse, emit_mma, plan_reuse
from ..matmul.permission import emit_permission
from ..matmul.ragged import trimmed
from ..matmul.resident import try_resident
from ..tiles.context import Context, Module
from ..tiles.moves import emit_copy, emit_fill, emit_snapshot
from .accesses import emit_place, emit_reduce, require, require_product
from .calls import emit_call
from .storage import Uses

BODY = "body"

# Buffers go on the stack up to these sizes, each and together. Fibers have little.
_STACK_BUFFER_BYTES = 4096
_STACK_TOTAL_BYTES = 16384


def lower_tiles(
    kernel: KernelDef, cpu: CpuTarget
) -> tuple[list[KernelDef], tuple[abi.ParamUse, ...]]:
    """The body and then its routines, and what the body asks of each argument.

    Launches and `cpu.fibers` are still regions of the body.
    """
    lowering = _Lowering(kernel, cpu)
    body = lowering.run()
    return [body, *lowering.ctx.module.routines.values()], lowering.params


class _Lowering(Rewriter):
    def __init__(self, kernel: KernelDef, cpu: CpuTarget) -> None:
        super().__init__(KernelDef(BODY, body=kernel.body, loc=kernel.loc))
        self.ctx = Context(Module(cpu), self.b)
        self.views = self.ctx.views
        self.bounds = self.ctx.bounds
        self.uses = Uses(kernel)
        self.tiles: dict[Value, Tile] = {}
        self.reuse: Reuse = NO_REUSE
        self.stack_bytes = 0
        self.call, args = self.b.param("call", PTR), self.b.param("args", PTR)
        self.params = tuple(self.uses.of_param(param.value) for param in kernel.params)
        for position, param in enumerate(kernel.params):
            self._load_param(args, position, param)
        emit_permission(self.b, kernel, cpu)

    def _load_param(self, args: Value, position: int, param: Param) -> None:
        b, type = self.b, param.type
        if not isinstance(type, TensorType):
            passed = PTR if type == STREAM else type
            self.values[param.value] = abi.load_scalar(b, args, position, passed)
            return
        data, extents, strides = abi.load_tensor(b, args, position, type)
        for extent in extents:
            if as_int(extent) is None:
                self.bounds.count(extent, 0)
        layout = self.params[position].layout
        if layout == "dense":
            strides = list(self.views.row_major(extents))
        elif layout == "unit" and strides:
            strides[-1] = b.index(1)
        data = b.bitcast(data, PtrType(stored_type(type.elem)))
        self.tiles[param.value] = self.views.buffer(type.elem, data, extents, strides)

    def rewrite(self, op: Op) -> None:
        if op.name in (*VIEWS, "select") and isinstance(op.value.type, TensorType):
            self.tiles[op.value] = self._view(op)
        else:
            getattr(self, f"_op_{op.name.replace('.', '_')}", self.clone)(op)

    def _view(self, op: Op) -> Tile:
        views = self.views
        if op.name == "select":
            cond, *sides = op.operands
            index = self.b.index(~self.value(cond))
            return views.choose(index, [self.tiles[view] for view in sides])
        if op.name == "choose":
            options = [self.tiles[view] for view in op.args("views")]
            return views.choose(self.value(op.arg("index")), options)
        src = self.tiles[op.arg("src")]
        if op.name == "permute":
            return views.permute(src, op.numbers("order"))
        groups = [tuple(self.mapped(group)) for group in op.groups[1:]]
        if op.name == "window":
            return views.window(src, *groups)
        if op.name == "reshape":
            return views.reshape(src, *groups)
        return views.strided(src, groups[0][0], *groups[1:])

    def _op_dim(self, op: Op) -> None:
        self.values[op.value] = self.tiles[op.arg("src")].extents[op.number("axis")]

    def _op_cpu_kept(self, op: Op) -> None:
        tile = self.tiles[op.arg("src")]
        ends = self.views.ordered(tile).high if isinstance(tile, Box) else tile.extents
        self.values[op.value] = ends[op.number("axis")]

    def _op_alloc(self, op: Op) -> None:
        b, type = self.b, op.value.tensor
        extents = self.mapped(op.args("extents"))
        require(self.ctx, extent_demands(b, op.value, extents))
        storage = self.uses.of_buffer(op.value, self.ctx.cpu)
        padded = [*extents[:-1], b.index(storage.row)] if storage.row else extents
        count = as_int(self.views.product(padded))
        size = (count or 0) * storage.stored.size
        room = min(_STACK_BUFFER_BYTES, _STACK_TOTAL_BYTES - self.stack_bytes)
        if type.space == "global":
            data = abi.emit_alloc(b, self.call, storage.stored, padded)
        elif 0 < size <= room and all(map(self.ctx.is_small, padded)):
            self.stack_bytes += size
            data = b.bitcast(b.stack(size), PtrType(storage.stored))
        else:
            data = self.ctx.scratch(op, storage.stored, *padded)
        strides = self.views.row_major(padded)
        self.tiles[op.value] = self.views.buffer(type.elem, data, extents, strides)

    def _place(self, op: Op) -> tuple[Value, Value]:
        view, indices = op.operands[0], self.mapped(op.args("indices"))
        return emit_place(self.ctx, op, self.tiles[view], indices)

    def _op_load(self, op: Op) -> None:
        self.values[op.value] = self.ctx.load(op.value.elem, self._place(op))

    def _op_store(self, op: Op) -> None:
        self.ctx.store(self._place(op), self.value(op.arg("value")))

    def _op_atomic(self, op: Op) -> None:
        operands = self.mapped([op.arg("value"), *op.args("compare")])
        old = self.ctx.atomic(op.text("kind"), self._place(op), *operands)
        self.values[op.value] = old

    def _op_address(self, op: Op) -> None:
        self.values[op.value] = self.b.bitcast(self._place(op)[0], op.value.type)

    def _op_fill(self, op: Op) -> None:
        emit_fill(self.ctx, self.tiles[op.arg("dst")], self.value(op.arg("value")))

    def _source(self, op: Op, group: str, *written: Value) -> Tile:
        """An operand that `op` reads: a copy of it, where `op` may overwrite it."""
        view = op.arg(group)
        tile = self.tiles[view]
        if all(set(roots_of(view)).isdisjoint(roots_of(dst)) for dst in written):
            return tile
        return emit_snapshot(self.ctx, ("snapshot", group), tile, tile.extents)

    def _op_copy(self, op: Op) -> None:
        dst = op.arg("dst")
        emit_copy(self.ctx, self.tiles[dst], self._source(op, "src", dst))

    def _op_reduce(self, op: Op) -> None:
        dst = op.arg("dst")
        src = self._source(op, "src", dst)
        emit_reduce(self.ctx, op.text("kind"), self.tiles[dst], src, op.number("axis"))

    def _op_cpu_mma(self, op: Op) -> None:
        acc, out = op.arg("acc"), op.optional("out")
        whole_rows = roots_of(acc)[0].tensor.shape[-1] == acc.tensor.shape[-1]
        operands = Operands(
            self.tiles[acc],
            self._source(op, "a", acc),
            self._source(op, "b", acc),
            self._source(op, "meta", acc) if op.args("meta") else None,
            None if out is None else self.tiles[out],
            zeroed=bool(op.attrs["zeroed"]),
            tf32=bool(op.attrs["tf32"]),
            padded=whole_rows and self._is_padded(acc),
            needed=tuple(self.mapped(op.args("needed"))),
        )
        require_product(self.ctx, operands)
        is_buffer = all(root.op is not None for root in roots_of(op.arg("b")))
        if is_buffer and try_resident(self.ctx, operands):
            return
        with trimmed(self.ctx, operands) as present:
            emit_mma(self.ctx, present, self.reuse.memo_of(op))

    def _is_padded(self, acc: Value) -> bool:
        root = roots_of(acc)[0]
        return root.op is not None and bool(self.uses.of_buffer(root, self.ctx.cpu).row)

    def _op_div(self, op: Op) -> None:
        require(self.ctx, division_demands(self.b, *self.mapped(op.operands)))
        self.clone(op)

    _op_mod = _op_div

    def _op_assert(self, op: Op) -> None:
        cond = self.value(op.arg("cond"))
        if self.bounds.holds(cond):
            return
        if not op.attrs["proved"]:
            self.clone(op)
        if not op.attrs["warning"]:
            self.bounds.assume(cond)

    def _op_if(self, op: Op) -> None:
        cond = self.value(op.arg("cond"))
        branches = self.b.scf_if_else(cond)
        for truth, branch, old in zip((True, False), branches, op.regions, strict=True):
            with branch, self.bounds.scope():
                self.bounds.assume(cond, truth)
                self.rewrite_ops(old.ops)
        for truth, old in zip((False, True), op.regions, strict=True):
            if old.ops and old.ops[-1].definition.terminator:
                self.bounds.assume(cond, truth)

    def _nest(self, op: Op, body: Region, *groups: Sequence[Value]) -> Op:
        return self.b.emit(op.name, *groups, type=None, regions=(body,), **op.attrs)

    def _op_for(self, op: Op) -> None:
        new = self._nest(op, self.new_region(op.body), *map(self.mapped, op.groups))
        with self.b.inside(new.body), self.bounds.scope():
            if op.body.args:
                self.bounds.enter(new)
            self.rewrite_ops(op.body.ops)

    _op_loop = _op_cpu_fibers = _op_for

    def _op_parallel(self, op: Op) -> None:
        """A launch, with the axis along which blocks share packed panels last."""
        self.reuse = plan_reuse(op)
        body, extents = self.new_region(op.body), self.mapped(op.args("extents"))
        order = sorted(range(len(extents)), key=lambda axis: axis == self.reuse.axis)
        body = replace(body, args=tuple(body.args[axis] for axis in order))
        new = self._nest(op, body, [extents[axis] for axis in order])
        with self.b.inside(body), self.bounds.scope():
            self.bounds.enter(new)
            self.reuse.begin_block(self.ctx, new.args("extents")[-1])
            self.rewrite_ops(op.body.ops)
        self.reuse = NO_REUSE

    def _op_return(self, op: Op) -> None:
        for value in op.args("value"):
            if value not in self.tiles:
                abi.emit_result(self.b, self.call, self.value(value))
                continue
            tile = self.tiles[value]
            if value.op and value.op.name == "alloc" and value.tensor.space == "global":
                assert isinstance(tile, Box)
                abi.emit_result_tensor(self.b, self.call, tile.ptr, tile.extents)
                continue
            stored = stored_type(tile.elem)
            data = abi.emit_result_buffer(self.b, self.call, stored, tile.extents)
            emit_copy(self.ctx, self.views.buffer(tile.elem, data, tile.extents), tile)
        self.b.ret()

    def _op_call(self, op: Op) -> None:
        result = emit_call(self.b, op, [self._decayed(arg) for arg in op.args("args")])
        if result is not None:
            self.values[op.value] = result

    def _op_cpu_invoke(self, op: Op) -> None:
        args = [self._decayed(arg) for arg in op.args("args")]
        self.values[op.value] = self.b.invoke(op.text("name"), args, op.value.type)

    def _decayed(self, value: Value) -> Value:
        """A scalar as it is, and a tensor as the address of its first element."""
        if value not in self.tiles:
            return self.value(value)
        origin = self.b.indices([0] * value.tensor.rank)
        return self.views.locate(self.tiles[value], origin)[0]

    def _op_verbatim(self, op: Op) -> None:
        language = "assembly" if op.text("language") == "asm" else "C++"
        raise CompileError(
            Diagnostic(
                "verbatim-unsupported",
                f"the CPU target cannot run this inline {language}: {op.text('text')}",
                op.loc,
                "write it in the kernel language, or in a function reached by `call`",
            )
        )
