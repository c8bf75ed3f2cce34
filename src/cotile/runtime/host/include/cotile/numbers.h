// Narrow floats and integers. They convert exactly as a kernel's casts do.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace cotile {

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// A double that rounds to any narrow float as `value` itself would.
template <class T>
double widen(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    constexpr T low_bits = 0x7ff, exact = T(1) << 53;
    bool large = value > exact || (std::is_signed_v<T> && value < -exact);
    if (large && (value & low_bits)) value = (value & ~low_bits) | (low_bits + 1);
  }
  return static_cast<double>(value);
}

// What a format has beyond its finite numbers, and so what overflow gives.
enum class Specials {
  ieee,           // Infinities and NaNs. Overflow gives infinity.
  nan,            // NaN has every bit set. Overflow gives NaN.
  unsigned_zero,  // NaN takes the place of -0. Overflow gives NaN.
  none,           // Overflow saturates, and NaN gives a zero.
};

// A sign, `Exponent` bits and `Mantissa` bits, in the low bits of `Storage`.
template <class Storage, int Exponent, int Mantissa, Specials Kind>
struct Binary {
  using Bits = Storage;
  static constexpr int bias = (1 << (Exponent - 1)) - (Kind != Specials::unsigned_zero);
  static constexpr uint32_t sign = 1u << (Exponent + Mantissa);
  static constexpr uint32_t infinity = sign - (1u << Mantissa);
  static constexpr uint32_t largest = Kind == Specials::ieee  ? infinity - 1
                                      : Kind == Specials::nan ? sign - 2
                                                              : sign - 1;

  static Bits encode(double value) {
    uint64_t wide = bit_cast<uint64_t>(value);
    uint32_t negative = wide >> 63 ? sign : 0;
    if (value != value) return not_a_number(negative);
    uint64_t code = round_magnitude(wide);
    if (Kind == Specials::unsigned_zero && (code == 0 || code > largest))
      return code ? sign : 0;
    if (code > largest) code = Kind == Specials::none ? largest : largest + 1;
    return negative | code;
  }

  static float decode(Bits bits) {
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    constexpr float huge = std::numeric_limits<float>::infinity();
    uint32_t code = bits & (sign - 1);
    if (Kind == Specials::unsigned_zero && bits == sign) return nan;
    float magnitude = bit_cast<float>(code << (23 - Mantissa)) *
                      bit_cast<float>(uint32_t(254 - bias) << 23);
    if (code > largest)
      magnitude = Kind == Specials::ieee && code == infinity ? huge : nan;
    return bit_cast<float>(bit_cast<uint32_t>(magnitude) | (bits & sign ? 1u << 31 : 0));
  }

 private:
  // The code nearest to a double's magnitude, ties to even. It may exceed `largest`.
  static uint64_t round_magnitude(uint64_t wide) {
    constexpr uint64_t one = uint64_t(1) << 52;
    int field = int(wide >> 52 & 0x7ff) - 1023 + bias;
    int dropped = 52 - Mantissa + (field < 1 ? 1 - field : 0);
    if (dropped > 53) return 0;
    uint64_t digits = (wide & (one - 1)) | one;
    digits += (uint64_t(1) << (dropped - 1)) - 1 + (digits >> dropped & 1);
    return (uint64_t(field < 1 ? 0 : field - 1) << Mantissa) + (digits >> dropped);
  }

  static Bits not_a_number(uint32_t negative) {
    switch (Kind) {
      case Specials::ieee: return negative | infinity | 1u << (Mantissa - 1);
      case Specials::nan: return negative | (sign - 1);
      case Specials::unsigned_zero: return sign;
      default: return negative ^ sign;
    }
  }
};

// An f32 whose low 13 bits are zero.
struct TensorFloat {
  using Bits = uint32_t;
  using Kept = Binary<uint32_t, 8, 10, Specials::ieee>;
  static constexpr uint32_t largest = Kept::largest << 13;
  static Bits encode(double value) { return Kept::encode(value) << 13; }
  static float decode(Bits bits) { return bit_cast<float>(bits); }
};

