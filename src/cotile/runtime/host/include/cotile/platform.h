// The GPU runtime of this build: HIP's, CUDA's or the stand-in for both. Our own
// headers use CUDA's names.
#pragma once

#ifdef __HIP__

#define COTILE_PLATFORM "HIP"

#include <hip/hip_runtime.h>
// These need the first.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#pragma clang force_cuda_host_device begin
#include "numbers.h"
#pragma clang force_cuda_host_device end

using cudaError_t = hipError_t;
using cudaStream_t = hipStream_t;
using __nv_bfloat16 = __hip_bfloat16;
using __nv_fp8_e4m3 = cotile::E4m3;
using __nv_fp8_e5m2 = cotile::E5m2;

inline const char* cudaGetErrorString(hipError_t error) { return hipGetErrorString(error); }
inline hipError_t cudaDeviceSynchronize() { return hipDeviceSynchronize(); }

#else

#define COTILE_PLATFORM "CUDA"

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#ifndef __CUDACC__
#include <hip/hip_runtime.h>
#define COTILE_STAND_IN
#endif

#include "numbers.h"

#endif
