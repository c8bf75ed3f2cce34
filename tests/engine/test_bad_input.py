"""Both readers refuse what is cut short, damaged, newer or wrongly bound."""

import random
import re

import pytest
from support.engine import (
    Refused,
    emit_in_python,
    every_op_file,
    needs_engine,
    shift_file,
    succeed,
    tool,
    unsealed,
)
from support.every_op import build_tile_kernel
from support.mutation import damaged_ir
from support.paths import ROOT

from cotile import ir
from cotile.ir.core import MAX_NESTING
from cotile.ir.text import file_from_text, file_to_text

pytestmark = needs_engine
VALUES = {"N": 5, "step": 1}
TRIPLE = "x86_64-unknown-linux-gnu"

SMALL = file_to_text(
    file_from_text("""cotile-ir 2
open "N": i32 [size = true]
module "host" [triple = "x86_64-unknown-linux-gnu"]
kernel "first": i32 [exported = true] @0:1 {
  %0: i32 = open.constant [name = "N"]
  %1: i32 = add %0, i32 17
  return (%1)
}
kernel "second" {
}
@0 = "a.co" 3 "text"
end
""")
)


def refusal(emit, *args, **options):
    with pytest.raises(Refused) as caught:
        emit(*args, **options)
    return caught.value


def function(*lines, head='kernel "k"'):
    params = "param %0.n: i32", "param %1.p: ptr<f32, global>"
    return "\n".join(["cotile-ir 1", f"{head} {{", *params, *lines, "}", "end", ""])


def test_a_file_round_trips():
    for text in (shift_file(), shift_file("gfx942"), SMALL):
        assert file_to_text(file_from_text(text)) == text
    assert [f.name for f in ir.functions_from_text(SMALL)] == ["first", "second"]


def test_every_truncation_is_refused(emit):
    assert "add i32 5, 17" in emit(SMALL, {"N": 5})
    for text in (SMALL, unsealed(SMALL).rstrip()):
        for size in range(len(text)):
            found = refusal(emit, text[:size], {"N": 5})
            assert found.code == (
                "ir-checksum" if size == len(SMALL) - 1 else "ir-syntax"
            )
    assert "cut short" in str(refusal(emit, SMALL[: SMALL.index('kernel "second"')]))


def test_every_flipped_bit_is_refused(emit):
    for at, bit in ((at, bit) for at in range(len(SMALL)) for bit in range(7)):
        text = SMALL[:at] + chr(ord(SMALL[at]) ^ 1 << bit) + SMALL[at + 1 :]
        found = refusal(emit, text, {"N": 5})
        assert found.code in ("ir-checksum", "ir-syntax", "ir-version")
    assert refusal(emit, SMALL.replace("i32 17", "i32 18")).code == "ir-checksum"


def test_an_edited_file_needs_no_checksum(emit):
    text = unsealed(SMALL).replace("i32 17", "i32 18").replace("\n", "\r\n")
    assert "add i32 5, 18" in emit(text, {"N": 5})


@pytest.mark.parametrize("version", [0, 3, 10**18])
def test_another_version_is_refused_before_all_else(emit, version):
    found = refusal(emit, f"cotile-ir {version} with new words\nand no end")
    assert found.code == "ir-version" and f"version {version}," in str(found)


def test_version_1_still_opens(emit):
    functions = file_from_text(every_op_file()).modules[0].functions
    text = ir.to_text(functions)
    assert text.startswith("cotile-ir 1\n")
    assert emit(text, triple=TRIPLE) == emit(every_op_file())
    assert "does not name its target" in str(refusal(emit, text))
    assert refusal(emit, text, triple="mips-linux").code == "bad-option"
    assert refusal(emit, every_op_file(), triple=TRIPLE).code == "bad-option"
    old = unsealed(SMALL).replace("cotile-ir 2", "cotile-ir 1")
    assert refusal(emit, old, {"N": 5}).code == "ir-syntax"


def test_tile_ir_is_refused(emit):
    found = refusal(emit, ir.to_text(build_tile_kernel()), triple=TRIPLE)
    assert found.code == "invalid-ir" and "--emit low-ir" in str(found)


@pytest.mark.parametrize(
    ("values", "code", "words"),
    [
        ({}, "unbound-constant", "no value is bound to N, step"),
        ({"N": 5}, "unbound-constant", "no value is bound to step"),
        ({**VALUES, "M": 1}, "unknown-constant", "its open constants are: N, step"),
        ({**VALUES, "N": -1}, "constant-range", "0 to 9223372036854775807"),
        ({**VALUES, "step": 128}, "constant-range", "-128 to 127"),
        ({**VALUES, "step": -129}, "constant-range", "step cannot be -129"),
    ],
)
@pytest.mark.parametrize("target", ["cpu", "gfx942"])
def test_wrong_bindings_are_refused(emit, target, values, code, words):
    found = refusal(emit, shift_file(target), values)
    assert found.code == code and words in str(found)


