"""mbarriers, asynchronous copies and clusters."""

import numpy as np
import pytest
from support.ptx import finding, run

WORDS = np.arange(1024, dtype="u4")
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"


def wait(offset, parity):
    return (
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 "
        f"done, [%s+{offset}], {parity}; @!done bra again; }}"
    )


def test_a_copy_fills_what_its_source_lacks_with_zeros():
    body = """
        mad.wide.u32 %d0, %t, 16, %data; mad.lo.u32 %r0, %t, 16, %s;
        min.u32 %r1, %t, 16;
        cp.async.cg.shared.global [%r0], [%d0], 16, %r1;
        cp.async.wait_all;
        ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [%r0];
        st.global.v4.u32 [%d0], {%r1, %r2, %r3, %r4};"""
    found, _ = run(body, np.ones((32, 16), "u1"))
    np.testing.assert_array_equal(found, np.tri(32, 16, -1))


def test_a_wait_tells_only_of_the_threads_own_copies():
    body = """
        mad.lo.u32 %r0, %t, 4, %s; xor.b32 %r1, %r0, 4;
        cp.async.ca.shared.global [%r0], [%mine], 4;
        cp.async.commit_group; cp.async.wait_group 0; bar.warp.sync -1;
        ld.shared.u32 %r1, [%r1]; st.global.u32 [%mine], %r1;"""
    assert run(body, WORDS)[0][:4].tolist() == [1, 0, 3, 2]
    assert finding(body.replace("bar.warp.sync -1;", "")).code == "race"


@pytest.mark.parametrize(
    "arrival",
    [
        "cp.async.mbarrier.arrive.noinc.shared.b64 [%s];",
        "cp.async.mbarrier.arrive.shared.b64 [%s]; mbarrier.arrive.shared.b64 _, [%s];",
    ],
)
def test_copies_signal_an_mbarrier(arrival):
    body = f"""
        @%first mbarrier.init.shared.b64 [%s], 32; bar.sync 0;
        mad.lo.u32 %r0, %t, 4, %s; xor.b32 %r1, %r0, 4;
        cp.async.ca.shared.global [%r0+128], [%mine], 4;
        {arrival} {wait(0, 0)}
        ld.shared.u32 %r1, [%r1+128]; st.global.u32 [%mine], %r1;"""
    assert run(body, WORDS)[0][:4].tolist() == [1, 0, 3, 2]
    assert finding(body.replace(wait(0, 0), "bar.sync 0;")).code == "in-flight"


def test_a_token_names_the_phase_of_an_arrival():
    body = """
        @%first mbarrier.init.shared.b64 [%s], 64; bar.sync 0;
        @%first bra late;
        mbarrier.arrive.shared.b64 %d0, [%s];
    again:
        mbarrier.test_wait.shared.b64 %p0, [%s], %d0; @!%p0 bra again;
        ld.shared.u32 %r0, [%s+8]; st.global.u32 [%mine], %r0; exit;
    late: st.shared.u32 [%s+8], 5; mbarrier.arrive.shared.b64 _, [%s];"""
    assert run(body, threads=64)[0][:64].tolist() == [0] + [5] * 63


def test_a_wait_that_is_not_repeated_may_fail():
    body = """
        @%first mbarrier.init.shared.b64 [%s], 1; bar.sync 0;
        mbarrier.try_wait.parity.shared.b64 %p0, [%s], 0;
        mbarrier.try_wait.parity.shared.b64 %p1, [%s], 1;
        selp.u32 %r0, 1, 0, %p0; @%p1 add.u32 %r0, %r0, 2;
        st.global.u32 [%mine], %r0;"""
    assert run(body)[0][0] == 2


# Thread 32 brings five rows in turn through one slot, and warp 0 sums them.
RING = f"""
    @%first mbarrier.init.shared.b64 [%s], 1;
    @%first mbarrier.init.shared.b64 [%s+8], 32;
    bar.sync 0;
    setp.gt.u32 %p0, %t, 32; @%p0 exit;
    setp.eq.u32 %p0, %t, 32;
    mov.u32 %r0, 0; mov.u32 %r1, 0; mov.u32 %r2, 0;
next:
    @!%p0 bra consume;
    xor.b32 %r3, %r1, 1;
    {wait(8, "%r3")}
    mbarrier.arrive.expect_tx.shared.b64 _, [%s], 128;
    mad.wide.u32 %d0, %r0, 128, %data;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
        [%s+128], [%d0], 128, [%s];
    bra step;
consume:
    {wait(0, "%r1")}
    mad.lo.u32 %r3, %t, 4, %s; ld.shared.u32 %r3, [%r3+128]; add.u32 %r2, %r2, %r3;
    mbarrier.arrive.shared.b64 _, [%s+8];
step:
    add.u32 %r0, %r0, 1; xor.b32 %r1, %r1, 1;
    setp.lt.u32 %p1, %r0, 5; @%p1 bra next;
    st.global.u32 [%mine+2048], %r2;"""


