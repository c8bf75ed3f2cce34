"""The pass that leaves only ops and types which the LLVM printer maps one to one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from ...arch.cpu import CpuTarget
from ...ir import I1, I32, I64, Const, KernelDef, Op, Value
from ...ir.ops.low import accessed_type
from ...ir.ops.scalar import OPERATORS
from ...ir.rewrite import Rewriter
from ...ir.types import ScalarType, Type, VarType, VectorType, with_element
from . import convert, masks
from .atomics import emit_atomic
from .avx512 import Avx512Emitter
from .convert import CARRIERS
from .emitter import Emitter, Machine
from .functions import INSTRUCTIONS, emit_function
from .operators import emit_fold, emit_operator, is_safe_divisor, is_safe_shift


@cache
def carried(type: Type) -> Type:
    """The machine type that holds a value of `type`."""
    if isinstance(type, ScalarType | VectorType):
        elem = type.elem if isinstance(type, VectorType) else type
        return with_element(type, CARRIERS[elem])
    return VarType(carried(type.content)) if isinstance(type, VarType) else type


def _holds_truth(type: Type) -> bool:
    return (type.elem if isinstance(type, VectorType) else type) is I1


def _has_unsigned_offsets(op: Op) -> bool:
    elem = op.groups[1][0].elem
    return elem.kind == "uint" and elem.bits < 64


def _accesses_awkwardly(op: Op, machine: Machine) -> bool:
    data = accessed_type(op)
    if op.name in ("gather", "scatter"):
        return _holds_truth(data) or _has_unsigned_offsets(op)
    return _holds_truth(data) or masks.needs_loop(machine, data, op.optional("mask"))


def _is_awkward_division(op: Op, machine: Machine) -> bool:
    if op.value.elem.is_float:
        return op.name == "mod" and not machine.libm
    return not is_safe_divisor(op.arg("b"))


def _may_overshift(op: Op, machine: Machine) -> bool:
    return not is_safe_shift(op.arg("b"), op.value.elem.bits)


def _is_slow_extreme(op: Op, machine: Machine) -> bool:
    return op.value.elem.is_float and not machine.extremes


# When an op on machine types still needs rewriting.
_ILLEGAL: Mapping[str, Callable[[Op, Machine], bool]] = {
    **dict.fromkeys(("div", "mod"), _is_awkward_division),
    **dict.fromkeys(("shl", "shr"), _may_overshift),
    **dict.fromkeys(("min", "max"), _is_slow_extreme),
    **dict.fromkeys(
        ("ptr_load", "ptr_store", "gather", "scatter"), _accesses_awkwardly
    ),
    "ptr_add": lambda op, _: _has_unsigned_offsets(op),
    "ptr_atomic": lambda op, _: not op.value.elem.is_integer,
    "fma": lambda _, machine: not machine.fma,
    "cast": lambda op, _: op.arg("a").elem.is_float and op.value.elem.is_integer,
    "math": lambda op, _: op.text("fn") not in INSTRUCTIONS,
    "fold": lambda op, _: op.value.elem.is_float,
}


def is_illegal(op: Op, machine: Machine) -> bool:
    """Whether the printer cannot write `op` as it is, or it would mean otherwise."""
    for group in op.groups:
        for value in group:
            if carried(value.type) is not value.type:
                return True
    if op.result is not None and carried(op.result.type) is not op.result.type:
        return True
    return op.name in _ILLEGAL and _ILLEGAL[op.name](op, machine)


class Legaliser(Rewriter):
    """Rewrites the `illegal` ops of a low function for `machine`."""

    def __init__(self, function: KernelDef, machine: Machine, illegal: set[Op]) -> None:
        super().__init__(function)
        self.e = Emitter(self.b, machine)
        self.illegal = illegal
        for param in self.b.kernel.params:
            param.value.type = carried(param.type)
        if function.result_type is not None:
            self.b.kernel.result_type = carried(function.result_type)

    def type(self, old: Type) -> Type:
        return carried(old)

    def value(self, old: Value) -> Value:
        if not isinstance(old, Const) or carried(old.type) is old.type:
            return super().value(old)
        if not old.elem.is_float:
            return self.b.const(old.value, carried(old.type))
        from ...ir.arithmetic import as_array, dtype_of

        bits = as_array(old.value, old.elem).view(dtype_of(CARRIERS[old.elem]))
        return self.b.const(bits.tolist(), carried(old.type))

    def rewrite(self, op: Op) -> None:
        if op not in self.illegal:
            self.clone(op)
        elif op.name in OPERATORS:
            self.values[op.value] = self._operator(op)
        elif handler := getattr(self, f"_op_{op.name}", None):
            result = handler(op, *self.mapped(op.operands))
            if op.result is not None:
                self.values[op.result] = result
        else:
            self.clone(op)

    def _operator(self, op: Op) -> Value:
        type = op.arg("a").elem
        return emit_operator(self.e, op.name, type, *self.mapped(op.operands))

    def _op_cast(self, op: Op, x: Value) -> Value:
        return convert.convert(self.e, x, op.arg("a").elem, op.value.elem)

    def _op_bitcast(self, op: Op, x: Value) -> Value:
        # An i1 is a single bit here, though it is a byte in memory.
        source, target = op.arg("a").type, op.value.type
        if carried(source) is not source:
            x = convert.to_memory(self.e, x, op.arg("a").elem)
        x = self.b.bitcast(x, carried(target))
        return x if carried(target) is target else convert.wrap(x, op.value.elem)

    def _op_math(self, op: Op, *operands: Value) -> Value:
        return emit_function(self.e, op.text("fn"), op.value.elem, *operands)

    def _op_fold(self, op: Op, vector: Value) -> Value:
        return emit_fold(self.e, op.text("kind"), op.value.elem, vector)

    def _op_ptr_atomic(self, op: Op, *operands: Value) -> Value:
        kind, ordering, scope = map(op.text, ("kind", "ordering", "scope"))
        return emit_atomic(
            self.e, kind, op.value.elem, *operands, ordering=ordering, scope=scope
        )

    def _signed(self, offset: Value) -> Value:
        if offset.elem.kind == "int":
            return offset
        return self.b.cast(offset, I32 if offset.elem.bits < 32 else I64)

    def _op_ptr_add(self, op: Op, ptr: Value, offset: Value) -> Value:
        return self.b.ptr_add(ptr, self._signed(offset))

    def _op_ptr_load(self, op: Op, ptr: Value, mask: Value | None = None) -> Value:
        elem = op.value.elem
        type = with_element(op.value.type, convert.stored_as(elem))
        if mask is None:
            stored = self.b.compute("ptr_load", ptr, type=type, **op.attrs)
        else:
            stored = masks.emit_load(self.e, ptr, type, mask)
        return convert.from_memory(self.e, stored, elem)

    def _op_ptr_store(
        self, op: Op, ptr: Value, value: Value, mask: Value | None = None
    ) -> None:
        stored = convert.to_memory(self.e, value, op.arg("value").elem)
        if mask is None:
            self.b.emit("ptr_store", ptr, stored, type=None, regions=(), **op.attrs)
        else:
            masks.emit_store(self.e, ptr, stored, mask)

    def _op_gather(self, op: Op, ptr: Value, offsets: Value, mask: Value) -> Value:
        elem = op.value.elem
        stored = self.b.gather(
            ptr, self._signed(offsets), convert.stored_as(elem), mask
        )
        return convert.from_memory(self.e, stored, elem)

    def _op_scatter(
        self, op: Op, ptr: Value, offsets: Value, value: Value, mask: Value
    ) -> None:
        stored = convert.to_memory(self.e, value, op.arg("value").elem)
        self.b.scatter(ptr, self._signed(offsets), stored, mask)


def machine_of(cpu: CpuTarget) -> Machine:
    neon = "neon" in cpu.features
    f16 = neon or "f16c" in cpu.features
    masked = (1, 2, 4, 8) if cpu.has_masks else (4, 8) if "avx2" in cpu.features else ()
    return Machine(
        cpu.has_fma, f16, extremes=neon, saturation=neon, masked_sizes=masked
    )


def legalise(function: KernelDef, cpu: CpuTarget) -> KernelDef:
    """A low function that computes the same, and that the LLVM printer can write.

    No pure op of the result traps: an integer divided by zero gives 0. Parameters,
    results and arguments of a type that the machine lacks pass as their carriers.
    """
    machine = machine_of(cpu)
    illegal = {op for op in function.body.walk() if is_illegal(op, machine)}
    if not illegal and all(carried(p.type) is p.type for p in function.params):
        return function
    legaliser = Legaliser(function, machine, illegal)
    if "avx512dq" in cpu.features:
        legaliser.e = Avx512Emitter(legaliser.b, machine)
    return legaliser.run()