// A bare exponent. Ties round up; zero, negative numbers and overflow give NaN.
struct PowerOfTwo {
  using Bits = uint8_t;
  static constexpr uint32_t largest = 254;

  static Bits encode(double value) {
    if (!(value > 0 && value < 0x1.8p127)) return largest + 1;
    int field = int((bit_cast<uint64_t>(value) + (uint64_t(1) << 51)) >> 52) - 896;
    return field < 0 ? 0 : field;
  }

  static float decode(Bits bits) {
    if (bits > largest) return std::numeric_limits<float>::quiet_NaN();
    return bits ? bit_cast<float>(uint32_t(bits) << 23) : 0x1p-127f;
  }
};

template <class Format>
struct Float {
  typename Format::Bits __x;  // CUDA's name for the bits.

  Float() = default;

  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  Float(T value) : __x(Format::encode(widen(value))) {}

  static Float from_bits(typename Format::Bits bits) { return bit_cast<Float>(bits); }
  static Float largest() { return from_bits(Format::largest); }

  operator float() const { return Format::decode(__x); }

  template <class T> Float& operator+=(T other) { return *this = float(*this) + other; }
  template <class T> Float& operator-=(T other) { return *this = float(*this) - other; }
  template <class T> Float& operator*=(T other) { return *this = float(*this) * other; }
  template <class T> Float& operator/=(T other) { return *this = float(*this) / other; }
};

using Half = Float<Binary<uint16_t, 5, 10, Specials::ieee>>;
using BrainFloat = Float<Binary<uint16_t, 8, 7, Specials::ieee>>;
using Tf32 = Float<TensorFloat>;
using E4m3 = Float<Binary<uint8_t, 4, 3, Specials::nan>>;
using E5m2 = Float<Binary<uint8_t, 5, 2, Specials::ieee>>;
using E4m3Fnuz = Float<Binary<uint8_t, 4, 3, Specials::unsigned_zero>>;
using E5m2Fnuz = Float<Binary<uint8_t, 5, 2, Specials::unsigned_zero>>;
using E8m0 = Float<PowerOfTwo>;
using E2m3 = Float<Binary<uint8_t, 2, 3, Specials::none>>;
using E3m2 = Float<Binary<uint8_t, 3, 2, Specials::none>>;
using E2m1 = Float<Binary<uint8_t, 2, 1, Specials::none>>;

// Two floats of one type give that type, except that fp8 gives float, as hosts expect.
// Any other pair of operands converts to float first.
template <class F>
using Result = std::conditional_t<
    std::is_same_v<Float<F>, E4m3> || std::is_same_v<Float<F>, E5m2>, float, Float<F>>;

template <class F> Result<F> operator+(Float<F> a, Float<F> b) { return double(a) + b; }
template <class F> Result<F> operator-(Float<F> a, Float<F> b) { return double(a) - b; }
template <class F> Result<F> operator*(Float<F> a, Float<F> b) { return double(a) * b; }
template <class F> Result<F> operator/(Float<F> a, Float<F> b) { return double(a) / b; }
template <class F> Result<F> operator-(Float<F> a) { return -float(a); }

// An integer of fewer than 8 bits, alone in its byte. It wraps.
template <int Bits, bool Signed>
struct Integer {
  static constexpr int least = Signed ? -(1 << (Bits - 1)) : 0;
  static constexpr int greatest = least + (1 << Bits) - 1;
  // Six bits are stored as an int8; the others keep their unused bits clear.
  static constexpr int stored_mask = Bits == 6 ? 0xff : (1 << Bits) - 1;

  uint8_t storage;

  Integer() = default;
  Integer(long long value) : storage(wrap(value) & stored_mask) {}
  operator int() const { return wrap(storage); }

 private:
  static int wrap(uint64_t value) { return int((value - least) % (1 << Bits)) + least; }
};

}  // namespace cotile