def test_a_ring_of_one_slot():
    found, _ = run(RING, WORDS, threads=64)
    np.testing.assert_array_equal(found[512:544], WORDS[:160].reshape(5, 32).sum(0))


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (wait(8, "%r3"), "", "ring-overrun"),
        (wait(8, "%r3"), wait(8, "%r1"), "deadlock"),
        (wait(0, "%r1"), wait(0, 0), "ring-overrun"),
        (wait(0, "%r1"), wait(0, "%r0"), "barrier-misuse"),
        ("[%s+8], 32", "[%s+8], 33", "deadlock"),
        ("[%s+8], 32", "[%s+8], 31", "barrier-misuse"),
        ("[%s+128], [%d0]", "[%s], [%d0]", "uninitialised"),
        ("[%d0], 128", "[%d0], 120", "invalid-size"),
    ],
)
def test_a_broken_ring(old, new, code):
    assert old in RING
    assert finding(RING.replace(old, new), threads=64).code == code


# Each block loads one row into both, and stores the two rows one box further on.
MULTICAST = f"""
    @%first mbarrier.init.shared.b64 [%s], 1;
    fence.mbarrier_init.release.cluster; {CLUSTER_SYNC}
    @!%first bra end;
    mbarrier.arrive.expect_tx.shared.b64 _, [%s], 256;
    mad.lo.u32 %r0, %b, 128, %s; mov.b16 %h0, 3;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes\
.multicast::cluster [%r0+1024], [%map, {{0, %b}}], [%s], %h0;
    {wait(0, 0)}
    mad.wide.u32 %d0, %b, 256, %data;
    cp.async.bulk.global.shared::cta.bulk_group [%d0+256], [%s+1024], 256;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;
end:"""
ROWS = {"data_type": 2, "dims": [32, 32], "strides": [128], "box": [32, 1]}
ROWS |= {"element_strides": [1, 1]}
PAIR = {"blocks": 2, "cluster": 2}


def test_a_multicast_reaches_each_block_and_its_mbarrier():
    found, _ = run(MULTICAST, WORDS, tensor=ROWS, **PAIR)
    np.testing.assert_array_equal(found[:192], np.tile(WORDS[:64], 3))


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (CLUSTER_SYNC, "bar.sync 0;", "race"),
        ("%h0, 3", "%h0, 7", "invalid-address"),
        ("%h0, 3", "%h0, 1", "deadlock"),
        ("%r0+1024", "%r0+1040", "misaligned"),
        ("{0, %b}", "{1, %b}", "invalid-address"),
        ("[%map,", "[%data,", "invalid-address"),
        ("read 0;", "read 0; ld.global.u32 %r1, [%d0+256];", "in-flight"),
    ],
)
def test_a_broken_multicast(old, new, code):
    assert old in MULTICAST
    assert finding(MULTICAST.replace(old, new), tensor=ROWS, **PAIR).code == code


def test_a_box_may_skip_rows_and_fill_with_nan():
    tensor = ROWS | {"data_type": 7, "dims": [3, 4], "box": [4, 6], "oob_fill": 1}
    body = f"""
        @%first mbarrier.init.shared.b64 [%s], 1; bar.sync 0;
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [%s], 48;
        @%first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes
            [%s+128], [%map, {{0, 1}}], [%s];
        {wait(0, 0)}
        mad.lo.u32 %r0, %t, 4, %s; ld.shared.u32 %r0, [%r0+128];
        st.global.u32 [%mine], %r0;"""
    tensor |= {"element_strides": [1, 2]}
    found, _ = run(body, WORDS.astype("f4"), threads=12, tensor=tensor)
    expected = [32, 33, 34, np.nan, 96, 97, 98] + [np.nan] * 5
    np.testing.assert_array_equal(found[:12], expected)


def test_a_block_must_outlive_its_visitors():
    body = f"""
        @%first mbarrier.init.shared.b64 [%s], 1;
        @%first st.shared.u32 [%s+8], %b;
        {CLUSTER_SYNC}
        mov.u32 %r0, %cluster_ctarank; xor.b32 %r0, %r0, 1;
        mapa.shared::cluster.u32 %r0, %s, %r0;
        ld.shared::cluster.u32 %r1, [%r0+8];
        mad.wide.u32 %d0, %b, 4, %data; @%first st.global.u32 [%d0], %r1;
        bar.sync 0;
        @%first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r0];
        {wait(0, 0)}"""
    assert run(body, blocks=4, cluster=2)[0][:4].tolist() == [1, 0, 3, 2]
    assert finding(body.replace(wait(0, 0), ""), **PAIR).code == "early-exit"
    local = body.replace("ld.shared::cluster", "ld.shared")
    assert finding(local, **PAIR).code == "invalid-address"
