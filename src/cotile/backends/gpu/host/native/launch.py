"""One launch: from its table and its values to the driver's `launch`."""

from __future__ import annotations

from .....ir import I1, I64, PTR, U8, IRBuilder, Value
from ....cpu.abi import ARG, Refusal
from ....cpu.native import libc
from ....cpu.native.function import continue_if, is_set, is_zero, native
from ....cpu.native.messages import cotile_out_of_memory, emit_failure
from ....cpu.native.overlap import axis_of, rank_of
from ....cpu.structs import Struct
from ..abi import GRID, MAP, MAP_BYTES, MAX_DEVICES, REQUEST
from ..tables import ALIGNMENT, ARGUMENT, LAUNCH, VALUES, WORD, Passing, follow
from .buffers import buffer_at, fact, for_device, is_empty
from .readback import open_reports, read_reports
from .session import (
    SESSION,
    allocate,
    ask,
    call_of,
    move_to,
    queue,
    release,
    return_status,
    start,
)
from .transfers import data_of

_MAP_ALIGNMENT = 64
# A copy names its corner in signed 32-bit numbers.
_MAP_EXTENT_LIMIT = 1 << 31

# Where the next parameter's address and its value go. `blank` is null, or the zeros
# that the maps of empty tensors show.
_CURSOR = Struct(param=PTR, word=PTR, map=PTR, blank=PTR)


def _take(b: IRBuilder, cursor: Value, field: str, size: int) -> Value:
    place = _CURSOR.load(b, cursor, field)
    _CURSOR.store(b, cursor, field, b.ptr_add(place, size))
    return place


def _pass_address(b: IRBuilder, cursor: Value, address: Value) -> None:
    b.ptr_store(_take(b, cursor, "param", WORD), address)


def _pass_word(b: IRBuilder, cursor: Value, value: Value) -> None:
    word = _take(b, cursor, "word", WORD)
    b.ptr_store(word, value)
    _pass_address(b, cursor, word)


@native(PTR, PTR, result=PTR)
def blank_memory(b: IRBuilder, session: Value, cursor: Value) -> None:
    with b.scf_if(is_zero(b, _CURSOR.load(b, cursor, "blank"))):
        zeros = allocate(b, session, ALIGNMENT)
        queue(b, session, "zero", zeros, ALIGNMENT)
        _CURSOR.store(b, cursor, "blank", zeros)
    b.ret(_CURSOR.load(b, cursor, "blank"))


def _refuse_extent(b: IRBuilder, session: Value, buffer: Value, extent: Value) -> None:
    name = b.ptr_add(SESSION.load(b, session, "program"), fact(b, buffer, "name_at"))
    emit_failure(
        *(b, call_of(b, session), Refusal.ARGUMENT_SHAPE),
        *("'", name, "' has an extent of ", extent),
        f", and a `tma` copy takes less than {_MAP_EXTENT_LIMIT}",
        argument=fact(b, buffer, "position"),
    )


@native(PTR, PTR, PTR, PTR, PTR)
def pass_map(
    b: IRBuilder,
    session: Value,
    cursor: Value,
    argument: Value,
    buffer: Value,
    arg: Value,
) -> None:
    map, rank, empty = b.stack(MAP.size), rank_of(b, arg), is_empty(b, buffer)
    MAP.store(b, map, "data", data_of(b, arg))
    with b.scf_if(empty):
        MAP.store(b, map, "data", blank_memory(b, session, cursor))
    MAP.store(b, map, "rank", ARG.load(b, arg, "rank"))
    for name in ("dtype", "swizzle"):
        MAP.store(b, map, name, ARGUMENT.load(b, argument, name))
    reach = b.var(fact(b, buffer, "size"))
    with b.scf_for(0, rank) as axis:
        extent, stride = axis_of(b, arg, rank - 1 - axis)
        extent = b.select(empty, 1, extent)
        with b.scf_if(extent >= _MAP_EXTENT_LIMIT):
            _refuse_extent(b, session, buffer, extent)
        MAP.store(b, map, "extents", extent, axis)
        MAP.store(b, map, "box", ARGUMENT.load(b, argument, "box", axis), axis)
        # The stride of a single row means nothing, but the driver checks it too.
        stride = b.select(extent > 1, stride, b.get(reach))
        with b.scf_if(axis > 0):
            MAP.store(b, map, "strides", stride, axis - 1)
        b.set(reach, (stride * extent + ALIGNMENT - 1) & -ALIGNMENT)
    encoded = _take(b, cursor, "map", MAP_BYTES)
    ask(b, session, "encode", encoded, map)
    _pass_address(b, cursor, encoded)


