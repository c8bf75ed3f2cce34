"""Loading and launching device functions. A module stays loaded for good."""

from __future__ import annotations

from ....ir import I32, I64, PTR, IRBuilder, Value
from ...cpu.native.function import is_set, is_zero, native
from ...gpu.host.abi import GRID, IMAGE, LINK
from .api import THREAD_LIMIT
from .calls import Calls


@native(PTR, PTR, PTR, PTR, result=PTR)
def driver_load(
    b: IRBuilder, link: Value, image: Value, name: Value, grid: Value
) -> None:
    """A module belongs to the device that is current when it is loaded."""
    hip = Calls(b, link)
    place = IMAGE.address(b, image, "modules", LINK.load(b, link, "device"))
    with b.scf_if(is_zero(b, b.ptr_load(place, PTR, atomic=True))):
        module = hip.get(PTR, "hipModuleLoadData", IMAGE.load(b, image, "binary"))
        # Where threads race, all take the first, since a module has variables.
        earlier = b.ptr_atomic("cas", place, b.bitcast(module, I64), 0)
        with b.scf_if(is_set(b, earlier)):
            hip.run("hipModuleUnload", module)
    module = b.ptr_load(place, PTR, atomic=True)
    GRID.store(b, grid, "function", hip.get(PTR, "hipModuleGetFunction", module, name))
    hip.succeed()


@native(PTR, PTR, PTR, result=PTR)
def driver_encode(b: IRBuilder, link: Value, encoded: Value, map: Value) -> None:
    Calls(b, link).refuse("an AMD GPU has no tensor maps")


@native(PTR, PTR, result=PTR)
def driver_launch(b: IRBuilder, link: Value, grid: Value) -> None:
    """The blocks of a cluster are independent here, so they go as a plain grid."""
    hip = Calls(b, link)
    blocks, threads = (
        [GRID.load(b, grid, name, axis) for axis in range(3)]
        for name in ("blocks", "threads")
    )
    for axis, count, size in zip("xyz", blocks, threads, strict=True):
        with b.scf_if((count >= THREAD_LIMIT) | (count * size >= THREAD_LIMIT)):
            text = f"a launch has %lld blocks of %lld threads along {axis}"
            hip.refuse(f"{text}, and HIP takes fewer than 2^32 in all", count, size)
    sizes = [b.cast(n, I32) for n in (*blocks, *threads, GRID.load(b, grid, "shared"))]
    function, params = (GRID.load(b, grid, name) for name in ("function", "params"))
    arguments = function, *sizes, hip.stream, params
    joint, plain = b.scf_if_else(is_set(b, GRID.load(b, grid, "cooperative")))
    with joint:
        hip.run("hipModuleLaunchCooperativeKernel", *arguments)
    with plain:
        hip.run("hipModuleLaunchKernel", *arguments, 0)
    hip.succeed()
