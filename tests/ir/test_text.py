import pickle
import random

import pytest
from support.every_op import build_lane_kernel, build_low_function, build_tile_kernel
from support.mutation import damaged_ir

from cotile import CompileError, ir
from cotile.ir.core import MAX_NESTING
from cotile.ir.declare import OPS
from cotile.ir.rewrite import Rewriter

KERNELS = [build_tile_kernel(), build_low_function(), build_lane_kernel()]
TEXT = ir.to_text(KERNELS)


def facts(kernel):
    """Everything about a kernel but the identity of its objects."""

    def value(v):
        return v if isinstance(v, ir.Const) else (v.name, v.type)

    params = [
        (p.name, value(p.value), p.dims, p.host, p.loc, p.attrs) for p in kernel.params
    ]
    ops = [
        (
            *(op.name, op.attrs, op.loc, [list(map(value, g)) for g in op.groups]),
            None if op.result is None else value(op.result),
            [(list(map(value, r.args)), len(r.ops)) for r in op.regions],
        )
        for op in kernel.body.walk()
    ]
    return kernel.name, kernel.result_type, kernel.attrs, kernel.loc, params, ops


def refusal(text):
    with pytest.raises(CompileError) as caught:
        ir.functions_from_text(text, "k.ir")
    return caught.value.diagnostics[0]


def test_the_samples_use_every_op():
    used = {op.name for kernel in KERNELS for op in kernel.body.walk()}
    assert used == {name for name in OPS if "." not in name.removeprefix("amd.")}


def test_text_round_trips():
    read = ir.functions_from_text(TEXT)
    assert TEXT.isascii()
    assert ir.to_text(read) == TEXT
    assert list(map(facts, read)) == list(map(facts, KERNELS))
    assert ir.to_text(ir.functions_from_text(TEXT.replace("\n", "\r\n"))) == TEXT


def test_copies_have_the_same_text():
    assert ir.to_text([Rewriter(k, reuse=False).run() for k in KERNELS]) == TEXT
    assert ir.to_text(pickle.loads(pickle.dumps(KERNELS))) == TEXT


def test_locations_can_be_left_out():
    text = ir.to_text(KERNELS[0], locations=False)
    assert "@" not in text
    assert ir.to_text(ir.from_text(text)) == text


def test_one_kernel_is_wanted():
    with pytest.raises(CompileError, match="holds 3 kernels"):
        ir.from_text(TEXT)


def test_another_version_is_refused():
    found = refusal(TEXT.replace("cotile-ir 1", "cotile-ir 3"))
    assert found.code == "ir-version"
    assert "version 3" in found.message


def test_every_truncation_is_refused():
    for size in range(0, len(TEXT.rstrip()), 23):
        assert refusal(TEXT[:size]).code == "ir-syntax"


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("frobnicate", 1, "expected the name of an op, found 'frobnicate'"),
        ("return (%7)", 9, "%7 is not defined"),
        ("%0: i32 = stack", 1, "%0 is defined twice"),
        ("return (f33 1.0)", 9, "expected a type, found 'f33'"),
        ("return (i32 1.5)", 13, "expected an integer, found '1.5'"),
        ("return (vec<i8, 0> 1)", 18, "a vector has 1 to 4096 lanes, not 0"),
        ("return (event 0)", 15, "there are no constants of event"),
        ("return () @3:1", 11, "the source line @3 is not defined"),
        (
            'print () [parts = ("\\FF")]',
            25,
            "the string before this point is not UTF-8",
        ),
        ("break [depth = 1, depth = 1]", 29, "an attribute is given twice"),
        ("return", 7, "expected '(', found the end of the line"),
    ],
)
def test_errors_point_at_the_token(line, column, message):
    found = refusal(f'cotile-ir 1\nkernel "k" {{\nparam %0: i32\n{line}\n}}\nend\n')
    assert (str(found.location), found.message) == (f"k.ir:4:{column}", message)


def test_deep_nesting_is_refused():
    def nest(depth):
        return (
            'cotile-ir 1\nkernel "k" {\n'
            + "loop {\n" * depth
            + "}\n" * depth
            + "}\nend"
        )

    deepest = Rewriter(ir.from_text(nest(MAX_NESTING))).run()
    assert ir.to_text(ir.remove_dead(deepest)).count("loop") == MAX_NESTING
    assert "nest more than" in refusal(nest(5000)).message


@pytest.mark.parametrize("kernel", KERNELS, ids=["tile", "low", "lanes"])
def test_damaged_text_is_refused_or_well_formed(kernel):
    rng, original, refused = random.Random(0), ir.to_text(kernel), 0
    for _ in range(1200):
        try:
            text = ir.to_text(ir.functions_from_text(damaged_ir(original, rng)))
        except CompileError:
            refused += 1
        else:
            assert ir.to_text(ir.functions_from_text(text)) == text
    assert refused > 600
