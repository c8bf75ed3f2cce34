// A matrix product and causal attention from C, each checked against doubles.
//
//   cotile export gemm=MatmulSpec 'AttentionSpec(head_size=64)' -o kernels
//   cc main.c -Ikernels/include kernels/lib/libkernels.a -lm -ldl -pthread -o main
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

enum { M = 100, K = 70, N = 90, HEADS = 2, TOKENS = 77, WIDTH = 64 };

static float a[M][K], b[K][N], c[M][N];
static float q[HEADS][TOKENS][WIDTH], k[HEADS][TOKENS][WIDTH], v[HEADS][TOKENS][WIDTH];
static float o[HEADS][TOKENS][WIDTH];

static void fill(void *array, size_t bytes) {
  float *values = array;
  for (size_t n = 0; n < bytes / sizeof *values; ++n)
    values[n] = 2.0f * (float)rand() / (float)RAND_MAX - 1.0f;
}

static void require(cotile_status status) {
  if (status == COTILE_OK) return;
  fprintf(stderr, "%s\n", kernels_last_error());
  exit(1);
}

// A NaN counts as wrong.
static int is_wrong(float found, double wanted) { return !(fabs(found - wanted) < 1e-4); }

static int try_gemm(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  // A tensor is its data, its shape, and its strides or NULL for row-major order.
  require(kernels_gemm((cotile_const_f32_2d){&a[0][0], {M, K}, NULL},
                       (cotile_const_f32_2d){&b[0][0], {K, N}, NULL},
                       (cotile_f32_2d){&c[0][0], {M, N}, NULL}, NULL));
  int wrong = 0;
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < N; ++j) {
      double sum = 0;
      for (int p = 0; p < K; ++p) sum += (double)a[i][p] * b[p][j];
      wrong += is_wrong(c[i][j], sum);
    }
  printf("gemm: %d of %d elements are wrong\n", wrong, M * N);
  return wrong;
}

static int check_query(int head, int query, double scale) {
  double total = 0, sums[WIDTH] = {0};
  for (int key = 0; key <= query; ++key) {
    double score = 0;
    for (int d = 0; d < WIDTH; ++d) score += (double)q[head][query][d] * k[head][key][d];
    const double weight = exp(score * scale);
    total += weight;
    for (int d = 0; d < WIDTH; ++d) sums[d] += weight * v[head][key][d];
  }
  int wrong = 0;
  for (int d = 0; d < WIDTH; ++d) wrong += is_wrong(o[head][query][d], sums[d] / total);
  return wrong;
}

static int try_attention(void) {
  fill(q, sizeof q);
  fill(k, sizeof k);
  fill(v, sizeof v);
  const float scale = 1.0f / sqrtf(WIDTH);
  // A query sees so many keys behind and ahead of its own place.
  const int64_t behind = TOKENS, ahead = 0;
  require(kernels_attention(
      (cotile_const_f32_4d){&q[0][0][0], {1, HEADS, TOKENS, WIDTH}, NULL},
      (cotile_const_f32_4d){&k[0][0][0], {1, HEADS, TOKENS, WIDTH}, NULL},
      (cotile_const_f32_4d){&v[0][0][0], {1, HEADS, TOKENS, WIDTH}, NULL},
      (cotile_f32_4d){&o[0][0][0], {1, HEADS, TOKENS, WIDTH}, NULL}, scale, behind, ahead,
      false, NULL));
  int wrong = 0;
  for (int head = 0; head < HEADS; ++head)
    for (int query = 0; query < TOKENS; ++query) wrong += check_query(head, query, scale);
  printf("attention: %d of %d elements are wrong\n", wrong, HEADS * TOKENS * WIDTH);
  return wrong;
}

int main(void) {
  int wrong = try_gemm();
  wrong += try_attention();
  return wrong != 0;
}