@native(PTR, PTR, PTR, PTR)
def pass_arguments(
    b: IRBuilder, session: Value, cursor: Value, launch: Value, scalars: Value
) -> None:
    arguments = follow(b, launch, LAUNCH, launch, "arguments_at")
    with b.scf_for(0, LAUNCH.load(b, launch, "arguments")) as position:
        argument = ARGUMENT.at(b, arguments, position)
        passing, source, demands, written = (
            ARGUMENT.load(b, argument, name)
            for name in ("passing", "source", "demands", "written")
        )
        with b.scf_if(b.cmp_eq(passing, int(Passing.SCALAR))):
            _pass_address(b, cursor, b.ptr_add(scalars, b.index(source) * WORD))
        continue_if(b, b.cmp_eq(passing, int(Passing.SCALAR)))
        buffer = buffer_at(b, session, source)
        arg = for_device(b, session, buffer, demands, is_set(b, written))
        mapped, plain = b.scf_if_else(b.cmp_eq(passing, int(Passing.MAP)))
        with mapped:
            pass_map.run(b, session, cursor, argument, buffer, arg)
        with plain:
            _pass_word(b, cursor, data_of(b, arg))
            with b.scf_for(0, rank_of(b, arg) - 1) as axis:
                _pass_word(
                    b, cursor, axis_of(b, arg, axis)[1] // fact(b, buffer, "size")
                )


def _choose_stream(b: IRBuilder, session: Value, launch: Value, values: Value) -> None:
    """A launch that is not asynchronous keeps its place in the request's stream."""
    named = b.bitcast(VALUES.load(b, values, "stream"), PTR)
    usual = REQUEST.load(b, SESSION.load(b, session, "request"), "stream")
    ordered = is_zero(b, LAUNCH.load(b, launch, "asynchronous"))
    move_to.run(b, session, b.select(is_set(b, named), named, usual), ordered)
    with b.scf_if(ordered):
        SESSION.store(b, session, "owed", 1)


def _start_grid(
    b: IRBuilder, session: Value, launch: Value, values: Value, params: Value
) -> None:
    grid = b.stack(GRID.size)
    for axis in range(3):
        for name in ("blocks", "threads"):
            GRID.store(b, grid, name, VALUES.load(b, values, name, axis), axis)
    GRID.store(b, grid, "shared", VALUES.load(b, values, "shared"))
    for name in ("cluster", "cooperative"):
        GRID.store(b, grid, name, b.index(LAUNCH.load(b, launch, name)))
    GRID.store(b, grid, "params", params)
    offset = LAUNCH.load(b, launch, "function") * (MAX_DEVICES * WORD)
    start.run(
        *(b, session, REQUEST.load(b, SESSION.load(b, session, "request"), "image")),
        follow(b, launch, LAUNCH, launch, "name_at"),
        b.ptr_add(SESSION.load(b, session, "state"), offset),
        grid,
    )


@native(PTR, PTR, PTR)
def run_launch(b: IRBuilder, session: Value, launch: Value, values: Value) -> None:
    words = LAUNCH.load(b, launch, "params") * WORD
    size = 2 * words + LAUNCH.load(b, launch, "maps") * MAP_BYTES + _MAP_ALIGNMENT
    params, cursor = libc.calloc(b, 1, size), b.stack(_CURSOR.size)
    with b.scf_if(is_zero(b, params)):
        cotile_out_of_memory.run(b, call_of(b, session), size)
        b.ret()
    maps = b.ptr_add(params, 2 * words)
    maps = b.ptr_add(maps, -b.bitcast(maps, I64) & _MAP_ALIGNMENT - 1)
    places = params, b.ptr_add(params, words), maps, b.const(0, PTR)
    for name, place in zip(_CURSOR.names, places, strict=True):
        _CURSOR.store(b, cursor, name, place)
    _choose_stream(b, session, launch, values)
    pass_arguments.run(b, session, cursor, launch, b.ptr_add(values, VALUES.size))
    reports = open_reports(b, session, launch)
    with b.scf_if(is_set(b, reports)):
        _pass_word(b, cursor, reports)
    _start_grid(b, session, launch, values, params)
    libc.free.run(b, params)
    read_reports.run(b, session, launch, reports)
    for memory in (reports, _CURSOR.load(b, cursor, "blank")):
        release.run(b, session, memory)


@native(PTR, PTR, PTR, result=U8)
def cotile_gpu_launch(
    b: IRBuilder, session: Value, launch: Value, values: Value
) -> None:
    runs = b.const(True, I1)
    for axis in range(3):
        runs &= VALUES.load(b, values, "blocks", axis) > 0
    with b.scf_if(runs):
        run_launch.run(b, session, launch, values)
    return_status(b, session)
