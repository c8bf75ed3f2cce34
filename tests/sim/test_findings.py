"""Kernels that say in comments what the simulator must find, and nothing else.

`// error: code` and `// warning: code` stand on the line of a finding, and `// note` on
the other line that the error shows.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_cotile
from support.simulation import kernels_of, simulate

import cotile
from cotile.ir import IRBuilder


def marked_kernels():
    for path in sorted((Path(__file__).parent / "findings").glob("*.co")):
        for text in re.split(r"^(?=__co__)", path.read_text(), flags=re.MULTILINE)[1:]:
            yield pytest.param(text, id=re.match(r"__co__ void (\w+)", text)[1])


@pytest.mark.parametrize("text", list(marked_kernels()))
def test_findings_are_on_their_lines(text):
    expected = {
        (number, mark)
        for number, line in enumerate(text.split("\n"), 1)
        for mark in re.findall(r"// (note|\w+: [a-z-]+)", line)
    }
    error, warnings = simulate(*kernels_of(text))
    diagnostics = [*filter(None, [error]), *warnings]
    found = {(d.location.line, f"{d.severity}: {d.code}") for d in diagnostics}
    found |= {(note.location.line, "note") for d in diagnostics for note in d.notes}
    assert found == expected, "\n".join(map(str, diagnostics))
    assert all(d.hint for d in diagnostics)


@pytest.mark.parametrize(
    ("name", "code", "lines", "words"),
    [
        ("deadlock_cycle", "deadlock", [6, 7], "threads 32-63 .* generation 0 .* 'e1'"),
        ("element_outside", "index-outside", [5], r"thread 63 .* 'a' at \[64\]"),
        ("never_triggered", "deadlock", [6], "nothing triggers 'e'"),
        ("never_waited", "in-flight", [6, 4], "`wait` for the copy's future"),
        ("race_read_write", "race", [7, 6], r"thread 0 .* s.at\(127\), .* thread 127"),
        ("race_write_write", "race", [6, 6], r"s.at\(0\)(?s:.*)atomic"),
        ("read_before_wait", "in-flight", [7, 5], r"reads s.at\(0\)"),
        ("ring_not_primed", "deadlock", [9, 16], r"'empty\[0\]'(?s:.*)`= ready`"),
        ("uninitialised", "uninitialised", [6], r"s.at\(0\) before it is written"),
    ],
)
def test_shared_cases(name, code, lines, words, shared):
    text = (shared / "cases" / f"bad_{name}.co").read_text()
    error = simulate(*kernels_of(text)).error
    assert error.code == code
    assert [d.location.line for d in (error, *error.notes)] == lines
    assert re.search(words, str(error))


def test_every_bad_shared_case_is_reported_by_the_command(shared, capfd):
    paths = sorted((shared / "cases").glob("bad_*.co"))
    assert len(paths) == 16
    for path in paths:
        verdict = path.read_text().split("\n")[0]
        words = ("check", "-t", "sm_90a") if "GPU" in verdict else ("run", "-t", "sim")
        status, _, err = run_cotile(capfd, *words, path)
        severity = re.match(r"// (\w+)", verdict)[1]
        assert re.search(rf"{path.name}:\d+:\d+: {severity}: ", err), path.name
        assert status == (severity == "error"), err


SCATTER = """
__co__ void k(s32 [4] to, s32 [4] o) {
  parallel by 1 : block parallel t by 4 : thread
    o.at(to.at(t)) = t;
}"""


def test_a_finding_is_a_simulation_error_with_both_lines():
    kernel, out = cotile.compile(SCATTER, "sim").k, np.zeros(4, np.int32)
    kernel(np.array([3, 2, 1, 0], np.int32), out)
    assert out.tolist() == [3, 2, 1, 0]
    with pytest.raises(cotile.SimulationError) as caught:
        kernel(np.array([3, 2, 1, 2], np.int32), out)
    assert str(caught.value).split("\n") == [
        "<source>:4:7: error: thread 3 of block 0 writes o.at(2), which thread 1 of "
        "block 0 writes, and nothing orders the two [race]",
        "        o.at(to.at(t)) = t;",
        "          ^",
        "<source>:4:7: note: thread 1 of block 0 writes it here",
        "        o.at(to.at(t)) = t;",
        "          ^",
        "  hint: give each thread its own element, or pick one writer with `inthreads`",
    ]


def test_a_warning_is_given_once_for_a_loaded_kernel():
    kernel = cotile.compile(SCATTER.replace("= t;", "= 1;"), "sim").k
    arrays = np.zeros((2, 4), np.int32)
    with pytest.warns(cotile.KernelWarning, match="redundant-write") as caught:
        kernel(*arrays)
        kernel(*arrays)
    assert len(caught) == 1


def test_a_deadlock_of_many_blocks_still_shows_every_line():
    text = """__co__ void k() {
      parallel b by 40 : block {
        shared event e0, e1;
        parallel t by 2 : thread {
          inthreads.async (t == 0) { wait e0; trigger e1; }
          inthreads.async (t == 1) { wait e1; trigger e0; }
    } } }"""
    error = simulate(*kernels_of(text)).error
    assert {note.location.line for note in error.notes} == {5, 6}
    assert error.notes[-1].message == "32 more sets of threads wait here"


def test_a_variable_that_only_some_threads_set():
    b = IRBuilder("k")
    with b.parallel("block", 1), b.parallel("thread", 4) as (t,):
        cell = b.var(t.type, "x")
        with b.scf_if(t < 3):
            b.set(cell, t)
        b.print(b.get(cell))
    error = simulate(b.kernel).error
    assert error.message == "thread 3 of block 0 reads 'x' before it is set"
