// The status codes of the runtime calls, with CUDA's numbers.
#pragma once

#include <utility>

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidDevice = 101,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorNotReady = 600,
};
using cudaError_t = cudaError;

namespace cotile {

inline thread_local cudaError_t last_error = cudaSuccess;

inline std::pair<const char*, const char*> name_and_meaning(cudaError_t status) {
  switch (status) {
    case cudaSuccess: return {"cudaSuccess", "no error"};
    case cudaErrorInvalidValue: return {"cudaErrorInvalidValue", "invalid argument"};
    case cudaErrorMemoryAllocation: return {"cudaErrorMemoryAllocation", "out of memory"};
    case cudaErrorInvalidDevice: return {"cudaErrorInvalidDevice", "no such device"};
    case cudaErrorInvalidResourceHandle:
      return {"cudaErrorInvalidResourceHandle", "invalid resource handle"};
    case cudaErrorNotReady: return {"cudaErrorNotReady", "not ready"};
  }
  return {"cudaErrorUnknown", "unknown error"};
}

}  // namespace cotile

inline const char* cudaGetErrorName(cudaError_t status) {
  return cotile::name_and_meaning(status).first;
}

inline const char* cudaGetErrorString(cudaError_t status) {
  return cotile::name_and_meaning(status).second;
}

inline cudaError_t cudaPeekAtLastError() { return cotile::last_error; }

inline cudaError_t cudaGetLastError() {
  return std::exchange(cotile::last_error, cudaSuccess);
}
