"""Control flow, warps, barriers and the state spaces."""

import numpy as np
import pytest
from support.paths import ROOT
from support.ptx import finding, run

LANES = np.arange(32)
STORE = "st.global.u32 [%mine], %r0;"


def results(body, threads=32, **keywords):
    """What each thread has in %r0 after `body`."""
    return run(f"{body}\n{STORE}", threads=threads, **keywords)[0][:threads].tolist()


def test_threads_that_leave_a_loop_early_wait_for_the_rest():
    body = """
        mov.u32 %r0, 0; mov.u32 %r1, 0;
        bra test;
    done:
        shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;
        bra end;
    again:
        add.u32 %r1, %r1, 1; add.u32 %r0, %r0, %r1;
    test:
        setp.lt.u32 %p0, %r1, %t;
        @%p0 bra again;
        bra done;
    end:"""
    found, statistics = run(f"{body}\n{STORE}")
    assert found[:32].tolist() == [(t ^ 1) * ((t ^ 1) + 1) // 2 for t in range(32)]
    assert statistics.matching("st.global")[0].executions == 1


def test_scopes_have_their_own_registers_and_labels():
    scope = """{ .reg .b32 %r1; mov.u32 %r1, 5; bra over; trap;
        over: add.u32 %r0, %r0, %r1; }"""
    body = f"mov.u32 %r0, 0; mov.u32 %r1, 100; {scope} {scope} add.u32 %r0, %r0, %r1;"
    assert results(body) == [110] * 32


def test_a_table_of_branches():
    body = """
        rem.u32 %r1, %t, 3;
        table: .branchtargets even, other, even;
        brx.idx %r1, table;
    even: mov.u32 %r0, 7; bra end;
    other: mov.u32 %r0, 9;
    end:"""
    assert results(body) == [9 if t % 3 == 1 else 7 for t in range(32)]


def test_divergent_calls_return_to_their_own_sites():
    before = """
    .const .align 4 .u32 table[] = {10, 20};
    .func (.param .b32 out) look_up(.param .b32 key) {
        .local .align 4 .b8 depot[8];
        .reg .b32 %v; .reg .b64 %at;
        ld.param.u32 %v, [key];
        st.local.u32 [depot+4], %v;
        cvta.local.u64 %at, depot;
        ld.u32 %v, [%at+4];
        mov.u64 %at, table;
        mad.wide.u32 %at, %v, 4, %at;
        ld.const.u32 %v, [%at];
        st.param.b32 [out], %v;
    }"""
    call = """{ .param .b32 a; .param .b32 r; st.param.b32 [a], KEY;
        call (r), look_up, (a); ld.param.b32 %r0, [r]; }"""
    body = f"""
        @%first bra alone;
        {call.replace("KEY", "0")} add.u32 %r0, %r0, %t; bra end;
    alone: {call.replace("KEY", "1")}
    end:"""
    assert results(body, before=before) == [20, *range(11, 42)]


def test_one_generic_access_reaches_several_spaces():
    body = """
        cvta.shared.u64 %d0, memory;
        selp.b64 %d0, %d0, %mine, %first;
        add.u32 %r1, %t, 1;
        st.u32 [%d0], %r1;
        isspacep.shared %p0, %d0;
        ld.u32 %r0, [%d0];
        @%p0 ld.shared.u32 %r1, [%s];
        add.u32 %r0, %r0, %r1;"""
    assert results(body) == (2 * LANES + 2).tolist()


def test_a_carry_crosses_words():
    body = """add.cc.u32 %r1, %t, -16; addc.u32 %r2, 0, 0;
        sub.cc.u32 %r1, %t, 4; subc.u32 %r0, %r2, -2;"""
    assert results(body) == [1] * 4 + [2] * 12 + [3] * 16


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;", LANES - 3 * (LANES % 8 >= 3)),
        ("shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1;", LANES + 3 * (LANES % 8 < 5)),
        ("shfl.sync.idx.b32 %r0, %t, 9, 0x181f, -1;", LANES // 8 * 8 + 1),
        ("shfl.sync.up.b32 %r1|%p0, %t, 2, 0, -1; selp.u32 %r0, 1, 0, %p0;", LANES > 1),
        ("vote.sync.ballot.b32 %r0, !%first, -1;", 0xFFFFFFFE),
        ("vote.sync.any.pred %p0, %first, -1; selp.u32 %r0, 1, 0, %p0;", 1),
        ("vote.sync.uni.pred %p0, %first, -1; selp.u32 %r0, 1, 0, %p0;", 0),
        (
            "shr.u32 %r1, %t, 3; match.any.sync.b32 %r0, %r1, -1;",
            0xFF << LANES // 8 * 8,
        ),
        ("redux.sync.add.u32 %r0, %t, -1;", 496),
        ("elect.sync %r0|%p0, -1; @%p0 mov.u32 %r0, 5;", 5 * (LANES == 0)),
        ("mov.u32 %r0, 1; @!%first activemask.b32 %r0;", [1] + [0xFFFFFFFE] * 31),
        ("lop3.b32 %r0, %t, 12, 3, 0xEA;", LANES & 12 | 3),
        ("atom.global.inc.u32 %r0, [%data+512], 9;", LANES % 10),
        ("mov.u32 %r0, %lanemask_lt;", (1 << LANES) - 1),
    ],
)
def test_warps(text, expected):
    assert results(text) == np.broadcast_to(expected, 32).tolist()


