"""Runs pieces of PTX, written for a test, in the emulator."""

import numpy as np
import pytest

from cotile.diagnostics import SimulationError
from cotile.sim.ptx import Device

HEAD = """\
.version 8.4
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 memory[];
{before}
.visible .entry kernel(.param .u64 data, .param .align 64 .b8 map[128])
{directives}
{{
.reg .pred %p<8>, %first;
.reg .b16 %h<8>;
.reg .b32 %r<64>, %t, %b, %s;
.reg .b64 %d<16>, %data, %mine, %map;
mov.u32 %t, %tid.x;
mov.u32 %b, %ctaid.x;
mov.u32 %s, memory;
setp.eq.u32 %first, %t, 0;
ld.param.u64 %data, [data];
mad.wide.u32 %mine, %t, 4, %data;
mov.u64 %map, map;
cvta.param.u64 %map, %map;
{body}
}}
"""


def module_text(body, before="", directives=""):
    return HEAD.format(body=body, before=before, directives=directives)


def run(
    body,
    data=None,
    *,
    threads=32,
    blocks=1,
    before="",
    directives="",
    tensor=None,
    **launch,
):
    """The array `data` after a kernel, and the launch's statistics.

    In `body`, %t and %b are the thread and the block, %first tells thread 0, and %s is
    8 KiB of shared memory. %data is the array, %mine its word number %t, and %map a
    tensor map of it, whose arguments `tensor` gives.
    """
    data = np.zeros(1024, "u4") if data is None else data
    device = Device()
    function = device.load_module(module_text(body, before, directives)).function(
        "kernel"
    )
    address = device.alloc(data.nbytes)
    device.write(address, data)
    encoded = (
        device.encode_tensor_map(address=address, **tensor) if tensor else bytes(128)
    )
    params = [np.uint64(address).tobytes(), encoded]
    statistics = device.launch(function, blocks, threads, 8192, params, **launch)
    found = np.frombuffer(device.read(address, data.nbytes), data.dtype)
    return found.reshape(data.shape), statistics


def finding(body, data=None, **keywords):
    """The diagnostic that a kernel must end with."""
    with pytest.raises(SimulationError) as caught:
        run(body, data, **keywords)
    return caught.value.diagnostics[0]


def evaluate(opcode, result, *operands):
    """An instruction's results, as the type `result`, for arrays of operands."""
    operands = np.broadcast_arrays(*map(np.atleast_1d, operands))
    slots = np.zeros((-(-len(operands[0]) // 1024) * 1024, 8), "u8")
    lines = ["mad.lo.u32 %t, %b, 1024, %t;", "mad.wide.u32 %mine, %t, 64, %data;"]
    names = []
    for slot, values in enumerate([np.zeros(1, result), *operands]):
        size = max(values.itemsize, 2)
        slots[: len(values), slot] = values.view(f"u{values.itemsize}")
        name = f"%{' h r   d'[size - 1]}{slot}"
        lines.append(f"ld.global.b{8 * size} {name}, [%mine+{8 * slot}];")
        if values.dtype == bool:
            lines.append(f"setp.ne.b16 %p{slot}, {name}, 0;")
        names.append(f"%p{slot}" if values.dtype == bool else name)
    lines.append(f"{opcode} {', '.join(names)};")
    result = np.dtype(result)
    if result == np.dtype(bool):
        lines.append("selp.b16 %h0, 1, 0, %p0;")
    lines.append(
        f"st.global.b{8 * result.itemsize} [%mine], {names[0].replace('p', 'h')};"
    )
    found, _ = run("\n".join(lines), slots, threads=1024, blocks=len(slots) // 1024)
    return found[: len(operands[0]), 0].astype(f"u{result.itemsize}").view(result)
