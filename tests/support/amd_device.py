"""Launch a builder's function on `sim.amd` directly, with no host code."""

import numpy as np
import pytest

from cotile import SimulationError
from cotile.arch import ArchTarget
from cotile.backends.amd.codegen import finish_devices
from cotile.backends.amd.pipeline import lower_kernel
from cotile.ir import I32, IRBuilder, PtrType
from cotile.sim.amd import Device

CHIPS = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
# One for each encoding of a wait.
GENERATIONS = ["gfx942", "gfx1030", "gfx1100", "gfx1201"]


def wave_of(chip):
    return ArchTarget.from_gfx(chip).wave_size


def start(*names, elem=I32):
    """A builder, the thread's id, and a pointer parameter for each name."""
    b = IRBuilder("k")
    pointers = [b.param(name, PtrType(elem)) for name in names]
    return b, b.thread_id_x(), *pointers


def run_function(
    function, chip, grid, threads, *args, lds=0, cooperative=False, others=()
):
    """Run final low IR, which may call `others`. Arrays are updated in place."""
    device, params, places = Device(chip), [], []
    for arg in args:
        if isinstance(arg, np.ndarray):
            places.append((arg, device.alloc(arg.nbytes)))
            device.write(places[-1][1], arg)
            arg = np.int64(places[-1][1])
        params.append(arg.tobytes())
    statistics = device.launch(
        [function, *others], function.name, grid, threads, lds, params, cooperative
    )
    for array, address in places:
        content = np.frombuffer(device.read(address, array.nbytes), array.dtype)
        array[...] = content.reshape(array.shape)
    return statistics


def run(b, chip, grid, threads, *args, **options):
    """Lower and legalise a lane kernel, and run that."""
    gpu = ArchTarget.from_gfx(chip)
    (function,) = finish_devices(lower_kernel(b.kernel, gpu).devices, gpu).functions
    return run_function(function, chip, grid, threads, *args, **options)


def finding(code, runner, *args, **options):
    """The finding of that code with which `runner` must end."""
    with pytest.raises(SimulationError) as caught:
        runner(*args, **options)
    found = caught.value.diagnostics[0]
    assert found.code == code, str(caught.value)
    return found


def line_of(found):
    """The text of the Python line that a finding or a note points to."""
    return found.location.text.strip()


def zeros(count):
    return np.zeros(count, np.int32)
