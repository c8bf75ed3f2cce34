"""`cotile choreo`."""

import re

import pytest
from support.commands import run_cotile
from support.hosts import run_program
from support.paths import ROOT

import cotile
from cotile.cli.choreo_flags import FLAGS, read_command_line
from cotile.runtime.host.compiler import HEADERS

PROGRAM = """\
#include "size.h"
static __device__ int turn(int value) {
  return __shfl_sync(~0u, value, threadIdx.x + 1, SIZE);
}
__co__ auto NAME(s32 [SIZE] x) {
  s32 [SIZE] y;
  parallel by 1 : block, t by SIZE : thread {
    s32 next = call turn(x.at(t));
    y.at(t) = FACTOR * next;
  }
  return y;
}
int main(int argc, char** argv) {
  s32 x[] = {1, 2, 3, 4};
  auto y = NAME(choreo::make_spanview(x));
  printf("%d %d %s\\n", y[0], y[3], argv[argc - 1]);
  return argc;
}
"""

UNEVEN = """\
__co__ void uneven(s32 [10] x) {
  parallel p by 4 : block { f = dma.copy x.chunkat(p) => shared; }
}
"""

WRAPPER = """\
#include "choreo.h"
choreo::spanned_data<int, 1> first(const choreo::spanned_view<int, 1>&);
choreo::spanned_data<int, 1> second(const choreo::spanned_view<int, 1>&);
extern "C" int both() {
  int x[] = {1, 2, 3, 4};
  return second(first(choreo::make_spanview(x)))[0] + FACTOR;
}
"""

USUAL = "-I", "my headers", "-DFACTOR=10", "-D", "NAME=rotated"


@pytest.fixture
def choreo(capfd, tmp_path, monkeypatch, quick_cxx):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "size.h").write_text("#define SIZE 4\n")
    (tmp_path / "p.co").write_text(PROGRAM)
    (tmp_path / "uneven.co").write_text(UNEVEN)
    return lambda *words: run_cotile(capfd, "choreo", *words)


def test_a_script(choreo, tmp_path):
    tuning = "--use-warpspec", "--stmatrix", "--wgmma-wait-depth=2", "-rtc=none"
    status, script, err = choreo("-gs", "-t", "cc", "-O0", *tuning, *USUAL, "p.co")
    assert (status, err) == (0, "")
    piped = run_program("bash", "-s", "--", "--execute", "a b", input=script)
    assert piped == (2, "20 10 a b\n", "")
    assert choreo("-gs", "-O0", *USUAL, "p.co", "-o", "p.sh").status == 0
    assert run_program("./p.sh", "--compile-link") == (0, "p.exe\n", "")
    assert run_program("./p.exe", "x").out == "20 10 x\n"
    assert run_program("bash", "p.sh", "--run").status == 2
    lacking = run_program("bash", "-c", "CXX=absent bash p.sh --execute")
    assert lacking.status == 1 and "no C++ compiler 'absent'" in lacking.err


def test_emitted_source_compiles_on_its_own(choreo, cpu):
    assert choreo("-es", f"-arch={cpu.name}", *USUAL, "p.co", "-o", "p.cpp").status == 0
    folders = [f"-I{folder}" for folder in (*HEADERS, "my headers")]
    built = run_program("g++", "-std=c++17", "-w", *folders, "p.cpp")
    assert built.status == 0, built.err
    assert run_program("./a.out", "x") == (2, "20 10 x\n", "")


