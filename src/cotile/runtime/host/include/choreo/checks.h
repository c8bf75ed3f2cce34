// Checks that name the caller's line. See `cotile::fail` for what a failure does.
#pragma once

#include <string>
#include <type_traits>

#include <cuda_runtime.h>

#include "../cotile/failure.h"

namespace choreo {

// `Message` is a C or a C++ string. A check that holds never copies it.
template <class Message>
__host__ __device__ void choreo_assert(bool holds, const Message& message,
                                       const char* file = __builtin_FILE(),
                                       int line = __builtin_LINE()) {
#ifdef __CUDA_ARCH__
  if (holds) return;
  if constexpr (std::is_convertible_v<Message, const char*>)
    printf("%s:%d: error: assertion failed: %s\n", file, line, &message[0]);
  __trap();
#else
  if (!holds) cotile::fail(std::string("assertion failed: ") + message, file, line);
#endif
}

template <class Message>
__host__ __device__ void croq_assert(bool holds, const Message& message,
                                     const char* file = __builtin_FILE(),
                                     int line = __builtin_LINE()) {
  choreo_assert(holds, message, file, line);
}

template <class Message>
void runtime_check(bool holds, const Message& message,
                   const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!holds) cotile::fail(std::string("runtime check failed: ") + message, file, line);
}

// Fails unless `status`, the result of a CUDA runtime call, is zero.
inline void abend_true(int status, const char* file = __builtin_FILE(),
                       int line = __builtin_LINE()) {
  if (status)
    cotile::fail("CUDA error " + std::to_string(status) + ": " +
                     cudaGetErrorString(static_cast<cudaError_t>(status)),
                 file, line);
}

}  // namespace choreo
