/* Calls a specialised examples/matmul.co, and checks its result: matmul M N K */
#include <cotile/kernel.h>
#include <stdio.h>
#include <stdlib.h>

static cotile_kernel_arg matrix(int64_t rows, int64_t columns) {
  cotile_kernel_arg arg = {
      .dtype = COTILE_KERNEL_F32,
      .rank = 2,
      .extents = {rows, columns},
      .strides = {columns * (int64_t)sizeof(float), sizeof(float)},
  };
  float* data = arg.data = malloc(rows * columns * sizeof(float) + 1);
  if (!data) exit(1);
  /* Small integers, whose sums are exact in any order. */
  for (int64_t i = 0; i < rows * columns; ++i) data[i] = rand() % 7 - 3;
  return arg;
}

int main(int count, char** words) {
  if (count != 4) return fputs("usage: matmul M N K\n", stderr), 2;
  int64_t m = atol(words[1]), n = atol(words[2]), k = atol(words[3]);
  cotile_kernel_arg args[] = {matrix(m, k), matrix(k, n), matrix(m, n)};
  cotile_kernel_call call;

  cotile_init(2);
  if (cotile_entry(&call, args) & COTILE_KERNEL_FAILED) {
    fprintf(stderr, "%s\n", call.failure.message);
    return 1;
  }

  const float *a = args[0].data, *b = args[1].data, *c = args[2].data;
  long wrong = 0;
  for (int64_t i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int64_t l = 0; l < k; ++l) sum += a[i / n * k + l] * b[l * n + i % n];
    wrong += c[i] != sum;
  }
  printf("%ld of %ld elements are wrong\n", wrong, (long)(m * n));
  return wrong != 0;
}
