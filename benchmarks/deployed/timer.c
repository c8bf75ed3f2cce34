// Times an export's kernels for export.py, as C or as C++.
//
// Its argument is a file of four slots of equal size: three inputs, and the output. Each
// line of standard input is `KERNEL X Y Z THREADS SECONDS`, and gets the median seconds
// of a call as its answer.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "kernels.h"

enum { MOST_CALLS = 1 << 16 };

static float *slots[4];

static cotile_status gemm(int64_t m, int64_t k, int64_t n) {
  const cotile_const_f32_2d a = {slots[0], {m, k}, NULL}, b = {slots[1], {k, n}, NULL};
  const cotile_f32_2d c = {slots[3], {m, n}, NULL};
  return kernels_gemm(a, b, c, NULL);
}

static cotile_status attention(int64_t heads, int64_t tokens, int64_t ahead) {
  const cotile_const_f32_4d q = {slots[0], {1, heads, tokens, 64}, NULL},
                            k = {slots[1], {1, heads, tokens, 64}, NULL},
                            v = {slots[2], {1, heads, tokens, 64}, NULL};
  const cotile_f32_4d o = {slots[3], {1, heads, tokens, 64}, NULL};
  return kernels_attention(q, k, v, o, 0.125f, tokens, ahead, false, NULL);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare(const void *x, const void *y) {
  const double left = *(const double *)x, right = *(const double *)y;
  return (left > right) - (left < right);
}

int main(int count, char **words) {
  const int file = count == 2 ? open(words[1], O_RDWR) : -1;
  const size_t bytes = (size_t)lseek(file, 0, SEEK_END);
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return 1;
  for (int n = 0; n < 4; ++n) slots[n] = (float *)((char *)memory + bytes / 4 * n);

  static double times[MOST_CALLS];
  char name[16];
  long x, y, z;
  int threads;
  double turn;
  while (scanf("%15s %ld %ld %ld %d %lf", name, &x, &y, &z, &threads, &turn) == 6) {
    cotile_status status = kernels_set_num_threads(threads);
    const double end = now() + turn;
    int calls = 0;
    while (!status && (!calls || (calls < MOST_CALLS && now() < end))) {
      const double start = now();
      status = strcmp(name, "gemm") ? attention(x, y, z) : gemm(x, y, z);
      times[calls++] = now() - start;
    }
    if (status) {
      fprintf(stderr, "%s\n", kernels_last_error());
      return 1;
    }
    qsort(times, calls, sizeof *times, compare);
    printf("%.9f\n", (times[(calls - 1) / 2] + times[calls / 2]) / 2);
    fflush(stdout);
  }
  return 0;
}
