"""What we use of cuda.h, as of CUDA 12.0. A test compares it with the header."""

from __future__ import annotations

from ....ir import I32, I64, PTR, U8, ScalarType, Type
from ....ir.types import BF16, F16, F32, F64, SCALAR_TYPES
from ...cpu.structs import Array, Struct

OLDEST_VERSION = 12000

CONSTANTS = {
    "CUDA_ERROR_INVALID_VALUE": 1,
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": 75,
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": 76,
    "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 97,
    "CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED": 115,
    "CU_EVENT_DISABLE_TIMING": 2,
    "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES": 1,
    "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": 8,
    "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED": 14,
    "CU_LAUNCH_ATTRIBUTE_COOPERATIVE": 2,
    "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION": 4,
    "CU_MEMORYTYPE_DEVICE": 2,
    "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD": 4,
    "CU_MEM_ALLOCATION_TYPE_PINNED": 1,
    "CU_MEM_LOCATION_TYPE_DEVICE": 1,
    "CU_POINTER_ATTRIBUTE_MEMORY_TYPE": 2,
    "CU_POINTER_ATTRIBUTE_IS_MANAGED": 8,
    "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL": 9,
    "CU_TENSOR_MAP_DATA_TYPE_UINT8": 0,
    "CU_TENSOR_MAP_DATA_TYPE_UINT16": 1,
    "CU_TENSOR_MAP_DATA_TYPE_UINT32": 2,
    "CU_TENSOR_MAP_DATA_TYPE_UINT64": 4,
    "CU_TENSOR_MAP_DATA_TYPE_FLOAT16": 6,
    "CU_TENSOR_MAP_DATA_TYPE_FLOAT32": 7,
    "CU_TENSOR_MAP_DATA_TYPE_FLOAT64": 8,
    "CU_TENSOR_MAP_DATA_TYPE_BFLOAT16": 9,
    "CU_TENSOR_MAP_INTERLEAVE_NONE": 0,
    "CU_TENSOR_MAP_SWIZZLE_NONE": 0,
    "CU_TENSOR_MAP_SWIZZLE_32B": 1,
    "CU_TENSOR_MAP_SWIZZLE_64B": 2,
    "CU_TENSOR_MAP_SWIZZLE_128B": 3,
    "CU_TENSOR_MAP_L2_PROMOTION_L2_128B": 2,
    "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE": 0,
}

LAUNCH_CONFIG = Struct(
    **dict.fromkeys(("gridDimX", "gridDimY", "gridDimZ"), I32),
    **dict.fromkeys(("blockDimX", "blockDimY", "blockDimZ", "sharedMemBytes"), I32),
    hStream=PTR,
    attrs=PTR,
    numAttrs=I32,
)
LAUNCH_ATTRIBUTE = Struct(id=I32, pad=I32, value=Array(I32, 16))
POOL_PROPERTIES = Struct(
    allocType=I32,
    handleTypes=I32,
    location=Array(I32, 2),  # Its type, and its number.
    win32SecurityAttributes=PTR,
    maxSize=Array(U8, 64),  # And all that follows.
)
STRUCTS = {
    "CUlaunchConfig": LAUNCH_CONFIG,
    "CUlaunchAttribute": LAUNCH_ATTRIBUTE,
    "CUmemPoolProps": POOL_PROPERTIES,
}

# By exported name. Each gives a `CUresult`.
FUNCTIONS: dict[str, tuple[Type, ...]] = {
    "cuDriverGetVersion": (PTR,),
    "cuGetErrorName": (I32, PTR),
    "cuGetErrorString": (I32, PTR),
    "cuInit": (I32,),
    "cuDeviceGet": (PTR, I32),
    "cuDeviceGetAttribute": (PTR, I32, I32),
    "cuDevicePrimaryCtxRetain": (PTR, I32),
    "cuCtxGetCurrent": (PTR,),
    "cuCtxGetDevice": (PTR,),
    "cuCtxPushCurrent_v2": (PTR,),
    "cuCtxPopCurrent_v2": (PTR,),
    "cuPointerGetAttributes": (I32, PTR, PTR, PTR),
    "cuMemAlloc_v2": (PTR, I64),
    "cuMemFree_v2": (PTR,),
    "cuMemPoolCreate": (PTR, PTR),
    "cuMemPoolSetAttribute": (PTR, I32, PTR),
    "cuMemAllocFromPoolAsync": (PTR, I64, PTR, PTR),
    "cuMemFreeAsync": (PTR, PTR),
    "cuMemcpyHtoDAsync_v2": (PTR, PTR, I64, PTR),
    "cuMemcpyDtoHAsync_v2": (PTR, PTR, I64, PTR),
    "cuMemsetD8Async": (PTR, U8, I64, PTR),
    "cuStreamSynchronize": (PTR,),
    "cuStreamWaitEvent": (PTR, PTR, I32),
    "cuEventCreate": (PTR, I32),
    "cuEventRecord": (PTR, PTR),
    "cuEventDestroy_v2": (PTR,),
    "cuLibraryLoadData": (PTR, PTR, PTR, PTR, I32, PTR, PTR, I32),
    "cuLibraryUnload": (PTR,),
    "cuLibraryGetKernel": (PTR, PTR, PTR),
    "cuKernelGetFunction": (PTR, PTR),
    "cuKernelGetAttribute": (PTR, I32, PTR, I32),
    "cuKernelSetAttribute": (I32, I32, PTR, I32),
    "cuTensorMapEncodeTiled": (PTR, I32, I32, *[PTR] * 5, *[I32] * 4),
    "cuLaunchKernelEx": (PTR, PTR, PTR, PTR),
}

_MAP_FLOATS = {F16: "FLOAT16", BF16: "BFLOAT16", F32: "FLOAT32", F64: "FLOAT64"}


def _map_type(elem: ScalarType) -> int:
    name = _MAP_FLOATS.get(elem, f"UINT{8 * elem.size}")
    return CONSTANTS[f"CU_TENSOR_MAP_DATA_TYPE_{name}"]


# By the `dtype` of an `ARG`, and by a swizzle's bytes.
MAP_TYPES = tuple(map(_map_type, SCALAR_TYPES))
MAP_SWIZZLES = {
    size: CONSTANTS[f"CU_TENSOR_MAP_SWIZZLE_{f'{size}B' if size else 'NONE'}"]
    for size in (0, 32, 64, 128)
}
