// A CUDA driver, and as much of its runtime as examples/hybrid.co needs, that hands
// each call to Python. The real header checks the prototypes and reads the structures.
#include <cuda.h>

#include "../support/driver_mock.h"

CUresult cuInit(unsigned flags) { PASS(flags); }
CUresult cuDriverGetVersion(int* version) { PASS(W(version)); }
CUresult cuGetErrorName(CUresult status, const char** text) { PASS(status, W(text)); }
CUresult cuGetErrorString(CUresult status, const char** text) { PASS(status, W(text)); }
CUresult cuDeviceGet(CUdevice* device, int number) { PASS(W(device), number); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  PASS(W(value), which, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  PASS(W(context), device);
}
CUresult cuCtxGetCurrent(CUcontext* context) { PASS(W(context)); }
CUresult cuCtxGetDevice(CUdevice* device) { PASS(W(device)); }
CUresult cuCtxPushCurrent(CUcontext context) { PASS(W(context)); }
CUresult cuCtxPopCurrent(CUcontext* context) { PASS(W(context)); }

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** places,
                                CUdeviceptr address) {
  PASS(count, W(which), W(places), address);
}
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) { PASS(W(address), bytes); }
CUresult cuMemFree(CUdeviceptr address) { PASS(address); }
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* wanted) {
  if (wanted->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || wanted->handleTypes ||
      wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE || wanted->maxSize)
    return CUDA_ERROR_INVALID_VALUE;
  PASS(W(pool), wanted->location.id);
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
  PASS(W(pool), which, *(cuuint64_t*)value);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  PASS(W(address), bytes, W(pool), W(stream));
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { PASS(address, W(stream)); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream s) {
  PASS(to, W(from), bytes, W(s));
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  PASS(W(to), from, bytes, W(stream));
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream s) {
  PASS(to, byte, bytes, W(s));
}

CUresult cuStreamSynchronize(CUstream stream) { PASS(W(stream)); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  PASS(W(stream), W(event), flags);
}
CUresult cuEventCreate(CUevent* event, unsigned flags) { PASS(W(event), flags); }
CUresult cuEventRecord(CUevent event, CUstream stream) { PASS(W(event), W(stream)); }
CUresult cuEventDestroy(CUevent event) { PASS(W(event)); }

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* options,
                           void** values, unsigned count, CUlibraryOption* more,
                           void** more_values, unsigned more_count) {
  if (count || more_count) return CUDA_ERROR_INVALID_VALUE;
  PASS(W(library), W(code));
}
CUresult cuLibraryUnload(CUlibrary library) { PASS(W(library)); }
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  PASS(W(kernel), W(library), W(name));
}
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  PASS(W(function), W(kernel));
}
CUresult cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel,
                              CUdevice device) {
  PASS(W(value), which, W(kernel), device);
}
CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel,
                              CUdevice device) {
  PASS(which, value, W(kernel), device);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* data, const cuuint64_t* extents,
                                const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion cache,
                                CUtensorMapFloatOOBfill fill) {
  if (W(map) % 64) return CUDA_ERROR_INVALID_VALUE;
  PASS(W(map), type, rank, W(data), W(extents), W(strides), W(box), W(steps), interleave,
       swizzle, cache, fill);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction kernel, void** params,
                          void** extra) {
  unsigned cluster = 1, cooperative = 0;
  for (const CUlaunchAttribute* a = c->attrs; a < c->attrs + c->numAttrs; ++a)
    if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
      cooperative = a->value.cooperative;
    else if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
             a->value.clusterDim.y == 1 && a->value.clusterDim.z == 1)
      cluster = a->value.clusterDim.x;
    else
      return CUDA_ERROR_INVALID_VALUE;
  if (extra) return CUDA_ERROR_INVALID_VALUE;
  PASS(W(kernel), W(params), W(c->hStream), c->sharedMemBytes, cluster, cooperative,
       c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ);
}

int cudaMalloc(void** address, size_t bytes) { PASS(W(address), bytes); }
int cudaFree(void* address) { PASS(W(address)); }
int cudaMemcpy(void* to, const void* from, size_t bytes, int kind) {
  PASS(W(to), W(from), bytes, kind);
}
const char* cudaGetErrorString(int status) { return "a mock error"; }
void** __cudaRegisterFatBinary(void* binary) { return 0; }
void __cudaRegisterFatBinaryEnd(void** handle) {}
void __cudaUnregisterFatBinary(void** handle) {}
char __cudaInitModule(void** handle) { return 1; }
