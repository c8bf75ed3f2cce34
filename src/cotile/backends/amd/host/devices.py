"""Choosing a device, and the memory on it."""

from __future__ import annotations

from ....ir import I32, I64, PTR, IRBuilder, Value
from ...cpu.native import libc
from ...cpu.native.function import Function, is_set, is_zero, native
from ...gpu.host.abi import IMAGE, LINK
from .api import CONSTANTS, POINTER_ATTRIBUTES, PROPERTIES
from .calls import GPU, NAME_BYTES, Calls

_strcmp = Function("strcmp", (PTR, PTR), I32)
_strcspn = Function("strcspn", (PTR, PTR), I64)


@native(PTR, PTR, PTR, result=PTR)
def driver_locate(b: IRBuilder, link: Value, address: Value, device: Value) -> None:
    hip, size = Calls(b, link), POINTER_ATTRIBUTES.size
    answer = libc.memset(b, b.stack(size), 0, size)
    b.ptr_store(device, b.const(-1, I32))
    status = hip.attempt("hipPointerGetAttributes", answer, address)
    # Some releases fail on memory that they do not know, and others call it so.
    with b.scf_if(b.cmp_eq(status, CONSTANTS["hipErrorInvalidValue"])):
        hip.forget_error()
        hip.succeed()
    hip.check("hipPointerGetAttributes", status)
    kind, ordinal, flag = (
        POINTER_ATTRIBUTES.load(b, answer, name)
        for name in ("type", "device", "isManaged")
    )
    managed = is_set(b, flag) | b.cmp_eq(kind, CONSTANTS["hipMemoryTypeManaged"])
    with b.scf_if(managed):
        LINK.store(b, link, "waits", 1)
    with b.scf_if(managed | b.cmp_eq(kind, CONSTANTS["hipMemoryTypeDevice"])):
        b.ptr_store(device, ordinal)
    hip.succeed()


@native(PTR, result=PTR)
def survey(b: IRBuilder, link: Value) -> None:
    """Fill in the link's `GPU`. Threads that race here write the same."""
    hip, properties = Calls(b, link), b.stack(PROPERTIES.size)
    hip.run("hipGetDevicePropertiesR0600", properties, LINK.load(b, link, "device"))
    # Settings follow the name, as in "gfx942:sramecc+:xnack-". Our code suits any.
    name = PROPERTIES.address(b, properties, "gcnArchName")
    length = b.min(_strcspn(b, name, b.data(":")), NAME_BYTES - 1)
    libc.memcpy.run(b, GPU.address(b, hip.gpu, "target"), name, length)
    GPU.store(b, hip.gpu, "known", 1, atomic=True)
    hip.succeed()


@native(PTR, PTR, result=PTR)
def driver_open(b: IRBuilder, link: Value, image: Value) -> None:
    """`restore` is 0, or one more than the device that the thread had."""
    hip = Calls(b, link)
    current = hip.get(I32, "hipGetDevice")
    device = hip.choose_device(current)
    with b.scf_if(is_zero(b, GPU.load(b, hip.gpu, "known", atomic=True))):
        hip.forward(survey(b, link))
    found, wanted = GPU.address(b, hip.gpu, "target"), IMAGE.load(b, image, "target")
    with b.scf_if(is_set(b, _strcmp(b, found, wanted))):
        text = "this kernel is %s code, which GPU %d cannot run: it is a %s"
        hip.refuse(text, wanted, device, found)
    with b.scf_if(b.cmp_ne(device, current)):
        hip.run("hipSetDevice", device)
        LINK.store(b, link, "restore", b.index(current) + 1)
    hip.succeed()


@native(PTR, result=PTR)
def driver_close(b: IRBuilder, link: Value) -> None:
    hip, restore = Calls(b, link), LINK.load(b, link, "restore")
    with b.scf_if(is_set(b, restore)):
        hip.run("hipSetDevice", b.cast(restore - 1, I32))
    hip.succeed()


@native(PTR, I64, PTR, result=PTR)
def driver_allocate(b: IRBuilder, link: Value, size: Value, address: Value) -> None:
    """Not from a stream-ordered pool, which HIP's header still marks as a beta."""
    hip = Calls(b, link)
    b.ptr_store(address, hip.get(PTR, "hipMalloc", size))
    hip.succeed()


@native(PTR, PTR, result=PTR)
def driver_release(b: IRBuilder, link: Value, address: Value) -> None:
    """`hipFree` first waits for all work on the device."""
    hip = Calls(b, link)
    hip.run("hipFree", address)
    hip.succeed()
