"""A device function's parameters, and what the host passes for each."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...ir import I1, I64, PTR, STREAM, U8, KernelDef, Param, PtrType, Type, Value
from ..emitter import stored_type
from .machine import Machine
from .swizzle import CHUNK
from .views import View

# An axis of a tensor that has several is shorter than this, so that indices along it,
# and those of tiles that reach beyond it, fit 32 bits. The host checks it.
EXTENT_LIMIT = (1 << 31) - (1 << 20)


@dataclass(frozen=True)
class Argument:
    """A parameter of the device kernel, its extent along `axis`, or a tensor map."""

    param: Value
    axis: int | None = None
    box: tuple[int, ...] = ()
    swizzle: int = 0


@dataclass
class Signature:
    """`values` gives the function's parameters for each argument, in order."""

    m: Machine
    values: dict[Argument, list[Value]] = field(default_factory=dict)
    ranges: dict[Value, tuple[int, int]] = field(default_factory=dict)

    def _add(self, argument: Argument, type: Type) -> Value:
        value = self.m.b.param(f"p{len(self.m.b.kernel.params)}", type)
        self.values.setdefault(argument, []).append(value)
        return value

    def used_in(
        self, function: KernelDef
    ) -> tuple[tuple[Argument, ...], list[Param], tuple[int, ...]]:
        """The arguments that a rewritten function needs, their parameters, and which
        of those are tensor maps. A tensor always stays, for the host to look after."""
        used = {value for op in function.body.walk() for value in op.operands}
        originals = (param.value for param in self.m.b.kernel.params)
        params = dict(zip(originals, function.params, strict=True))
        kept = {
            argument: [params[value] for value in values]
            for argument, values in self.values.items()
            if params[values[0]].value in used
            or (
                argument == Argument(argument.param)
                and argument.param in self.m.plan.memory.accesses
            )
        }
        order = [
            (argument, param) for argument, group in kept.items() for param in group
        ]
        maps = tuple(n for n, (argument, _) in enumerate(order) if argument.box)
        return tuple(kept), [param for _, param in order], maps

    def scalar(self, param: Value) -> Value:
        type = U8 if param.type is I1 else PTR if param.type == STREAM else param.type
        value = self._add(Argument(param), type)
        return self.m.b.cast(value, I1) if param.type is I1 else value

    def tensor_map(self, param: Value, box: tuple[int, ...], swizzle: int) -> Value:
        argument = Argument(param, box=box, swizzle=swizzle)
        if argument not in self.values:
            self._add(argument, PTR)
        return self.values[argument][0]

    def tensor(self, param: Value) -> View:
        m, type = self.m, param.tensor
        data = self._add(Argument(param), PtrType(stored_type(type.elem)))
        strides = [self._add(Argument(param), I64) for _ in type.shape[:-1]]
        extents = [self._extent(param, axis) for axis in range(type.rank)]
        if m.plan.is_aligned(param):
            m.viewer.aligned.add(data)
            # Written as a product, a stride shows what divides it.
            run = CHUNK // type.elem.size
            strides = [(stride >> run.bit_length() - 1) * run for stride in strides]
        steps = (
            None if m.plan.is_dense(param) else [*strides, m.b.index(1)][: type.rank]
        )
        return m.viewer.of_root(param, m.views.buffer(type.elem, data, extents, steps))

    def _extent(self, param: Value, axis: int) -> Value:
        if (static := param.tensor.shape[axis]) is not None:
            return self.m.b.index(static)
        value = self._add(Argument(param, axis), I64)
        limit = EXTENT_LIMIT if param.tensor.rank > 1 else 1 << 62
        self.m.bounds.count(value, 0, limit)
        self.ranges[value] = 0, limit - 1
        return value
