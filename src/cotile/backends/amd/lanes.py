"""A lane kernel for an AMD GPU. Its lane ops stay, for the legaliser."""

from __future__ import annotations

from ...arch import ArchTarget
from ...ir import KernelDef
from ...passes.lanes.host import Host
from ...passes.lanes.rules import check_wave_size
from ..gpu.lanes import DeviceWriter, emit_launch
from ..gpu.split import Lowered

# A dispatch counts the threads along each axis of its grid in 32 bits.
_MOST_THREADS = (1 << 32) - 1


def lower_lanes(kernel: KernelDef, gpu: ArchTarget) -> Lowered:
    host = Host(kernel)
    check_wave_size(host.lanes, gpu.name, gpu.wave_size)
    writer = DeviceWriter(
        host.lanes, host.stated_block, gpu.name, gpu.lds_capacity_bytes
    )
    device = writer.run()
    if writer.shared_bytes:
        device.attrs["lds_bytes"] = writer.shared_bytes
    threads = host.grid[0] * host.block[0]
    host.b.require(
        threads <= _MOST_THREADS,
        *("the grid has ", threads, f" threads along x, and may have {_MOST_THREADS}"),
        code="grid-size",
        hint="give each thread more of the work, or use the grid's other axes",
    )
    return Lowered(emit_launch(host), (device,))
