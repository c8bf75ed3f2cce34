"""What another wave has stored is never read through the scalar cache.

The emulator has no such cache, so these read the assembly.
"""

import re

import pytest
from support.emulation import emulated

from cotile.ir import F32, I32, IRBuilder, PtrType

# An offset that no argument of a kernel has.
FAR = 1000
SCALAR_LOAD = re.compile(rf"s_load_\w+ .*{4 * FAR:#x}")

pytestmark = pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])

ACQUIRES = {
    "sync": lambda b, flag: b.sync(),
    "fence": lambda b, flag: b.emit("fence", scope="grid"),
    "atomic": lambda b, flag: b.ptr_atomic("add", flag, b.const_i32(1), scope="block"),
    "load": lambda b, flag: b.ptr_store(
        b.ptr_add(flag, 1), b.ptr_load(flag, I32, atomic=True, ordering="acquire")
    ),
}


def reading_after(acquire):
    b = IRBuilder("k")
    x, y = (b.param(name, PtrType(F32, "global")) for name in "xy")
    acquire(b, b.smem_alloc(I32, [2]))
    b.global_store(y, b.thread_id_x(), b.global_load(x, FAR, F32))
    return b.kernel


@pytest.mark.parametrize("kind", ACQUIRES)
def test_a_load_after_an_acquire(target, kind):
    assert not SCALAR_LOAD.search(emulated(reading_after(ACQUIRES[kind]), target).asm)


def test_other_loads_still_use_it(target):
    kernel = reading_after(lambda b, flag: b.wave_barrier())
    assert SCALAR_LOAD.search(emulated(kernel, target).asm)


def test_a_reader_that_stands_before_the_writer(target):
    source = """
    __co__ void k(global f32 [1024] x, global f32 [64] y) {
      parallel by 1 : block {
        shared s32 [1] flag {0};
        parallel g by 2 : group, t by 64 : thread {
          inthreads.async (g == 0) {
            if (__atomic_add(flag.at(0), 0) > 0) y.at(t) = x.at(FAR);
          }
          inthreads.async (g == 1 && t == 0) {
            x.at(FAR) = 1.0f;
            __atomic_add(flag.at(0), 1);
          }
        }
      }
    }"""
    assert not SCALAR_LOAD.search(emulated(source, target, defines={"FAR": FAR}).asm)
