"""Files with C++, which nvcc compiles. A `main()` runs in a process of its own."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_cotile, run_script
from support.gpus import PLACES
from support.hosts import run_file, run_program
from support.paths import EXAMPLES, ROOT

import cotile

HYBRID = EXAMPLES / "hybrid.co"
PASSED = "All 8 sums are right\n"

# A script's start: the mock stands in for the driver and for the CUDA runtime.
WITH_MOCK = f"""
import ctypes, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from support.cuda_mock import MockDriver
driver = MockDriver(sys.argv[1])
"""


@pytest.fixture
def mocked_runtime(mock_library, monkeypatch):
    monkeypatch.setenv("COTILE_CUDA_DRIVER", str(mock_library))
    monkeypatch.setenv("LDFLAGS", f"-cudart=none -Xlinker {mock_library}")
    return mock_library


@pytest.mark.parametrize("place", PLACES[1:])
def test_a_kernel_calls_cuda_functions(place):
    triple, mix = cotile.load(Path(__file__).with_name("linked.co"), **place)
    x, seen = np.arange(32, dtype=np.float16), np.zeros(32, np.float32)
    triple(x, seen)
    assert list(x) == [0, -3, *range(6, 96, 3)]
    assert list(seen) == [31 - t + (10, 20)[t % 2] for t in range(32)]
    assert "unrelated" not in triple.asm
    assert triple.code.usage["cotile_triple"].static_shared >= 128

    x, y = np.arange(32), np.zeros((2, 32), np.int16)
    mix(x.astype(np.float16), -100, -3 << 40, 7.5, y)
    assert (y == (x + np.array([[10], [20]]) - 96) * (-2) ** (x % 3)).all()
    assert "call.uni" not in mix.asm


def test_an_error_of_nvcc_lies_in_the_source():
    source = """template <class T> __device__ T twice(T x) { return x.twice(); }
        __co__ void f(f32 [1] x) {
          parallel p by 1 { f32 y = call twice(x.at(0)); x.at(0) = y; }
        }"""
    with pytest.raises(cotile.CompileError, match="class type") as caught:
        cotile.compile(source, "sm_80", name="twice.co")
    (found,) = caught.value.diagnostics
    assert found.location[:2] == ("twice.co", 1)
    assert found.notes[0].location.line == 3


@pytest.mark.parametrize("place", PLACES[1:])
def test_main_runs(place):
    options = ["-t", place["target"], *["--emulate"] * ("emulate" in place)]
    assert run_file(HYBRID, options=options) == (0, PASSED, "")


def test_main_passes_device_memory_to_the_driver_as_it_is(mocked_runtime):
    script = f"""{WITH_MOCK}
from cotile.cli import main
assert main(["run", {str(HYBRID)!r}, "-t", "sm_90a"]) == 0 and not driver.faults
print(*driver.calls)"""
    said = run_script(script, mocked_runtime)
    assert said.startswith(PASSED) and "cuMemcpyHtoDAsync" not in said
    assert "cuLaunchKernelEx cuStreamSynchronize" in said


def test_choreo_builds_a_program_that_needs_no_python(mocked_runtime, capfd, tmp_path):
    script, program = tmp_path / "rows.sh", tmp_path / "rows.so"
    flags = "-gs", "-t", "cute", "-arch=sm_90a", "--target-options=-shared"
    assert run_cotile(capfd, "choreo", *flags, HYBRID, "-o", script).status == 0
    assert re.search(r"NVCC:-\S*nvcc", script.read_text())
    built = run_program("bash", script, "--compile-link", program)
    assert built.status == 0, built.err
    enter = f"{WITH_MOCK}\nassert ctypes.CDLL(sys.argv[2]).main() == 0"
    assert run_script(enter, mocked_runtime, program) == PASSED
