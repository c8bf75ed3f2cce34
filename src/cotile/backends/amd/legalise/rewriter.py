"""The pass that leaves only what the LLVM printer can write for AMDGPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from ....arch import ArchTarget
from ....ir import F16, F32, U16, Const, KernelDef, Op, PtrType, Value
from ....ir.types import BUFFER, Type, VarType
from ...numerics.convert import convert
from ...numerics.emitter import GPU_MACHINE
from ...numerics.legalise import Legaliser, is_illegal
from ...numerics.operators import emit_operator
from . import buffers, ordering, waves
from .emitter import AmdEmitter
from .spaces import mixes_spaces
from .widths import with_usual_widths

DIRECT_LOADS = ("amd.buffer_load_lds", "amd.global_load_lds")
_MAKE_POINTERS = ("stack", "data", "bitcast")
_ROUNDED_ONCE_IN_F16 = ("add", "sub", "mul", "fma", "min", "max", "neg", "abs")


def _mma(e: AmdEmitter, op: Op, a: Value, b: Value, c: Value) -> Value:
    mma = e.gpu.mma.by_op_id(op.text("op"))
    assert mma is not None
    a, b = (e.b.bitcast(fragment, mma.packed_type) for fragment in (a, b))
    sums = e.b.bitcast(c, mma.c_type)
    sums = e.b.invoke(mma.intrinsic, mma.operands(a, b, sums), mma.c_type)
    return e.b.bitcast(sums, c.type)


def _nothing(e: AmdEmitter, op: Op, *operands: Value) -> None:
    """A hint for which these chips have no instruction."""


# Each takes the emitter, the op and its new operands, and gives any result.
HANDLERS: Mapping[str, Callable[..., Value | None]] = {
    **{
        handler.__name__: handler
        for handler in (
            *(waves.thread_id, waves.block_id, waves.block_dim, waves.grid_dim),
            *(waves.lane_id, waves.wave_size, waves.wave_shuffle, waves.wave_first),
            *(waves.wave_ballot, ordering.barrier, ordering.fence),
        )
    },
    **{
        f"amd.{handler.__name__}": handler
        for handler in (
            *(buffers.buffer, buffers.buffer_load, buffers.buffer_store),
            *(buffers.buffer_load_lds, buffers.global_load_lds, buffers.ds_read_tr),
            *(ordering.waitcnt, ordering.setprio),
        )
    },
    **dict.fromkeys(ordering.HINTS, ordering.hint),
    **dict.fromkeys(("prefetch", "registers"), _nothing),
    "amd.barrier": ordering.light_barrier,
    "amd.mma": _mma,
}


def _is_illegal(op: Op) -> bool:
    return (op.name == "div" and op.value.elem is F32) or is_illegal(op, GPU_MACHINE)


class _Legaliser(Legaliser):
    e: AmdEmitter

    def __init__(self, function: KernelDef, gpu: ArchTarget) -> None:
        ops = list(function.body.walk())
        super().__init__(function, GPU_MACHINE, set(filter(_is_illegal, ops)))
        self.e = AmdEmitter(self.b, gpu)
        self.loads_directly = any(op.name in DIRECT_LOADS for op in ops)
        self.is_flat = mixes_spaces(ops)
        for param in function.params:
            self.values[param.value] = self._retyped(self.values[param.value])

    def type(self, old: Type) -> Type:
        if isinstance(old, VarType):
            return VarType(self.type(old.content))
        if self.is_flat and isinstance(old, PtrType) and old.space != "shared":
            return PtrType(old.pointee, "flat")
        return buffers.RESOURCE if old is BUFFER else super().type(old)

    def value(self, old: Value) -> Value:
        if isinstance(old, Const) and isinstance(old.type, PtrType):
            return self.b.const(0, self.type(old.type))
        return super().value(old)

    def _retyped(self, value: Value) -> Value:
        return self.b.bitcast(value, self.type(value.type))

    def _pointer(self, op: Op) -> Value | None:
        """The result of an op that decides which address space a pointer is in."""
        b, type = self.b, op.value.type
        if op.name == "stack":
            return self._retyped(
                b.compute("stack", bytes=op.number("bytes"), local=True)
            )
        if op.name == "data":
            return self._retyped(b.compute("data", hex=op.text("hex")))
        source = self.value(op.arg("a"))
        if isinstance(source.type, PtrType) and isinstance(type, PtrType):
            kept = PtrType(type.pointee, source.type.space)
            return b.bitcast(source, self.type(type) if self.is_flat else kept)
        return None

    def rewrite(self, op: Op) -> None:
        if op.name in _MAKE_POINTERS and (pointer := self._pointer(op)) is not None:
            self.values[op.value] = pointer
            return
        if ordering.acquires(op):
            ordering.end_scalar_loads(self.e)
        if (handler := HANDLERS.get(op.name)) is None:
            super().rewrite(op)
            return
        if op.name == "barrier" and op.text("scope") == "block" and self.loads_directly:
            ordering.land_direct_loads(self.e)
        if (result := handler(self.e, op, *self.mapped(op.operands))) is not None:
            self.values[op.value] = result

    def _operator(self, op: Op) -> Value:
        e, type, operands = self.e, op.arg("a").elem, self.mapped(op.operands)
        if type is F16 and op.name in _ROUNDED_ONCE_IN_F16:
            halves = [e.view(x, F16) for x in operands]
            return e.view(self.b.arith(op.name, *halves), U16)
        if type in (F16, F32) and op.name == "div":
            # LLVM would divide in f16 between conversions, which is not always exact.
            # This hides the quotient from it, and is no instruction.
            x, y = (convert(e, operand, type, F32) for operand in operands)
            quotient = self.b.intrinsic("canonicalize", [x / y], x.type)
            return convert(e, quotient, F32, type)
        if type.is_integer and op.name in ("div", "mod"):
            # The way for vectors goes through f64, which RDNA computes slowly.
            return e.per_lane(partial(emit_operator, e, op.name, type), *operands)
        return emit_operator(e, op.name, type, *operands)


def legalise(function: KernelDef, gpu: ArchTarget) -> KernelDef:
    """What `backends.numerics.legalise` does for a CPU, after `check_function`."""
    return _Legaliser(with_usual_widths(function), gpu).run()
