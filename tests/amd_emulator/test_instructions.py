"""Single intrinsics, against values worked out from the ISA manuals."""

import numpy as np
import pytest
from support.amd_device import finding, line_of, run_function, wave_of

from cotile.ir import F16, F32, I1, I32, I64, U32, IRBuilder, PtrType, VectorType
from cotile.ir.arithmetic import dtype_of

OLD = 77


def evaluate(chip, compute, active=lambda lane: lane >= 0, functions=()):
    """What each lane of one wave gets from `compute(b, lane, lane + 100)`, or -1."""
    b = IRBuilder("k")
    out, lane = (
        b.param("out", PtrType(I32)),
        b.intrinsic("amdgcn.workitem.id.x", [], I32),
    )
    value = lane + 100
    with b.scf_if(active(lane)):
        result = compute(b, lane, value)
        b.ptr_store(b.ptr_add(b.bitcast(out, PtrType(result.type)), lane), result)
    found = np.full(wave_of(chip), -1).astype(dtype_of(result.type))
    run_function(b.kernel, chip, 1, len(found), found, others=functions)
    return found.tolist()


def call(b, name, *args, type=I32):
    types = {bool: I1, int: I32, float: F32}
    given = [
        b.const(x, types[x.__class__]) if x.__class__ in types else x for x in args
    ]
    return b.invoke(f"llvm.{name}", given, type)


def dpp(control, rows=15, banks=15, zeroes=False):
    return lambda b, _, x: call(
        b, "amdgcn.update.dpp", OLD, x, control, rows, banks, zeroes
    )


def swizzle(pattern):
    return lambda b, _, x: call(b, "amdgcn.ds.swizzle", x, pattern)


def permlane(name, zeroes=False):
    reverse = 0x89ABCDEF - (1 << 32), 0x01234567
    return lambda b, _, x: call(b, f"amdgcn.{name}", OLD, x, *reverse, False, zeroes)


def bpermute(b, lane, x):
    return call(b, "amdgcn.ds.bpermute", (lane + 1) * 4, x)


@pytest.mark.parametrize(
    ("chip", "compute", "wanted"),
    [
        ("gfx942", dpp(0x1B), {0: 103, 1: 102, 62: 161}),
        ("gfx942", dpp(0x102), {0: 102, 13: 115, 14: OLD}),
        ("gfx942", dpp(0x112, zeroes=True), {0: 0, 17: 0, 18: 116}),
        ("gfx942", dpp(0x123), {0: 113, 19: 116}),
        ("gfx942", dpp(0x130), {15: 116, 63: OLD}),
        ("gfx942", dpp(0x13C), {0: 163, 16: 115}),
        ("gfx942", dpp(0x140), {1: 114, 16: 131}),
        ("gfx942", dpp(0x141), {1: 106, 8: 115}),
        ("gfx942", dpp(0x142, rows=10), {3: OLD, 20: 115, 40: OLD, 50: 147}),
        ("gfx942", dpp(0x143, banks=1), {3: OLD, 32: 131, 36: OLD, 51: 131}),
        ("gfx1100", dpp(0x153), {0: 103, 30: 119}),
        ("gfx1100", dpp(0x165), {0: 105, 23: 118}),
        ("gfx942", swizzle(0x401F), {0: 116, 50: 134}),
        ("gfx942", swizzle(0x0078), {0: 103, 47: 143}),
        ("gfx942", swizzle(0x801B), {0: 103, 62: 161}),
        ("gfx1100", permlane("permlane16"), {0: 115, 9: 106, 17: 130}),
        ("gfx1100", permlane("permlanex16"), {0: 131, 17: 114}),
        ("gfx942", bpermute, {0: 101, 31: 132, 63: 100}),
        ("gfx1100", bpermute, {31: 100}),
    ],
)
def test_moves_among_lanes(chip, compute, wanted):
    found = evaluate(chip, compute)
    assert {lane: found[lane] for lane in wanted} == wanted


@pytest.mark.parametrize(
    ("compute", "wanted"),
    [
        (bpermute, 0),
        (swizzle(0x041F), 0),
        (dpp(0xB1), OLD),
        (dpp(0xB1, zeroes=True), 0),
        (permlane("permlane16"), OLD),
        (permlane("permlane16", zeroes=True), 0),
        (lambda b, _, x: call(b, "amdgcn.readfirstlane", x), 101),
        (lambda b, lane, _: call(b, "amdgcn.ballot", lane < 8), 0b10101010),
    ],
)
def test_lanes_that_are_masked_off(compute, wanted):
    assert evaluate("gfx1100", compute, lambda lane: lane % 2 > 0)[:2] == [-1, wanted]


def test_a_lane_that_is_masked_off_holds_nothing_to_read():
    def read(b, _, x):
        return call(b, "amdgcn.readlane", x, 40)

    assert evaluate("gfx942", read) == [140] * 64
    finding("uninitialised", evaluate, "gfx942", read, lambda lane: lane < 32)


