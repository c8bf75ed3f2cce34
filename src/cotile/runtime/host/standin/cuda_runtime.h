// A stand-in for CUDA's headers, for targets whose device memory is the host's.
#pragma once

#include "cotile/atomics.h"
#include "cotile/device_math.h"
#include "cotile/device_memory.h"
#include "cotile/device_threads.h"
#include "cotile/devices.h"
#include "cotile/errors.h"
#include "cotile/narrow_types.h"
#include "cotile/streams.h"
#include "cotile/vector_types.h"

#define __align__(bytes) __attribute__((aligned(bytes)))
#define __constant__
#define __device__
#define __forceinline__ inline
#define __host__
