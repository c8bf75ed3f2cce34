"""Files as editors save them, includes, and the C++ of hybrid files."""

import codecs

import pytest
from support.programs import diagnostics_of

from cotile import CompileError, ir, lang

SOURCE = """// größe
#define SUM(a, b) \\
  ((a) + (b))
__co__ int k(int n) {
  /* é */ return SUM(n,
    2);
}
"""
SAVED = {
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "cr": SOURCE.replace("\n", "\r").encode(),
    "bom": SOURCE.encode("utf-8-sig"),
    "utf-16": SOURCE.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + SOURCE.encode("utf-16-be"),
    "utf-16 unmarked": SOURCE.encode("utf-16-le"),
    "utf-32": SOURCE.encode("utf-32"),
    "latin-1": SOURCE.encode("latin-1"),
    "tabs": SOURCE.replace("  ", "\t").encode(),
    "no-break spaces": SOURCE.replace("  ", "\xa0\xa0").encode(),
    "trailing spaces": SOURCE.replace("\n", " \t\n").encode(),
    "no last newline": SOURCE.rstrip().encode(),
    "end-of-file mark": SOURCE.encode() + b"\x1a",
}


def ir_of(kernel):
    return ir.to_text(kernel, locations=False)


def errors_in(path, **options):
    with pytest.raises(CompileError) as caught:
        lang.read_file(path, lang.Options(**options))
    return caught.value.diagnostics


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.co").write_text(text)
    return folder / f"{next(iter(files))}.co"


@pytest.mark.parametrize("name", SAVED)
def test_the_way_a_file_is_saved_changes_nothing(name, tmp_path):
    path = tmp_path / "my kernels ü.co"
    path.write_bytes(SAVED[name])
    (kernel,) = lang.read_file(path).kernels
    assert ir_of(kernel) == ir_of(lang.read_text(SOURCE).kernels[0])
    assert kernel.body.ops[-1].loc[:2] == (str(path), 5)


def test_what_is_no_source_is_refused(tmp_path):
    (tmp_path / "program").write_bytes(b"\x7fELF\x02\x01\x01\0\0\0" * 9)
    (tmp_path / "cut").write_bytes(SOURCE.encode("utf-16")[:-1])
    names = "program", "cut", "missing", "."
    codes = [errors_in(tmp_path / name)[0].code for name in names]
    assert codes == ["source-encoding"] * 2 + ["unreadable-source"] * 2
    assert lang.read_text("").kernels == ()


def test_defines():
    text = "__co__ auto k() { return F(N) + ON + OFF; }"
    defines = {"N": 20, "F(x)": "x * 2", "ON": True, "OFF": False}
    (kernel,) = lang.read_text(text, options=lang.Options(defines)).kernels
    assert ir.as_int(kernel.body.ops[-1].arg("value")) == 41
    for name in ("", "2x", "F(", "a b"):
        assert diagnostics_of(text, defines={name: 1})[0].code == "directive"


def test_amd_targets_have_their_macros():
    text = "#ifdef __CHOREO_TARGET_AMDGPU__\n__co__ void amd() {}\n#endif"
    counts = [
        len(lang.read_text(text, options=lang.Options(target=t)).kernels)
        for t in ("gfx942", "cpu")
    ]
    assert counts == [1, 0]


def test_an_error_is_located_through_macros_and_includes(tmp_path):
    main = write(
        tmp_path,
        main='\n#include "inner.co"\n',
        inner="#define BAD 1 / 0\n#define OUTER BAD\n"
        "__co__ void k() {\n  x = OUTER;\n}\n",
    )
    (found,) = errors_in(main)
    lines = [line for line in str(found).split("\n") if line.startswith(str(tmp_path))]
    assert [line.removeprefix(f"{tmp_path}/") for line in lines] == [
        "inner.co:4:7: error: this divides by 0 [division-by-zero]",
        "inner.co:1:15: note: expanded from the macro 'BAD'",
        "main.co:2:1: note: included from here",
    ]


def test_line_directives_renumber():
    found = diagnostics_of(
        '#line 70 "other.co"\n__co__ void k() {\n x = y;\n#line 5\n z = w;\n}'
    )
    assert [d.location[:2] for d in found] == [("other.co", 71), ("other.co", 5)]


