import llvmlite.binding as llvm
import numpy as np
import pytest
from support.every_op import build_low_function, build_tile_kernel
from support.lanes import Native, exported, module_text

from cotile import ir
from cotile.arch.cpu import CPUS, host_cpu
from cotile.backends.llvm import print_module
from cotile.ir import F32, I32, I64, PTR, PtrType, VectorType

TRIPLE = "x86_64-unknown-linux-gnu"


def build_scale(clutter=False):
    b = exported("scale")
    p, n = b.param("p", PtrType(F32)), b.param("other" if clutter else "n", I64)
    with b.scf_for(0, n) as i:
        if clutter:
            b.var(b.ptr_load(b.data("unused"), I64) * i)
        address = b.ptr_add(p, i)
        b.ptr_store(address, b.ptr_load(address, F32) * 0.5)
    return b.kernel


SCALE = f"""target triple = "{TRIPLE}"

define void @scale(ptr %p0, i64 %p1) nounwind {{
entry:
  %v0.any = icmp slt i64 0, %p1
  br i1 %v0.any, label %b0.start, label %b0.end
b0.start:
  br label %b0.body
b0.body:
  %v0 = phi i64 [ 0, %b0.start ], [ %v0.next, %b0.next ]
  %v1 = getelementptr [4 x i8], ptr %p0, i64 %v0
  %v2 = load float, ptr %v1, align 4
  %v3 = fmul contract float %v2, 0x3FE0000000000000
  store float %v3, ptr %v1, align 4
  br label %b0.next
b0.next:
  %v0.next = add nsw i64 %v0, 1
  %v0.more = icmp slt i64 %v0.next, %p1
  br i1 %v0.more, label %b0.body, label %b0.end
b0.end:
  ret void
}}
"""


def test_the_text_depends_only_on_what_a_function_does():
    read_back = ir.from_text(ir.to_text(build_scale()))
    for function in (build_scale(), build_scale(clutter=True), read_back):
        assert print_module([function], TRIPLE) == SCALE


@pytest.mark.parametrize(
    ("triple", "convention"),
    [("nvptx64-nvidia-cuda", "ptx_kernel"), ("amdgcn-amd-amdhsa", "amdgpu_kernel")],
)
def test_gpu_dialects_are_valid(triple, convention):
    b = exported("k")
    shared = b.bitcast(b.param("p", PTR), PtrType(ir.F16, "shared"))
    stack = b.compute("stack", bytes=8, local=True)
    b.ptr_store(stack, b.get(b.var(b.ptr_load(shared, ir.F16) + 1.0)))
    text = print_module([b.kernel], triple)
    llvm.parse_assembly(text).verify()
    assert f"define {convention} void @k" in text
    assert "%p0 to ptr addrspace(3)" in text


@pytest.mark.parametrize("name", CPUS)
def test_every_low_op_prints(name):
    text = module_text([build_low_function()], CPUS[name])
    llvm.parse_assembly(text).verify()
    assert "declare i32 @printf(ptr, ...)" in text


def test_what_was_not_lowered_is_refused():
    with pytest.raises(NotImplementedError, match="has no LLVM form"):
        print_module([build_tile_kernel()], TRIPLE)


def test_break_and_continue_reach_outer_loops():
    b = exported("f")
    n, total = b.param("n", I64), b.var(b.index(0))
    with b.scf_for(-3, n, 2) as i:
        with b.scf_for(0, 5) as j:
            with b.scf_if(b.cmp_eq(j, i)):
                b.continue_loop(1)
            with b.scf_if(i > 8):
                b.break_loop(1)
            b.set(total, b.get(total) + 1)
        b.set(total, b.get(total) + 100)
    b.ret(b.get(total))
    native = Native([b.kernel], host_cpu())
    assert [native("f", n) for n in (-3, -2, 2, 4, 99)] == [0, 105, 211, 214, 424]


def test_an_unsigned_loop_compares_without_sign():
    b = exported("f")
    total = b.var(b.index(0))
    with b.scf_for(b.const(100, ir.U8), b.param("n", ir.U8), 50) as i:
        b.set(total, b.get(total) + b.cast(i, I64))
    b.ret(b.get(total))
    assert Native([b.kernel], host_cpu())("f", 201) == 450


def test_calls_data_and_module_variables():
    helper = ir.IRBuilder("odd name\n")
    helper.kernel.attrs["noinline"] = True
    calls = helper.ptr_atomic("add", helper.symbol("calls", 8), helper.index(1))
    helper.ret(calls + helper.cast(helper.param("x", ir.I8), I64))
    b = exported("f")
    buffer = b.param("buffer", PTR)
    value = b.invoke(b.symbol("odd name\n"), [b.const(-5, ir.I8)], I64)
    args = [buffer, 32, b.data('"%ld\\%.1f é'), value, b.const(2.5, ir.F64)]
    b.ret(b.cast(b.invoke("snprintf", args, I32, fixed=3), I64))
    native, out = Native([helper.kernel, b.kernel], host_cpu()), np.zeros(32, np.uint8)
    texts = [bytes(out[: native("f", out)]).decode() for _ in range(2)]
    assert texts == ['"-5\\2.5 é', '"-4\\2.5 é']


def test_stack_memory_is_aligned_and_reserved_once():
    b = exported("f")
    with b.scf_for(0, 1_000_000) as i:
        memory = b.stack(4096)
        b.ptr_store(memory, i, atomic=True)
        b.ptr_store(b.symbol("last", 8), memory, atomic=True)
    b.ret(b.ptr_load(b.symbol("last", 8), I64))
    assert Native([b.kernel], host_cpu())("f") % 64 == 0


def test_masked_lanes_touch_no_memory(cpu):
    b = exported("f")
    p, out = b.param("p", PtrType(I32)), b.param("out", PtrType(I32))
    mask = b.iota(4) < b.param("n", I32)
    offsets = b.const([2, 0, 2**40, -(2**40)], VectorType(I64, 4))
    b.ptr_store(out, b.ptr_load(p, VectorType(I32, 4), mask))
    b.ptr_store(b.ptr_add(out, 4), b.gather(p, offsets, I32, mask))
    b.ptr_store(b.ptr_add(out, 8), b.iota(4), mask)
    b.scatter(b.ptr_add(out, 12), offsets, b.iota(4) + 5, mask)
    result = np.full(16, -1, np.int32)
    Native([b.kernel], cpu)("f", np.array([10, 11, 12], np.int32), result, 2)
    assert result.tolist() == [10, 11, 0, 0, 12, 10, 0, 0, 0, 1, -1, -1, 6, -1, 5, -1]
