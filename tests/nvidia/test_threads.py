"""NVIDIA's own barriers, copies and assembly, emulated with race detection."""

import numpy as np
import pytest
from support.blocks import check, kernel
from support.emulation import check_against_sim, emulated, integers, unwritten

import cotile


def test_a_level_of_one_thread_gives_up_the_registers_of_its_warpgroup():
    body = """
    parallel g by 3 : group-4 {
      inthreads.async (g == 0) parallel t by 1 : thread {
        call croq::cuda::setreg_dec(24);
        y.at(0) = 1.0f;
      }
      inthreads.async (g > 0) {
        call croq::cuda::setreg_inc(240);
        y.at(g) = 2.0f;
      }
    }"""
    assert check(body).asm.count("setmaxnreg") == 2


def test_only_barriers_that_order_something_are_kept():
    body = """
    s = dma.copy x => shared;
    parallel t by 128 : thread y.at(t) = s.data.at(t);
    parallel t by 128 : thread x.at(t + 128) = s.data.at(t + 1);"""
    assert check(body).asm.count("bar.sync") == 1


@pytest.mark.parametrize("size", [128, 100])
def test_chunks_that_may_not_be_even(size):
    source = """
    __co__ void k(global f32 [N] x, global f32 [N] y) {
      parallel p by [cdiv(N, 64)] : block {
        s = tma.copy x.chunkat(p) => shared;
        tma.copy s.data => y.chunkat(p);
      }
    }"""
    asm = check_against_sim(source, "sm_90a", integers(size), unwritten(size)).asm
    assert "cp.async.bulk.tensor.1d" in asm


def test_inline_assembly():
    body = """
    parallel t by 32 : thread {
      mutable s32 v = 3;
      __asm__ volatile("mad.lo.s32 %0, %0, %1, %2;" : "+r"(v) : "r"(t), "n"(5));
      y.at(t) = v;
    }"""
    y = unwritten(256)
    emulated(kernel(body), "sm_80")(integers(256), y)
    np.testing.assert_array_equal(y[:32], 3 * np.arange(32) + 5)


ASSEMBLY = {
    "an output shares no register with an input": """
        mutable s32 v = __to<s32>(x.at(0));
        __asm__("add.s32 %0, %0, 3; add.s32 %0, %0, %1;" : "+&r"(v) : "r"(v));
        y.at(0) = v;""",
    "a tensor that only assembly writes comes back": """
        __asm__ volatile("st.f32 [%0], %1;" :: "l"(y), "f"(3.0f));""",
    "what it writes is fenced before TMA reads it": """
        shared f32 [32] s;
        parallel t by 32 : thread
          __asm__ volatile("st.f32 [%0], %1;" :: "l"(&s.at(t)), "f"(3.0f));
        tma.copy s => y.subspan(32).at(0);""",
    "it runs once for a block, and all get its result": """
        mutable f32 old = 0.0f;
        __asm__ volatile("atom.add.f32 %0, [%1], %2;"
                         : "=f"(old) : "l"(&x.at(0)), "f"(3.0f));
        parallel t by 64 : thread if (t == 63) y.at(0) = x.at(0) + old;""",
    "all threads run one that waits for the others": """
        __asm__ volatile("bar.sync 0;");
        parallel t by 64 : thread if (t == 63) y.at(0) = 3.0f;""",
}


@pytest.mark.parametrize("name", ASSEMBLY)
def test_assembly_among_other_code(name):
    y = unwritten(256)
    emulated(kernel(ASSEMBLY[name]), "sm_90a")(np.zeros(256, np.float32), y)
    assert y[0] == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('mutable f32 v = 0.0f; __asm__("" : "+q"(v)); y.at(0) = v;', 'constraint "q"'),
        ('__asm__ volatile("mov.b32 %0, 1;");', "has no operand %0"),
        ('__cpp__("printf(1);");', "cannot run this inline C"),
        ("parallel t by 64 : thread if (x.at(t) > 0.0f) sync.local;", "barrier"),
        (
            "frag f32 [16] f; apply i in 16 { f.at(i) = 1.0f; y.at(i) += 1.0f; } "
            "parallel g by 2 : group apply i in 16 f.at(i) += g;",
            "repeat its other effects for each copy of 'f'",
        ),
        (
            "parallel {i, j} by [2, n] : thread apply k in 4 y.at(4 * i + k) += 1.0f;",
            "only the launch knows which threads",
        ),
    ],
)
def test_refusals_name_their_line(body, message):
    with pytest.raises(cotile.CompileError, match=message) as caught:
        cotile.compile(kernel(body, params=", int n"), target="sm_90a")
    assert caught.value.diagnostics[0].location.line == 3


@pytest.mark.parametrize("n", [0, 3, 9])
def test_a_partly_unrolled_loop(n):
    body = "foreach i in n : unroll(4) y.at(i) = x.at(i) * 3.0f;"
    assert check(body, "sm_80", n, params=", int n").asm.count("0f40400000") == 5


@pytest.mark.parametrize(
    ("target", "options"), [("cpu", {}), ("sm_90a", {"emulate": True})]
)
def test_targets_agree_on_where_a_multicast_lands(target, options):
    body = """
    shared f32 [128] s {0.0f};
    sync.barrier : cluster;
    tma.copy.multicast x.subspan(64).at(0) => s.subspan(64).at(c);
    dma.copy s => y.subspan(128).at(c);"""
    x, y = integers(256), unwritten(256)
    source = kernel(body, launch="c by 2 : cluster, b by 2 : block")
    cotile.compile(source, target=target, **options).k(x, y)
    np.testing.assert_array_equal(y, np.tile(np.pad(x[:64], (0, 64)), 2))
