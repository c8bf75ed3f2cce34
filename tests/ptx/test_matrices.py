"""Matrix forms that Triton does not emit, with layouts spelled out from the PTX ISA."""

import numpy as np
import pytest
from support.ptx import finding, run

RANDOM = np.random.default_rng(0)
NIBBLES = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110]


def registers(first, count):
    return "{" + ", ".join(f"%r{first + n}" for n in range(count)) + "}"


def on_registers(body):
    """`body`, between loading and storing %r0 to %r15: 64 bytes a thread."""
    loads, stores = "", ""
    for first in range(0, 16, 4):
        loads += f"ld.global.v4.b32 {registers(first, 4)}, [%d0+{4 * first}];"
        stores += f"st.global.v4.b32 [%d0+{4 * first}], {registers(first, 4)};"
    return f"mad.wide.u32 %d0, %t, 64, %data; {loads}\n{body}\n{stores}"


def sparse_operands(rows, selector):
    """A of `rows` by 32 in %r4-7 with its metadata in %r12, and A itself."""
    stored, nibbles = (
        RANDOM.integers(1, 9, (rows, 16)),
        RANDOM.choice(NIBBLES, (rows, 8)),
    )
    dense, words = np.zeros((rows, 32)), np.zeros((2 * rows, 16), "u4")
    for row, chunk in np.ndindex(rows, 8):
        nibble = nibbles[row, chunk]
        dense[row, 4 * chunk + (nibble & 3)] = stored[row, 2 * chunk]
        dense[row, 4 * chunk + (nibble >> 2)] = stored[row, 2 * chunk + 1]
        quad, lower = row // 16 * 32 + row % 8 * 4, row % 16 // 8
        pair = stored[row, 2 * chunk : 2 * chunk + 2].astype("f2").view("u4")[0]
        words[quad + chunk % 4, 4 + lower + chunk // 4 * 2] = pair
        shift = 16 * lower + 4 * (chunk % 4)
        words[quad + 2 * selector + chunk // 4, 12] |= int(nibble) << shift
    return words, dense


def accumulator(words):
    """The matrix of 8 columns in %r0-3."""
    matrix = np.zeros((len(words) // 2, 8))
    for thread, n in np.ndindex(len(words), 4):
        row = thread // 32 * 16 + thread % 32 // 4 + n // 2 * 8
        matrix[row, thread % 4 * 2 + n % 2] = words.view("f4")[thread, n]
    return matrix


@pytest.mark.parametrize("selector", [0, 1])
def test_sparse_mma(selector):
    (words, a), b = sparse_operands(16, selector), RANDOM.integers(-4, 5, (8, 32))
    for lane, n in np.ndindex(32, 4):
        k = 8 * n + lane % 4 * 2
        words[lane, 8 + n] = b[lane // 4, k : k + 2].astype("f2").view("u4")[0]
    body = on_registers(
        "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 "
        f"{registers(0, 4)}, {registers(4, 4)}, {registers(8, 4)}, {registers(0, 4)}, "
        f"%r12, {selector};"
    )
    np.testing.assert_array_equal(accumulator(run(body, words)[0]), a @ b.T)
    words[2 * selector, 12] |= 0b1111
    assert finding(body, words).code == "invalid-metadata"


# B goes from %r8 to shared memory as four core matrices, 128 bytes apart along K.
SPARSE_WGMMA = on_registers(f"""
    mad.lo.u32 %r20, %t, 4, %s; st.shared.b32 [%r20], %r8;
    fence.proxy.async; bar.sync 0;
    shr.u32 %r20, %s, 4; or.b32 %r20, %r20, {8 << 16}; cvt.u64.u32 %d1, %r20;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16
        {registers(0, 4)}, {registers(4, 4)}, %d1, %r12, 0, 1, -1, 1, 0;
    wgmma.commit_group.sync.aligned;
    mov.b32 %r21, %r0;
    wgmma.wait_group.sync.aligned 0;
    mov.b32 %r0, %r21;""")


def test_sparse_wgmma_with_a_negated_operand():
    (words, a), b = sparse_operands(64, 0), RANDOM.integers(-4, 5, (8, 32))
    words[:, 8] = b.astype("f2").reshape(8, 4, 8).transpose(1, 0, 2).ravel().view("u4")
    found, _ = run(SPARSE_WGMMA, words, threads=128)
    np.testing.assert_array_equal(accumulator(found), -a @ b.T)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("%r21, %r0;", "%r21, %r0; neg.f32 %r21, %r21;", "in-flight"),
        ("%r21, %r0;", "%r21, %r0; not.b32 %r4, %r20;", "in-flight"),
        ("%r21, %r0;", "%r21, %r0; @%first st.shared.b32 [%s], 0;", "in-flight"),
        (
            "fence.sync.aligned;",
            "fence.sync.aligned; neg.f32 %r1, %r1;",
            "missing-fence",
        ),
        ("fence.proxy.async;", "fence.proxy.async.global;", "missing-fence"),
        ("fence.proxy.async;", "@%first fence.proxy.async;", "missing-fence"),
        ("%r20, %s, 4;", "%r20, %r20, 4;", "divergent"),
        (f"{8 << 16}", f"{800 << 16}", "invalid-address"),
    ],
)
def test_a_broken_wgmma(old, new, code):
    assert old in SPARSE_WGMMA
    words, _ = sparse_operands(64, 0)
    assert finding(SPARSE_WGMMA.replace(old, new), words, threads=128).code == code


def test_stmatrix_and_movmatrix_transpose():
    body = on_registers("""
        mad.lo.u32 %r20, %t, 16, %s;
        stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r20], {%r0, %r1};
        bar.warp.sync -1;
        mad.lo.u32 %r20, %t, 4, %s; ld.shared.b32 %r2, [%r20+128];
        movmatrix.sync.aligned.m8n8.trans.b16 %r3, %r1;""")
    found, _ = run(body, RANDOM.integers(0, 1 << 32, (32, 16), "u4"))
    source, stored, moved = (
        found[:, n].copy().view("u2").reshape(8, 8) for n in (1, 2, 3)
    )
    np.testing.assert_array_equal(stored, source.T)
    np.testing.assert_array_equal(moved, source.T)
