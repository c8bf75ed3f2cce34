"""A kernel as host code that launches device functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir import KernelDef, Op, TensorType, Value, VarType
from ...ir.rewrite import Rewriter
from .extract import Extract, extract_launch
from .memory import OPEN_LOCAL_BYTES, emit_dynamic_offsets, emit_size
from .plan import Plan
from .signature import EXTENT_LIMIT, Argument

_GRID_LIMITS = ((1 << 31) - 1, 65535, 65535)


@dataclass(frozen=True)
class Device:
    """A lowered launch. `shared_bytes` leaves out the buffers of open size."""

    function: KernelDef
    plan: Plan
    arguments: tuple[Argument, ...]
    shared_bytes: int


@dataclass(frozen=True)
class Lowered:
    """`host` is tile IR with a `gpu.launch` for each of the low functions `devices`."""

    host: KernelDef
    devices: tuple[KernelDef, ...]


def split_kernel(
    kernel: KernelDef, lower: Callable[[KernelDef], Device], shared_limit: int
) -> Lowered:
    splitter = _Splitter(kernel, lower, shared_limit)
    return Lowered(splitter.run(), tuple(splitter.devices))


class _Splitter(Rewriter):
    def __init__(
        self, kernel: KernelDef, lower: Callable[[KernelDef], Device], shared_limit: int
    ) -> None:
        super().__init__(kernel)
        self.lower, self.shared_limit = lower, shared_limit
        self.devices: list[KernelDef] = []
        self.passed: list[Op] = []

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        outer = len(self.passed)
        super().rewrite_ops(ops)
        del self.passed[outer:]

    def rewrite(self, op: Op) -> None:
        if op.name != "parallel":
            self.clone(op)
            if op.name == "assert" and not op.attrs["warning"]:
                self.passed.append(op)
            return
        suffix = f"_{len(self.devices)}" if self.devices else ""
        plain = "".join(
            c if c.isascii() and c.isalnum() else "_" for c in self.source.name
        )
        extract = extract_launch(op, f"cotile_{plain}{suffix}", self.passed)
        device = self.lower(extract.kernel)
        self.devices.append(device.function)
        self._launch(op, extract, device)

    def _launch(self, op: Op, extract: Extract, device: Device) -> None:
        b, plan = self.b, device.plan
        b.loc = op.loc
        passed = {
            param.value: b.get(value) if isinstance(value.type, VarType) else value
            for param, value in zip(
                plan.kernel.params, self.mapped(extract.sources), strict=True
            )
        }
        self._check_locals(plan, passed)
        args = [self._argument(a, passed[a.param]) for a in device.arguments]
        tensors = [
            (position, argument.param)
            for position, argument in enumerate(device.arguments)
            if isinstance(args[position].type, TensorType)
        ]

        def having(quality: Callable[[Value], bool]) -> tuple[int, ...]:
            return tuple(position for position, param in tensors if quality(param))

        b.emit(
            "gpu.launch",
            self._grid(op, plan),
            b.index(plan.block.threads),
            self._shared_bytes(device, passed),
            self.mapped(op.args("stream")),
            args,
            kernel=device.function.name,
            **{
                name: op.attrs[name]
                for name in ("cluster", "cooperative", "asynchronous")
            },
            type=None,
            regions=(),
            written=having(plan.is_written),
            aligned=having(plan.is_aligned),
            dense=having(plan.is_dense),
        )

    def _check_locals(self, plan: Plan, passed: dict[Value, Value]) -> None:
        for root in (op.value for op in plan.places if op.name == "alloc"):
            if root.tensor.space == "local" and plan.capacities.of_view(root) is None:
                size = emit_size(self.b, root, root.elem, dict(passed))
                self.b.require(
                    size <= OPEN_LOCAL_BYTES,
                    *(f"the local buffer '{root.name}' has ", size, " bytes, and one "),
                    f"of no constant size may have {OPEN_LOCAL_BYTES} on a GPU",
                    code="local-overflow",
                    hint="give it a constant size, or use more threads",
                )

    def _argument(self, argument: Argument, value: Value) -> Value:
        b = self.b
        if argument.box:
            box, swizzle = argument.box, argument.swizzle
            return b.compute("gpu.tensor_map", value, box=box, swizzle=swizzle)
        if argument.axis is None:
            return value
        extent = b.dim(value, argument.axis)
        if value.tensor.rank > 1:
            b.require(
                extent < EXTENT_LIMIT,
                *(f"axis {argument.axis} of '{value.name}' has extent ", extent),
                f", and a GPU kernel takes less than {EXTENT_LIMIT}",
                code="argument-shape",
                hint="split the axis in two, or launch on parts of the tensor",
            )
        return extent

    def _grid(self, op: Op, plan: Plan) -> list[Value]:
        b = self.b
        extents = [b.max(extent, 0) for extent in self.mapped(op.args("extents"))]
        if (cluster := op.number("cluster")) > 1:
            b.require(
                b.cmp_eq(extents[0] % cluster, 0),
                *(extents[0], f" blocks do not form clusters of {cluster}"),
                code="cluster-remainder",
                hint="round the first block extent up to a multiple of the cluster",
            )
        if not plan.keeps_grid_axes:
            total = b.index(1)
            for extent in extents:
                total = b.min(total * b.min(extent, 1 << 31), 1 << 31)
            extents = [total]
        for extent, limit in zip(extents, _GRID_LIMITS, strict=False):
            b.require(
                extent <= limit,
                f"the grid has more than {limit} blocks along one axis",
                code="grid-size",
                hint="give each block more of the work",
            )
        return extents + [b.index(1)] * (3 - len(extents))

    def _shared_bytes(self, device: Device, passed: dict[Value, Value]) -> Value:
        b, memory = self.b, device.plan.memory
        if not memory.dynamic:
            return b.index(device.shared_bytes)
        size = emit_dynamic_offsets(memory, b, dict(passed))[None]
        b.require(
            size <= self.shared_limit,
            *(
                "a block needs ",
                size,
                f" bytes of shared memory, and has {self.shared_limit}",
            ),
            code="shared-overflow",
            hint="use smaller tiles",
        )
        return size