def test_a_lane_counts_the_votes_below_it():
    def rank(b, lane, _):
        votes = call(b, "amdgcn.ballot", lane % 3 < 1, type=I64)
        low, high = b.cast(votes, I32), b.cast(votes >> 32, I32)
        return call(b, "amdgcn.mbcnt.hi", high, call(b, "amdgcn.mbcnt.lo", low, 0))

    assert evaluate("gfx942", rank) == [(lane + 2) // 3 for lane in range(64)]


@pytest.mark.parametrize(
    ("chip", "name", "args", "wanted"),
    [
        (
            "gfx942",
            "amdgcn.cvt.pk.fp8.f32",
            (1.0, -240.0, 0x11112222, False),
            0x1111FF40,
        ),
        ("gfx950", "amdgcn.cvt.pk.fp8.f32", (1.0, 448.0, 0x11112222, True), 0x7E382222),
        ("gfx942", "amdgcn.cvt.pk.bf8.f32", (1.0, 1e9, 0, False), 0x8040),
        ("gfx1201", "amdgcn.cvt.pk.bf8.f32", (1.0, 1e9, 0, False), 0x7C3C),
        ("gfx942", "amdgcn.cvt.f32.fp8", (0x4000, 1), 1.0),
        ("gfx950", "amdgcn.cvt.f32.fp8", (0x4000, 1), 2.0),
        ("gfx942", "amdgcn.fmed3", (9.0, -1.0, 2.0), 2.0),
        ("gfx942", "amdgcn.fmed3", (np.nan, -1.0, 2.0), -1.0),
        ("gfx942", "amdgcn.rcp", (2.0**-130,), np.inf),
        ("gfx942", "amdgcn.rsq", (16.0,), 0.25),
        ("gfx942", "amdgcn.exp2", (-130.0,), 0.0),
        ("gfx942", "exp2", (-130.0,), 2.0**-130),
        ("gfx942", "amdgcn.perm", (0x07060504, 0x03028100, 0x0C080501), 0x00FF0581),
        ("gfx942", "fptosi.sat", (1e20,), 2**31 - 1),
        ("gfx942", "ctpop", (-2,), 31),
        ("gfx942", "cttz", (48, False), 4),
        ("gfx942", "ctlz", (48, False), 26),
    ],
)
def test_numbers(chip, name, args, wanted):
    type = F32 if isinstance(wanted, float) else I32
    assert evaluate(chip, lambda b, *_: call(b, name, *args, type=type))[0] == wanted


@pytest.mark.parametrize(
    ("code", "compute"),
    [
        ("uninitialised", lambda b, lane, x: x << lane),
        ("uninitialised", lambda b, lane, x: b.cast(b.cast(-x, F32), U32)),
        ("divide-by-zero", lambda b, lane, x: x // lane),
    ],
)
def test_what_llvm_leaves_undefined(code, compute):
    finding(code, evaluate, "gfx942", compute)


def test_an_undefined_value_that_is_discarded_does_no_harm():
    found = evaluate("gfx942", lambda b, lane, x: b.select(lane < 32, x >> lane, 5))
    assert found[:2] + found[-1:] == [100, 50, 5]


@pytest.mark.parametrize(
    ("chip", "compute", "words"),
    [
        ("gfx942", lambda b, _, x: call(b, "amdgcn.novel", x), "`llvm.amdgcn.novel`"),
        ("gfx942", dpp(0x165), "the DPP control 0x165 on gfx942"),
        ("gfx90a", lambda b, _, x: call(b, "amdgcn.cvt.f32.fp8", x, 0), "on gfx90a"),
        ("gfx942", lambda b, _, x: call(b, "amdgcn.ds.swizzle", x, x), "a variable"),
    ],
)
def test_an_unknown_instruction_is_located_even_if_it_would_not_run(
    chip, compute, words
):
    found = finding("unknown-instruction", evaluate, chip, compute, lambda n: n < 0)
    assert words in found.message
    assert "b.invoke" in line_of(found)


def test_a_resource_without_a_format_is_refused():
    def load(b, lane, _):
        resource = b.const(0, VectorType(I32, 4))
        return call(b, "amdgcn.raw.buffer.load", resource, lane * 4, 0, 0)

    assert (
        "no raw buffer" in finding("invalid-address", evaluate, "gfx942", load).message
    )


@pytest.mark.parametrize(("chip", "wanted"), [("gfx90a", 0), ("gfx942", 2.0**-16)])
def test_subnormal_inputs_of_a_matrix_instruction(chip, wanted):
    def product(b, *_):
        tiny, ones = (b.const(x, VectorType(F16, 4)) for x in (2.0**-20, 1.0))
        zero = b.const(0.0, VectorType(F32, 4))
        args = tiny, ones, zero, 0, 0, 0
        sums = call(b, "amdgcn.mfma.f32.16x16x16f16", *args, type=zero.type)
        return b.vec_extract(sums, 0)

    assert evaluate(chip, product) == [wanted] * 64


def test_a_function_returns_for_each_lane_on_its_own():
    callee = IRBuilder("halve")
    x, callee.kernel.result_type = callee.param("x", I32), I32
    with callee.scf_if(x % 2 > 0):
        callee.ret(-x)
    callee.ret(x // 2)

    def twice(b, lane, _):
        return b.invoke("halve", [b.invoke("halve", [lane], I32)], I32)

    found = evaluate("gfx942", twice, functions=[callee.kernel])
    assert found[:9] == [0, 0, -1, -1, 1, -2, -3, -3, 2]
