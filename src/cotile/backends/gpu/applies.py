"""What an `apply` does, as far as it decides how threads may share it."""

from __future__ import annotations

from collections.abc import Collection

from ...analysis.captures import free_values
from ...analysis.roots import roots_of, roots_read, roots_written
from ...analysis.variation import is_private
from ...ir import KernelDef, Op, Region, Value
from ...passes.apply import lower_apply
from ...passes.dependence import is_independent
from ...passes.loops import cells_set, is_element_loop
from ...passes.reductions import count_uses, reduction_kind, updates


def outer_cells_set(apply: Op) -> list[Value]:
    written = cells_set(apply)
    return [value for value in free_values(apply.body) if value in written]


def outer_roots_written(apply: Op) -> set[Value]:
    return roots_written(apply) - {
        op.value for op in apply.walk() if op.name == "alloc"
    }


def has_outward_effects(apply: Op) -> bool:
    """Whether `apply` does more than change cells and private buffers."""
    return not all(map(is_private, outer_roots_written(apply))) or any(
        op.name in ("print", "call") for op in apply.walk()
    )


def is_parallel(apply: Op) -> bool:
    """Whether any thread may run any index, in any order."""
    return not outer_cells_set(apply) and _has_independent_indices(apply)


def reductions_of(apply: Op) -> dict[Value, str]:
    """How each cell's partial results combine, if threads may share such an `apply`."""
    if not apply.attrs["reorder"] or not _has_independent_indices(apply):
        return {}
    uses, kinds = count_uses(apply), {}
    for cell in outer_cells_set(apply):
        if (kind := reduction_kind(cell, updates(apply, cell, uses))) is None:
            return {}
        kinds[cell] = kind
    return kinds


def _has_independent_indices(apply: Op) -> bool:
    if any(root.tensor.space == "local" for root in outer_roots_written(apply)):
        return False
    (loop,) = lower_apply(KernelDef("apply", body=Region(ops=[apply]))).body.ops
    for _ in apply.body.args:
        if not is_element_loop(loop) or not is_independent(loop):
            return False
        loop = loop.body.ops[0] if loop.body.ops else loop
    return True


def updates_memory(apply: Op, registers: Collection[Value]) -> bool:
    """Whether `apply` writes memory that it also reads."""
    return bool((outer_roots_written(apply) & roots_read(apply)).difference(registers))


def defined_by(apply: Op) -> Value | None:
    """The fragment that `apply` sets, whole, if it does nothing else."""
    *others, store = apply.body.ops or [apply]
    if store.name != "store" or store.args("indices") != apply.body.args:
        return None
    dst = store.arg("dst")
    if dst.op is None or dst.op.name != "alloc" or dst.tensor.space != "frag":
        return None
    if dst.op.args("extents") != apply.args("extents"):
        return None
    loads = [op for op in others if not op.is_pure]
    if any(op.name != "load" or dst in roots_of(op.arg("src")) for op in loads):
        return None
    return dst
