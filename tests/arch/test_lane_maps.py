"""The lane maps, against AMD's matrix calculator and against themselves."""

import json
import re

import numpy as np
import pytest

from cotile.arch import AMD_GPUS, MfmaAtom, transposed_read_source
from cotile.ir import IRBuilder, as_int

OPS = [(gpu, op) for gpu in AMD_GPUS.values() for op in gpu.mma]


def table(op, layout):
    lanes, slots = np.ogrid[: op.wave_size, : layout.slots]
    return np.stack(np.broadcast_arrays(*layout.coord(None, lanes, slots)), axis=-1)


def op_id(mnemonic):
    """gfx90a's mnemonics run the shape and the type together."""
    return re.sub(r"(x\d+)_?(?=[a-wyz])", r"\1_", mnemonic[2:]).removesuffix("_1k")


def test_every_cell_equals_the_calculator_s(shared):
    lines = (shared / "amd" / "lane-maps.jsonl").read_text().splitlines()
    assert len(lines) == 27
    for entry in map(json.loads, lines):
        op = AMD_GPUS[entry["arch"]].mma.by_op_id(op_id(entry["instruction"]))
        for name, layout in zip("ABD", op.lane_maps, strict=True):
            assert table(op, layout).tolist() == entry[name], (entry["arch"], op, name)


def test_every_element_is_held_once_or_by_both_halves_on_rdna3():
    for gpu, op in OPS:
        shapes = (op.m, op.k), (op.k, op.n), (op.m, op.n)
        for name, layout, shape in zip("ABC", op.lane_maps, shapes, strict=True):
            holders = np.zeros(shape, int)
            np.add.at(holders, tuple(table(op, layout).reshape(-1, 2).T), 1)
            twice = gpu.name.startswith("gfx11") and name != "C"
            assert layout.shape == shape
            assert (holders == 1 + twice).all(), (gpu, op, name)


@pytest.mark.parametrize(
    ("atom", "lane", "depths"),
    [
        (MfmaAtom.f16_16x16x32, 37, [*range(16, 24)]),
        (MfmaAtom.bf16_32x32x16, 37, [*range(8, 16)]),
        (MfmaAtom.i8_16x16x64, 53, [*range(48, 64)]),
        (MfmaAtom.fp8_16x16x128, 21, [*range(16, 32), *range(80, 96)]),
        (MfmaAtom.bf8_32x32x64, 37, [*range(16, 32), *range(48, 64)]),
    ],
)
def test_the_new_shapes_of_gfx950(atom, lane, depths):
    op = atom("gfx950").op
    assert table(op, op.a_layout())[lane].tolist() == [[5, k] for k in depths]


def test_values_ints_and_arrays_agree_and_lanes_repeat_by_waves():
    b = IRBuilder("k")
    for _, op in OPS:
        for layout in op.lane_maps:
            lane, slot = op.wave_size - 3, layout.slots - 1
            emitted = layout.coord(b, b.const_i32(lane), b.const_i32(slot))
            expected = tuple(table(op, layout)[lane, slot])
            assert tuple(map(as_int, emitted)) == expected
            assert layout.coord(None, lane + op.wave_size, slot) == expected


def test_a_transposing_read_gives_each_lane_a_column():
    blocks = np.arange(256).reshape(4, 4, 16)
    lanes, slots = np.ogrid[:64, :4]
    read = blocks.reshape(64, 4)[transposed_read_source(lanes, slots)]
    assert (read.reshape(4, 16, 4) == blocks.transpose(0, 2, 1)).all()
