"""Whether a tensor's strides meet a launch's demands, and strides that do."""

from __future__ import annotations

from .....ir import I1, I32, I64, PTR, IRBuilder, Value
from ....cpu.abi import ARG
from ....cpu.native.function import continue_if, is_set, native, return_if
from ....cpu.native.memory import cotile_product
from ....cpu.native.overlap import axis_of, rank_of
from ..tables import ALIGNMENT, Demand

_MAP_STRIDE_LIMIT = 1 << 40


def _asks(b: IRBuilder, demands: Value, demand: Demand) -> Value:
    return is_set(b, demands & int(demand))


@native(PTR, I64, I32, result=I1)
def meets(b: IRBuilder, arg: Value, size: Value, demands: Value) -> None:
    """For a tensor that is not empty, and whose elements have `size` bytes."""
    no, rank, packed = b.const(False, I1), rank_of(b, arg), b.var(size)
    unit = b.select(_asks(b, demands, Demand.ALIGNED), ALIGNMENT, size)
    return_if(b, is_set(b, b.bitcast(ARG.load(b, arg, "data"), I64) & unit - 1), no)
    with b.scf_for(0, rank) as back:
        extent, stride = axis_of(b, arg, rank - 1 - back)
        continue_if(b, extent < 2)
        inner, outer = b.scf_if_else(_asks(b, demands, Demand.DENSE) | (back < 1))
        with inner:
            return_if(b, b.cmp_ne(stride, b.get(packed)), no)
            b.set(packed, b.get(packed) * extent)
        with outer:
            return_if(b, is_set(b, stride & unit - 1), no)
            beyond = (stride < 1) | (stride >= _MAP_STRIDE_LIMIT)
            return_if(b, _asks(b, demands, Demand.MAPPED) & beyond, no)
    b.ret(b.const(True, I1))


def is_dense(b: IRBuilder, arg: Value, size: Value) -> Value:
    return meets(b, arg, size, int(Demand.DENSE))


@native(PTR, I64, I32, result=I64)
def lay_out(b: IRBuilder, arg: Value, size: Value, demands: Value) -> None:
    """Set row-major strides, with rows padded as needed. Gives the bytes, or -1."""
    rank, total = rank_of(b, arg), b.var(size)
    pads = _asks(b, demands, Demand.ALIGNED) & ~_asks(b, demands, Demand.DENSE)
    with b.scf_for(0, rank) as back:
        axis = rank - 1 - back
        ARG.store(b, arg, "strides", b.get(total), axis)
        reach = cotile_product(b, b.get(total), axis_of(b, arg, axis)[0])
        padded = (reach + ALIGNMENT - 1) & -ALIGNMENT
        b.set(total, b.select(pads & (reach > 0), padded, reach))
    b.ret(b.get(total))


def lay_out_densely(b: IRBuilder, arg: Value, size: Value) -> Value:
    return lay_out(b, arg, size, int(Demand.DENSE))
