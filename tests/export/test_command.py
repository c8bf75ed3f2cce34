"""`cotile export`, and what it takes."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_cotile, run_python
from support.exports import FILL, contents, export_one, failure, load_afresh
from support.paths import EXAMPLES
from support.tensors import poisoned, random

import cotile
from cotile import kernels
from cotile.arch import host_cpu, runnable_cpus
from cotile.cli.specs import parse_spec
from cotile.exporter.names import c_names, library_name
from cotile.ops.tuned import spec_name
from cotile.runtime import winners
from cotile.runtime.files import digest_file
from cotile.runtime.machine import this_machine

KERNELS = Path(__file__).with_name("kernels.co")
CPU = "--cpu", host_cpu().name


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CC", raising=False)
    Path("fill.co").write_text(FILL)
    return tmp_path


def filled(folder, *variant):
    load_afresh(folder, *variant).fill(x := np.zeros(1, np.int32))
    return x[0]


def test_files_kernels_macros_and_names(here, capfd):
    words = "fill.co", f"times={KERNELS}", "--kernel", "fill", "--kernel", "scale"
    outcome = run_cotile(
        capfd, "export", *words, "-DVALUE=7", *CPU, "--name=my", "-oout"
    )
    assert outcome == (0, f"out/include/my.h: my_fill, my_times for {CPU[1]}\n", "")
    assert filled("out") == 7
    assert [kernel.name for kernel in cotile.load("out")] == ["fill", "times"]


def test_an_operator_gives_the_kernel_that_it_would_launch(here, capfd):
    inputs = "--input", "a=2x40", "--input", "b=40x24"
    assert not run_cotile(capfd, "export", "ops.matmul", *inputs, *CPU, "-oout").status
    origins = json.loads(Path("out/manifest.json").read_text())["origins"]
    assert parse_spec(origins["matmul"]["from"]).few_rows
    a, b, c = random(3, 20), random(20, 9), poisoned(3, 9)
    cotile.load("out").matmul(a, b, c)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)


def test_an_operator_for_a_gpu_gives_all_its_kernels_without_running(here, capfd):
    given = "x=2x8x4x4", "running_mean=f32:8", "running_var=f32:8", "training=true"
    inputs = (f"--input={each}" for each in given)
    said = run_cotile(
        capfd, "export", "ops.batch_norm", *inputs, "-tgfx942", "-oout"
    ).out
    assert said.endswith("kernels_batch_statistics, kernels_batch_norm for gfx942\n")


def test_specs_are_read_as_the_tuner_lists_them():
    attention = kernels.AttentionSpec("bf16", 128, stats=True)
    assert parse_spec(spec_name(attention)) == attention
    assert (
        parse_spec("AttentionSpec(dtype=bf16, head_size=128, stats=true)") == attention
    )
    assert parse_spec("MatmulSpec") == kernels.MatmulSpec()


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("absent.co", 1, "absent.co"),
        ("fill.co -t sim", 1, "the simulator needs Python"),
        ("fill.co -t sm_1", 1, "[unknown-target]"),
        ("fill.co --cpu z80", 1, "[unknown-cpu]"),
        ("fill.co --cpu avx2 --cpu neon", 1, ", and this machine is "),
        ("fill.co --cpu neon", 1, "neon is for aarch64"),
        ("fill.co --cpu avx2 -t sm_80", 1, "but not the target cpu"),
        ("fill.co --kernel none", 1, "no kernel called 'none'"),
        ("fill.co fill.co", 1, "2 kernels are called 'fill'"),
        ("fill.co --name 3d", 1, "cannot be called '3d'"),
        ("fill.co --name m", 1, "cannot be called 'm'"),
        ("fill.co --package-version 1.x", 1, "version is '1.x'"),
        ("fill.co --input a=1", 2, "--input is for an operator"),
        (f"all={KERNELS}", 1, "is given to 3 kernels"),
        (f"{EXAMPLES}/hybrid.co", 1, "cannot call the C++ function 'warp_sum'"),
        ("NoSpec", 1, "no spec called 'NoSpec'"),
        ("MatmulSpec(", 1, "cannot read the spec"),
        ("MatmulSpec(dtype=open('x'))", 1, "cannot read the spec"),
        ("MatmulSpec(size=1)", 1, "its fields are"),
        ("MatmulSpec(dtype=f7)", 1, "dtype is 'f7'"),
        ("MatmulSpec -DN=1", 1, "applies only to a .co file"),
        ("ops.nothing", 1, "no operator called 'nothing'"),
        ("ops.matmul --input a=2x3 --input b=4x5", 1, "[argument-shape]"),
        ("ops.matmul ops.softmax", 2, "serves one operator"),
    ],
)
def test_bad_input_writes_nothing(here, capfd, words, status, text):
    outcome = run_cotile(capfd, "export", *words.split(), "-o", "out")
    assert outcome.status == status and text in outcome.err
    assert not Path("out").exists()


def test_bad_values_from_python_are_refused(tmp_path):
    assert failure(cotile.export, 3, tmp_path).code == "bad-option"
    assert failure(cotile.export, [], tmp_path).code == "kernel-choice"
    assert failure(cotile.export, FILL, None).code == "bad-option"
    assert failure(cotile.export, FILL, tmp_path, []).code == "bad-option"
    assert failure(cotile.export, FILL, tmp_path, cpus=5).code == "bad-option"
    assert failure(cotile.export, {"a b": FILL}, tmp_path).code == "bad-option"


def test_a_kernel_must_be_alike_on_all_targets(tmp_path):
    source = "#ifdef __CHOREO_TARGET_AMDGPU__\n#define s32 s64\n#endif\n" + FILL
    found = failure(cotile.export, source, tmp_path, ["cpu", "gfx942"])
    assert found.code == "cannot-export" and "(i64 [?]) on gfx942" in found.message


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("PATH", "", "PATH has none of cc, gcc, clang"),
        ("CC", "absent-cc", "CC names 'absent-cc'"),
        ("CC", "true", "ended with status 0, and no file"),
        ("CFLAGS", "--no-such-flag", "--no-such-flag"),
    ],
)
def test_a_missing_tool_is_named(tmp_path, monkeypatch, name, value, words):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(name, value)
    found = failure(export_one, FILL, tmp_path)
    assert found.code == "no-compiler" and words in found.message
    assert not contents(tmp_path)


def test_an_export_is_the_same_from_any_folder_and_process(tmp_path):
    export_one(KERNELS, tmp_path / "first", targets=["gfx942", "cpu"], kernels="scale")
    shutil.copy(KERNELS, tmp_path)
    words = "kernels.co", *CPU, "-tcpu", "-tgfx942", "--kernel=scale", "-osecond"
    env = os.environ | {"PYTHONHASHSEED": "7"}
    assert not run_python(
        "-m", "cotile", "export", *words, cwd=tmp_path, env=env
    ).status
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_winners_are_taken_only_when_asked_for(here, capfd, monkeypatch):
    def export(*words):
        return run_cotile(capfd, "export", "fill.co", *CPU, "-oout", *words)

    def store(shapes, value):
        key = "fill.co:fill", digest_file(Path("fill.co")), this_machine("cpu")
        winners.write(winners.Winner(*key, shapes, shapes, {"VALUE": value}, 1, 2))

    monkeypatch.setenv("COTILE_TUNING_DIR", str(here / "winners"))
    assert "[no-winner]" in export("--tuned").err and filled("out") == 1
    store("64", 5)
    assert not export("--tuned").err and filled("out") == 5
    assert not export().err and filled("out") == 1
    store("512", 6)
    assert "has different winners" in export("--tuned").err
    assert not export("--tuned-for", "512").err and filled("out") == 6


def test_a_call_runs_the_variant_that_is_named(here, monkeypatch):
    """Each has a winner of its own, which tells them apart."""
    monkeypatch.setenv("COTILE_TUNING_DIR", str(here / "winners"))
    values = {cpu.name: n for n, cpu in enumerate(runnable_cpus(), 10)}
    for cpu, value in values.items():
        key = "fill.co:fill", digest_file(Path("fill.co")), this_machine("cpu", cpu)
        winners.write(winners.Winner(*key, "1", "1", {"VALUE": value}, 1, 2))
    cotile.export("fill.co", "out", tuned=True)
    assert filled("out") == 10
    assert {cpu: filled("out", cpu) for cpu in values} == values
    for cpu, value in values.items():
        monkeypatch.setenv("COTILE_CPU", cpu)
        assert filled("out") == value


def test_names_become_distinct_identifiers():
    wanted = [
        "int",
        "int_",
        "a.b",
        "a_b",
        "2d",
        "",
        "__x",
        "size_t",
        "I",
        "result",
        "n",
    ]
    assert " ".join(c_names(wanted, ["result"])) == (
        "int_ int__ a_b a_b_ p2d p p__x size_t_ I_ result_ n"
    )


@pytest.mark.parametrize("stem", ["signal", "time", "string", "m"])
def test_a_library_hides_none_of_the_systems_files(stem):
    assert library_name(None, stem) == "kernels"
    with pytest.raises(cotile.CompileError, match="cannot be called"):
        library_name(stem, None)
