"""Wrong PTX and wrong requests get a report that says where and why."""

import re

import numpy as np
import pytest
from support.ptx import finding, module_text, run
from support.triton_products import attention_run, pointer_run, tma_run

from cotile.arch.nvidia import NVIDIA_GPUS
from cotile.diagnostics import LaunchError, SimulationError
from cotile.sim.ptx import Device

KERNELS = {
    "ampere": lambda: pointer_run("f2", "f4", (32, 64, 32), capability=89),
    "tma": lambda: tma_run("f2", (64, 32, 64)),
    "attention": attention_run,
}


@pytest.mark.parametrize(
    ("kernel", "pattern", "replacement", "code", "place"),
    [
        ("ampere", r"cp.async.wait_group\s+\d;", "", "in-flight", "ldmatrix"),
        ("ampere", r"(wait_group\s+)2;", r"\g<1>3;", "in-flight", "ldmatrix"),
        ("ampere", r"cp.async.commit_group;", "", "in-flight", "ldmatrix"),
        ("ampere", r"bar.sync\s+0;", "", "race", "ldmatrix"),
        ("tma", r"fence.proxy.async[\w.:]*;", "", "missing-fence", "cp.async.bulk"),
        ("tma", r"wgmma.fence.sync.aligned;", "", "missing-fence", "wgmma.mma"),
        ("tma", r"wgmma.wait_group.sync.aligned 0;", "", "in-flight", "cvt"),
        (
            "tma",
            r"(wait_group.sync.aligned) 1;",
            r"\1 2;",
            "in-flight",
            "cp.async.bulk",
        ),
        ("tma", r"wgmma.commit_group.sync.aligned;", "", "in-flight", "cp.async.bulk"),
        ("tma", r"(?s)mbarrier.try_wait[^;]*;[^;]*;", "", "in-flight", "wgmma.mma"),
        ("tma", r"cp.async.bulk.wait_group[^;]*;", "", "early-exit", "cp.async.bulk"),
        ("tma", r"(expect_tx.*), \d+;", r"\1, 16384;", "deadlock", "mbarrier.try_wait"),
        (
            "tma",
            r"(expect_tx.*), \d+;",
            r"\1, 8192;",
            "ring-overrun|in-flight",
            "mbarrier|wgmma",
        ),
        ("tma", r"@%p\d+ mbarrier.init[^;]*;", "", "uninitialised", "mbarrier.arrive"),
        ("tma", r"bar.sync\s+0;", "", "race", "mbarrier.try_wait"),
        (
            "attention",
            r"(?s)(wgmma.mma_async.*)wgmma.fence.sync.aligned;",
            r"\1",
            "missing-fence",
            "wgmma.mma",
        ),
    ],
)
def test_a_fault_planted_in_tritons_ptx_is_reported(
    kernel, pattern, replacement, code, place
):
    launch, _, _ = KERNELS[kernel]()
    faulty, count = re.subn(pattern, replacement, launch.ptx)
    assert count
    with pytest.raises(SimulationError) as caught:
        launch(faulty)
    found = caught.value.diagnostics[0]
    assert re.fullmatch(code, found.code), found
    assert re.search(place, found.location.text), found
    assert found.location.text == faulty.split("\n")[found.location.line - 1].strip()
    assert re.search(r"threads? \d", found.message)


