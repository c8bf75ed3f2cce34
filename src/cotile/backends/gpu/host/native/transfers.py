"""Copying and zeroing tensors of any strides, in host and in device memory.

Each function takes `ARG`s of one shape that are not empty.
"""

from __future__ import annotations

from .....ir import I1, I64, PTR, IRBuilder, Value
from ....cpu.abi import ARG
from ....cpu.native import libc
from ....cpu.native.copying import cotile_copy_tensor
from ....cpu.native.function import is_zero, native, return_if
from ....cpu.native.memory import cotile_alloc
from ....cpu.native.overlap import axis_of, rank_of
from .. import copier
from ..abi import COPIER, DRIVER, GRID, LINK
from ..tables import ALIGNMENT, WORD
from .layouts import is_dense, lay_out_densely
from .session import allocate, call_of, has_failed, queue, release, start

_MOST_BLOCKS = 1 << 16


def data_of(b: IRBuilder, arg: Value) -> Value:
    return ARG.load(b, arg, "data")


def duplicate(b: IRBuilder, arg: Value) -> Value:
    """A copy of the `ARG` itself, on the stack."""
    return libc.memcpy(b, b.stack(ARG.size), arg, ARG.size)


def _launch_copier(b: IRBuilder, session: Value, words: Value, blocks: Value) -> None:
    grid, params = b.stack(GRID.size), b.stack(copier.PARAMS * WORD)
    with b.scf_for(0, copier.PARAMS * WORD, WORD) as offset:
        b.ptr_store(b.ptr_add(params, offset), b.ptr_add(words, offset))
    libc.memcpy.run(
        *(b, grid),
        b.data(GRID.pack(blocks=(1, 1, 1), threads=(copier.THREADS, 1, 1), cluster=1)),
        GRID.size,
    )
    GRID.store(b, grid, "blocks", blocks)
    GRID.store(b, grid, "params", params)
    driver = LINK.load(b, session, "driver")
    image, known = (DRIVER.address(b, driver, name) for name in ("copier", "copiers"))
    start.run(b, session, image, b.data(COPIER), known, grid)


@native(PTR, PTR, PTR, I64)
def copy_on_device(
    b: IRBuilder, session: Value, to: Value, source: Value, size: Value
) -> None:
    """What is contiguous on both sides moves in the widest aligned pieces."""
    words = libc.memset(b, b.stack(copier.PARAMS * WORD), 0, copier.PARAMS * WORD)

    def store(first: Value | int, *values: Value) -> None:
        for position, value in enumerate(values):
            b.ptr_store(b.ptr_add(words, b.index(first + position) * WORD), value)

    addresses = data_of(b, to), data_of(b, source)
    bits = b.var(b.bitcast(addresses[0], I64) | b.bitcast(addresses[1], I64))
    run, runs, axes = b.var(size), b.var(b.index(1)), b.var(b.index(1))
    with b.scf_for(0, rank_of(b, to)) as back:
        axis = rank_of(b, to) - 1 - back
        extent, to_stride = axis_of(b, to, axis)
        source_stride = axis_of(b, source, axis)[1]
        joins = b.cmp_eq(to_stride, b.get(run)) & b.cmp_eq(source_stride, b.get(run))
        merged, apart = b.scf_if_else((extent < 2) | (joins & (b.get(axes) < 2)))
        with merged:
            b.set(run, b.get(run) * extent)
        with apart:
            store(b.get(axes) * 3 + len(copier.HEAD), extent, to_stride, source_stride)
            b.set(bits, b.get(bits) | to_stride | source_stride)
            b.set(runs, b.get(runs) * extent)
            b.set(axes, b.get(axes) + 1)
    every = b.get(bits) | b.get(run) | ALIGNMENT
    unit = every & -every
    pieces = b.get(run) // unit
    count = pieces * b.get(runs)
    blocks = b.min(b.cdiv(count, copier.THREADS), _MOST_BLOCKS)
    store(0, *addresses, count, blocks * copier.THREADS, unit, b.get(axes))
    store(len(copier.HEAD), pieces, unit, unit)
    _launch_copier(b, session, words, blocks)


@native(PTR, PTR, PTR, I64, I1)
def copy_across(
    b: IRBuilder, session: Value, host: Value, device: Value, size: Value, up: Value
) -> None:
    """The bytes cross in row-major order, through a dense copy where needed."""
    near, far = duplicate(b, host), duplicate(b, device)
    total = lay_out_densely(b, near, size)
    lay_out_densely(b, far, size)
    gathers, scatters = ~is_dense(b, host, size), ~is_dense(b, device, size)
    with b.scf_if(gathers):
        ARG.store(b, near, "data", cotile_alloc(b, call_of(b, session), total))
    with b.scf_if(scatters):
        ARG.store(b, far, "data", allocate(b, session, total))
    return_if(b, is_zero(b, data_of(b, far)))
    upwards, downwards = b.scf_if_else(up)
    with upwards:
        with b.scf_if(gathers & ~has_failed(b, session)):
            cotile_copy_tensor.run(b, near, host, size)
        queue(b, session, "upload", data_of(b, far), data_of(b, near), total)
        with b.scf_if(scatters):
            copy_on_device.run(b, session, device, far, size)
    with downwards:
        with b.scf_if(scatters):
            copy_on_device.run(b, session, far, device, size)
        queue(b, session, "download", data_of(b, near), data_of(b, far), total)
        with b.scf_if(gathers & ~has_failed(b, session)):
            cotile_copy_tensor.run(b, host, near, size)
    with b.scf_if(scatters):
        release.run(b, session, data_of(b, far))


@native(PTR, PTR, I1, PTR, I1, I64)
def transfer(
    b: IRBuilder,
    session: Value,
    to: Value,
    to_device: Value,
    source: Value,
    from_device: Value,
    size: Value,
) -> None:
    return_if(b, has_failed(b, session))
    with b.scf_if(to_device & from_device):
        copy_on_device.run(b, session, to, source, size)
    with b.scf_if(~to_device & ~from_device):
        cotile_copy_tensor.run(b, to, source, size)
    with b.scf_if(to_device ^ from_device):
        sides = b.select(to_device, source, to), b.select(to_device, to, source)
        copy_across.run(b, session, *sides, size, to_device)


@native(PTR, PTR, I1, I64)
def write_zeros(
    b: IRBuilder, session: Value, to: Value, on_device: Value, size: Value
) -> None:
    return_if(b, has_failed(b, session))
    zeros = duplicate(b, to)
    total = lay_out_densely(b, zeros, size)
    with b.scf_if(is_dense(b, to, size)):
        far, near = b.scf_if_else(on_device)
        with far:
            queue(b, session, "zero", data_of(b, to), total)
        with near:
            libc.memset.run(b, data_of(b, to), 0, total)
        b.ret()
    libc.memset.run(b, ARG.address(b, zeros, "strides"), 0, rank_of(b, to) * WORD)
    with b.scf_if(~on_device):
        ARG.store(b, zeros, "data", b.data(bytes(WORD)))
        cotile_copy_tensor.run(b, to, zeros, size)
        b.ret()
    ARG.store(b, zeros, "data", allocate(b, session, WORD))
    queue(b, session, "zero", data_of(b, zeros), WORD)
    copy_on_device.run(b, session, to, zeros, size)
    release.run(b, session, data_of(b, zeros))
