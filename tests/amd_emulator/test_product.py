"""The emulator as users meet it: sources, C++ calls, the command and the manual."""

import numpy as np
import pytest
from support.amd_device import finding, zeros
from support.commands import run_cotile
from support.manual import blocks

import cotile

REVERSE = """
__co__ void reverse(s32 [128] a, s32 [128] o) {
  parallel by 1 : block {
    shared s32 [128] s;
    parallel t by 128 : thread {
      s.at(t) = a.at(t);
      o.at(t) = s.at(127 - t);
    }
  }
}"""

CALLS = """
__device__ int twice(int x) { return 2 * x; }
__device__ void fill(int* into, int value) { into[0] = value; into[1] = -value; }

__co__ void k(s32 [3, 70] o) {
  parallel p by 3 : block {
    parallel t by 70 : thread {
      local s32 [2] pair;
      call fill(pair, t + p);
      mutable int doubled = call twice(pair.at(1));
      o.at(p, t) = o.at(p, t) + doubled;
    }
  }
}"""


def test_a_finding_names_the_lines_of_the_source():
    kernel = cotile.compile(REVERSE, "gfx942", emulate=True, name="k.co").reverse
    found = finding("race", kernel, zeros(128), zeros(128))
    assert (found.location[:2], found.notes[0].location.line) == (("k.co", 7), 6)


def test_calls_of_cpp_run_once_for_each_thread():
    out = np.ones((3, 70), np.int32)
    cotile.compile(CALLS, "gfx942", emulate=True).k(out)
    assert (out == 1 - 2 * np.indices(out.shape).sum(axis=0)).all()


@pytest.mark.parametrize("target", ["gfx942", "sm_80"])
def test_the_command_prints_statistics(capfd, tmp_path, target):
    source = tmp_path / "k.co"
    source.write_text(REVERSE.replace("a.at(t);", "a.at(t); sync.shared;"))
    outcome = run_cotile(capfd, "run", source, "-t", target, "--emulate")
    assert outcome.status == 0
    assert " shared" in outcome.out
    assert "; 0 bank conflicts\n" in outcome.out


def test_the_example_in_the_manual():
    (example,) = blocks("amd-emulator.md", "python")
    exec(example, {})
    racy = example.replace("b.sync()", "b.s_barrier_bare()")
    finding("race", exec, racy, {})
