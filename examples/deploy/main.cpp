// A linear layer and attention from C++, each checked against doubles. Both take their
// tensors as a model keeps them, through strides. CMakeLists.txt says how to build it.
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>

#include "kernels.h"

namespace {

std::vector<float> random_values(int64_t count) {
  static std::mt19937 engine;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(engine);
  return values;
}

void require(cotile_status status) {
  if (status != COTILE_OK) throw std::runtime_error(kernels_last_error());
}

double dot(const float* x, const float* y, int64_t count) {
  double sum = 0;
  for (int64_t n = 0; n < count; ++n) sum += static_cast<double>(x[n]) * y[n];
  return sum;
}

// A NaN counts as wrong.
bool is_wrong(float found, double wanted) { return !(std::abs(found - wanted) < 1e-4); }

int try_gemm(int64_t rows, int64_t inputs, int64_t outputs) {
  const auto x = random_values(rows * inputs), weight = random_values(outputs * inputs);
  std::vector<float> y(rows * outputs);
  const int64_t transposed[] = {1, inputs};
  require(kernels_gemm({x.data(), {rows, inputs}, nullptr},
                       {weight.data(), {inputs, outputs}, transposed},
                       {y.data(), {rows, outputs}, nullptr}, nullptr));
  int wrong = 0;
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < outputs; ++j)
      wrong += is_wrong(y[i * outputs + j], dot(&x[i * inputs], &weight[j * inputs], inputs));
  std::cout << "gemm: " << wrong << " of " << y.size() << " elements are wrong\n";
  return wrong;
}

int try_attention(int64_t tokens, int64_t heads) {
  constexpr int64_t width = 64;
  const int64_t size = tokens * heads * width;
  const auto q = random_values(size), k = random_values(size), v = random_values(size);
  std::vector<float> o(size);
  // Memory is [token][head][width], and the kernel takes [batch, head, token, width].
  const int64_t strides[] = {size, width, heads * width, 1};
  const auto input = [&](const std::vector<float>& values) {
    return cotile_const_f32_4d{values.data(), {1, heads, tokens, width}, strides};
  };
  const float scale = 1 / std::sqrt(static_cast<float>(width));
  require(kernels_attention(input(q), input(k), input(v),
                            {o.data(), {1, heads, tokens, width}, strides}, scale,
                            /*behind=*/tokens, /*ahead=*/tokens, /*from_end=*/false, nullptr));
  int wrong = 0;
  for (int64_t row = 0; row < size; row += width) {
    double total = 0, sums[width] = {};
    for (int64_t key = row % (heads * width); key < size; key += heads * width) {
      const double weight = std::exp(dot(&q[row], &k[key], width) * scale);
      total += weight;
      for (int64_t d = 0; d < width; ++d) sums[d] += weight * v[key + d];
    }
    for (int64_t d = 0; d < width; ++d) wrong += is_wrong(o[row + d], sums[d] / total);
  }
  std::cout << "attention: " << wrong << " of " << size << " elements are wrong\n";
  return wrong;
}

}  // namespace

int main() try {
  require(kernels_set_num_threads(2));
  int wrong = try_gemm(100, 70, 90);
  wrong += try_attention(77, 2);
  return wrong != 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
