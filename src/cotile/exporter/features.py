"""How a library asks an x86-64 processor and its system for an instruction set."""

from __future__ import annotations

from ..arch import CpuTarget

_EAX, _EBX, _ECX, _EDX = range(4)

# By the leaf, subleaf and register of `cpuid`, LLVM's name for each bit.
BITS = {
    (1, 0, _ECX): {
        0: "sse3", 9: "ssse3", 12: "fma", 13: "cx16", 19: "sse4.1", 20: "sse4.2",
        22: "movbe", 23: "popcnt", 26: "xsave", 27: "osxsave", 28: "avx", 29: "f16c",
    },
    (7, 0, _EBX): {
        3: "bmi", 5: "avx2", 8: "bmi2", 16: "avx512f", 17: "avx512dq", 28: "avx512cd",
        30: "avx512bw", 31: "avx512vl",
    },
    (7, 0, _ECX): {11: "avx512vnni"},
    (7, 0, _EDX): {22: "amx-bf16", 24: "amx-tile", 25: "amx-int8"},
    (7, 1, _EAX): {5: "avx512bf16"},
    (0x80000001, 0, _ECX): {0: "sahf", 5: "lzcnt", 6: "sse4a"},
}  # fmt: skip
# What every instruction set implies, as none is below x86-64-v2.
_IMPLIED = {"sse3", "ssse3", "cx16", "sse4.1", "sse4.2", "popcnt", "sahf"}
# The registers that a system must save for a feature, as bits of XCR0.
_STATE = {"avx": 0x06, "avx512f": 0xE6, "amx-tile": 0x600E6}


def saved_state(cpu: CpuTarget) -> int:
    return max(_STATE.get(feature, 0) for feature in cpu.features)


def cpuid_masks(cpu: CpuTarget) -> list[tuple[int, int, int, int]]:
    """The leaves, subleaves and registers to read, with the bits that must be set."""
    if cpu.machine != "x86_64":
        return []
    wanted = {*cpu.features, *cpu.marks, *_IMPLIED}
    if saved_state(cpu):
        wanted |= {"xsave", "osxsave"}
    if unknown := wanted.difference(*(bits.values() for bits in BITS.values())):
        raise NotImplementedError(f"no bit of cpuid is known for {sorted(unknown)}")
    masks = {
        place: sum(1 << bit for bit, name in bits.items() if name in wanted)
        for place, bits in BITS.items()
    }
    return [(*place, mask) for place, mask in masks.items() if mask]
