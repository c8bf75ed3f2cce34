// Dense, row-major arrays as kernels take and return them.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <ostream>
#include <string>
#include <type_traits>

#include "../cotile/failure.h"
#include "fill.h"

namespace choreo {

// A shape. It is made from exactly `Rank` integers of any types.
template <size_t Rank>
class mdspan {
 public:
  mdspan() = default;

  template <class... Extents,
            class = std::enable_if_t<sizeof...(Extents) == Rank &&
                                     (std::is_convertible_v<Extents, size_t> && ...)>>
  mdspan(Extents... extents) : extents_{static_cast<size_t>(extents)...} {}

  size_t& operator[](size_t axis) { return extents_[checked(axis)]; }
  const size_t& operator[](size_t axis) const { return extents_[checked(axis)]; }
  constexpr size_t size() const { return Rank; }
  const size_t* begin() const { return extents_; }
  const size_t* end() const { return extents_ + Rank; }

  friend bool operator==(const mdspan& a, const mdspan& b) {
    return std::equal(a.begin(), a.end(), b.begin());
  }
  friend bool operator!=(const mdspan& a, const mdspan& b) { return !(a == b); }

  friend std::ostream& operator<<(std::ostream& out, const mdspan& shape) {
    out << '[';
    for (size_t axis = 0; axis < Rank; ++axis) out << (axis ? ", " : "") << shape[axis];
    return out << ']';
  }

 private:
  static size_t checked(size_t axis) {
    if (axis >= Rank) cotile::fail("a shape has no axis " + std::to_string(axis));
    return axis;
  }

  size_t extents_[Rank ? Rank : 1] = {};
};

template <size_t Rank>
size_t span_size(const mdspan<Rank>& shape) {
  size_t count = 1;
  for (size_t extent : shape) count *= extent;
  return count;
}

}  // namespace choreo

namespace cotile {

[[noreturn]] __attribute__((noinline)) inline void fail_index(long long index,
                                                              size_t extent) {
  fail("the host's index " + std::to_string(index) + " is outside an extent of " +
       std::to_string(extent));
}

// Zeroed memory for an array, aligned for any vector load. `std::free` releases it.
template <size_t Rank>
void* allocate_array(const choreo::mdspan<Rank>& shape, size_t bytes) {
  bool overflows = false;
  for (size_t extent : shape) overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
  void* data = nullptr;
  if (overflows || posix_memalign(&data, 64, bytes ? bytes : 1)) {
    std::string extents;
    for (size_t extent : shape) extents += " x " + std::to_string((long long)extent);
    fail("cannot allocate an array of" + extents.erase(0, 2) + " elements");
  }
  return std::memset(data, 0, bytes);
}

}  // namespace cotile

namespace choreo {

// An array in memory that someone else owns.
template <class T, size_t Rank>
class spanned_view {
 public:
  spanned_view(T* data, const mdspan<Rank>& shape) : data_(data), shape_(shape) {}

  constexpr size_t rank() const { return Rank; }
  const mdspan<Rank>& shape() const { return shape_; }
  size_t element_count() const { return span_size(shape_); }
  size_t bytes() const { return element_count() * sizeof(T); }
  T* data() const { return data_; }
  spanned_view view() const { return *this; }

  // An element if the rank is 1, and otherwise a view of one rank less.
  decltype(auto) operator[](long long index) const {
    if (size_t(index) >= shape_[0]) cotile::fail_index(index, shape_[0]);
    if constexpr (Rank == 1) {
      return data_[index];
    } else {
      mdspan<Rank - 1> rest;
      for (size_t axis = 1; axis < Rank; ++axis) rest[axis - 1] = shape_[axis];
      return spanned_view<T, Rank - 1>(data_ + index * span_size(rest), rest);
    }
  }

  template <class Value>
  void fill(Value value) const {
    choreo::fill_n(data_, element_count(), value);
  }

  void fill_random(long double low, long double high) const {
    utils::fill_random(data_, element_count(), low, high);
  }

  friend bool operator==(const spanned_view& a, const spanned_view& b) {
    return a.shape_ == b.shape_ &&
           std::equal(a.data_, a.data_ + a.element_count(), b.data_);
  }
  friend bool operator!=(const spanned_view& a, const spanned_view& b) {
    return !(a == b);
  }

 private:
  T* data_;
  mdspan<Rank> shape_;
};

// An array that owns its memory. It can be moved, and it is a view too.
template <class T, size_t Rank>
class spanned_data : public spanned_view<T, Rank> {
 public:
  spanned_data(void* data, const mdspan<Rank>& shape, void (*release)(void*))
      : spanned_view<T, Rank>(static_cast<T*>(data), shape), owner_(data, release) {}

 private:
  std::unique_ptr<void, void (*)(void*)> owner_;
};

template <class T, size_t Rank>
spanned_data<T, Rank> make_spandata(const mdspan<Rank>& shape) {
  return {cotile::allocate_array(shape, sizeof(T)), shape, std::free};
}

template <class T, class... Extents>
spanned_data<T, sizeof...(Extents)> make_spandata(Extents... extents) {
  return make_spandata<T, sizeof...(Extents)>(mdspan<sizeof...(Extents)>(extents...));
}

// Any memory, seen as elements of `T`. Kernels take plain views, so `const` is dropped.
template <class T, size_t Rank>
auto make_spanview(const void* data, const mdspan<Rank>& shape) {
  using Element = std::remove_const_t<T>;
  return spanned_view<Element, Rank>(static_cast<Element*>(const_cast<void*>(data)),
                                     shape);
}

template <size_t Rank, class T>
auto make_spanview(const T* data, const mdspan<Rank>& shape) {
  return make_spanview<T, Rank>(data, shape);
}

template <class T, size_t N>
auto make_spanview(T (&array)[N]) {
  return make_spanview<T, 1>(array + 0, {N});
}

template <class T, size_t M, size_t N>
auto make_spanview(T (&array)[M][N]) {
  return make_spanview<T, 2>(array[0] + 0, {M, N});
}

template <size_t Rank, class T>
auto make_spanned(const T* data, const mdspan<Rank>& shape) {
  return make_spanview<T, Rank>(data, shape);
}

template <size_t Rank, class T>
spanned_data<T, Rank> copy_as_spanned(const T* data, const mdspan<Rank>& shape) {
  auto copy = make_spandata<T, Rank>(shape);
  std::copy_n(data, copy.element_count(), copy.data());
  return copy;
}

}  // namespace choreo
