// CUDA's narrow float types, their conversions and their arithmetic.
#pragma once

#include <algorithm>
#include <cmath>

#include <cotile/numbers.h>

#include "vector_types.h"

using __half = cotile::Half;
using half = __half;
using __nv_bfloat16 = cotile::BrainFloat;
using nv_bfloat16 = __nv_bfloat16;
using __nv_fp8_e4m3 = cotile::E4m3;
using __nv_fp8_e5m2 = cotile::E5m2;
using __nv_fp8_e8m0 = cotile::E8m0;
using __nv_fp6_e2m3 = cotile::E2m3;
using __nv_fp6_e3m2 = cotile::E3m2;
using __nv_fp4_e2m1 = cotile::E2m1;

using __half2 = cotile::Two<__half>;
using half2 = __half2;
using __nv_bfloat162 = cotile::Two<__nv_bfloat16>;
using nv_bfloat162 = __nv_bfloat162;

#define COTILE_CONVERSIONS(name, T)                                            \
  inline float __##name##2float(T value) { return value; }                     \
  inline T __float2##name(float value) { return value; }                       \
  inline T __float2##name##_rn(float value) { return value; }                  \
  inline T __double2##name(double value) { return value; }                     \
  inline T __int2##name##_rn(int value) { return value; }                      \
  inline unsigned short __##name##_as_ushort(T value) { return value.__x; }    \
  inline T __ushort_as_##name(unsigned short bits) { return T::from_bits(bits); } \
  inline float2 __##name##22float2(cotile::Two<T> v) { return {v.x, v.y}; }    \
  inline cotile::Two<T> __float22##name##2_rn(float2 v) { return {v.x, v.y}; } \
  inline cotile::Two<T> __floats2##name##2_rn(float x, float y) { return {x, y}; }

// A double holds these results closely enough for one more rounding to be exact.
#define COTILE_ARITHMETIC(T)                                                   \
  inline T __hadd(T a, T b) { return a + b; }                                  \
  inline T __hsub(T a, T b) { return a - b; }                                  \
  inline T __hmul(T a, T b) { return a * b; }                                  \
  inline T __hdiv(T a, T b) { return a / b; }                                  \
  inline T __hfma(T a, T b, T c) { return double(a) * b + c; }                 \
  inline T __hneg(T a) { return -a; }                                          \
  inline T __habs(T a) { return std::fabs(float(a)); }                         \
  inline T __hmax(T a, T b) { return std::fmax(float(a), float(b)); }          \
  inline T __hmin(T a, T b) { return std::fmin(float(a), float(b)); }          \
  inline bool __hisnan(T a) { return a != a; }                                 \
  inline T hexp(T a) { return std::exp(double(a)); }                           \
  inline T hexp2(T a) { return std::exp2(double(a)); }                         \
  inline T hlog(T a) { return std::log(double(a)); }                           \
  inline T hrcp(T a) { return 1 / double(a); }                                 \
  inline T hsqrt(T a) { return std::sqrt(double(a)); }                         \
  inline T hrsqrt(T a) { return 1 / std::sqrt(double(a)); }

COTILE_CONVERSIONS(half, __half)
COTILE_CONVERSIONS(bfloat16, __nv_bfloat16)
COTILE_ARITHMETIC(__half)
COTILE_ARITHMETIC(__nv_bfloat16)
#undef COTILE_CONVERSIONS
#undef COTILE_ARITHMETIC

using __nv_fp8_storage_t = unsigned char;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

inline __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t overflow,
                                                __nv_fp8_interpretation_t format) {
  const auto convert = [&](auto largest) {
    const float limit = overflow == __NV_SATFINITE ? float(largest) : INFINITY;
    return decltype(largest)(std::clamp(value, -limit, limit)).__x;
  };
  return format == __NV_E4M3 ? convert(__nv_fp8_e4m3::largest())
                             : convert(__nv_fp8_e5m2::largest());
}
