// Filling arrays with constants and with random numbers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "../cotile/failure.h"
#include "types.h"

namespace cotile {

// SplitMix64 from a fixed seed, so that a failing run can be repeated.
inline uint64_t random_bits() {
  static thread_local uint64_t state = 0;
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The finite values of an element type.
template <class T>
struct Range {
  static constexpr bool whole = std::is_integral_v<T>;
  static long double least() { return std::numeric_limits<T>::lowest(); }
  static long double greatest() { return std::numeric_limits<T>::max(); }
};

template <class Format>
struct Range<Float<Format>> {
  static constexpr bool whole = false;
  static long double least() { return -greatest(); }
  static long double greatest() { return Float<Format>::largest(); }
};

#if defined(__CUDACC__) || defined(__HIP__)
template <> struct Range<__half> : Range<Half> {};
template <> struct Range<__nv_bfloat16> : Range<BrainFloat> {};
#endif
#ifdef __CUDACC__
template <> struct Range<__nv_fp8_e4m3> : Range<E4m3> {};
template <> struct Range<__nv_fp8_e5m2> : Range<E5m2> {};
#endif

template <int Bits, bool Signed>
struct Range<Integer<Bits, Signed>> {
  static constexpr bool whole = true;
  static long double least() { return Integer<Bits, Signed>::least; }
  static long double greatest() { return Integer<Bits, Signed>::greatest; }
};

}  // namespace cotile

namespace choreo {

template <class T, class Value>
void fill(T* begin, T* end, const Value& value) {
  const T converted = static_cast<T>(value);
  for (; begin != end; ++begin) *begin = converted;
}

template <class T, class Value>
void fill_n(T* begin, size_t count, const Value& value) {
  choreo::fill(begin, begin + count, value);
}

namespace utils {

// Uniform numbers from `low` to `high`, both included, as far as `T` reaches.
template <class T>
void fill_random(T* data, size_t count, long double low, long double high) {
  using Range = cotile::Range<T>;
  if (!(low <= high)) cotile::fail("fill_random needs its lower bound first");
  low = std::clamp(low, Range::least(), Range::greatest());
  high = std::clamp(high, Range::least(), Range::greatest());
  if constexpr (Range::whole) {
    const __int128 first = low, choices = __int128(high) - first + 1;
    for (size_t i = 0; i < count; ++i)
      data[i] = T(first + ((unsigned __int128)choices * cotile::random_bits() >> 64));
  } else {
    const double from = low, to = high;
    for (size_t i = 0; i < count; ++i) {
      double share = int64_t(cotile::random_bits() >> 11) * 0x1p-53;
      data[i] = T(from * (1 - share) + to * share);
    }
  }
}

}  // namespace utils
}  // namespace choreo
