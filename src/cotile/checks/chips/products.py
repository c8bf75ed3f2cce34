"""Products that fit no matrix instruction, or no register file."""

from __future__ import annotations

from math import prod

from ...analysis.nesting import THREADS_IN, Nesting, unit_of
from ...arch.amd import AMD_GPUS
from ...arch.limits import Limits, MatrixUnit, amd_units
from ...arch.widening import exact_ops
from ...ir import F16, F32, Op, Value
from ..spelling import spell_shape
from ..survey import Survey

_REGISTER_BYTES = 4

_Shape = tuple[int, int, int]


def check_product(survey: Survey, chip: Limits, op: Op, nesting: Nesting) -> None:
    levels = [level for level in nesting.places[op].levels if unit_of(level) > 1]
    threads = _lanes_of(chip, nesting, levels[-1]) if levels else None
    types = {_type_of(op, op.arg(name)) for name in ("a", "b")}
    units = _units_for(chip, op, types)
    if not units:
        _report_fallback(survey, chip, op, types)
        return
    if op.numbers("atom"):
        _check_atom(survey, chip, op, units)
    (rows, columns), depth = op.arg("acc").tensor.shape, op.arg("b").tensor.shape[0]
    if rows and columns and depth:
        wide = [unit for unit in units if unit.widest and (threads or 0) >= 128]
        _check_shape(survey, chip, op, (rows, columns, depth), wide or units)
        if threads is not None:
            _check_accumulator(survey, chip, op, rows * columns, threads)


def _units_for(chip: Limits, op: Op, types: set[str]) -> list[MatrixUnit]:
    """None counts that is slow because both operands are widened beyond 16 bits."""
    if gpu := AMD_GPUS.get(chip.name):
        size = max(F16.size, op.arg("a").elem.size, op.arg("b").elem.size)
        return [*amd_units(i for i in exact_ops(gpu, op) if i.a_dtype.size <= size)]
    is_sparse = bool(op.args("meta"))
    return [u for u in chip.units if u.sparse == is_sparse and types <= set(u.types)]


def _lanes_of(chip: Limits, nesting: Nesting, level: Op) -> int:
    """A group is at least one wave, however wide that is."""
    waves = unit_of(level) // THREADS_IN["group"]
    return max(nesting.width(level), waves * chip.wave)


def _type_of(op: Op, operand: Value) -> str:
    return "tf32" if operand.elem is F32 and op.attrs["tf32"] else operand.elem.name


def _report_fallback(survey: Survey, chip: Limits, op: Op, types: set[str]) -> None:
    is_sparse = bool(op.args("meta"))
    kind = "sparse matrix" if is_sparse else "matrix"
    served = dict.fromkeys(
        t for u in chip.units if u.sparse == is_sparse for t in u.types
    )
    message = (
        f"{chip.name} has no {kind} instruction for {' by '.join(sorted(types))}, so "
        "this product is far slower than it could be"
    )
    hint = f"use operands of {', '.join(served)}" if served else "use a later chip"
    if is_sparse and not served:
        message = f"sparse products on {chip.name} use no matrix instruction"
        hint = "use a dense A, which is far faster" if chip.units else hint
    elif len(types) == 1 and types <= set(served):
        message = (
            f"{chip.name} has no {kind} instruction that sums {min(types)} as "
            f"{op.arg('acc').elem}, so this product is far slower than it could be"
        )
        hint = "leave the type out of `mma.fill`"
    elif types == {"f32"} and "tf32" in served:
        hint = f"pass --tf32 if 11 significant bits are enough, or {hint}"
    survey.warn(op, "mma-fallback", message, hint)


def _spell_unit(unit: MatrixUnit) -> str:
    rows, columns, depth = unit.shape
    width = f"{columns} to {unit.widest}" if unit.widest else str(columns)
    return f"{unit.name} <{rows}, {width}, {depth}>"


def _check_atom(survey: Survey, chip: Limits, op: Op, units: list[MatrixUnit]) -> None:
    asked = op.numbers("atom")
    for unit in units:
        rows, least, depth = unit.shape
        widths = range(least, max(unit.widest, least) + 1, least)
        if asked[::2] == (rows, depth) and asked[1] in widths:
            return
    message = (
        f"{chip.name} has no instruction of shape <{', '.join(map(str, asked))}> for "
        "these operands, so another is chosen"
    )
    hint = f"leave the shape out, or name one of {'; '.join(map(_spell_unit, units))}"
    survey.warn(op, "mma-atom", message, hint)


def _padded(shape: _Shape, unit: MatrixUnit) -> list[int]:
    return [-(-n // least) * least for n, least in zip(shape, unit.shape, strict=True)]


def _check_shape(
    survey: Survey, chip: Limits, op: Op, shape: _Shape, units: list[MatrixUnit]
) -> None:
    best = min(units, key=lambda unit: prod(_padded(shape, unit)))
    if (padded := _padded(shape, best)) == list(shape):
        return
    message = (
        f"M, N and K are {spell_shape(shape)}, which {_spell_unit(best)} on "
        f"{chip.name} does not divide"
    )
    hint = f"use tiles of {spell_shape(padded)}: this one is padded, or split less well"
    if best.sparse:
        hint += f"; A then has {padded[2] // 2} packed columns"
    survey.warn(op, "sparse-tile" if best.sparse else "mma-tile", message, hint)


def _check_accumulator(
    survey: Survey, chip: Limits, op: Op, elements: int, threads: int
) -> None:
    acc = op.arg("acc")
    registers = elements * acc.elem.size // (_REGISTER_BYTES * threads)
    if registers >= chip.registers:
        message = (
            f"an accumulator of {spell_shape(acc.tensor.shape)} takes {registers} "
            f"registers in each thread, but {chip.name} has {chip.registers}"
        )
        hint = "split the tile among more groups, or make it smaller: it would spill"
        survey.warn(op, "register-spill", message, hint)
