// The device functions that <cmath> lacks. The approximate ones are accurate here.
#pragma once

#include <math.h>

#include <algorithm>
#include <climits>
#include <type_traits>

#include <cotile/numbers.h>

// The C library declares these names for its own use, so they cannot be functions.
#define __cosf cosf
#define __exp10f exp10f
#define __exp2f exp2f
#define __expf expf
#define __log10f log10f
#define __log2f log2f
#define __logf logf
#define __powf powf
#define __sincosf sincosf
#define __sinf sinf
#define __tanf tanf
#define __tanhf tanhf

// A program's own function of one of these names hides the template, or beats it.
namespace cotile::device {

template <class T>
auto rsqrt(T x) { return 1 / std::sqrt(x); }

template <class T>
float rsqrtf(T x) { return 1 / std::sqrt(float(x)); }

// Like CUDA's, these take mixed types, and skip a NaN.
template <class A, class B>
std::common_type_t<A, B> min(A a, B b) {
  using T = std::common_type_t<A, B>;
  return a != a || T(b) < T(a) ? T(b) : T(a);
}

template <class A, class B>
std::common_type_t<A, B> max(A a, B b) {
  using T = std::common_type_t<A, B>;
  return a != a || T(b) > T(a) ? T(b) : T(a);
}

inline int saturate_to_int(double whole) {
  return whole != whole ? 0 : int(std::clamp<double>(whole, INT_MIN, INT_MAX));
}

}  // namespace cotile::device

using namespace cotile::device;

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float a) { return 1 / a; }
inline float __fsqrt_rn(float a) { return sqrtf(a); }
inline float __frsqrt_rn(float a) { return 1 / sqrt(double(a)); }
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }

inline int __float2int_rn(float a) { return saturate_to_int(rintf(a)); }
inline int __float2int_rz(float a) { return saturate_to_int(truncf(a)); }
inline int __float2int_rd(float a) { return saturate_to_int(floorf(a)); }
inline int __float2int_ru(float a) { return saturate_to_int(ceilf(a)); }
inline float __int2float_rn(int a) { return float(a); }

inline int __float_as_int(float a) { return cotile::bit_cast<int>(a); }
inline unsigned __float_as_uint(float a) { return cotile::bit_cast<unsigned>(a); }
inline float __int_as_float(int a) { return cotile::bit_cast<float>(a); }
inline float __uint_as_float(unsigned a) { return cotile::bit_cast<float>(a); }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline int __mulhi(int a, int b) { return int(int64_t(a) * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

template <class T>
T __ldg(const T* address) { return *address; }