def test_halves_of_a_warp_shuffle_apart():
    body = """
        setp.lt.u32 %p0, %t, 16;
        @%p0 bra low;
        redux.sync.max.u32 %r0, %t, 0xFFFF0000; bra end;
    low: shfl.sync.idx.b32 %r0, %t, 2, 31, 0xFFFF;
    end:"""
    assert results(body) == [2] * 16 + [31] * 16


def test_a_warp_barrier_joins_two_branches():
    body = """
        @%first bra writer;
        bar.warp.sync -1; ld.shared.u32 %r0, [%s]; bra end;
    writer: mov.u32 %r0, 4; st.shared.u32 [%s], 6; bar.warp.sync -1;
    end:"""
    assert results(body) == [4] + [6] * 31
    assert finding(body.replace("bar.warp.sync -1;", "")).code == "race"


def test_a_barrier_counts_votes_and_excuses_threads_that_have_exited():
    body = """
        setp.ge.u32 %p0, %t, 70; @%p0 exit;
        bar.red.popc.u32 %r0, 0, !%first;"""
    assert results(body, threads=100) == [69] * 70 + [0] * 30


def test_a_producer_arrives_at_a_named_barrier_and_goes_on():
    body = """
        setp.lt.u32 %p0, %t, 32; setp.ge.u32 %p1, %t, 64;
        mov.u32 %r0, 0;
        @%p1 bra end;
        @%p0 bra consumer;
        setp.eq.u32 %p1, %t, 40; @%p1 st.shared.u32 [%s], 3;
        bar.arrive 1, 64; bra end;
    consumer: barrier.sync 1, 64; ld.shared.u32 %r0, [%s];
    end:"""
    assert results(body, threads=96) == [3] * 32 + [0] * 64
    stuck = finding(body.replace(", 64; ", ", 96; "), threads=96)
    assert stuck.code == "deadlock"
    assert "threads 0-31" in stuck.message and "64 of 96" in stuck.message


GRID_BARRIER = """
    @!%first exit;
    mad.wide.u32 %d0, %b, 4, %data;
    add.u32 %r1, %b, 1;
    st.global.u32 [%d0+16], %r1;
    fence.acq_rel.gpu;
    red.relaxed.gpu.global.add.u32 [%data], 1;
spin:
    ld.acquire.gpu.global.u32 %r1, [%data];
    setp.lt.u32 %p0, %r1, 4;
    @%p0 bra spin;
    xor.b64 %d1, %d0, 12;
    ld.global.u32 %r1, [%d1+16];
    st.global.u32 [%d0+32], %r1;"""


def test_a_cooperative_grid_spins_on_an_atomic():
    found, _ = run(GRID_BARRIER, blocks=4, cooperative=True)
    assert found[8:12].tolist() == [4, 3, 2, 1]
    assert finding(GRID_BARRIER, blocks=4).code == "deadlock"