LDMATRIX = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s];"


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("frobnicate.u32 %r0, %r1;", "unknown-instruction", "frobnicate.u32"),
        ("exit; add.odd.u32 %r0, %r1, 1;", "unknown-instruction", "add.odd.u32"),
        ("mov.u32 %r0, %r64;", "unknown-instruction", "%r64"),
        ("add.u32 %r0, %r1;", "invalid-ptx", "3 operands"),
        ("add.u64 %d0, %d1, %r1;", "invalid-ptx", "%r1 is .b32"),
        ("add.u32 %r0, %r1, 1x;", "invalid-ptx", "1x"),
        ("bra nowhere;", "invalid-ptx", "nowhere"),
        ("{", "invalid-ptx", "closing brace"),
        ("?", "invalid-ptx", "not PTX"),
        ("call missing;", "unknown-instruction", "missing"),
        ("@!%first trap;", "trap", "thread 1 of block (0, 0, 0)"),
        ("ld.global.u32 %r0, [%mine+4000];", "invalid-address", "thread 24"),
        ("ld.global.u32 %r0, [%mine+-4];", "invalid-address", "thread 0"),
        ("ld.global.u64 %d0, [%mine];", "misaligned", "thread 1"),
        ("st.shared.u32 [%s+8192], 0;", "invalid-address", "shared memory"),
        ("st.local.u32 [0], 0;", "invalid-address", "0 bytes of local"),
        ("st.u32 [%map], 0;", "invalid-address", "read-only"),
        ("ld.shared.u32 %r0, [%s];", "uninitialised", "0x400"),
        ("st.global.u32 [%data], %t;", "race", "byte 0"),
        ("@%first st.u64 [%data], 0; ld.u8 %r0, [%data+7];", "race", "byte 7"),
        (f"@%first {LDMATRIX}", "divergent", "only thread 0"),
        (f"@%first exit; {LDMATRIX}", "divergent", "only threads 1-31"),
        ("@%first bar.sync 0; @!%first bar.sync 0;", "divergent", "only thread 0"),
        ("shfl.sync.idx.b32 %r0, %t, 0, 31, 1;", "divergent", "member mask"),
        ("wgmma.fence.sync.aligned;", "divergent", "warpgroup"),
        ("bar.sync 16;", "barrier-misuse", "has 16"),
        ("bar.sync 1, 48;", "barrier-misuse", "multiple of 32"),
        ("barrier.cluster.wait;", "barrier-misuse", "before it has arrived"),
    ],
)
def test_a_broken_rule_is_reported(body, code, words):
    found = finding(body)
    assert (found.code, found.location.file) == (code, "kernel.ptx"), found
    assert words in found.message


def test_blocks_race_with_each_other():
    found = finding("st.global.u32 [%mine], %b;", blocks=2)
    assert "block (1, 0, 0)" in found.message and "block (0, 0, 0)" in found.message


def test_writes_of_one_value_are_only_a_warning():
    found, statistics = run("st.global.u32 [%data], 7;")
    assert found[0] == 7
    assert [warning.code for warning in statistics.warnings] == ["redundant-write"]


def test_an_instruction_must_exist_on_the_target():
    text = module_text("elect.sync _|%p0, -1;").replace("sm_90a", "sm_80")
    with pytest.raises(SimulationError, match=r"needs \.target sm_90"):
        Device().load_module(text)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"grid": (1, 70000)}, "grid"),
        ({"grid": 0}, "grid"),
        ({"block": 256}, "more than 128"),
        ({"shared_bytes": 228 << 10}, "shared memory"),
        ({"params": [bytes(8)]}, "parameters"),
        ({"cluster": 2}, "multiple of the cluster"),
        ({"grid": 16, "cluster": 16}, "1 to 8"),
    ],
)
def test_a_launch_is_refused_as_by_the_driver(changes, words):
    device = Device()
    kernel = device.load_module(module_text("", "", ".maxntid 128")).function("kernel")
    good = {"grid": 3, "block": 32, "shared_bytes": 0, "params": [bytes(8), bytes(128)]}
    device.launch(kernel, **good)
    with pytest.raises(LaunchError, match=words):
        device.launch(kernel, **good | changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"address": 8}, "address"),
        ({"strides": [1022]}, "strides"),
        ({"dims": [0, 4]}, "dimensions"),
        ({"box": [64, 257]}, "box sizes"),
        ({"box": [4, 8]}, "multiple of 16"),
        ({"swizzle": 2}, "more than the swizzle's 64"),
        ({"dims": [1] * 6}, "rank"),
        ({"data_type": 1, "oob_fill": 1}, "fill mode"),
    ],
)
def test_a_tensor_map_is_refused_as_by_the_driver(changes, words):
    good = {"data_type": 6, "address": 256, "dims": [511, 4], "strides": [1024]}
    good |= {"box": [64, 8], "element_strides": [1, 1], "swizzle": 3}
    assert len(Device().encode_tensor_map(**good)) == 128
    with pytest.raises(LaunchError, match=words):
        Device().encode_tensor_map(**good | changes)
    with pytest.raises(LaunchError, match="no tensor maps"):
        Device(NVIDIA_GPUS["sm_80"]).encode_tensor_map(**good)


def test_the_host_stays_inside_allocations():
    device = Device()
    address = device.alloc(10)
    device.write(address + 2, np.arange(8, dtype="u1")[::-1])
    assert device.read(address + 8, 2) == b"\x01\x00"
    assert device.contains(address + 9) and not device.contains(address + 10)
    with pytest.raises(LaunchError, match="not in one allocation"):
        device.read(address + 8, 3)
    device.free(address)
    with pytest.raises(LaunchError, match="no allocation"):
        device.free(address)
