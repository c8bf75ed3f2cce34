// A HIP runtime that hands each call to Python. The real header checks the prototypes
// and fills the structures.
#include <hip/hip_runtime_api.h>
#include <string.h>

#include "../support/driver_mock.h"

const char* hipGetErrorName(hipError_t status) { return "hipErrorMock"; }
const char* hipGetErrorString(hipError_t status) { return "injected"; }
hipError_t hipGetLastError(void) { PASS(0); }
hipError_t hipRuntimeGetVersion(int* version) { PASS(W(version)); }
hipError_t hipGetDeviceCount(int* count) { PASS(W(count)); }
hipError_t hipGetDevice(int* device) { PASS(W(device)); }
hipError_t hipSetDevice(int device) { PASS(device); }
hipError_t hipGetDeviceProperties(hipDeviceProp_t* found, int device) {
  memset(found, 'x', sizeof *found);
  PASS(W(found->gcnArchName), device);
}
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* found, const void* address) {
  PASS(W(&found->type), W(&found->device), W(&found->isManaged), W(address));
}

hipError_t hipMalloc(void** address, size_t bytes) { PASS(W(address), bytes); }
hipError_t hipFree(void* address) { PASS(W(address)); }
// The source of an upload became const in ROCm 7.
#if HIP_VERSION_MAJOR < 7
#define SOURCE void*
#else
#define SOURCE const void*
#endif
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, SOURCE from, size_t bytes, hipStream_t s) {
  PASS(W(to), W(from), bytes, W(s));
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t s) {
  PASS(W(to), W(from), bytes, W(s));
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char byte, size_t n, hipStream_t s) {
  PASS(W(to), byte, n, W(s));
}

hipError_t hipStreamSynchronize(hipStream_t stream) { PASS(W(stream)); }
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  PASS(W(stream), W(event), flags);
}
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  PASS(W(event), flags);
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t s) { PASS(W(event), W(s)); }
hipError_t hipEventDestroy(hipEvent_t event) { PASS(W(event)); }

hipError_t hipModuleLoadData(hipModule_t* module, const void* code) {
  PASS(W(module), W(code));
}
hipError_t hipModuleUnload(hipModule_t module) { PASS(W(module)); }
hipError_t hipModuleGetFunction(hipFunction_t* found, hipModule_t module, const char* name) {
  PASS(W(found), W(module), W(name));
}

#define LAUNCH                                                                   \
  hipFunction_t f, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty, \
      unsigned tz, unsigned shared, hipStream_t stream, void** params

hipError_t hipModuleLaunchKernel(LAUNCH, void** extra) {
  if (extra) return hipErrorInvalidValue;
  PASS(W(f), W(params), W(stream), shared, x, y, z, tx, ty, tz);
}
hipError_t hipModuleLaunchCooperativeKernel(LAUNCH) {
  PASS(W(f), W(params), W(stream), shared, x, y, z, tx, ty, tz);
}
