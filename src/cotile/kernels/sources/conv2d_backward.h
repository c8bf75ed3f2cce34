// What the gradients of a convolution share. Tap r of row oh of y meets the row
// oh * stride_h + r * dilation_h - top of x. A negative dilation mirrors the filters.
#pragma once

#define GEOMETRY \
  int stride_h, int stride_w, int dilation_h, int dilation_w, int top, int left

// How deep a product goes when `rest` is left. Tensor cores take whole tiles.
#if WHOLE_TILES
#define STEP(tile, rest) tile
#else
#define STEP(tile, rest) min(tile, rest)
#endif
