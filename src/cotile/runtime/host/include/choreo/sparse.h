// 2:4 sparse matrices: making one, packing it, and the layouts of its metadata.
//
// A group is 4 neighbours along K, of which 2 are kept. Its nibble is `i0 | i1 << 2`
// for the kept places i0 < i1, and the nibbles of a word start at its low end.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "spans.h"
#include "types.h"

namespace cotile::sparse {

template <class T>
using Matrix = choreo::spanned_view<T, 2>;

// The metadata of one `mma` covers this many rows for each warp.
constexpr size_t block_rows = 16;

template <class T>
void require_shape(const char* name, const Matrix<T>& matrix, size_t rows, size_t cols) {
  if (matrix.shape() != choreo::mdspan<2>(rows, cols))
    fail(std::string(name) + " must be " + std::to_string(rows) + " x " +
         std::to_string(cols) + ", but is " + std::to_string(matrix.shape()[0]) +
         " x " + std::to_string(matrix.shape()[1]));
}

inline void require_multiple(const char* name, size_t extent, size_t unit) {
  if (extent % unit)
    fail(std::string(name) + " must be a multiple of " + std::to_string(unit) +
         ", but is " + std::to_string(extent));
}

// Give every group two numbers from [-1, 1], neither of them zero, at random places.
template <class T>
void randomise(const Matrix<T>& dense, std::mt19937& generator) {
  static constexpr int pairs[6] = {0b0011, 0b0101, 0b0110, 0b1001, 0b1010, 0b1100};
  require_multiple("a sparse matrix's K", dense.shape()[1], 4);
  const auto nonzero = [&] {
    for (;;)
      if (T value(generator() * 0x1p-31 - 1); float(value) != 0) return value;
  };
  const T zero(0);
  for (T *at = dense.data(), *end = at + dense.element_count(); at != end;) {
    int kept = pairs[generator() % 6];
    for (int place = 0; place < 4; ++place) *at++ = kept >> place & 1 ? nonzero() : zero;
  }
}

// Copy the kept pair of a group and give its nibble. Zeros make up a short pair.
template <class T>
unsigned pack_group(const T* group, T* pair) {
  unsigned kept = 0;
  for (int place = 0; place < 4; ++place) kept |= (float(group[place]) != 0) << place;
  if (__builtin_popcount(kept) > 2)
    fail("the matrix is not 2:4 sparse: a group of 4 has more than 2 nonzeros");
  while (__builtin_popcount(kept) < 2) kept |= kept + 1;
  unsigned first = __builtin_ctz(kept), second = 31 - __builtin_clz(kept);
  pair[0] = group[first];
  pair[1] = group[second];
  return first | second << 2;
}

// Split [M, K] into the kept values [M, K/2] and words that cover `depth` of K each.
template <class T, class Word>
void encode(const Matrix<T>& dense, const Matrix<T>& packed, const Matrix<Word>& meta,
            size_t depth) {
  const size_t rows = dense.shape()[0], k = dense.shape()[1];
  require_multiple("a sparse matrix's K", k, depth);
  require_shape("the packed matrix", packed, rows, k / 2);
  require_shape("the metadata", meta, rows, k / depth);
  for (size_t word = 0, group = 0; word < meta.element_count(); ++word) {
    uint64_t bits = 0;
    for (size_t shift = 0; shift < depth; shift += 4, ++group)
      bits |= uint64_t(pack_group(dense.data() + 4 * group, packed.data() + 2 * group))
              << shift;
    meta.data()[word] = Word(bits);
  }
}

// Within each block of rows, move word (row, column) to the flat offset `place` gives.
template <class Place>
void reorder(const Matrix<uint32_t>& from, const Matrix<uint32_t>& to, Place place) {
  const size_t rows = from.shape()[0], cols = from.shape()[1];
  require_multiple("the metadata's M", rows, block_rows);
  require_shape("the reordered metadata", to, rows, cols);
  const auto words = choreo::copy_as_spanned<2>(from.data(), from.shape());
  for (size_t row = 0; row < rows; ++row) {
    uint32_t* block = to.data() + (row - row % block_rows) * cols;
    for (size_t col = 0; col < cols; ++col)
      block[place(row % block_rows, col)] = words[row][col];
  }
}

}  // namespace cotile::sparse

