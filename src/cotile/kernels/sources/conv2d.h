// What the kernels of forward convolution share. A filter has R by S taps.
#pragma once
#include "activations.h"

#if CHANNELS_LAST
#define ORDER(n, c, h, w) n, h, w, c
#else
#define ORDER(n, c, h, w) n, c, h, w
#endif

#if HAS_BIAS
#define BIAS_PARAMETER() global T [K] bias,
#define PLUS_BIAS(element) + __to<f32>(element)
#else
#define BIAS_PARAMETER()
#define PLUS_BIAS(element)
#endif

#if HAS_RESIDUAL
#define RESIDUAL_PARAMETER() global T [ORDER(N, K, OH, OW)] residual,
#define PLUS_RESIDUAL(element) + __to<f32>(element)
#else
#define RESIDUAL_PARAMETER()
#define PLUS_RESIDUAL(element)
#endif

#if ON_GPU
#define WORKERS_PARAMETER()
#else
#define WORKERS_PARAMETER() , int workers
#endif

// `top` and `left` are the padding before each axis. That after it follows from y.
// A CPU's kernels size their blocks so that `workers` threads get equal shares.
#define PARAMETERS                                                        \
  global T [ORDER(N, C, H, W)] x, global T [ORDER(K, CG, R, S)] w,        \
  BIAS_PARAMETER() RESIDUAL_PARAMETER() global T [ORDER(N, K, OH, OW)] y, \
  int groups, int top, int left WORKERS_PARAMETER()

#define CHECK_GROUPS() \
  assert(groups > 0 && C == groups * CG && K % groups == 0, "groups does not fit x and w")
#define CHECK_WORKERS() assert(workers > 0, "workers must be positive")
#define CHECK_POINTWISE() \
  assert(!POINTWISE || (OH == H && OW == W && !top && !left), "the spec allows no padding")
#define CHECK_GROUPED() assert(GROUPED || groups == 1, "the spec is not grouped")
#define CHECK_DEPTHWISE() \
  assert(CG == 1 && K == C, "this kernel takes groups of one channel and one filter")
#define CHECK_GROUP_WIDTHS()                                       \
  assert(CG == GROUP_CHANNELS && K == groups * GROUP_FILTERS,      \
         "the groups are not as wide as the spec says")

// Where a tap stands among the `taps` of its axis.
#if FLIP
#define PLACE(tap, taps) (taps - 1 - (tap))
#else
#define PLACE(tap, taps) (tap)
#endif

// From the first tap to the last.
#define REACH_H ((R - 1) * DILATION_H)
#define REACH_W ((S - 1) * DILATION_W)

// The row and the column of x under a tap. They may lie in the padding.
#define ROW(oh, r) ((oh) * STRIDE_H + PLACE(r, R) * DILATION_H - top)
#define COLUMN(ow, s) ((ow) * STRIDE_W + PLACE(s, S) * DILATION_W - left)

// The last two arguments are dropped where the kernel has no such tensor.
#define FINISH(result, sum, of_bias, of_residual) {                 \
  f32 value = sum PLUS_BIAS(of_bias) PLUS_RESIDUAL(of_residual);    \
  result = ACTIVATION(value);                                       \
}

// The size of equal parts of `total`: at most `most`, and else a multiple of `unit`. With
// `others` blocks to each part, there are parts enough for the workers to share evenly.
#define EVEN(others) ((others) % workers ? __to<s64>(workers) : 1)
#define PARTS(total, most, others) max(__alignup(cdiv(total, most), EVEN(others)), 1)
#define PART(total, most, others, unit) \
  min(most, max(__alignup(cdiv(total, PARTS(total, most, others)), unit), 1))
