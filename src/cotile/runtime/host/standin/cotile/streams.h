// Streams and events. All work is done when it is issued, so nothing ever waits.
#pragma once

#include <chrono>
#include <optional>

#include "errors.h"

struct CUstream_st {};

struct CUevent_st {
  bool timed;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

using cudaStream_t = CUstream_st*;
using cudaEvent_t = CUevent_st*;

enum { cudaStreamDefault = 0, cudaStreamNonBlocking = 1 };
enum { cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2 };

inline const cudaStream_t cudaStreamLegacy = reinterpret_cast<cudaStream_t>(1);
inline const cudaStream_t cudaStreamPerThread = reinterpret_cast<cudaStream_t>(2);

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  if (!stream) return cotile::last_error = cudaErrorInvalidValue;
  *stream = new CUstream_st;
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (!stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread)
    return cotile::last_error = cudaErrorInvalidResourceHandle;
  delete stream;
  return cudaSuccess;
}

inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (!event) return cotile::last_error = cudaErrorInvalidValue;
  *event = new CUevent_st{!(flags & cudaEventDisableTiming), {}};
  return cudaSuccess;
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) {
  return cudaEventCreateWithFlags(event, flags);
}

inline cudaError_t cudaEventQuery(cudaEvent_t event) {
  return event ? cudaSuccess : cotile::last_error = cudaErrorInvalidResourceHandle;
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return cudaEventQuery(event);
}

inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned = 0) {
  return cudaEventQuery(event);
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  if (event) event->recorded = std::chrono::steady_clock::now();
  return cudaEventQuery(event);
}

inline cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t stop) {
  if (!ms) return cotile::last_error = cudaErrorInvalidValue;
  for (cudaEvent_t event : {start, stop})
    if (!event || !event->timed || !event->recorded)
      return cotile::last_error = cudaErrorInvalidResourceHandle;
  using Milliseconds = std::chrono::duration<float, std::milli>;
  *ms = Milliseconds(*stop->recorded - *start->recorded).count();
  return cudaSuccess;
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  cudaError_t status = cudaEventQuery(event);
  delete event;
  return status;
}