@pytest.mark.parametrize("value", [1.5, "3", True, None, 1 << 63])
def test_python_binds_only_integers_that_c_could(value):
    found = refusal(emit_in_python, shift_file(), {**VALUES, "N": value})
    assert found.code == "constant-range"


def test_an_unknown_module_is_refused(emit):
    found = refusal(emit, shift_file("gfx942"), VALUES, module="gpu")
    assert "choose one of device, host" in str(found)


@pytest.mark.parametrize(
    "text",
    [
        function("%2: i32 = add %0, u32 1"),
        function("%2: i64 = add %0, %0"),
        function("%2: i32 = add %2, %0"),
        function("%2: i32 = add %0, i32 2147483648"),
        function("%2: var<f32> = var", "set %2, f64 1.0"),
        function("%2: vec<f32, 4> = ptr_load %1, (vec<i1, 8> true)"),
        function("ptr_store %1, vec<f32, 4> (1.0, 2.0), ()"),
        function("ptr_store %1, f8e4m3 1.0, ()"),
        function("ptr_store %1, vec<f8e4m3, 2> 1.0, ()"),
        function('%2: f32 = math (f32 1.0) [fn = "exp"]', "ptr_store %1, %2, ()"),
        function("%2: vec<i32, 4> = splat %0 [count = 0]", "return (%2)"),
        function("%2: i32 = ptr_load %1, () [aligned = 4]"),
        function("prefetch %1 [level = 4]"),
        function('%2: ptr<u8, global> = data [hex = "abc"]'),
        function('%2: i32 = open.constant [name = "N"]'),
        function('invoke (), (%0) [name = "f", fixed = 2]'),
        function("if i1 true {", "%2: i32 = neg %0", "} {", "%3: i32 = neg %2", "}"),
        function("if i1 true {", "}"),
        function("for i32 0, %0, i32 0 { (%2: i32)", "}"),
        function("for i32 0, %0, i32 1 {", "}"),
        function("loop {", "break [depth = 1]", "}"),
        function("return ()", "return ()"),
        function("return (%0)"),
        function("loop {", "break", "}", head='kernel "k": i32'),
        function(head='kernel "k" [promises = ("noalias")]'),
        function(head='kernel "k" [attributes = 3]'),
        function(*["loop {"] * (MAX_NESTING + 1), *"}" * (MAX_NESTING + 1)),
    ],
)
def test_ill_formed_functions_are_refused(emit, text):
    assert "ret void" in emit(function(), triple=TRIPLE)
    assert refusal(emit, text, triple=TRIPLE).code in ("invalid-ir", "ir-syntax")


def test_the_deepest_nest_is_written(engine):
    text = function(*["loop {"] * MAX_NESTING, *"}" * MAX_NESTING)
    assert engine.emit(text, triple=TRIPLE) == emit_in_python(text, triple=TRIPLE)


def test_sizes_are_bounded(engine):
    assert refusal(engine.emit, " " * (32 << 20) + "x").code == "too-large"
    symbol = f'%2: ptr<u8, global> = symbol [name = "{"x" * (1 << 20)}"]'
    text = function(symbol, f'invoke (), ({", ".join(["%2"] * 5000)}) [name = "f"]')
    assert refusal(engine.emit, text, triple=TRIPLE).code == "too-large"


def test_what_python_takes_after_an_edit_is_written_alike(engine):
    rng, taken = random.Random(0), 0
    originals = [(every_op_file(), {}), (shift_file("gfx942"), VALUES)]
    for original, values in originals * 250:
        text = damaged_ir(re.sub(r" @\d+:\d+|\n@.*", "", unsealed(original)), rng)
        try:
            expected = emit_in_python(text, values)
        except Refused:
            continue
        assert engine.emit(text, values) == expected
        taken += 1
    assert taken > 50


def test_fuzzing_under_the_sanitisers_finds_nothing(tmp_path):
    options = "-DCOTILE_ENGINE_FUZZ=ON", "-DCMAKE_CXX_FLAGS=-O0"
    build = tool("check_byte_identity").build_engine
    build(ROOT / "cpp", tmp_path, *options, target="cotile-engine-fuzz")
    seeds = SMALL, every_op_file(), shift_file("gfx942")
    for n, text in enumerate(seeds):
        (tmp_path / f"{n}.ir").write_text(text)
    files = [f"{n}.ir" for n in range(len(seeds))]
    printed = succeed("./cotile-engine-fuzz", 1, 1000, *files, cwd=tmp_path)
    counts = {name: int(n) for name, n in map(str.split, printed.splitlines())}
    assert min(counts[name] for name in ("ok", "ir-syntax", "invalid-ir")) > 10
