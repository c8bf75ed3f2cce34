// The element types under their names in the language, and conversions to and from f32.
#pragma once

#include <cstdint>

#include "../cotile/platform.h"

namespace choreo {

using s2 = cotile::Integer<2, true>;
using s4 = cotile::Integer<4, true>;
using s6 = cotile::Integer<6, true>;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using u1 = cotile::Integer<1, false>;
using u2 = cotile::Integer<2, false>;
using u4 = cotile::Integer<4, false>;
using u6 = cotile::Integer<6, false>;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using bin1 = u1;

using f64 = double;
using f32 = float;
using tf32 = cotile::Tf32;
// These four are the platform's.
using f16 = ::__half;
using bf16 = ::__nv_bfloat16;
using f8_e4m3 = ::__nv_fp8_e4m3;
using f8_e5m2 = ::__nv_fp8_e5m2;
using f8_e4m3fnuz = cotile::E4m3Fnuz;
using f8_e5m2fnuz = cotile::E5m2Fnuz;
using f8_ue8m0 = cotile::E8m0;
using f6_e2m3 = cotile::E2m3;
using f6_e3m2 = cotile::E3m2;
using f4_e2m1 = cotile::E2m1;

using half = f16;
using bfloat16 = bf16;
using bfp16 = bf16;
using f8 = f8_e4m3;

template <class T>
__host__ __device__ float to_f32(T value) {
  return static_cast<float>(value);
}

template <class T>
__host__ __device__ T from_f32(float value) {
  return static_cast<T>(value);
}

__host__ __device__ inline f32 f16_to_f32(f16 value) { return value; }
__host__ __device__ inline f16 f32_to_f16(f32 value) { return value; }
__host__ __device__ inline f32 bf16_to_f32(bf16 value) { return value; }
__host__ __device__ inline bf16 f32_to_bf16(f32 value) { return value; }

namespace utils {
using choreo::from_f32;
using choreo::to_f32;
}  // namespace utils

}  // namespace choreo