namespace choreo::utils {

// Layout v2 of 16-bit values from layout v1: each block of rows is transposed.
inline void prepack_v2_16bit_reorder(const spanned_view<u32, 2>& from,
                                     const spanned_view<u32, 2>& to) {
  cotile::sparse::reorder(from, to, [](size_t row, size_t col) {
    return col * cotile::sparse::block_rows + row;
  });
}

// Layout v2 of fp8 values from plain words: two columns make one word for each lane.
inline void prepack_v2_fp8_reorder(const spanned_view<u32, 2>& from,
                                   const spanned_view<u32, 2>& to) {
  cotile::sparse::require_multiple("the metadata's columns", from.shape()[1], 2);
  cotile::sparse::reorder(from, to, [](size_t row, size_t col) {
    return col / 2 * 32 + row % 8 * 4 + col % 2 * 2 + row / 8;
  });
}

// Metadata in plain rows of `Word`, for an instruction that covers `Depth` of K.
template <class T, class Word, size_t Depth>
struct Sparse2to4HostPolicy {
  static void init_structured_sparse_A(const spanned_view<T, 2>& dense,
                                       std::mt19937& generator) {
    cotile::sparse::randomise(dense, generator);
  }

  // `words`, if given, receives a copy of the metadata.
  static void encode(const spanned_view<T, 2>& dense, const spanned_view<T, 2>& packed,
                     const spanned_view<Word, 2>& meta,
                     std::vector<Word>* words = nullptr) {
    cotile::sparse::encode(dense, packed, meta, std::min(Depth, 8 * sizeof(Word)));
    if (words) words->assign(meta.data(), meta.data() + meta.element_count());
  }
};

template <class T, class Word = u32>
using SparseHostPolicy = Sparse2to4HostPolicy<T, Word, sizeof(T) == 1 ? 64 : 16>;
template <class T, class Word = u32>
using SparsePolicy = SparseHostPolicy<T, Word>;
template <class T, class Word = u32>
using SparsePolicyMMA = SparseHostPolicy<T, Word>;
template <class T, class Word = u32>
using SparsePolicyK16 = Sparse2to4HostPolicy<T, Word, 16>;
template <class T, class Word = u32>
using SparsePolicyK32 = Sparse2to4HostPolicy<T, Word, 32>;

// Metadata in bytes [M, K/8], and its two prepacked forms in words [M, K/32].
template <class T>
struct SparsePolicyWGMMA : Sparse2to4HostPolicy<T, u8, 8> {
  // Layout v1. In a block, word 2r + h joins half h of rows r (low) and r + 8 (high).
  static void prepack(const spanned_view<u8, 2>& bytes,
                      const spanned_view<u32, 2>& words) {
    using namespace cotile::sparse;
    const size_t rows = bytes.shape()[0], cols = bytes.shape()[1];
    require_multiple("the metadata's M", rows, block_rows);
    require_multiple("the metadata's bytes in a row", cols, 4);
    require_shape("the prepacked metadata", words, rows, cols / 4);
    words.fill(0);
    for (size_t row = 0; row < rows; ++row)
      for (size_t col = 0; col < cols; ++col) {
        size_t pair = row - row % block_rows + row % 8 * 2;
        size_t byte = row / 8 % 2 * 2 + col % 2;
        words[pair + col / 2 % 2][col / 4] |= u32(bytes[row][col]) << 8 * byte;
      }
  }

  static void prepack_v2(const spanned_view<u8, 2>& bytes,
                         const spanned_view<u32, 2>& words) {
    prepack(bytes, words);
    prepack_v2_16bit_reorder(words, words);
  }
};

template <class T>
using SparsePolicyWGMMAK32 = SparsePolicyWGMMA<T>;
template <class T>
using SparsePolicyWGMMAK64 = SparsePolicyWGMMA<T>;

}  // namespace choreo::utils
