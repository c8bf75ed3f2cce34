"""What `cotile.arch` says of each chip, against LLVM's own tables."""

import re
import subprocess

import pytest

from cotile.arch import AMD_GPUS, occupancy
from cotile.ir import VectorType

chips = pytest.mark.parametrize("gpu", AMD_GPUS.values(), ids=str)
NAMES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def run(tool, gpu, text):
    triple = "-mtriple" if tool == "llc" else "-triple"
    command = [f"{tool}-22", f"{triple}=amdgcn-amd-amdhsa", f"-mcpu={gpu.name}"]
    return subprocess.run(
        command, input=text, text=True, capture_output=True, timeout=60
    )


def spell(type):
    if isinstance(type, VectorType):
        return f"<{type.count} x {spell(type.elem)}>"
    return NAMES.get(type.name, type.name)


def calling(op):
    packed, acc = spell(op.packed_type), spell(op.c_type)
    named = {"a": f"{packed} %a", "b": f"{packed} %b", "c": f"{acc} %c"}
    args = [named.get(x) or f"{spell(x.type)} {int(x.value)}" for x in op.arguments]
    return (
        f"define {acc} @{op.op_id}({', '.join(named.values())}) {{\n"
        f"  %d = call {acc} @{op.intrinsic}({', '.join(args)})\n  ret {acc} %d\n}}\n"
    )


@chips
def test_each_intrinsic_selects_its_instruction(gpu):
    done = run("llc", gpu, "".join(map(calling, gpu.mma)))
    assert done.returncode == 0, done.stderr
    lines = re.findall(r"^\tv_((?:mfma|wmma)\w+)(.*)", done.stdout, re.MULTILINE)
    for op, (mnemonic, operands) in zip(gpu.mma, lines, strict=True):
        expected = (
            re.sub(r"(_[iu]8)+$", "_iu8", op.op_id) if op.family == "wmma" else op.op_id
        )
        if op.a_frag_len == 32:
            expected = expected[:-7] + "f8f6f4"
            assert ("cbsz:1" in operands) == (op.a_dtype.name == "f8e5m2")
            assert ("blgp:1" in operands) == (op.b_dtype.name == "f8e5m2")
        if expected.endswith("iu8") and "i8" in (op.a_dtype.name, op.b_dtype.name):
            signs = [int(dtype.kind == "int") for dtype in (op.a_dtype, op.b_dtype)]
            assert f"neg_lo:[{signs[0]},{signs[1]},0]" in operands
        assert mnemonic.removesuffix("_1k").replace("_", "") == expected.replace(
            "_", ""
        )


def using(name, vgprs=1, lds=0, scratch=0):
    """A kernel of 256 threads that holds so many registers and bytes."""
    clobbers = f"~{{v{min(vgprs, 256) - 1}}}" + f",~{{a{vgprs - 257}}}" * (vgprs > 256)
    memory, body = "", f'call void asm sideeffect "", "{clobbers}"()\n'
    if lds:
        memory = f"@{name}.lds = addrspace(3) global [{lds} x i8] poison\n"
        body += f"store volatile i8 0, ptr addrspace(3) @{name}.lds\n"
    if scratch:
        body += f"%p = alloca [{scratch} x i8], addrspace(5)\n"
        body += "store volatile i8 0, ptr addrspace(5) %p\n"
    size = '"amdgpu-flat-work-group-size"="256,256"'
    return (
        f"{memory}define amdgpu_kernel void @{name}() {size} {{\n{body}ret void\n}}\n"
    )


@chips
def test_occupancy(gpu):
    cases = [(vgprs, 0) for vgprs in (1, 64, 65, 73, 97, 121, 129, 169, 241, 256)]
    cases += [(gpu.registers, 0), (1, 20480), (1, 30720), (1, gpu.lds_capacity_bytes)]
    done = run("llc", gpu, "".join(using(f"k{n}", *c) for n, c in enumerate(cases)))
    assert done.returncode == 0, done.stderr
    theirs = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", done.stdout)]
    ours = [occupancy(gpu, threads=256, vgprs=v, lds_bytes=size) for v, size in cases]
    # LLVM counts a SIMD's share of work-groups that do not fit whole.
    whole = 256 // gpu.wave_size // gpu.limits.simds
    assert [one.waves_per_simd for one in ours] == [n - n % whole for n in theirs]
    assert [ours[n].limiter for n in (0, 9, -1)] == ["waves", "vgprs", "lds"]


@chips
def test_the_limits_of_memory(gpu):
    lds, scratch = gpu.lds_capacity_bytes, gpu.scratch_bytes
    done = run("llc", gpu, using("a", lds=lds + 1) + using("b", scratch=scratch + 1))
    assert re.findall(r"exceeds limit \((\d+)\)", done.stderr) == [
        str(lds),
        str(scratch),
    ]
    assert occupancy(gpu, threads=64, vgprs=8, lds_bytes=lds + 1)[:2] == (0, 0)


@chips
def test_the_special_accesses_of_lds(gpu):
    widths = {1: "ubyte", 2: "ushort", 4: "dword", 12: "dwordx3", 16: "dwordx4"}
    lines = [f"buffer_load_{name} v0, s[0:3], 0 offen lds" for name in widths.values()]
    lines.append("ds_read_b64_tr_b16 v[0:1], v2")
    done = run("llvm-mc", gpu, "\n".join(lines))
    refused = {int(n) for n in re.findall(r"<stdin>:(\d+):\d+: error", done.stderr)}
    taken = [width for n, width in enumerate(widths, 1) if n not in refused]
    assert tuple(taken) == gpu.memory.direct_to_lds_bytes
    assert (len(lines) not in refused) == gpu.memory.has_ds_read_tr
