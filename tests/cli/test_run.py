import json
import signal
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from support.commands import run_cotile
from support.kernels import ADD, DUPLICATE, SCALE, VISIT
from support.paths import EXAMPLES
from support.tensors import random

MATMUL = EXAMPLES / "matmul.co"
AXPY = """
__co__ void axpy(f32 alpha, global f32 [N] x, global f32 [N / 2 + 1] y) {
  parallel i by N / 2 : block y.at(i) = alpha * x.at(i);
  println("alpha is ", alpha);
}"""


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a source text or a file, in a folder of the test's own."""
    monkeypatch.chdir(tmp_path)

    def run(source, *words):
        if isinstance(source, str):
            (tmp_path / "k.co").write_text(source)
            source = "k.co"
        return run_cotile(capfd, "run", source, *words)

    return run


def test_random_inputs_follow_the_seed(run):
    first, again, other = (run(MATMUL, *w) for w in ([], ["--seed=0"], ["--seed=1"]))
    assert (first.status, first.err) == (0, "")
    summary, timing = first.out.splitlines()
    assert summary.startswith("c: f32 [256, 256], min -")
    assert timing.startswith("matmul ran in ")
    assert summary in again.out
    assert summary not in other.out


def test_given_inputs_fix_the_sizes(run):
    a, b = random(5, 7), random(7, 3)
    np.save("a.npy", a)
    np.save("b.npy", np.asfortranarray(b.astype(np.float64)))
    outcome = run(MATMUL, "--input=a=a.npy", "--input=b=b.npy", "--output=r.npz")
    assert outcome.status == 0
    with np.load("r.npz") as results:
        assert list(results) == ["c"]
        np.testing.assert_allclose(results["c"], a @ b, atol=1e-6)
    assert "c: f32 [5, 9]" in run(MATMUL, "--input=a=a.npy", "--size=N=9").out


def test_scalars_expressions_and_printing(run):
    np.save("x.npy", np.arange(5, dtype=np.float32))
    outcome = run(AXPY, "--input=alpha=1.5", "--input=x=x.npy")
    assert outcome.out.startswith(
        "alpha is 1.5\ny: f32 [3], min 0, mean 0.5, max 1.5\n"
    )


def test_a_returned_buffer_of_a_narrow_type(run):
    x = random(2, 3, dtype=ml_dtypes.bfloat16)
    x[0, 0] = np.nan
    np.save("x.npy", x)
    outcome = run(DUPLICATE, "-DT=bf16", "--input=x=x.npy", "--output=r.npz")
    assert "return: bf16 [2, 3]" in outcome.out
    assert "1 not finite" in outcome.out
    with np.load("r.npz") as results:
        np.testing.assert_array_equal(results["return"], x.astype(np.float32))


def test_choosing_a_kernel(run):
    outcome = run(ADD + SCALE, "--kernel=scale", "--size=N=0")
    assert outcome.out.startswith("y: f32 [0]\nscale ran in")
    for words in [], ["--kernel=sub"]:
        outcome = run(ADD + SCALE, *words)
        assert outcome.status == 1
        assert "--kernel: add, scale" in outcome.err


def test_a_failure_as_json(run, tmp_path):
    np.save("c.npy", np.array([-1], np.int32))
    source = VISIT.replace("assert(", 'println("hello"); assert(')
    outcome = run(source, "--json", "--input=counts=c.npy", "--output=r.npz")
    found = json.loads(outcome.out)
    assert (outcome.status, found["file"], found["line"]) == (1, "k.co", 3)
    assert outcome.err == "hello\n"
    assert not (tmp_path / "r.npz").exists()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--size=Q=1", "choose from M, K, N"),
        ("--input=d=a.npy", "choose from a, b, c"),
        ("--input=a=missing.npy", "No such file"),
        ("--input=a=cut.npy", "cannot read this as a .npy file"),
        ("--input=a=objects.npy", "cannot read this as a .npy file"),
        ("--input=a=doubles.npy", "cannot hold these float64 values"),
        ("--input=a=vector.npy", "'a' has rank 1"),
        ("--input=a=a.npy --size=M=9", "makes M = 2"),
        ("--input=a=a.npy --input=b=a.npy", "makes K = 3"),
        ("--size=M=999999999999 --size=K=999999999999", "there is no memory for 'a'"),
        ("--input=a=a.npy --output=link.npz", "it is an input"),
        ("--output=missing/r.npz", "there is no folder"),
        ("--output=.", "it is a folder"),
        ("--emulate", "does not apply"),
        ("--cpu=z80", "no CPU called"),
    ],
)
def test_bad_input(run, tmp_path, words, complaint):
    np.save("a.npy", random(2, 3))
    (tmp_path / "link.npz").symlink_to("a.npy")
    np.save("vector.npy", random(3))
    np.save("doubles.npy", random(2, 3, dtype=np.float64))
    np.save("objects.npy", np.array([None]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-5])
    outcome = run(MATMUL, *words.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert complaint in outcome.err
    np.testing.assert_array_equal(np.load("a.npy"), random(2, 3))


@pytest.mark.parametrize(
    "words",
    [
        "--size=M",
        "--size=M=-1",
        "--input=a",
        "-D=1",
        "-t gpu",
        "-- extra",
        "--output=r.npy",
    ],
)
def test_bad_usage(run, words):
    outcome = run(MATMUL, *words.split())
    assert outcome.status == 2
    assert "usage: cotile run" in outcome.err


def test_an_endless_kernel_can_be_interrupted(tmp_path):
    (tmp_path / "k.co").write_text("""
        __co__ void endless(int n) { while (n > 0) { println("still here"); } }""")
    command = [sys.executable, "-m", "cotile", "run", tmp_path / "k.co"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"still here\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
