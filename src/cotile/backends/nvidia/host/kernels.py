"""Loading and launching device functions.

A function is a `CUkernel`, which belongs to no context, and stays loaded for good.
"""

from __future__ import annotations

from ....arch.limits import PORTABLE_CLUSTER
from ....ir import I32, I64, PTR, U8, IRBuilder, Value
from ...cpu.native import libc
from ...cpu.native.function import is_set, is_zero, native
from ...gpu.host.abi import GRID, IMAGE, LINK, MAP, MAP_RANK
from .api import CONSTANTS, LAUNCH_ATTRIBUTE, LAUNCH_CONFIG, MAP_SWIZZLES, MAP_TYPES
from .calls import GPU, Calls

_SHARED_LIMIT = "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"


@native(PTR, PTR, PTR, result=PTR)
def try_library(b: IRBuilder, link: Value, library: Value, name: Value) -> None:
    """A driver that loads lazily looks at the code only when a context needs it."""
    cuda = Calls(b, link)
    kernel = cuda.get(PTR, "cuLibraryGetKernel", library, name)
    cuda.get(PTR, "cuKernelGetFunction", kernel)
    cuda.succeed()


@native(PTR, PTR, PTR, PTR, result=PTR)
def load_code(
    b: IRBuilder, link: Value, code: Value, name: Value, place: Value
) -> None:
    cuda = Calls(b, link)
    library = cuda.get(PTR, "cuLibraryLoadData", code, 0, 0, 0, 0, 0, 0)
    reason = try_library(b, link, library, name)
    with b.scf_if(is_set(b, reason)):
        cuda.run("cuLibraryUnload", library)
        b.ret(reason)
    # Where threads race, all take the first, since a module has variables.
    earlier = b.ptr_atomic("cas", place, b.bitcast(library, I64), 0)
    with b.scf_if(is_set(b, earlier)):
        cuda.run("cuLibraryUnload", library)
    cuda.succeed()


def _library(cuda: Calls, image: Value, name: Value) -> Value:
    """From the cubin, or from the PTX where the chip or the driver cannot take that."""
    b, link = cuda.b, cuda.link
    place = IMAGE.address(b, image, "modules", LINK.load(b, link, "device"))
    binary = IMAGE.load(b, image, "binary")
    family = b.cmp_eq(
        GPU.load(b, cuda.gpu, "chip") // 10, IMAGE.load(b, image, "chip") // 10
    )

    def is_missing() -> Value:
        return is_zero(b, b.ptr_load(place, PTR, atomic=True))

    with b.scf_if(is_missing() & is_set(b, binary) & family):
        load_code(b, link, binary, name, place)
    with b.scf_if(is_missing()):
        cuda.forward(load_code(b, link, IMAGE.load(b, image, "text"), name, place))
    return b.ptr_load(place, PTR, atomic=True)


def _emit_shared_limit(cuda: Calls, kernel: Value) -> Value:
    fixed = cuda.get(
        I32,
        "cuKernelGetAttribute",
        "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES",
        kernel,
        cuda.device,
    )
    return cuda.attribute(_SHARED_LIMIT, cuda.device) - fixed


@native(PTR, PTR, PTR, PTR, result=PTR)
def driver_load(
    b: IRBuilder, link: Value, image: Value, name: Value, grid: Value
) -> None:
    cuda = Calls(b, link)
    kernel = cuda.get(PTR, "cuLibraryGetKernel", _library(cuda, image, name), name)

    def allow(attribute: str, value: Value | int) -> None:
        constant = f"CU_FUNC_ATTRIBUTE_{attribute}"
        cuda.run("cuKernelSetAttribute", constant, value, kernel, cuda.device)

    allow("MAX_DYNAMIC_SHARED_SIZE_BYTES", _emit_shared_limit(cuda, kernel))
    with b.scf_if(GRID.load(b, grid, "cluster") > PORTABLE_CLUSTER):
        allow("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
    GRID.store(b, grid, "function", kernel)
    cuda.succeed()


@native(PTR, PTR, PTR, result=PTR)
def driver_encode(b: IRBuilder, link: Value, encoded: Value, map: Value) -> None:
    cuda = Calls(b, link)
    type = b.ptr_load(
        b.ptr_add(b.data(bytes(MAP_TYPES)), MAP.load(b, map, "dtype")), U8
    )
    swizzle = b.const(0, I32)
    for size, mode in MAP_SWIZZLES.items():
        chosen = b.cmp_eq(MAP.load(b, map, "swizzle"), size)
        swizzle = b.select(chosen, mode, swizzle)
    cuda.run(
        *("cuTensorMapEncodeTiled", encoded, b.cast(type, I32)),
        *(MAP.load(b, map, name) for name in ("rank", "data")),
        *(MAP.address(b, map, name) for name in ("extents", "strides", "box")),
        b.data((1).to_bytes(4, "little") * MAP_RANK),
        *("CU_TENSOR_MAP_INTERLEAVE_NONE", swizzle),
        *("CU_TENSOR_MAP_L2_PROMOTION_L2_128B", "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE"),
    )
    cuda.succeed()


def _emit_attributes(b: IRBuilder, grid: Value, config: Value) -> None:
    size = 2 * LAUNCH_ATTRIBUTE.size
    attributes, count = libc.memset(b, b.stack(size), 0, size), b.var(b.const(0, I32))
    cluster = b.cast(GRID.load(b, grid, "cluster"), I32)
    one = b.const(1, I32)
    for name, wanted, values in (
        ("CLUSTER_DIMENSION", cluster > 1, [cluster, one, one]),
        ("COOPERATIVE", is_set(b, GRID.load(b, grid, "cooperative")), [one]),
    ):
        with b.scf_if(wanted):
            attribute = LAUNCH_ATTRIBUTE.at(b, attributes, b.get(count))
            number = CONSTANTS[f"CU_LAUNCH_ATTRIBUTE_{name}"]
            LAUNCH_ATTRIBUTE.store(b, attribute, "id", number)
            for position, value in enumerate(values):
                LAUNCH_ATTRIBUTE.store(b, attribute, "value", value, position)
            b.set(count, b.get(count) + 1)
    LAUNCH_CONFIG.store(b, config, "attrs", attributes)
    LAUNCH_CONFIG.store(b, config, "numAttrs", b.get(count))


@native(PTR, PTR, result=PTR)
def driver_launch(b: IRBuilder, link: Value, grid: Value) -> None:
    cuda, config = Calls(b, link), b.stack(LAUNCH_CONFIG.size)
    kernel, shared = (GRID.load(b, grid, name) for name in ("function", "shared"))
    sizes = [GRID.load(b, grid, n, a) for n in ("blocks", "threads") for a in range(3)]
    sizes.append(shared)
    for name, size in zip(LAUNCH_CONFIG.names, sizes, strict=False):
        LAUNCH_CONFIG.store(b, config, name, b.cast(size, I32))
    LAUNCH_CONFIG.store(b, config, "hStream", cuda.stream)
    _emit_attributes(b, grid, config)
    params = GRID.load(b, grid, "params")
    status = cuda.attempt("cuLaunchKernelEx", config, kernel, params, 0)
    with b.scf_if(b.cmp_eq(status, CONSTANTS["CUDA_ERROR_INVALID_VALUE"])):
        limit = b.index(_emit_shared_limit(cuda, kernel))
        with b.scf_if(shared > limit):
            text = "a block needs %lld bytes of shared memory, and this GPU has %lld"
            cuda.refuse(text, shared, limit)
    cuda.check("cuLaunchKernelEx", status)
    cuda.succeed()
