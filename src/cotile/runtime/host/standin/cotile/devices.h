// The one device. It claims compute capability 9.0, so that Hopper hosts go ahead.
#pragma once

#include <unistd.h>

#include <cstddef>

#include "errors.h"
#include "target.h"

struct cudaDeviceProp {
  char name[256] = "cotile stand-in";
  char gcnArchName[256] = COTILE_GFX;
  int major = 9;
  int minor = 0;
  int multiProcessorCount = int(sysconf(_SC_NPROCESSORS_ONLN));
  int warpSize = ::warpSize;
  int maxThreadsPerBlock = 1024;
  size_t totalGlobalMem = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
};

namespace cotile {

template <class T>
cudaError_t answer(T* result, const T& value, int device = 0) {
  if (device) return last_error = cudaErrorInvalidDevice;
  if (!result) return last_error = cudaErrorInvalidValue;
  *result = value;
  return cudaSuccess;
}

}  // namespace cotile

inline cudaError_t cudaGetDeviceCount(int* count) { return cotile::answer(count, 1); }
inline cudaError_t cudaGetDevice(int* device) { return cotile::answer(device, 0); }

inline cudaError_t cudaSetDevice(int device) {
  return device ? cotile::last_error = cudaErrorInvalidDevice : cudaSuccess;
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return cotile::answer(properties, cudaDeviceProp{}, device);
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  const cudaDeviceProp known;
  const auto give = [&](int number) { return cotile::answer(value, number, device); };
  switch (which) {
    case cudaDevAttrMaxThreadsPerBlock: return give(known.maxThreadsPerBlock);
    case cudaDevAttrWarpSize: return give(known.warpSize);
    case cudaDevAttrMultiProcessorCount: return give(known.multiProcessorCount);
    case cudaDevAttrComputeCapabilityMajor: return give(known.major);
    case cudaDevAttrComputeCapabilityMinor: return give(known.minor);
  }
  return cotile::last_error = cudaErrorInvalidValue;
}
