// What the kernels of forward convolution share. A filter has R by S taps.
#pragma once
#include "activations.h"

#if HAS_BIAS
#define BIAS_PARAMETER() global T [K] bias,
#define BIAS(k) __to<f32>(bias.at(k))
#else
#define BIAS_PARAMETER()
#define BIAS(k) 0.0f
#endif

#if CHANNELS_LAST
#define ORDER(n, c, h, w) n, h, w, c
#else
#define ORDER(n, c, h, w) n, c, h, w
#endif

#if HAS_RESIDUAL
#define RESIDUAL_PARAMETER() global T [ORDER(N, K, OH, OW)] residual,
#define PLUS_RESIDUAL(element) + __to<f32>(residual.element)
#else
#define RESIDUAL_PARAMETER()
#define PLUS_RESIDUAL(element)
#endif

// `top` and `left` are the padding before each axis; that after it follows from y.
#define PARAMETERS                                                              \
  global T [ORDER(N, C, H, W)] x, global T [ORDER(K, CG, R, S)] w,              \
  BIAS_PARAMETER() RESIDUAL_PARAMETER() global T [ORDER(N, K, OH, OW)] y,           \
  int groups, int top, int left

// The row and the column of x under a tap. They may lie in the padding.
#if FLIP
#define ROW(oh, r) ((oh) * STRIDE_H + (R - 1 - (r)) * DILATION_H - top)
#define COLUMN(ow, s) ((ow) * STRIDE_W + (S - 1 - (s)) * DILATION_W - left)
#else
#define ROW(oh, r) ((oh) * STRIDE_H + (r) * DILATION_H - top)
#define COLUMN(ow, s) ((ow) * STRIDE_W + (s) * DILATION_W - left)
#endif

// Sets y.element from the sum of filter k.
#define FINISH(element, sum, k) {                                               \
  f32 value = sum + BIAS(k) PLUS_RESIDUAL(element);                             \
  y.element = ACTIVATION(value);                                                \
}

// The size of equal parts of at most `most`, whose number is a multiple of `multiple`.
#define PART(total, most, multiple, unit) \
  min(most, __alignup(max(cdiv(total, __alignup(max(cdiv(total, most), 1), multiple)), 1), unit))
