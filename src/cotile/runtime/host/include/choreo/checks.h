// Checks that name the caller's line. See `cotile::fail` for what a failure does.
#pragma once

#include <string>
#include <type_traits>

#include "../cotile/failure.h"
#include "../cotile/platform.h"

namespace choreo {

// `Message` is a C or a C++ string. A check that holds never copies it.
template <class Message>
__host__ __device__ void choreo_assert(bool holds, const Message& message,
                                       const char* file = __builtin_FILE(),
                                       int line = __builtin_LINE()) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  if (holds) return;
  if constexpr (std::is_convertible_v<Message, const char*>)
    printf("%s:%d: error: assertion failed: %s\n", file, line, &message[0]);
#ifdef __HIP__
  __builtin_trap();
#else
  __trap();
#endif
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

// Fails unless `status`, the result of a CUDA or HIP runtime call, is zero.
inline void abend_true(int status, const char* file = __builtin_FILE(),
                       int line = __builtin_LINE()) {
  if (status)
    cotile::fail(COTILE_PLATFORM " error " + std::to_string(status) + ": " +
                     cudaGetErrorString(static_cast<cudaError_t>(status)),
                 file, line);
}

}  // namespace choreo