def test_includes_are_searched_and_recorded(tmp_path):
    (folder := tmp_path / "more files").mkdir()
    header = write(
        folder, sizes="#pragma once\n#define N 3\n__co__ void shared_one() {}\n"
    )
    main = write(
        tmp_path,
        main='#include "sizes.co"\n#include "sizes.co"\n__co__ void k(f32 [N] a) {}',
    )
    program = lang.read_file(main, lang.Options(include_dirs=(folder,)))
    assert [kernel.name for kernel in program.kernels] == ["shared_one", "k"]
    assert program.kernels[1].params[0].dims == (3,)
    assert program.dependencies == (main, header)
    assert set(program.absent) == {tmp_path / "sizes.co"}
    assert "#include" not in "".join(
        getattr(p, "text", "") for p in program.host.pieces
    )


HYBRID = """#include "choreo.h"
#include "plain.co"
#if 0
__co__ void dropped() {}
#endif
const char* words = "__co__ int main() {"; // __co__
__cok__ {
template <int N> float mix(float x) { return __shfl_xor_sync(~0u, x, N); }
float outer(float x) { if (x) { return mix<1>(x); } return x; }
void plain(float* p, void* q) {}
}
__co__ void k(f32 [4]& a) {
#define INSIDE 2
#define INDEX(p) p#q
  parallel t by 4 {
    f32 x = call outer(a.at(t));
    call ns::mix<INSIDE * #t, t_type<int, 2>, f16, true>(x);
    call plain(&a.at(t), __to<"void*">(nullptr));
  }
}
int main() { return INSIDE; }
"""


@pytest.fixture
def hybrid(tmp_path):
    return lang.read_file(write(tmp_path, main=HYBRID, plain="#define PLAIN 1\n"))


def test_the_cpp_is_kept_in_order(hybrid):
    pieces = [
        (p.text.strip(), p.location.line, p.device)
        if isinstance(p, lang.CppText)
        else p.kernel.name
        for p in hybrid.host.pieces
    ]
    lines = HYBRID.split("\n")
    assert pieces == [
        (lines[0], 1, False),
        (lines[1], 2, False),
        ("\n".join(lines[2:6]), 2, False),
        ("\n".join(lines[7:10]), 7, True),
        "k",
        ("#define INSIDE 2", 13, False),
        (lines[20], 20, False),
    ]
    assert hybrid.has_main
    assert hybrid.host.pieces[4].references == {"a"}
    assert not lang.read_text(HYBRID.rpartition("int main")[0]).has_main


def test_call_sites(hybrid):
    sites = hybrid.host.calls
    callees = ["outer", "ns::mix<8, t_type<int,2>, choreo::f16, true>", "plain"]
    assert [(site.callee, site.result) for site in sites] == list(
        zip(callees, [ir.F32, None, None], strict=True)
    )
    assert sites[2].arguments == (
        lang.CallArgument(ir.F32, True),
        lang.CallArgument(None, True, "void*"),
    )
    ops = [op for op in hybrid.kernels[0].body.walk() if op.name == "call"]
    assert [op.attrs["converges"] for op in ops] == [True, True, False]
    assert [op.attrs["symbol"] for op in ops] == [site.symbol for site in sites]
    assert len({site.symbol for site in sites}) == 3


def test_preprocessed_text_is_the_same_program(tmp_path):
    main = write(tmp_path, main=HYBRID, plain="")
    again = lang.read_text(lang.preprocess_file(main))
    assert ir_of(again.kernels[0]) == ir_of(lang.read_file(main).kernels[0])


def test_hints_and_foreign_text_reach_the_ir():
    (kernel,) = lang.read_text("""
        __co__ void k(s32 [4] a, stream s) {
          [[launch_bounds(_, 2)]] [[maxnreg(64)]] parallel.async by 1 : block {
            foreach i in 4 : unroll(2) __cpp__("__nanosleep(1);");
            __asm__ volatile("add %[x], %[y];" : [x] "+r"(a.at(0))
                             : [y] "r"(2) : "memory");
            call croq::cuda::setreg_inc(232);
            __cpp__("if (threadIdx.x) return;");
          }
        }""").kernels
    launch = kernel.body.ops[0]
    assert launch.optional("stream") is kernel.params[1].value
    assert [
        launch.attrs[key] for key in ("launch_bounds", "max_registers", "asynchronous")
    ] == [(0, 2), 64, True]
    ops = [op for op in launch.walk() if op.name in ("for", "verbatim", "registers")]
    assert ops[0].attrs["unroll"] == 2
    assert [op.attrs.get("text") for op in ops[1:]] == [
        "__nanosleep(1);",
        "add %0, %1;",
        None,
        "if (threadIdx.x) return;",
    ]
    assert (ops[2].attrs["constraints"], ops[2].attrs["clobbers"]) == (
        ("+r", "r"),
        ("memory",),
    )
    assert ops[3].attrs == {"count": 232, "direction": "inc"}