def test_a_library_of_several_files(choreo, tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.co").write_text(PROGRAM.replace("NAME", name))
    (tmp_path / "both.cpp").write_text(WRAPPER)
    (tmp_path / "use.cpp").write_text(
        'extern "C" int both(); int main() { return both(); }'
    )
    files = "first.co", "second.co", "both.cpp"
    outcome = choreo("--lib", "-j4", "-O0", "-Imy headers", "-DFACTOR=5", *files)
    assert outcome == (0, "", "")
    built = run_program("g++", "use.cpp", "libfirst.a")
    assert built.status == 0, built.err
    assert run_program("./a.out").status == 5 * 5 * 3 + 5


def test_an_object_without_main(choreo):
    assert choreo("-c", "--suppress-main", "-O0", *USUAL, "p.co").status == 0
    symbols = run_program("nm", "-C", "p.o").out
    assert " T rotated(" in symbols and " T main\n" not in symbols


def test_the_front_end_works_for_any_target(choreo):
    status, text, _ = choreo("-E", "-t", "cute", "-arch=sm_90a", *USUAL, "p.co")
    assert status == 0 and re.search(r"rotated *\( *s32 *\[ *4 *\]", text)
    wanted = cotile.compile(
        PROGRAM, defines={"FACTOR": 10, "NAME": "rotated"}, include_dirs="my headers"
    )
    for flag in ("-e", "-i"):
        status, text, _ = choreo(flag, "-t", "hip", *USUAL, "p.co")
        assert status == 0 and "tensor<i32, [4]" in text
        assert text.count("\n") == wanted.rotated.ir.count("\n")


def test_warnings(choreo):
    status, out, err = choreo("-s", "uneven.co")
    assert (status, out) == (0, "") and "uneven.co:2:" in err and "warning:" in err
    assert choreo("-s", "-w", "uneven.co") == (0, "", "")
    status, _, err = choreo("-s", "-Werror", "uneven.co")
    assert status == 1 and "error:" in err


def test_unnecessary_flags_explain_themselves(choreo):
    _, _, err = choreo("-s", "-w", "-v", "--use-warpspec", "uneven.co")
    assert err.startswith("--use-warpspec is unnecessary: ")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("-t topscc", 1, "topscc has no public toolchain"),
        ("-t factor", 1, "factor has no public toolchain"),
        ("-arch=gcu300", 1, "gcu300 has no public toolchain"),
        ("-es -t cc -arch=sm_90a", 1, "sm_90a"),
        ("", 1, "has no main()"),
        ("-es -o uneven.co", 1, "it is an input"),
        ("-es -o none/a.cpp", 1, "there is no folder"),
        ("--lib absent.cpp", 1, "absent.cpp"),
        ("-t cuda", 2, "-t takes cc, cute or hip"),
        ("-t cute -arch=gfx942", 2, "-arch takes sm_80"),
        ("--targt=cute", 2, "did you mean --target?"),
        ("-sa=check", 2, "-sa is not supported"),
        ("--runtime-check=some", 2, "none|entry"),
        ("--stmatrix=maybe", 2, "true or false"),
        ("-es -gs", 2, "different outputs"),
        ("-s -o out", 2, "takes no -o"),
        ("-s -arch=avx3", 1, "no CPU called"),
        ("--use-prepack --use-prepack-v2", 2, "different layouts"),
        ("-D1=2", 2, "NAME=VALUE"),
        ("p.co", 2, "only --lib takes several"),
        ("-o", 2, "-o takes FILE"),
    ],
)
def test_refusals_write_nothing(choreo, tmp_path, words, status, said):
    before = set(tmp_path.iterdir())
    outcome = choreo("-w", "uneven.co", *words.split())
    assert outcome.status == status and said in outcome.err, outcome.err
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "uneven.co").read_text() == UNEVEN


def test_the_last_setting_of_a_switch_holds():
    assert "--tf32" not in read_command_line(["--tf32", "--tf32=false"])
    assert "--tf32" in read_command_line(["--tf32=false", "--tf32"])


def test_the_manual_and_the_help_list_each_flag_under_its_status(choreo):
    page = (ROOT / "docs" / "choreo.md").read_text()
    sections = dict(re.findall(r"## (\w+) flags\n(.*?)(?=\n## |\Z)", page, re.DOTALL))
    help = choreo("--help").out
    for title, section in sections.items():
        first_column = "".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
        listed = set(re.findall(r"`(-[\w-]+)", first_column))
        flags = [flag for flag in FLAGS if flag.status == title.lower()]
        assert listed == {name for flag in flags for name in flag.names}
        assert all(name in help for name in listed)
    assert len(sections) == 3
