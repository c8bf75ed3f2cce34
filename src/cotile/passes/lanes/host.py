"""The host code of a lane kernel, up to its launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...ir import Const, KernelDef, Op, PtrType, Region, Value, remove_dead
from ...ir.lanes import UNSTATED, host_signature, is_lane_op, stated_launch
from ...ir.rewrite import Rewriter
from .rules import check_lane_kernel, refusal

GRID_LIMITS = ((1 << 31) - 1, 65535, 65535)


class Host(Rewriter):
    """`b` stands after the checks of `grid` and `block`, each of which is x, y, z.

    `values` has a tensor for each pointer parameter, and a scalar for each other.
    `lanes` is the kernel without its `launch`, and without the checks made here.
    `stated_block` is the block of that `launch`, if there was one.
    """

    def __init__(self, kernel: KernelDef) -> None:
        kernel = remove_dead(kernel)
        check_lane_kernel(kernel)
        super().__init__(host_signature(kernel))
        passed = [param.value for param in self.b.kernel.params]
        self._params = {param.value for param in kernel.params}
        self.values = {p.value: v for p, v in zip(kernel.params, passed, strict=False)}
        self.grid, self.block = passed[-6:-3], passed[-3:]
        launch = stated_launch(kernel)
        self.stated_block = launch.numbers("block") if launch else None
        self.lanes = _without(kernel, {launch, *self._take_checks(kernel)})
        self.b.loc = kernel.loc
        if launch is not None:
            self._default_to(launch)
        self._check_block(kernel.max_workgroup_size)
        self._check_grid()

    def _take_checks(self, kernel: KernelDef) -> list[Op]:
        """Make the checks that every thread would, and on which all would agree."""
        taken = []
        for op in kernel.body.ops:
            if op.name == "assert" and all(map(self._compute, op.operands)):
                self.b.loc = op.loc
                self.clone(op)
                taken.append(op)
            elif op.regions and any(inner.name == "return" for inner in op.walk()):
                break
        return taken

    def _compute(self, value: Value) -> bool:
        """Emit `value` here, if the arguments alone decide it."""
        op = value.op
        if isinstance(value.type, PtrType):
            return False
        if isinstance(value, Const) or value in self.values:
            return True
        if op is None or not op.is_pure:
            return False
        if op.name == "elements_of" and op.arg("ptr") in self._params:
            self.values[value] = self.b.dim(self.values[op.arg("ptr")], 0)
            return True
        if op.name == "block_dim":
            extent = (self.stated_block or self.block)[op.number("axis")]
            self.values[value] = self.b.cast(self.b.index(extent), value.elem)
            return True
        if is_lane_op(op) or not all(map(self._compute, op.operands)):
            return False
        self.b.loc = op.loc
        self.clone(op)
        return True

    def _default_to(self, launch: Op) -> None:
        """A caller may choose another grid, but the code is made for one block."""
        b, block = self.b, launch.numbers("block")
        if not all(map(self._compute, launch.operands)):
            message = "the grid depends on more than the kernel's arguments"
            raise refusal(message, launch.loc, "pass `grid` when calling instead")
        b.loc = launch.loc
        self.grid = [
            b.select(b.cmp_eq(given, UNSTATED), self.value(default), given)
            for given, default in zip(self.grid, launch.operands, strict=True)
        ]
        for given, wanted in zip(self.block, block, strict=True):
            b.require(
                b.cmp_eq(given, UNSTATED) | b.cmp_eq(given, wanted),
                *("the block is ", *_spelled(self.block)),
                f", but the kernel states {block}",
                code="block-size",
                hint="leave `block` out",
            )
        self.block = b.indices(block)

    def _check_block(self, most: int) -> None:
        x, y, z = (self.b.clamp(extent, 0, most + 1) for extent in self.block)
        self.b.require(
            (x > 0) & (y > 0) & (z > 0) & (x * y * z <= most),
            *("the block is ", *_spelled(self.block)),
            f", but may have 1 to {most} threads",
            code="block-size",
            hint="use a smaller block, or raise the kernel's `max_workgroup_size`",
        )

    def _check_grid(self) -> None:
        for extent, limit, axis in zip(self.grid, GRID_LIMITS, "xyz", strict=True):
            self.b.require(
                (extent >= 0) & (extent <= limit),
                *("the grid has ", extent, f" blocks along {axis}"),
                f", and may have 0 to {limit}",
                code="grid-size",
                hint="check the sizes, or give each block more of the work",
            )


def _without(kernel: KernelDef, taken: set[Op | None]) -> KernelDef:
    ops = [op for op in kernel.body.ops if op not in taken]
    kernel = replace(kernel, body=Region(ops=ops))
    if any(op.name in ("elements_of", "block_dim") for op in ops):
        kernel = remove_dead(kernel)
    for op in kernel.body.walk():
        if op.name == "elements_of":
            raise refusal(
                "threads do not know how many elements a pointer has",
                op.loc,
                "use it on a parameter, in `launch` or in a `require` outside any "
                "region; or pass the count as a parameter",
            )
    return kernel


def _spelled(extents: Sequence[Value]) -> tuple[str | Value, ...]:
    x, y, z = extents
    return "(", x, ", ", y, ", ", z, ")"
