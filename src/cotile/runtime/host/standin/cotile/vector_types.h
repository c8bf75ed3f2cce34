// CUDA's small vectors, with its sizes and alignments.
#pragma once

namespace cotile {

template <class T>
struct alignas(2 * sizeof(T)) Two {
  T x, y;
};

template <class T>
struct Three {
  T x, y, z;
};

template <class T>
struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) Four {
  T x, y, z, w;
};

}  // namespace cotile

#define COTILE_VECTORS(name, T)                                            \
  using name##2 = cotile::Two<T>;                                          \
  using name##3 = cotile::Three<T>;                                        \
  using name##4 = cotile::Four<T>;                                         \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }               \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }       \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

COTILE_VECTORS(char, signed char)
COTILE_VECTORS(uchar, unsigned char)
COTILE_VECTORS(short, short)
COTILE_VECTORS(ushort, unsigned short)
COTILE_VECTORS(int, int)
COTILE_VECTORS(uint, unsigned)
COTILE_VECTORS(float, float)
COTILE_VECTORS(double, double)
#undef COTILE_VECTORS

struct dim3 : uint3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : uint3{x, y, z} {}
};
