"""A bad call to the builder is refused at the author's line."""

import inspect
import random

import pytest

import cotile
from cotile import F16, F32, I32, I64, BuildError, IRBuilder, PtrType, VectorType, ir


class Scene:
    """A builder, and a value of each kind."""

    def __init__(self):
        b = self.b = IRBuilder("k")
        self.p, self.n = b.param("p", PtrType(F16)), b.param("n", I32)
        self.x, self.t = b.param("x", F32), b.thread_id_x()
        self.v, self.cond = b.global_load_vN(self.p, self.t, F16, 4), self.t < self.n
        self.smem, self.rsrc = b.smem_alloc(F16, [8, 8]), b.buffer_rsrc(self.p, 64)
        self.q = b.bitcast(self.p, PtrType(I32))


def loop(b, s, body):
    with b.scf_for_iter(0, s.n, 1, [("acc", s.x)]):
        body()


def yield_in_a_branch(b, s):
    with b.scf_if(s.cond):
        b.scf_yield(s.x)


MISUSES = [
    (lambda b, s: b.add(s.n, s.x), "differ in type: i32, f32"),
    (lambda b, s: b.fadd(s.x), "fadd: missing a required argument: 'b'"),
    (lambda b, s: b.add(s.n, [1, 2]), "`b` must be a Value or a Python"),
    (lambda b, s: s.n + [s.n], "expected a Value or a number"),  # noqa: RUF005
    (lambda b, s: s.n + 2**32, "4294967296 does not fit i32"),
    (lambda b, s: b.const_i32(1.5), "`value` must be a Python int, not 1.5"),
    (lambda b, s: b.const_i32(s.n), "`value` must be a Python int"),
    (lambda b, s: b.land(b.const_f32(1), b.const_f32(2)), "not defined on f32"),
    (lambda b, s: b.exp2(s.n), "not defined on i32"),
    (lambda b, s: b.fcmp("lt", s.x, s.x), "'lt' is not a predicate"),
    (lambda b, s: b.zext(s.n, ir.I8), "i8 is not an integer type that extends i32"),
    (lambda b, s: b.cvt_fp8_to_f32(s.n), "i32 is not an 8-bit float"),
    (lambda b, s: b.bitcast(s.x, I64), "differ in width"),
    (lambda b, s: b.cast_f32_to(s.x, "f16"), "must be a scalar type such as F32"),
    (lambda b, s: 1 if s.cond else 0, "no truth value"),
    (lambda b, s: b.scf_if(s.t == 0), "the op is `cmp_eq`"),
    (lambda b, s: b.land(s.cond, s.t != s.n), "the op is `cmp_eq`"),
    (lambda b, s: 1 if s.t == b.const_i32(0) else 0, "the op is `cmp_eq`"),
    (lambda b, s: b.const_i32(0) == 0, "the op is `cmp_eq`"),
    (lambda b, s: b.const_i32(0) != s.t, "the op is `cmp_eq`"),
    (lambda b, s: s.t in (0, 1), "the op is `cmp_eq`"),
    (lambda b, s: s.v != s.v, "the op is `cmp_eq`"),
    (lambda b, s: b.scf_if(True), "Python knows this condition"),
    (lambda b, s: s.x // 2.0, "`//` is not defined on f32"),
    (lambda b, s: 2.0 // s.v, "`//` is not defined on vec<f16, 4>"),
    (lambda b, s: s.n < 2**31, "2147483648 would count as -2147483648 in i32"),
    (lambda b, s: s.n % 0xFFFFFFFB, "would count as -5 in i32"),
    (lambda b, s: b.max(b.cast(s.n, ir.U32), -1), "-1 would count as 4294967295"),
    (lambda b, s: b.clamp(b.cast(s.n, ir.I8), 0, 255), "255 would count as -1 in i8"),
    (lambda b, s: b.global_store(s.q, 0, b.select(s.cond, 1, 0)), "accessed as i64"),
    (lambda b, s: b.global_store(s.q, 0, s.cond), "accessed as i1"),
    (lambda b, s: b.global_store(s.q, 0, s.x), "accessed as f32"),
    (lambda b, s: b.global_store_vN(s.q, 0, s.v, 4), "accessed as f16"),
    (lambda b, s: b.smem_store(b.smem_alloc(F32, [1]), [0], s.t), "accessed as i32"),
    (lambda b, s: b.global_atomic_add(s.p, 0, s.t), "accessed as i32"),
    (lambda b, s: b.lds_atomic_add(s.smem, [0, 0], s.t), "accessed as i32"),
    (lambda b, s: b.scf_if(s.t), "`cond` must be i1, not i32"),
    (lambda b, s: b.select(s.n, s.x, s.x), "a condition of type i32"),
    (lambda b, s: b.static_if(s.cond, print), "`cond` must be a Python bool"),
    (lambda b, s: b.unroll(s.n), "`start` must be a Python int"),
    (lambda b, s: b.param("n", I32), "already a parameter 'n'"),
    (lambda b, s: b.param("q", "i32"), "`t` must be a type such as"),
    (lambda b, s: b.param("q", I32, noalias=True), "only a pointer takes `noalias`"),
    (lambda b, s: b.param("q", ir.PTR, restrict=True), "`restrict` is not one of"),
    (lambda b, s: b.param("q", ir.PTR, align=12), "not a power of two"),
    (lambda b, s: b.get_param("q"), "the parameters are: p, n, x"),
    (lambda b, s: PtrType(F16, "lds"), "'lds' is not a memory space"),
    (lambda b, s: VectorType(4, F16), "must be a scalar type such as F32, not 4"),
    (lambda b, s: b.zero_vec(F16, 0), "does not have 1 to 4096 lanes"),
    (lambda b, s: b.vec_extract(s.x, 0), "must be vector, not f32"),
    (lambda b, s: b.vec_pack([s.x, s.x], F16), "it puts f32 in vec<f16, 2>"),
    (lambda b, s: b.vec_concat(s.v, b.zero_vec_f32(4)), "differ"),
    (lambda b, s: b.global_load(s.n, s.t, F16), "expected a pointer, not i32"),
    (lambda b, s: b.global_load(s.p, s.x, F16), "`offset` must be int, not f32"),
    (lambda b, s: b.global_store(s.p, s.t, s.x), "ptr<f16, global> is accessed as f32"),
    (lambda b, s: b.global_store_vN(s.p, s.t, s.v, 8), "a store of 8 elements"),
    (lambda b, s: b.global_store_vN(s.p, s.t, [s.x], 1), "vector with `vec_pack`"),
    (lambda b, s: b.global_atomic_add(s.p, 0, 1, ordering="lax"), "must be one of"),
    (lambda b, s: b.smem_alloc(F16, [s.n]), "`shape` must be a sequence"),
    (lambda b, s: b.smem_alloc(F16, [0]), "with positive extents"),
    (lambda b, s: b.smem_load(s.smem, s.t), "takes 2 indices, not 1"),
    (lambda b, s: b.smem_load(s.smem, 8, 0), "has no element [8, 0]"),
    (lambda b, s: b.smem_store_vN(s.smem, s.t, s.v, 4), "`indices` must be a sequence"),
    (lambda b, s: b.buffer_rsrc(s.smem, 64), "does not point to global memory"),
    (lambda b, s: b.buffer_load_vN(s.p, 0, 0, F16, 4), "must be buffer"),
    (lambda b, s: b.buffer_load_vN(s.rsrc, 0, 0, F16, 3), "not a scalar or vector of"),
    (lambda b, s: b.async_buffer_load_lds(s.rsrc, s.smem, 0, 0, 2), "1, 3 or 4 dwords"),
    (lambda b, s: b.s_setprio(4), "`level` must be 0 to 3, not 4"),
    (lambda b, s: b.launch(1, 2048), "does not have 1 to 1024 threads"),
    (lambda b, s: b.launch(1, s.n), "`block` must be a Python int"),
    (lambda b, s: loop(b, s, lambda: b.scf_yield()), "carries 1 values, not 0"),
    (
        lambda b, s: loop(b, s, lambda: b.scf_yield(s.n)),
        "is f32, but is given i32",
    ),
    (lambda b, s: loop(b, s, lambda: b.scf_yield([s.x])), "one by one"),
    (lambda b, s: b.scf_yield(s.x), "no `scf_for_iter` awaits values here"),
    (lambda b, s: b.scf_for_iter(0, 4, 1, [s.x]), "a tuple (a str, a Value)"),
    (lambda b, s: b.scf_for_iter(0, 4, 1, [("acc", 0.0)]), "a tuple (a str, a Value)"),
    (lambda b, s: b.scf_for_iter(0, 4, 1, []).results, "has no results before"),
    (lambda b, s: b.emit("no_such_op"), "there is no op 'no_such_op'"),
    (lambda b, s: b.compute("neg", 1), "takes values, not 1"),
]


def refusal(action):
    with pytest.raises(cotile.CompileError) as caught:
        action()
    (found,) = caught.value.diagnostics
    assert found.location.file == __file__
    return found


@pytest.mark.parametrize(("misuse", "words"), MISUSES, ids=[m[1] for m in MISUSES])
def test_a_bad_call_is_refused_at_once(misuse, words):
    scene = Scene()
    found = refusal(lambda: misuse(scene.b, scene))
    assert words in f"{found.message} {found.hint}"
    assert found.location.line == misuse.__code__.co_firstlineno
    assert "lambda b, s:" in str(found)


def test_values_are_keys_and_bits_may_be_packed():
    s = Scene()
    assert {s.t: 1, s.n: 2}[s.n] == 2 and s.x not in {s.t} and s.t not in (None, "t")
    assert s.b.const_i32(1) == s.b.const_i32(1) != s.b.const_i32(2)
    s.b.global_store(s.p, 0, s.t & 0xFFFF0000)
    s.b.global_store(s.q, 0, s.b.cast(s.t, ir.U32))
    s.b.smem_store(s.b.smem_alloc(ir.U8, [4]), [0], s.x)
    ir.verify(s.b.kernel)


def test_a_block_must_enter_a_side_of_its_branch():
    s = Scene()
    with pytest.raises(BuildError, match="neither side"), s.b.scf_if_else(s.cond):
        s.b.global_store(s.q, 0, s.t)


def test_a_loop_needs_one_yield_in_its_own_body():
    s = Scene()
    missing = refusal(lambda: loop(s.b, s, lambda: None))
    assert "gives no next value for acc" in missing.message
    assert "with b.scf_for_iter" in missing.location.text
    nested = refusal(lambda: loop(s.b, s, lambda: yield_in_a_branch(s.b, s)))
    assert nested.location.text.strip() == "b.scf_yield(s.x)"


def test_fragments_are_held_against_a_catalogued_instruction():
    s = Scene()
    op = cotile.ArchTarget.from_gfx("gfx942").mma.by_op_id("mfma_f32_32x32x8_f16")
    found = refusal(lambda: s.b.mma(op, s.v, s.v, s.b.zero_vec_f32(4)))
    assert "takes (vec<f16, 4>, vec<f16, 4>, vec<f32, 16>)" in found.message


def test_a_helper_is_reported_at_its_call():
    s = Scene()
    found = refusal(lambda: cotile.MfmaAtom.f16_16x16x16().emit(s.b, s.x, s.x, s.x))
    assert "MfmaAtom.f16_16x16x16().emit" in found.location.text


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
def test_a_value_out_of_its_scope_is_refused_by_compile(target):
    s, other = Scene(), Scene()
    with s.b.scf_if(s.cond):
        inner = s.t + 1
    s.b.global_store(s.p, inner, 1.0)
    other.b.global_store(other.p, s.t, 1.0)
    closed = refusal(lambda: cotile.compile(s.b.kernel, target))
    assert "outside the region" in closed.message
    assert "(s.p, inner, 1.0)" in closed.location.text
    foreign = refusal(lambda: cotile.compile(other.b.kernel, target))
    assert "not defined before it in this kernel" in foreign.message
    assert "(other.p, s.t, 1.0)" in foreign.location.text


def test_an_error_in_the_authors_own_code_is_left_alone():
    with pytest.raises(KeyError):
        IRBuilder("k").static_for(0, 1, 1, lambda i: {}[i])


# These take the IR's own objects, for those who write passes.
PLUMBING = {"append", "adopt", "inside", "new_region", "refuse", "operand"}
METHODS = [
    name
    for name, _ in inspect.getmembers(IRBuilder, inspect.isfunction)
    if name[0] != "_" and name not in PLUMBING
]


def call_at_random(name, rng):
    s = Scene()
    method = getattr(s.b, name)
    values = [s.p, s.n, s.x, s.v, s.cond, s.smem, s.rsrc, s.b.const_i32(1)]
    others = [0, 1, 4, -1, 0.5, None, "add", F16, I32, s.v.type, [], [s.t], [0, 1]]
    required = [
        p for p in inspect.signature(method).parameters.values() if p.default is p.empty
    ]
    named = {p.name: rng.choice(others) for p in required if p.kind is p.KEYWORD_ONLY}
    likely = values * 4 + others
    args = [
        rng.choice(likely if "Value" in p.annotation else others + values[:2])
        for p in required
        if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)
    ]
    result = method(*args, **named)
    if hasattr(result, "__enter__"):
        with result:
            pass
    ir.from_text(ir.to_text(s.b.kernel))
    ir.verify(s.b.kernel)


def test_no_arguments_give_an_internal_error():
    rng, refused = random.Random(0), 0
    for name in METHODS * 8:
        try:
            call_at_random(name, rng)
        except cotile.CompileError as error:
            refused += isinstance(error, BuildError)
    assert refused > 4 * len(METHODS)


def test_values_can_be_looked_for_in_lists():
    b = IRBuilder("search")
    x, y = b.param("x", F32), b.param("y", F32)
    assert x not in [y] and [y, x].index(x) == 1