@pytest.mark.parametrize(
    "fault", [("fence.acq_rel.gpu;", ""), ("ld.acquire", "ld.relaxed")]
)
def test_a_grid_barrier_needs_its_release_and_its_acquire(fault):
    body = GRID_BARRIER.replace(*fault)
    assert finding(body, blocks=4, cooperative=True).code == "race"


@pytest.mark.parametrize(
    ("stride", "type_", "conflicts"),
    [
        (4, "u32", 0),
        (0, "u32", 0),
        (8, "u32", 1),
        (128, "u32", 31),
        (1, "u8", 0),
        (8, "u64", 0),
        (32, "u64", 6),
    ],
)
def test_bank_conflicts_are_counted_for_each_line(stride, type_, conflicts):
    body = f"mad.lo.u32 %r0, %t, {stride}, %s;\nst.shared.{type_} [%r0], 1;"
    (line,) = run(body)[1].matching("st.shared")
    assert (line.executions, line.bank_conflicts) == (1, conflicts)


REGISTERS = """
    setp.lt.u32 %p0, %t, 128;
    @%p0 bra producer;
    setmaxnreg.inc.sync.aligned.u32 232; bra end;
producer: setmaxnreg.dec.sync.aligned.u32 40;
end: mov.u32 %r0, 1;"""
BOUNDS = {"threads": 384, "directives": ".maxntid 384 .minnctapersm 1"}


def test_warpgroups_trade_registers():
    assert results(REGISTERS, **BOUNDS) == [1] * 384
    assert finding(REGISTERS.replace("40", "48"), **BOUNDS).code == "deadlock"
    assert finding(REGISTERS.replace("40", "176"), **BOUNDS).code == "register-budget"
    assert finding(REGISTERS.replace("40", "44"), **BOUNDS).code == "invalid-ptx"
    assert finding(REGISTERS.replace("128", "64"), **BOUNDS).code == "divergent"
    assert finding(REGISTERS, threads=384).code == "register-budget"


def test_a_long_loop_of_idle_atomics_is_no_deadlock():
    body = """
        mov.u32 %r0, 0;
    again:
        atom.global.max.u32 %r1, [%data+512], 0;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 300; @%p0 bra again;"""
    assert results(body, threads=1) == [300]


def text(name, value):
    return f".global .b8 {name}[] = {{{', '.join(map(str, value.encode()))}, 0}};"


def test_printf(capsys):
    before = text("format", "%d: %5.2f%% %s %lx\n") + text("word", "no ok")
    before += ".global .u64 pointer = generic(word)+3;"
    body = """{
        .local .align 8 .b8 values[32];
        .param .b64 a; .param .b64 b; .param .b32 count;
        neg.s32 %r0, %t; st.local.u32 [values], %r0;
        st.local.f64 [values+8], 1.5;
        ld.global.u64 %d0, [pointer]; st.local.u64 [values+16], %d0;
        st.local.u64 [values+24], 0xABCDEF012;
        cvta.global.u64 %d0, format; st.param.b64 [a], %d0;
        cvta.local.u64 %d0, values; st.param.b64 [b], %d0;
        call (count), vprintf, (a, b); ld.param.b32 %r0, [count]; }"""
    assert results(body, threads=2, before=before) == [4, 4]
    assert capsys.readouterr().out == "".join(
        f"{t}:  1.50% ok abcdef012\n" for t in (0, -1)
    )


def test_a_failed_assertion():
    body = """{
        .param .b64 a; .param .b64 b; .param .b32 line;
        cvta.global.u64 %d0, condition; st.param.b64 [a], %d0;
        cvta.global.u64 %d0, file; st.param.b64 [b], %d0;
        st.param.b32 [line], 12;
        @!%first call __assertfail, (a, b, line, b, b); }"""
    found = finding(body, before=text("condition", "i < n") + text("file", "a.cu"))
    assert "thread 1 " in found.message and "`i < n` at a.cu:12" in found.message


def test_the_example_in_the_manual():
    manual = (ROOT / "docs" / "emulator.md").read_text()
    names = {}
    exec(manual.split("```python")[1].split("```")[0], names)
    assert names["statistics"].bank_conflicts == 0
