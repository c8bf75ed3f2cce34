// The start of a file from which nvcc or clang takes the device functions that kernels call.
#pragma once

#include <cstring>
#include <type_traits>

#include "loaded.h"

#define COTILE_DEVICE_THUNKS

namespace cotile {

// How a kernel passes a `T`: one that is a class, such as `half`, as its bits.
template <class T>
using Passed = std::conditional_t<
    !std::is_class_v<T>, T,
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t, float>>>;

template <class To, class From>
__device__ To pun(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace cotile
