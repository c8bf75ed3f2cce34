from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.lanes import Native, exported
from support.numbers import assert_same, operands

from cotile import ir
from cotile.arch.cpu import host_cpu
from cotile.ir import I64, PtrType, VectorType
from cotile.ir.arithmetic import as_array, convert, evaluate

TYPES = [ir.I4, ir.U8, ir.I32, ir.F16, ir.BF16, ir.FP8E4M3, ir.F32, ir.F64]


def build_update(kind, type):
    """Update each of `cells` with its `values`, and leave there what it held."""
    b = exported(kind)
    pointers = [b.param(name, PtrType(type)) for name in ("cells", "values", "wanted")]
    with b.scf_for(0, b.param("count", I64)) as i:
        cell, value, wanted = (b.ptr_add(ptr, i) for ptr in pointers)
        compare = b.ptr_load(wanted, type) if kind == "cas" else None
        b.ptr_store(value, b.ptr_atomic(kind, cell, b.ptr_load(value, type), compare))
    return b.kernel


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_atomics(type, cpu):
    bitwise = ("and", "or", "xor") if type.is_float else ()
    kinds = [kind for kind in ir.ATOMICS if kind not in bitwise]
    native = Native([build_update(kind, type) for kind in kinds], cpu)
    old, new, wanted = operands(type, 3, 500)
    same_bits = old.view(f"u{type.size}") == wanted.view(f"u{type.size}")
    special = {"exch": new, "cas": np.where(same_bits, new, old)}
    for kind in kinds:
        cells, values = old.copy(), new.copy()
        native(kind, cells, values, wanted, len(cells))
        expected = special[kind] if kind in special else evaluate(kind, type, old, new)
        assert_same(cells, expected, old, new, what=kind)
        assert_same(values, old, what=kind)


def test_contended_atomics_lose_nothing():
    b = exported("f")
    cell = b.param("cell", PtrType(ir.TF32))
    with b.scf_for(0, 200_000):
        b.ptr_atomic("add", cell, b.const(1, ir.TF32))
        b.ptr_atomic("sub", cell, b.const(1, ir.TF32))
    native, total = Native([b.kernel], host_cpu()), np.array([5], np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: native("f", total), range(4)))
    assert total[0] == 5


@pytest.mark.parametrize("type", [ir.I1, *TYPES], ids=str)
def test_masked_and_indexed_accesses(type, cpu):
    b = exported("f")
    src, dst = b.param("src", PtrType(type)), b.param("dst", PtrType(type))
    mask = b.iota(8) < b.param("n", ir.I32)
    offsets = b.iota(8, ir.U8) + 200
    cell = b.var(b.ptr_load(src, VectorType(type, 8), mask))
    b.ptr_store(dst, b.get(cell))
    b.ptr_store(b.ptr_add(dst, 8), b.gather(src, offsets, type, mask), mask)
    b.scatter(dst, offsets, b.get(cell), mask)
    native = Native([b.kernel], cpu)
    x = convert(np.arange(256) % 7 - 3.0, ir.F64, type)
    for n in (0, 5, 8):
        actual, expected = (as_array(np.ones(256), type) for _ in range(2))
        native("f", x, actual, n)
        expected[:8] = 0
        expected[:n] = expected[200 : 200 + n] = x[:n]
        expected[8 : 8 + n] = x[200 : 200 + n]
        assert_same(actual, expected)


@pytest.mark.parametrize("type", [ir.U8, ir.U16], ids=str)
def test_a_masked_load_takes_any_lanes(type, cpu):
    b = exported("f")
    src, dst = b.param("src", PtrType(type)), b.param("dst", PtrType(type))
    lanes = VectorType(type, 16)
    b.ptr_store(dst, b.ptr_load(src, lanes, b.cmp_ne(b.ptr_load(dst, lanes), 0)))
    native, x = Native([b.kernel], cpu), as_array(np.arange(16) + 100, type)
    for pattern in (0, 0xFFFF, 0x007F, 0x5AF3, 0xF1E8):
        wanted = as_array(pattern >> np.arange(16) & 1, type)
        expected = x * wanted
        native("f", x, wanted)
        assert_same(wanted, expected)


@pytest.mark.parametrize("count", [1, 7, 16])
@pytest.mark.parametrize("type", [ir.I4, ir.U16, ir.BF16, ir.F32, ir.F64], ids=str)
def test_folds(type, count, cpu):
    kinds = (
        ("add", "min", "max") if type.is_float else ("add", "min", "max", "and", "or")
    )
    b = exported("f")
    src, dst = b.param("src", PtrType(type)), b.param("dst", PtrType(type))
    vector = b.ptr_load(src, VectorType(type, count))
    for index, kind in enumerate(kinds):
        b.ptr_store(b.ptr_add(dst, index), b.fold_lanes(kind, vector))
    native, numbers = Native([b.kernel], cpu), np.arange(count) * 5 % 7 - 2.0
    for last in (6, -0.0, np.nan):
        numbers[-1] = last
        x = convert(numbers, ir.F64, type)
        actual, expected = (np.repeat(x[:1], len(kinds)) for _ in range(2))
        native("f", x, actual)
        for index, kind in enumerate(kinds):
            for lane in x[1:]:
                expected[index] = evaluate(kind, type, expected[index], lane)
        assert_same(actual, expected)


def test_bitcasts_read_what_memory_would_hold(cpu):
    b = exported("f")
    x = b.param("x", ir.U8)
    nibble = b.bitcast(x, ir.I4)
    half = b.bitcast(b.const(1.0, ir.F16), ir.U16)
    parts = [b.cast(part, I64) for part in (nibble, b.bitcast(nibble, ir.U8), half)]
    b.ret(parts[0] * 1_000_000 + parts[1] * 100_000 + parts[2])
    assert Native([b.kernel], cpu)("f", 0x3E) == -2_000_000 + 1_400_000 + 0x3C00
