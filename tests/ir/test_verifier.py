import pytest
from support.every_op import build_low_function, build_tile_kernel

from cotile import CompileError, ir

PARAMS = """
param %0.n: i64
param %1.cond: i1
param %2.t: tensor<f32, [4, ?], global>
param %3.p: ptr<f32, global>
param %4.v: vec<f32, 4>
"""
BLOCK = 'parallel (%0), () [level = "block"] { (%10: i64)'
THREAD = 'parallel (%0), () [level = "thread"] { (%11: i64)'
LAUNCH = "launch (%0, %0, %0) [block = (64, 1, 1)]"


def read(body, result=""):
    lines = body.replace("; ", "\n")
    return ir.from_text(f'cotile-ir 1\nkernel "k"{result} {{{PARAMS}{lines}\n}}\nend')


@pytest.mark.parametrize("build", [build_tile_kernel, build_low_function])
def test_well_formed_kernels_pass(build):
    assert ir.verify(build()) is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("%5: i64 = add %0, i32 1", "differ in type: i64, i32"),
        ("%5: i32 = add %0, %0", "it gives i64, not i32"),
        ("add %0, %0", "it needs a result"),
        ("%5: i64 = converge", "it gives no result"),
        ("%5: i64 = add %5, %0", "is not defined before it"),
        ("%5: i8 = neg i8 200", "200 is not a value of i8"),
        ("%5: f16 = neg f16 0.1", "0.1 is not a value of f16"),
        ("%5: vec<i8, 2> = neg vec<i8, 2> (1, 2, 3)", "is not a value of vec"),
        ("%5: f32 = load %2, (i32 0, %0)", "`indices` must be index, not i32"),
        ("%5: f32 = load %2, (%0)", "takes 2 indices, not 1"),
        ("return (%0, %0)", "takes at most one value"),
        ("barrier", "`scope` is missing"),
        ('barrier [scope = "warp"]', "must be one of"),
        ("barrier [scope = 1]", "must be str"),
        ("converge [fast = true]", "`fast` is unknown"),
        ("if %1 {; }", "it has 1 regions, not 2"),
        ("loop { (%5: i64); }", "take no arguments"),
        ("for %0, %0, i64 0 { (%5: i64); }", "step 0 is not positive"),
        ("if %1 {; %5: i64 = neg %0; } {; %6: i64 = neg %5; }", "outside the region"),
        ("for %0, %0, %0 { (%5: i64); }; %6: i64 = neg %5", "outside the region"),
        ("return (); converge", "other ops follow it"),
        ("break", "depth 0 inside 0 loops"),
        ("loop {; continue [depth = 1]; }", "depth 1 inside 1 loops"),
        (f"loop {{; {BLOCK}; break; }}; }}", "depth 0 inside 0 loops"),
        ("exit", "not inside a parallel level"),
        (f"{THREAD}; }}", "a thread level needs a block"),
        (f"{BLOCK}; {BLOCK.replace('10', '12')}; }}; }}", "inside a block level"),
        (f"{BLOCK}; return (%0); }}", "device code cannot return a value"),
        ("return (%0)", "it gives i64, not None"),
        ("%5: tensor<f32, [-1], local> = alloc (i64 -1)", "negative extent"),
        ("%5: f32 = extract %4, i32 4", "has no lane 4"),
        ('%5: f32 = fold %4 [kind = "or"]', "`or` is not defined on f32"),
        ("%5: f64 = bitcast %3", "a pointer cannot be read as f64"),
        ("%5: event = ptr_load %3, ()", "not a scalar, a vector or a pointer"),
        ("ptr_store %3, %4, (vec<i1, 8> true)", "cannot mask"),
        ("ptr_store %3, %4, () [atomic = true]", "cannot be accessed atomically"),
        ("scatter %3, %4, %4, vec<i1, 4> true", "not an integer offset"),
        ('%5: i64 = ptr_atomic %3, %0, () [kind = "cas"]', "a value to compare with"),
        ('%5: ptr<u8, global> = data [hex = "0g"]', "hexadecimal"),
        ("invoke (), ()", "either a name or a target"),
        (f"{LAUNCH}; {LAUNCH}", "it is stated twice"),
        (f"if %1 {{; {LAUNCH}; }} {{; }}", "inside a loop or a branch"),
        ('ptr_store %3, %0, () [ordering = "acquire"]', "it cannot be acquire"),
        ("param %5: var<i32>", "a cell cannot be a parameter"),
        ("param %5: tensor<f32, [4], global> [dims = (5)]", "do not spell"),
    ],
)
def test_ill_formed_ops_are_refused(body, reason):
    with pytest.raises(CompileError) as caught:
        read(body)
    (found,) = caught.value.diagnostics
    assert found.code == "invalid-ir"
    assert reason in found.message


def test_a_result_is_returned_on_every_path():
    assert (
        read("if %1 {; return (%0); } {; loop {; }; }", ": i64").result_type is ir.I64
    )
    for body in (
        "if %1 {; return (%0); } {; }",
        "loop {; loop {; break [depth = 1]; }; }",
    ):
        with pytest.raises(CompileError, match="can end without returning i64"):
            read(body, ": i64")


def test_the_error_shows_the_python_line():
    b = ir.IRBuilder("k")
    with b.scf_if(b.param("x", ir.I1)):
        inner = b.stack(8)
    b.prefetch(inner)
    with pytest.raises(CompileError) as caught:
        ir.verify(b.kernel)
    location = caught.value.diagnostics[0].location
    assert location.file == __file__
    assert location.text.strip() == "b.prefetch(inner)"


def test_a_value_of_another_kernel_is_refused():
    b = ir.IRBuilder("k")
    b.ret(ir.IRBuilder("other").param("x", ir.I32))
    with pytest.raises(CompileError, match="not defined before it in this kernel"):
        ir.verify(b.kernel)


def test_an_op_cannot_stand_twice():
    b = ir.IRBuilder("k")
    b.kernel.body.ops.append(b.stack(8).op)
    with pytest.raises(CompileError, match="defined twice"):
        ir.verify(b.kernel)
