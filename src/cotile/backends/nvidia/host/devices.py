"""Choosing a device and a context, and the memory and streams in it."""

from __future__ import annotations

from ....ir import I32, I64, PTR, IRBuilder, Value
from ...cpu.native import libc
from ...cpu.native.function import is_set, is_zero, native
from ...gpu.host.abi import IMAGE, LINK
from .api import CONSTANTS, POOL_PROPERTIES
from .calls import GPU, Calls

_QUERIES = ("MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL")
# So much of our temporary memory stays reserved when the device is idle.
_KEPT_BYTES = 256 << 20


@native(PTR, PTR, PTR, result=PTR)
def driver_locate(b: IRBuilder, link: Value, address: Value, device: Value) -> None:
    cuda, count = Calls(b, link), len(_QUERIES)
    numbers = [CONSTANTS[f"CU_POINTER_ATTRIBUTE_{name}"] for name in _QUERIES]
    queries = b.data(b"".join(number.to_bytes(4, "little") for number in numbers))
    answers, places = (
        libc.memset(b, b.stack(8 * count), 0, 8 * count),
        b.stack(8 * count),
    )
    for offset in range(0, 8 * count, 8):
        b.ptr_store(b.ptr_add(places, offset), b.ptr_add(answers, offset))
    # Unlike its singular form, this succeeds on memory that the driver does not know.
    cuda.run("cuPointerGetAttributes", count, queries, places, address)
    kind, managed, ordinal = (
        b.ptr_load(b.ptr_add(answers, 8 * n), I32) for n in range(count)
    )
    with b.scf_if(is_set(b, managed)):
        LINK.store(b, link, "waits", 1)
    far = b.cmp_eq(kind, CONSTANTS["CU_MEMORYTYPE_DEVICE"]) | is_set(b, managed)
    b.ptr_store(device, b.select(far, ordinal, -1))
    cuda.succeed()


@native(PTR, result=PTR)
def survey(b: IRBuilder, link: Value) -> None:
    """Fill in the link's `GPU`. Threads that race here write the same."""
    cuda = Calls(b, link)
    handle = cuda.get(I32, "cuDeviceGet", LINK.load(b, link, "device"))
    major, minor = (
        cuda.attribute(f"COMPUTE_CAPABILITY_{part}", handle)
        for part in ("MAJOR", "MINOR")
    )
    GPU.store(b, cuda.gpu, "handle", handle)
    GPU.store(
        b, cuda.gpu, "has_pools", cuda.attribute("MEMORY_POOLS_SUPPORTED", handle)
    )
    GPU.store(b, cuda.gpu, "chip", major * 10 + minor, atomic=True)
    cuda.succeed()


def _check_chip(cuda: Calls, image: Value) -> None:
    b = cuda.b
    chip, wanted = GPU.load(b, cuda.gpu, "chip"), IMAGE.load(b, image, "chip")
    exact = is_set(b, IMAGE.load(b, image, "exact"))
    with b.scf_if((chip < wanted) | (exact & b.cmp_ne(chip, wanted))):
        cuda.refuse(
            "this kernel is %s code, which GPU %d cannot run: "
            "its compute capability is %d.%d",
            *(IMAGE.load(b, image, "target"), LINK.load(b, cuda.link, "device")),
            *(chip // 10, chip % 10),
        )


@native(PTR, PTR, result=PTR)
def driver_open(b: IRBuilder, link: Value, image: Value) -> None:
    """Use the thread's context if it is on the device, or else the primary one."""
    cuda, current = Calls(b, link), b.var(b.const(-1, I32))
    with b.scf_if(is_set(b, cuda.get(PTR, "cuCtxGetCurrent"))):
        b.set(current, cuda.get(I32, "cuCtxGetDevice"))
    device = cuda.choose_device(b.max(b.get(current), 0))
    with b.scf_if(is_zero(b, GPU.load(b, cuda.gpu, "chip", atomic=True))):
        cuda.forward(survey(b, link))
    _check_chip(cuda, image)
    with b.scf_if(b.cmp_ne(device, b.get(current))):
        with b.scf_if(is_zero(b, GPU.load(b, cuda.gpu, "context", atomic=True))):
            context = cuda.get(PTR, "cuDevicePrimaryCtxRetain", cuda.device)
            GPU.store(b, cuda.gpu, "context", context, atomic=True)
        cuda.run("cuCtxPushCurrent_v2", GPU.load(b, cuda.gpu, "context", atomic=True))
        LINK.store(b, link, "restore", 1)
    cuda.succeed()


@native(PTR, result=PTR)
def driver_close(b: IRBuilder, link: Value) -> None:
    cuda = Calls(b, link)
    with b.scf_if(is_set(b, LINK.load(b, link, "restore"))):
        cuda.get(PTR, "cuCtxPopCurrent_v2")
    cuda.succeed()


def _make_pool(cuda: Calls) -> None:
    """A pool of our own, so that the settings of the default one stay the user's."""
    b, size = cuda.b, POOL_PROPERTIES.size
    fixed = POOL_PROPERTIES.pack(
        allocType=CONSTANTS["CU_MEM_ALLOCATION_TYPE_PINNED"],
        location=CONSTANTS["CU_MEM_LOCATION_TYPE_DEVICE"],
    )
    properties = libc.memcpy(b, b.stack(size), b.data(fixed), size)
    POOL_PROPERTIES.store(
        b, properties, "location", LINK.load(b, cuda.link, "device"), 1
    )
    pool = cuda.get(PTR, "cuMemPoolCreate", properties)
    kept = b.data(_KEPT_BYTES.to_bytes(8, "little"))
    cuda.run("cuMemPoolSetAttribute", pool, "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD", kept)
    GPU.store(b, cuda.gpu, "pool", pool, atomic=True)


def _lacks_pools(cuda: Calls) -> Value:
    return is_zero(cuda.b, GPU.load(cuda.b, cuda.gpu, "has_pools"))


@native(PTR, I64, PTR, result=PTR)
def driver_allocate(b: IRBuilder, link: Value, size: Value, address: Value) -> None:
    cuda = Calls(b, link)
    with b.scf_if(_lacks_pools(cuda)):
        b.ptr_store(address, cuda.get(PTR, "cuMemAlloc_v2", size))
        cuda.succeed()
    with b.scf_if(is_zero(b, GPU.load(b, cuda.gpu, "pool", atomic=True))):
        _make_pool(cuda)
    pool = GPU.load(b, cuda.gpu, "pool", atomic=True)
    b.ptr_store(
        address, cuda.get(PTR, "cuMemAllocFromPoolAsync", size, pool, cuda.stream)
    )
    cuda.succeed()


@native(PTR, PTR, result=PTR)
def driver_release(b: IRBuilder, link: Value, address: Value) -> None:
    cuda = Calls(b, link)
    plain, pooled = b.scf_if_else(_lacks_pools(cuda))
    with plain:
        cuda.run("cuStreamSynchronize", cuda.stream)
        cuda.run("cuMemFree_v2", address)
    with pooled:
        cuda.run("cuMemFreeAsync", address, cuda.stream)
    cuda.succeed()
