"""A host's `main()`: under `cotile run`, through a Python target, and on its own."""

import json

import pytest
from support.commands import run_python
from support.hosts import PROGRAMS, line_of, run_file, run_program

TOUR = PROGRAMS / "tour.co"

# The CPU behind a back end that C++ can only enter through Python, as with `sim`.
THROUGH_PYTHON = """
import sys
from cotile.runtime import Code, Kernel, Source, open_backend
from cotile.runtime.build import build_source
from cotile.runtime.host.program import prepare_main

backend = open_backend("cpu")
build = build_source(Source(sys.argv[1], target="cpu"), backend)
codes = dict(build.kernels)

class Wrapped:
    def load(self, kernel, code, thunks):
        return backend.load(kernel, codes[kernel], thunks)

def report(diagnostics):
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)

kernels = [Kernel(k, Code(b"", c.written), Wrapped()) for k, c in build.kernels]
sys.exit(prepare_main(build.host, kernels, report)(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    path = tmp_path_factory.mktemp("tour") / "tour"
    built = run_python("-m", "cotile", "choreo", TOUR, "-O0", "-o", path)
    assert built.status == 0, built.err
    return path


@pytest.fixture(params=["loaded", "python", "standalone"])
def tour(request):
    if request.param == "loaded":
        return lambda *words: run_file(TOUR, *words)
    if request.param == "python":
        return lambda *words: run_python("-c", THROUGH_PYTHON, TOUR, *words)
    executable = request.getfixturevalue("executable")
    return lambda *words: run_program(executable, *words, env={})


def test_arguments_and_status():
    outcome = run_file(TOUR, "arguments", "a b", "--size=é", "")
    assert outcome == (7, f"{TOUR}\narguments\na b\n--size=é\n\n", "")


def test_exit_keeps_its_status_and_the_output():
    assert run_file(TOUR, "exit") == (3, "before\n", "")


def test_results(tour):
    assert tour("results") == (0, "[2, 4] 0.5 7.5 42\n[0, 4]\nbefore\nafter\n", "")


def test_cuda_calls(tour):
    outcome = tour("device")
    assert outcome.out.splitlines()[:-2] == [
        "0 -16 -24 1 0",
        *("cudaErrorInvalidValue", "cudaErrorInvalidValue", "cudaSuccess"),
        *("cudaErrorInvalidDevice", "cudaErrorInvalidValue"),
        "cudaErrorMemoryAllocation",
    ], outcome.err


def test_output_keeps_its_order(tour):
    lines = tour("order").out.splitlines()
    assert lines[:4] == ["stream 1", "kernel 2", "printf 3", "kernel 4"]
    assert "stream 5" in lines


def test_a_failed_launch_ends_the_program(tour):
    status, out, err = tour("launch")
    assert (status, out) == (1, "before\n")
    assert err.startswith(f"{TOUR}:{line_of(TOUR, 'x.at(n) = 1')}:")
    assert "error:" in err and "5" in err and "x.at(n) = 1;" in err


def test_a_refused_argument_is_named(tour):
    status, out, err = tour("shape")
    assert (status, out) == (1, "before\n")
    assert err.startswith(f"{TOUR}:{line_of(TOUR, '__co__ auto add')}:")
    assert "argument 'a' has extent 5 on axis 1, but the kernel takes 4" in err


def test_a_launch_warning_is_given_once(tour):
    status, out, err = tour("warning")
    assert (status, out) == (0, "before\nafter\n")
    assert err.count("warning:") == 1


def test_json_diagnostics_stand_alone():
    status, out, err = run_file(TOUR, "launch", options=["--json"])
    assert (status, err) == (1, "before\n")
    assert json.loads(out)["line"] == line_of(TOUR, "x.at(n) = 1")


@pytest.mark.parametrize(
    ("scene", "line", "message"),
    [
        ("assert", "not one", "assertion failed: not one"),
        ("abend", "cudaFree(&five)", "CUDA error 1: invalid argument"),
        ("index", None, "the host's index 5 is outside an extent of 5"),
        ("null", None, "a kernel was given a view of a null pointer"),
        ("huge", None, "cannot allocate an array of -1 x 3 elements"),
    ],
)
def test_failed_host_checks(executable, scene, line, message):
    place = f"{TOUR}:{line_of(TOUR, line)}: " if line else ""
    assert run_program(executable, scene) == (
        1,
        "before\n",
        f"{place}error: {message}\n",
    )


def test_random_numbers_keep_to_the_type(executable):
    assert run_program(executable, "ranges").out.startswith("0 10 -448 448\n")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("nothing", ""),
        ("nan", "element [1][0] of the product is nan, and should be 43 within 0"),
        ("off", "element [1][1] of the product is 55, and should be 53 within 1.53"),
    ],
)
def test_product_checks(executable, wrong, message):
    status, _, err = run_program(executable, "verify", wrong)
    assert (status, err) == ((1, f"error: {message}\n") if message else (0, ""))


def test_a_program_refuses_a_bad_thread_count(executable):
    status, _, err = run_program(executable, "results", env={"COTILE_NUM_THREADS": "x"})
    assert status == 1 and "COTILE_NUM_THREADS must be a whole number" in err
