// Checks of a matrix product at some of its elements.
//
// `row_row` takes B as [N, K], and `row_col` as [K, N]. An element may differ from the
// exact sum by `base_tol + rel_tol * |sum|`. NaN never passes.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>
#include <type_traits>

#include "../cotile/failure.h"

namespace choreo {

struct SampledVerifierConfig {
  size_t num_samples = 512;
  float base_tol = 1.0f;
  float rel_tol = 0.01f;
  bool verbose = false;  // Print every sample.
};

}  // namespace choreo

namespace cotile {

// CUDA's narrow floats have no one conversion to a double.
template <class T>
double exactly(T value) {
  if constexpr (std::is_class_v<T>) return float(value);
  else return value;
}

template <bool RowRow, class A, class B, class C>
void verify_element(const A& a, const B& b, const C& c, size_t row, size_t col,
                    const choreo::SampledVerifierConfig& config) {
  double sum = 0;
  for (size_t k = 0; k < a.shape()[1]; ++k)
    sum += exactly(a[row][k]) * exactly(RowRow ? b[col][k] : b[k][col]);
  const double found = exactly(c[row][col]);
  const double allowed = config.base_tol + config.rel_tol * std::abs(sum);
  const bool close = std::abs(found - sum) <= allowed;
  if (close && !config.verbose) return;
  std::ostringstream text;
  text << "element [" << row << "][" << col << "] of the product is " << found
       << ", and should be " << sum << " within " << allowed;
  if (!close) fail(text.str());
  std::cout << text.str() << '\n';
}

// An even grid of at least `rows` by `cols` elements, where there are that many.
template <bool RowRow, class A, class B, class C>
void verify_grid(const A& a, const B& b, const C& c, float base_tol, float rel_tol,
                 size_t rows, size_t cols) {
  const auto step = [](size_t extent, size_t count) {
    return std::max<size_t>(extent / std::max<size_t>(count, 1), 1);
  };
  const size_t m = c.shape()[0], n = c.shape()[1];
  for (size_t row = 0; row < m; row += step(m, rows))
    for (size_t col = 0; col < n; col += step(n, cols))
      verify_element<RowRow>(a, b, c, row, col, {0, base_tol, rel_tol});
}

// A step that shares no factor with N does not keep to a few columns.
template <bool RowRow, class A, class B, class C>
void verify_samples(const A& a, const B& b, const C& c,
                    const choreo::SampledVerifierConfig& config) {
  const size_t n = c.shape()[1], count = c.shape()[0] * n;
  if (!count || !config.num_samples) return;
  size_t step = std::max<size_t>(count / config.num_samples, 1);
  while (std::gcd(step, n) > 1) --step;
  for (size_t flat = 0; flat < count; flat += step)
    verify_element<RowRow>(a, b, c, flat / n, flat % n, config);
}

}  // namespace cotile

namespace choreo {

template <class A, class B, class C>
void verify_matmul_row_row_subset(const A& a, const B& b, const C& c, float base_tol,
                                  float rel_tol, size_t rows = 8, size_t cols = 8) {
  cotile::verify_grid<true>(a, b, c, base_tol, rel_tol, rows, cols);
}

template <class A, class B, class C>
void verify_matmul_row_col_subset(const A& a, const B& b, const C& c, float base_tol,
                                  float rel_tol, size_t rows = 8, size_t cols = 8) {
  cotile::verify_grid<false>(a, b, c, base_tol, rel_tol, rows, cols);
}

template <class A, class B, class C>
void verify_matmul_row_row_sampled(const A& a, const B& b, const C& c,
                                   const SampledVerifierConfig& config = {}) {
  cotile::verify_samples<true>(a, b, c, config);
}

template <class A, class B, class C>
void verify_matmul_row_col_sampled(const A& a, const B& b, const C& c,
                                   const SampledVerifierConfig& config = {}) {
  cotile::verify_samples<false>(a, b, c, config);
}

// `a` is the sparse matrix before packing, and `b` is [N, K].
template <class A, class B, class C>
void verify_spmm_sampled(const A& a, const B& b, const C& c,
                         const SampledVerifierConfig& config = {}) {
  cotile::verify_samples<true>(a, b, c, config);
}

}  // namespace choreo
