"""What we use of hip_runtime_api.h, in ROCm 6 and 7. A test compares it with that."""

from __future__ import annotations

from ....ir import I32, I64, PTR, U8, Type
from ...cpu.structs import Array, Struct

# A version is major * 10^7 + minor * 10^5 + patch.
MAJOR_UNIT, MINOR_UNIT = 10**7, 10**5
OLDEST_MAJOR = 6

# On each axis, a launch has fewer threads than this.
THREAD_LIMIT = 1 << 32

CONSTANTS = {
    "hipErrorInvalidValue": 1,
    "hipEventDisableTiming": 2,
    "hipMemoryTypeDevice": 2,
    "hipMemoryTypeManaged": 3,
}

POINTER_ATTRIBUTES = Struct(
    type=I32,
    device=I32,
    devicePointer=PTR,
    hostPointer=PTR,
    isManaged=I32,
    allocationFlags=I32,
)
# The layout that ROCm 6.0 fixed. Of its many fields, we read one.
PROPERTIES = Struct(
    name=Array(U8, 1160),  # And all that follows.
    gcnArchName=Array(U8, 256),
    maxSharedMemoryPerMultiProcessor=Array(U8, 56),  # Likewise.
)
STRUCTS = {
    "hipPointerAttribute_t": POINTER_ATTRIBUTES,
    "hipDeviceProp_tR0600": PROPERTIES,
}

# A function, blocks and threads on three axes, dynamic LDS, a stream and parameters.
_LAUNCH: tuple[Type, ...] = (PTR, *[I32] * 7, PTR, PTR)

# By exported name. Each gives a `hipError_t`, or else an error's text.
FUNCTIONS: dict[str, tuple[Type, ...]] = {
    "hipGetErrorName": (I32,),
    "hipGetErrorString": (I32,),
    "hipGetLastError": (),
    "hipRuntimeGetVersion": (PTR,),
    "hipGetDeviceCount": (PTR,),
    "hipGetDevice": (PTR,),
    "hipSetDevice": (I32,),
    "hipGetDevicePropertiesR0600": (PTR, I32),
    "hipPointerGetAttributes": (PTR, PTR),
    "hipMalloc": (PTR, I64),
    "hipFree": (PTR,),
    "hipMemcpyHtoDAsync": (PTR, PTR, I64, PTR),
    "hipMemcpyDtoHAsync": (PTR, PTR, I64, PTR),
    "hipMemsetD8Async": (PTR, U8, I64, PTR),
    "hipStreamSynchronize": (PTR,),
    "hipStreamWaitEvent": (PTR, PTR, I32),
    "hipEventCreateWithFlags": (PTR, I32),
    "hipEventRecord": (PTR, PTR),
    "hipEventDestroy": (PTR,),
    "hipModuleLoadData": (PTR, PTR),
    "hipModuleUnload": (PTR,),
    "hipModuleGetFunction": (PTR, PTR, PTR),
    "hipModuleLaunchKernel": (*_LAUNCH, PTR),
    "hipModuleLaunchCooperativeKernel": _LAUNCH,
}
